/* Loading ELF programs. A file is untrusted, and can change while it is read. */
#pragma once

#include "mm.h"

#include <elf.h>
#include <limits.h>

#define ELF_SEGMENTS_MAX 128

/* The headers of a program or an interpreter, once they have been checked. */
struct elf_image {
    struct file *file; /* not a reference */
    Elf64_Ehdr header;
    Elf64_Phdr segments[ELF_SEGMENTS_MAX];
    uint64_t lowest, highest; /* page boundaries, before the bias */
    uint64_t alignment;
    bool executable_stack;
    uint64_t bias; /* added to every address */
};

/* Fails with -ENOEXEC, and says so if the file is for another machine. */
MUST_CHECK int elf_read(struct file *file, struct elf_image *image);
/* Gives "" if there is none. */
MUST_CHECK int elf_read_interpreter(const struct elf_image *image, char path[PATH_MAX]);
/* Where the program headers end up. */
guest_address elf_headers_address(const struct elf_image *image);

/*
 * Chooses the biases, and maps both images and the stack into the new mm of the current thread.
 * interpreter is NULL if there is none, or if it is there already. It parks.
 */
MUST_CHECK int elf_load(struct mm *mm, struct elf_image *program, struct elf_image *interpreter,
                        uint64_t stack_bytes, bool randomize);
/* The same for an interpreter alone. */
MUST_CHECK int elf_load_interpreter(struct mm *mm, struct elf_image *interpreter);
