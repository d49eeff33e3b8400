/*
 * Writing a core file. The other tasks are called in first; one that does not come in time is left
 * out. Pages of zeros become holes, so a large reservation costs time but no space.
 */
#include "core_dump.h"

#include "kernel/vfs.h"
#include "life.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define CHUNK_BYTES (64 * KIB)

struct output {
    struct file *file;
    uint64_t room; /* under RLIMIT_CORE, which does not count holes */
};

void core_dump_join(struct task *task)
{
    struct process *process = task->process;
    task->stands_for_dump = task_context(task) != NULL;
    wait_queue_wake(&process->dump_queue, WAIT_ANY);
    while (process->dumper)
        wait_on_uninterruptibly(&process->dump_queue);
}

static bool others_stand_still(const struct task *task)
{
    LIST_FOR_EACH(struct task, other, &task->process->tasks, link) {
        if (other != task && !other->stands_for_dump && !other->vfork_child)
            return false;
    }
    return true;
}

static void call_others_in(struct task *task)
{
    struct process *process = task->process;
    LIST_FOR_EACH(struct task, other, &process->tasks, link) {
        if (other != task)
            signal_wake(other);
    }
    uint64_t mask = signal_mask(task);
    signal_set_mask(task, UINT64_MAX);
    int64_t deadline = deadline_after(STRAGGLER_PATIENCE);
    while (!others_stand_still(task) && wait_on(&process->dump_queue, WAIT_ANY, deadline) == 0)
        continue;
    signal_set_mask(task, mask);
}

/* Returns false once the limit or an error has cut the file short. */
static bool put(struct output *output, int64_t offset, void *bytes, size_t length)
{
    if (length > output->room)
        return false;
    output->room -= length;
    struct io io;
    io_from_local(&io, bytes, length);
    while (io.remaining > 0) {
        if (file_write(output->file, &io, &offset) <= 0)
            return false;
    }
    return true;
}

/* A debugger finds code, and what is shared with a file, in that file. */
static bool is_worth_keeping(const struct area *area)
{
    if (!(area->protection & PROT_READ) || (area->flags & AREA_VVAR))
        return false;
    bool is_code = (area->protection & (PROT_WRITE | PROT_EXEC)) == PROT_EXEC;
    return !area->file || (!is_code && !(area->flags & AREA_SHARED));
}

static bool put_segment(struct output *output, const Elf64_Phdr *segment)
{
    static const char zeros[PAGE_BYTES];
    char chunk[CHUNK_BYTES];
    for (uint64_t done = 0; done < segment->p_filesz; done += sizeof chunk) {
        size_t length = MIN(segment->p_filesz - done, sizeof chunk);
        guest_address address = segment->p_vaddr + done;
        bool whole = guest_read(chunk, address, length) == 0;
        for (size_t at = 0; at < length; at += PAGE_BYTES) {
            if ((whole || guest_read(chunk + at, address + at, PAGE_BYTES) == 0) &&
                memcmp(chunk + at, zeros, PAGE_BYTES) != 0 &&
                !put(output, segment->p_offset + done + at, chunk + at, PAGE_BYTES))
                return false;
        }
        if (wait_breathe() < 0 && task_is_doomed(task_current()))
            return false;
    }
    return true;
}

/* The first segment holds the notes, and each of the others an area. Returns the file's size. */
static uint64_t lay_out(Elf64_Phdr *segments, const struct mm *mm, size_t notes_length)
{
    uint64_t offset = sizeof(Elf64_Ehdr) + (1 + mm->area_count) * sizeof *segments;
    segments[0] = (Elf64_Phdr){PT_NOTE, .p_offset = offset, .p_filesz = notes_length, .p_align = 4};
    offset = page_up(offset + notes_length);
    for (size_t i = 0; i < mm->area_count; i++) {
        const struct area *area = &mm->areas[i];
        segments[1 + i] = (Elf64_Phdr){
            .p_type = PT_LOAD,
            .p_flags = (area->protection & PROT_READ ? PF_R : 0) |
                       (area->protection & PROT_WRITE ? PF_W : 0) |
                       (area->protection & PROT_EXEC ? PF_X : 0),
            .p_offset = offset,
            .p_vaddr = area->start,
            .p_filesz = is_worth_keeping(area) ? area->end - area->start : 0,
            .p_memsz = area->end - area->start,
            .p_align = PAGE_BYTES,
        };
        offset += segments[1 + i].p_filesz;
    }
    return offset;
}

static bool write_core(struct output *output, struct task *task, const siginfo_t *info)
{
    mm_catch_up(task->mm);
    struct core_notes notes = {0};
    core_notes_build(&notes, task, info);
    size_t count = 1 + task->mm->area_count;
    Elf64_Phdr *segments = notes.failed ? NULL : calloc(count, sizeof *segments);
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = core_machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof *segments,
        .e_phnum = count,
    };
    uint64_t size = segments ? lay_out(segments, task->mm, notes.length) : 0;
    bool begun = segments && put(output, 0, &header, sizeof header);
    bool going = begun && put(output, sizeof header, segments, count * sizeof *segments) &&
                 put(output, segments[0].p_offset, notes.bytes, notes.length);
    for (size_t i = 1; going && i < count; i++)
        going = put_segment(output, &segments[i]);
    if (going)
        begun = file_truncate(output->file, size) == 0;
    free(segments);
    free(notes.bytes);
    return begun;
}

/* As on Linux, it overwrites only a plain file of the user's own that has no other name. */
static bool open_core(const struct task *task, struct file **file)
{
    struct statx status;
    return vfs_open(AT_FDCWD, "core", O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600, file) ==
               0 &&
           file_stat(*file, &status) == 0 && S_ISREG(status.stx_mode) && status.stx_nlink == 1 &&
           status.stx_uid == task->credentials->fsuid && file_truncate(*file, 0) == 0;
}

bool core_dump(struct task *task, const siginfo_t *info)
{
    struct process *process = task->process;
    struct output output = {.room = process->limits[RLIMIT_CORE].rlim_cur};
    if (!(SIGNAL_BIT(info->si_signo) & SIGNALS_THAT_DUMP) || output.room < PAGE_BYTES ||
        !process->dumpable || task_is_doomed(task))
        return false;
    process->dumper = task;
    call_others_in(task);
    bool written =
        task_context(task) && open_core(task, &output.file) && write_core(&output, task, info);
    file_put(output.file);
    process->dumper = NULL;
    wait_queue_wake(&process->dump_queue, WAIT_ANY);
    return written;
}
