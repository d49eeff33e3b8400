/* A new program's arguments, its variables, and the stack that it finds them on. */
#pragma once

#include "elf.h"

#define STRING_BYTES_MAX (128 * KIB)

/* Strings side by side, each with its NUL. A zeroed one is empty. */
struct string_block {
    char *bytes;
    size_t length, capacity;
    size_t count;
};

/* These fail with -ENOMEM. */
MUST_CHECK int string_block_append(struct string_block *block, const char *text);
MUST_CHECK int string_block_prepend(struct string_block *block, const char *text);
void string_block_drop_first(struct string_block *block);
void string_block_release(struct string_block *block);
/* Reads the caller's array of pointers. room is lowered by what it takes. Also -EFAULT, -E2BIG. */
MUST_CHECK int string_block_read(struct string_block *block, guest_address array, size_t *room);

/* How many bytes of strings and pointers an exec may pass under this limit on the stack. */
size_t stack_room_for_strings(uint64_t limit);

struct stack_contents {
    const struct string_block *arguments, *variables;
    const char *program_name;
    const struct elf_image *program, *interpreter;
};

/* Writes it to the current thread, notes its layout in mm, and sets mm->stack_start. */
MUST_CHECK int stack_build(struct mm *mm, const struct stack_contents *contents);
