#include "stack.h"

#include "kernel/caller.h"
#include "kernel/host.h"
#include "platform/abi/x86_64/identity.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define STRINGS_ROOM_MAX (6 * MIB)
#define RANDOM_BYTES 16
#define CLOCK_TICKS 100

size_t stack_room_for_strings(uint64_t limit)
{
    limit = MIN(limit / 4, STRINGS_ROOM_MAX);
    return MAX(limit, STRING_BYTES_MAX);
}

/* The stack is built in the sentry, from the top down, and copied in one piece. */
struct builder {
    char *bytes;
    guest_address bottom; /* of bytes */
    guest_address pointer;
};

static guest_address push(struct builder *builder, const void *bytes, size_t length)
{
    builder->pointer -= length;
    if (length)
        memcpy(builder->bytes + (builder->pointer - builder->bottom), bytes, length);
    return builder->pointer;
}

static uint64_t *list_strings(uint64_t *word, const struct string_block *block, guest_address start)
{
    for (size_t at = 0; at < block->length; at += strlen(block->bytes + at) + 1)
        *word++ = start + at;
    *word++ = 0;
    return word;
}

static void fill_auxiliary(struct mm *mm, const struct stack_contents *contents, guest_address name,
                           guest_address platform, guest_address random)
{
    const struct elf_image *program = contents->program;
    const struct credentials *ids = caller->credentials();
    const uint64_t pairs[][2] = {
        {AT_SYSINFO_EHDR, template_facts.vdso},
        {AT_MINSIGSTKSZ, template_facts.signal_stack_minimum},
        {AT_HWCAP, template_facts.hardware[0]},
        {AT_PAGESZ, PAGE_BYTES},
        {AT_CLKTCK, CLOCK_TICKS},
        {AT_PHDR, elf_headers_address(program)},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, program->header.e_phnum},
        {AT_BASE, contents->interpreter ? contents->interpreter->bias : 0},
        {AT_FLAGS, 0},
        {AT_ENTRY, program->bias + program->header.e_entry},
        {AT_UID, ids->uid},
        {AT_EUID, ids->euid},
        {AT_GID, ids->gid},
        {AT_EGID, ids->egid},
        {AT_SECURE, ids->uid != ids->euid || ids->gid != ids->egid},
        {AT_RANDOM, random},
        {AT_HWCAP2, template_facts.hardware[1]},
        {AT_EXECFN, name},
        {AT_PLATFORM, platform},
    };
    _Static_assert(sizeof(pairs) < sizeof(mm->auxiliary), "no room for AT_NULL");
    memcpy(mm->auxiliary, pairs, sizeof(pairs));
}

int stack_build(struct mm *mm, const struct stack_contents *contents)
{
    const struct string_block *arguments = contents->arguments;
    const struct string_block *variables = contents->variables;
    size_t name_size = strlen(contents->program_name) + 1;
    size_t table_size =
        (arguments->count + variables->count + 3) * sizeof(uint64_t) + sizeof(mm->auxiliary);
    size_t size = (arguments->length + variables->length + name_size + table_size + 128) & ~15UL;
    struct builder builder = {calloc(1, size), mm->stack_top - size, mm->stack_top - 8};
    if (!builder.bytes)
        return -ENOMEM;

    unsigned char random[RANDOM_BYTES];
    host_random(random, sizeof(random));
    mm->environment_end = push(&builder, contents->program_name, name_size);
    mm->arguments_end = mm->environment_start = push(&builder, variables->bytes, variables->length);
    mm->arguments_start = push(&builder, arguments->bytes, arguments->length);
    guest_address platform = push(&builder, CPU_NAME, sizeof(CPU_NAME));
    fill_auxiliary(mm, contents, mm->environment_end, platform,
                   push(&builder, random, sizeof(random)));

    mm->stack_start = builder.bottom;
    uint64_t *word = (uint64_t *)(void *)builder.bytes;
    *word++ = arguments->count;
    word = list_strings(word, arguments, mm->arguments_start);
    word = list_strings(word, variables, mm->environment_start);
    memcpy(word, mm->auxiliary, sizeof(mm->auxiliary));
    int error = guest_write(builder.bottom, builder.bytes, size);
    free(builder.bytes);
    return error ? -E2BIG : 0;
}
