/* Reading and checking ELF headers. */
#include "elf.h"

#include "kernel/report.h"
#include "platform/abi/x86_64/identity.h"

#include <errno.h>
#include <string.h>

static bool read_exactly(struct file *file, void *buffer, size_t length, uint64_t position)
{
    struct io io;
    int64_t offset = (int64_t)position;
    io_from_local(&io, buffer, length);
    return offset >= 0 && file_read(file, &io, &offset) == (ssize_t)length;
}

static bool is_loadable(const Elf64_Ehdr *header)
{
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (header->e_ident[EI_CLASS] == ELFCLASS32 &&
        (header->e_machine == CPU_ELF_MACHINE_32_BIT || header->e_machine == CPU_ELF_MACHINE)) {
        report_unsupported("32-bit programs");
        return false;
    }
    return header->e_machine == CPU_ELF_MACHINE &&
           (header->e_type == ET_EXEC || header->e_type == ET_DYN) &&
           header->e_phentsize == sizeof(Elf64_Phdr) && header->e_phnum <= ELF_SEGMENTS_MAX;
}

static bool add_segment(struct elf_image *image, const Elf64_Phdr *segment)
{
    if (segment->p_filesz > segment->p_memsz || segment->p_memsz > USER_ADDRESS_END ||
        segment->p_vaddr > USER_ADDRESS_END - segment->p_memsz ||
        segment->p_offset > USER_ADDRESS_END ||
        (segment->p_filesz && (segment->p_vaddr - segment->p_offset) % PAGE_BYTES))
        return false;
    image->lowest = MIN(image->lowest, page_down(segment->p_vaddr));
    image->highest = MAX(image->highest, page_up(segment->p_vaddr + segment->p_memsz));
    if (__builtin_popcountl(segment->p_align) == 1 && segment->p_align <= GIB)
        image->alignment = MAX(image->alignment, segment->p_align);
    return true;
}

int elf_read(struct file *file, struct elf_image *image)
{
    Elf64_Ehdr *header = &image->header;
    if (!read_exactly(file, header, sizeof(*header), 0) || !is_loadable(header) ||
        !read_exactly(file, image->segments, header->e_phnum * sizeof(Elf64_Phdr), header->e_phoff))
        return -ENOEXEC;
    image->file = file;
    image->lowest = USER_ADDRESS_END;
    image->highest = image->bias = 0;
    image->alignment = PAGE_BYTES;
    image->executable_stack = false;
    for (size_t i = 0; i < header->e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && !add_segment(image, segment))
            return -ENOEXEC;
        if (segment->p_type == PT_GNU_STACK)
            image->executable_stack = segment->p_flags & PF_X;
    }
    return image->lowest < image->highest ? 0 : -ENOEXEC;
}

int elf_read_interpreter(const struct elf_image *image, char path[PATH_MAX])
{
    path[0] = 0;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type != PT_INTERP)
            continue;
        if (segment->p_filesz < 2 || segment->p_filesz > PATH_MAX)
            return -ENOEXEC;
        if (!read_exactly(image->file, path, segment->p_filesz, segment->p_offset))
            return -EIO;
        return path[segment->p_filesz - 1] ? -ENOEXEC : 0;
    }
    return 0;
}

guest_address elf_headers_address(const struct elf_image *image)
{
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uint64_t within = image->header.e_phoff - segment->p_offset;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz)
            return image->bias + segment->p_vaddr + within;
    }
    return image->bias;
}
