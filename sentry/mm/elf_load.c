/* Laying a new program out in memory. An ordinary one takes a single batch. */
#include "elf.h"

#include "kernel/host.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define PROGRAM_BASE 0x555555554000UL /* Linux's, for position-independent programs */
#define PROGRAM_SPREAD (1UL << 40)
#define BREAK_SPREAD (32 * MIB)
#define STEPS_PER_SEGMENT 3

struct loader {
    struct mm *mm;
    struct batch batch;
    struct loan loans[LENT_DESCRIPTORS];
    int error;
};

static void flush(struct loader *loader)
{
    int64_t result =
        loader->error ? loader->error : mm_run(loader->mm, &loader->batch, loader->loans);
    if (result_is_error(result))
        loader->error = result == -EFAULT ? -ENOEXEC : (int)result;
    batch_begin(&loader->batch);
}

static int protection_of(const Elf64_Phdr *segment)
{
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static void map_segment(struct batch *batch, const Elf64_Phdr *segment, uint64_t bias, int lent)
{
    const int flags = MAP_PRIVATE | MAP_FIXED;
    int protection = protection_of(segment);
    guest_address start = page_down(bias + segment->p_vaddr);
    guest_address file_end = bias + segment->p_vaddr + segment->p_filesz;
    guest_address end = page_up(bias + segment->p_vaddr + segment->p_memsz);
    if (segment->p_filesz) {
        batch_add(batch, SYS_mmap, start, page_up(file_end) - start, protection, flags, lent,
                  page_down(segment->p_offset));
        start = page_up(file_end);
        if (segment->p_memsz > segment->p_filesz && (protection & PROT_WRITE))
            batch_add(batch, STEP_ZERO, file_end, start - file_end, 0, 0, 0, 0);
    }
    if (start < end)
        batch_add(batch, SYS_mmap, start, end - start, protection | PROT_READ | PROT_WRITE,
                  flags | MAP_ANONYMOUS, -1, 0);
}

static void map_image(struct loader *loader, const struct elf_image *image, int lent)
{
    guest_address start = image->bias + image->lowest;
    uint64_t length = image->highest - image->lowest;
    struct mapping_source source = {.descriptor = -1};
    struct file *file = image->file;
    int error = file->operations->map ? file->operations->map(file, false, &source) : -ENOEXEC;
    if (!error && (start < MM_LOWEST_ADDRESS || start > USER_ADDRESS_END - length ||
                   range_meets_stub(start, length)))
        error = -ENOMEM;
    if (error) {
        loader->error = error;
        return;
    }
    loader->loans[lent].file = file;
    bool is_lent = false;
    for (size_t i = 0; i < image->header.e_phnum; i++) {
        if (image->segments[i].p_type != PT_LOAD)
            continue;
        if (loader->batch.count + 1 + STEPS_PER_SEGMENT >= BATCH_STEPS_MAX) {
            flush(loader);
            is_lent = false;
        }
        if (!is_lent)
            batch_lend(&loader->batch, lent, source.descriptor);
        is_lent = true;
        map_segment(&loader->batch, &image->segments[i], image->bias, lent);
    }
}

static void place(struct elf_image *image, guest_address start)
{
    if (image->header.e_type == ET_DYN)
        image->bias = (start - image->lowest) & ~(image->alignment - 1);
}

/* Just under the vDSO, where the host will put the libraries too. */
static void map_interpreter(struct loader *loader, struct elf_image *interpreter)
{
    const struct mm *mm = loader->mm;
    guest_address top = template_facts.stack_top - GIB - 8 * MIB;
    top = mm->area_count ? MIN(top, mm->areas[0].start) : top;
    place(interpreter, top - (interpreter->highest - interpreter->lowest));
    map_image(loader, interpreter, 1);
}

int elf_load_interpreter(struct mm *mm, struct elf_image *interpreter)
{
    struct loader loader = {.mm = mm};
    map_interpreter(&loader, interpreter);
    flush(&loader);
    return loader.error;
}

static void note_bounds(struct mm *mm, const struct elf_image *program)
{
    mm->code_start = USER_ADDRESS_END;
    for (size_t i = 0; i < program->header.e_phnum; i++) {
        const Elf64_Phdr *segment = &program->segments[i];
        if (segment->p_type != PT_LOAD)
            continue;
        guest_address start = program->bias + segment->p_vaddr;
        if (segment->p_flags & PF_X) {
            mm->code_start = MIN(mm->code_start, start);
            mm->code_end = MAX(mm->code_end, start + segment->p_filesz);
        }
        mm->data_start = MAX(mm->data_start, start);
        mm->data_end = MAX(mm->data_end, start + segment->p_filesz);
    }
}

int elf_load(struct mm *mm, struct elf_image *program, struct elf_image *interpreter,
             uint64_t stack_bytes, bool randomize)
{
    struct loader loader = {.mm = mm};
    uint64_t random[2] = {0};
    if (randomize)
        host_random(random, sizeof(random));
    place(program, PROGRAM_BASE + random[0] % PROGRAM_SPREAD);
    map_image(&loader, program, 0);
    if (interpreter)
        map_interpreter(&loader, interpreter);
    mm->stack_top = template_facts.stack_top;
    batch_add(&loader.batch, SYS_mmap, mm->stack_top - stack_bytes, stack_bytes,
              PROT_READ | PROT_WRITE | (program->executable_stack ? PROT_EXEC : 0),
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | MAP_FIXED_NOREPLACE, -1, 0);
    flush(&loader);
    if (loader.error)
        return loader.error;

    mm_change_flags(mm, mm->stack_top - stack_bytes, mm->stack_top, AREA_STACK, 0);
    note_bounds(mm, program);
    struct shared_area *shared_area = mm->space->shared_area;
    shared_area->break_start =
        program->bias + program->highest + page_down(random[1] % BREAK_SPREAD);
    shared_area->break_end = shared_area->break_start;
    return 0;
}
