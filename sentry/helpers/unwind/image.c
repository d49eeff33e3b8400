/* Segments and symbols of the guest's programs and libraries. */
#include "unwind.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * KIB)
#define IMAGE_BYTES_MAX (2 * GIB)
#define SYMBOL_NAME_MAX 1024

struct image {
    struct image *next;
    uint64_t identity;
    uint64_t size;
    char *bytes;
    bool *fetched; /* by chunk */
    char *path;
};

struct image *image_find(uint64_t identity, uint64_t size, const char *path)
{
    static struct image *images;
    for (struct image *image = images; image; image = image->next) {
        if (image->identity == identity)
            return image;
    }
    if (size == 0 || size > IMAGE_BYTES_MAX)
        return NULL;
    struct image *image = malloc(sizeof(*image));
    if (!image)
        _exit(1);
    *image = (struct image){
        .next = images,
        .identity = identity,
        .size = size,
        .bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
        .fetched = calloc(size / CHUNK_BYTES + 1, sizeof(bool)),
        .path = strdup(path),
    };
    if (image->bytes == MAP_FAILED || !image->fetched || !image->path)
        _exit(1);
    images = image;
    return image;
}

const char *image_path(const struct image *image)
{
    return image->path;
}

const void *image_bytes(const struct remote_area *area, uint64_t offset, uint64_t length)
{
    struct image *image = area->image;
    if (offset > image->size || length > image->size - offset)
        return NULL;
    for (uint64_t at = offset - offset % CHUNK_BYTES; at < offset + length; at += CHUNK_BYTES) {
        size_t wanted = MIN(CHUNK_BYTES, image->size - at);
        if (!image->fetched[at / CHUNK_BYTES] &&
            remote_fetch(image->bytes + at, area->start, wanted, (int64_t)at) < wanted)
            return NULL;
        image->fetched[at / CHUNK_BYTES] = true;
    }
    return image->bytes + offset;
}

static const Elf64_Ehdr *file_header(const struct remote_area *area)
{
    const Elf64_Ehdr *header = image_bytes(area, 0, sizeof(*header));
    return header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 ? header : NULL;
}

static const Elf64_Phdr *segment(const struct remote_area *area, size_t index)
{
    const Elf64_Ehdr *header = file_header(area);
    if (!header || index >= header->e_phnum)
        return NULL;
    return image_bytes(area, header->e_phoff + index * sizeof(Elf64_Phdr), sizeof(Elf64_Phdr));
}

static const Elf64_Shdr *section(const struct remote_area *area, size_t index)
{
    const Elf64_Ehdr *header = file_header(area);
    if (!header || index >= header->e_shnum)
        return NULL;
    return image_bytes(area, header->e_shoff + index * sizeof(Elf64_Shdr), sizeof(Elf64_Shdr));
}

bool image_bias(const struct remote_area *area, uint64_t address, uint64_t *bias)
{
    uint64_t offset = address - area->start + area->offset;
    const Elf64_Phdr *load;
    for (size_t i = 0; (load = segment(area, i)); i++) {
        if (load->p_type == PT_LOAD && offset - load->p_offset < load->p_filesz) {
            *bias = address - (offset - load->p_offset + load->p_vaddr);
            return true;
        }
    }
    return false;
}

uint64_t image_unwind_table(const struct remote_area *area)
{
    const Elf64_Phdr *table;
    for (size_t i = 0; (table = segment(area, i)); i++) {
        if (table->p_type == PT_GNU_EH_FRAME)
            return table->p_vaddr;
    }
    return 0;
}

static const char *name_at(const struct remote_area *area, const Elf64_Shdr *names, uint32_t offset)
{
    static char name[SYMBOL_NAME_MAX + 1];
    if (!names || offset >= names->sh_size)
        return NULL;
    size_t length = MIN(names->sh_size - offset, SYMBOL_NAME_MAX);
    const char *bytes = image_bytes(area, names->sh_offset + offset, length);
    if (!bytes)
        return NULL;
    memcpy(name, bytes, length);
    name[length] = '\0';
    return name;
}

const char *image_symbol(const struct remote_area *area, uint64_t address, uint64_t *start)
{
    const Elf64_Shdr *table;
    for (size_t i = 0; (table = section(area, i)); i++) {
        if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM)
            continue;
        const Elf64_Sym *symbols = image_bytes(area, table->sh_offset, table->sh_size);
        for (size_t j = 0; symbols && j < table->sh_size / sizeof(*symbols); j++) {
            if (ELF64_ST_TYPE(symbols[j].st_info) == STT_FUNC &&
                address - symbols[j].st_value < symbols[j].st_size) {
                *start = symbols[j].st_value;
                return name_at(area, section(area, table->sh_link), symbols[j].st_name);
            }
        }
    }
    return NULL;
}

static const Elf64_Shdr *section_named(const struct remote_area *area, const char *wanted)
{
    const Elf64_Shdr *found;
    for (size_t i = 0; (found = section(area, i)); i++) {
        const Elf64_Ehdr *header = file_header(area);
        const char *name =
            header ? name_at(area, section(area, header->e_shstrndx), found->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            break;
    }
    return found;
}

uint64_t image_frame_description(const struct remote_area *area, uint64_t address)
{
    const Elf64_Shdr *frames = section_named(area, ".eh_frame");
    const char *bytes = frames ? image_bytes(area, frames->sh_offset, frames->sh_size) : NULL;
    struct description {
        uint32_t length; /* of what follows it */
        uint32_t common; /* 0 in an entry that describes no code */
        int32_t start;   /* from this field, as compilers write it */
        uint32_t range;
    } entry;
    for (uint64_t at = 0; bytes && at + sizeof(entry) <= frames->sh_size;
         at += sizeof(entry.length) + entry.length) {
        memcpy(&entry, bytes + at, sizeof(entry));
        uint64_t start = frames->sh_addr + at + offsetof(struct description, start) + entry.start;
        if (entry.common && address - start < entry.range)
            return frames->sh_addr + at;
    }
    return 0;
}
