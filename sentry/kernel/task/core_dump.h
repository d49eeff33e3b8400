/*
 * Core files, in Linux's ELF format. A process that has raised RLIMIT_CORE, which starts at 0,
 * leaves one named "core" in its working directory.
 */
#pragma once

#include "task.h"

#include <sys/procfs.h>

/* On the task's own fiber, as it dies of this signal. Returns whether it wrote a file. It parks. */
bool core_dump(struct task *task, const siginfo_t *info);
/* Parks while another task of the process writes the file, so that this one stands still in it. */
void core_dump_join(struct task *task);

/* core_notes.c: the bytes of the PT_NOTE segment. Zero it to begin, and free bytes afterwards. */
struct core_notes {
    unsigned char *bytes;
    size_t length;
    bool failed;
};
void core_notes_build(struct core_notes *notes, struct task *task, const siginfo_t *info);

/* The architecture's part. The task's context has been loaded. */
extern const uint16_t core_machine;
void core_describe_registers(const struct task *task, elf_gregset_t general,
                             elf_fpregset_t *vector);
