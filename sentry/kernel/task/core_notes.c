/* What a core file says of the process besides its memory: threads, the signal, mapped files. */
#include "core_dump.h"

#include <elf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define NOTES_BYTES_MAX (32 * MIB)
#define NOTE_ALIGNMENT 4

struct note_header {
    Elf64_Nhdr sizes;
    char name[8];
};

/* The buffer's size is the length rounded up to a power of two. */
static void append(struct core_notes *notes, const void *bytes, size_t length)
{
    size_t room = PAGE_BYTES;
    while (room < notes->length + length)
        room *= 2;
    unsigned char *grown = room <= NOTES_BYTES_MAX ? realloc(notes->bytes, room) : NULL;
    notes->failed |= !grown;
    if (!grown)
        return;
    notes->bytes = grown;
    memcpy(notes->bytes + notes->length, bytes, length);
    notes->length += length;
}

static void add_note(struct core_notes *notes, uint32_t type, const void *bytes, size_t length)
{
    struct note_header header = {{sizeof "CORE", length, type}, "CORE"};
    append(notes, &header, sizeof header);
    append(notes, bytes, length);
    append(notes, "\0\0\0", -length % NOTE_ALIGNMENT);
}

static void add_thread(struct core_notes *notes, const struct task *task, int signal)
{
    const struct process *process = task->process;
    struct elf_prstatus status;
    elf_fpregset_t vector;
    memset(&status, 0, sizeof status);
    status.pr_info.si_signo = status.pr_cursig = signal;
    status.pr_sigpend = task->pending.set;
    status.pr_sighold = signal_mask(task);
    status.pr_pid = task->tid;
    status.pr_ppid = process->parent->pid;
    status.pr_pgrp = process->group;
    status.pr_sid = process->session;
    status.pr_fpvalid = true;
    core_describe_registers(task, status.pr_reg, &vector);
    add_note(notes, NT_PRSTATUS, &status, sizeof status);
    add_note(notes, NT_FPREGSET, &vector, sizeof vector);
}

static void add_process(struct core_notes *notes, const struct task *task)
{
    const struct process *process = task->process;
    struct elf_prpsinfo about;
    memset(&about, 0, sizeof about);
    about.pr_sname = 'R';
    about.pr_uid = task->credentials->uid;
    about.pr_gid = task->credentials->gid;
    about.pr_pid = process->pid;
    about.pr_ppid = process->parent->pid;
    about.pr_pgrp = process->group;
    about.pr_sid = process->session;
    memcpy(about.pr_fname, process->leader->name, sizeof about.pr_fname);
    size_t length = task->mm->arguments_end - task->mm->arguments_start;
    length = MIN(length, sizeof about.pr_psargs - 1);
    if (guest_read(about.pr_psargs, task->mm->arguments_start, length) < 0)
        length = 0;
    for (size_t i = 0; i + 1 < length; i++)
        about.pr_psargs[i] = about.pr_psargs[i] ? about.pr_psargs[i] : ' ';
    add_note(notes, NT_PRPSINFO, &about, sizeof about);
}

/* A count and the page size, a range and an offset for each mapping, and then their paths. */
static void add_files(struct core_notes *notes, const struct mm *mm)
{
    struct core_notes list = {0};
    uint64_t head[2] = {0, PAGE_BYTES};
    for (size_t i = 0; i < mm->area_count; i++)
        head[0] += mm->areas[i].file != NULL;
    append(&list, head, sizeof head);
    for (size_t i = 0; i < mm->area_count; i++) {
        const struct area *area = &mm->areas[i];
        uint64_t range[] = {area->start, area->end, area->offset / PAGE_BYTES};
        if (area->file)
            append(&list, range, sizeof range);
    }
    for (size_t i = 0; i < mm->area_count; i++) {
        char path[PATH_MAX];
        if (!mm->areas[i].file)
            continue;
        ssize_t length = file_describe(mm->areas[i].file, path, sizeof path);
        append(&list, path, MAX(length, 0));
        append(&list, "", 1);
    }
    if (!list.failed)
        add_note(notes, NT_FILE, list.bytes, list.length);
    free(list.bytes);
}

/* Debuggers take the first thread for the one that failed. */
void core_notes_build(struct core_notes *notes, struct task *task, const siginfo_t *info)
{
    add_thread(notes, task, info->si_signo);
    add_process(notes, task);
    add_note(notes, NT_SIGINFO, info, sizeof *info);
    add_note(notes, NT_AUXV, task->mm->auxiliary, sizeof task->mm->auxiliary);
    add_files(notes, task->mm);
    LIST_FOR_EACH(struct task, other, &task->process->tasks, link) {
        if (other->stands_for_dump)
            add_thread(notes, other, info->si_signo);
    }
}
