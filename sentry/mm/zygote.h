/*
 * The zygote is an address space that holds the usual ELF interpreter, mapped and patched, and has
 * run no guest code. A fiber keeps forks of it ready, so that an exec maps only the program.
 */
#pragma once

#include "elf.h"

/* As mm_create, if a fork is ready that has this interpreter, whose bias it then sets. */
bool zygote_take(struct elf_image *interpreter, struct mm **mm, struct thread **thread);
/* The caller has loaded a program with this interpreter. */
void zygote_note_use(const struct elf_image *interpreter);
/* Before sites_stop. It parks. */
void zygote_stop(void);
