/*
 * The machine, as /proc and /sys describe it.
 *
 * What only the host's own /proc and /sys know comes in launch records, read as the sandbox starts:
 *
 *   machine NAME TEXT    overcommit, huge-pages: the text of that file
 *                        available: the host's MemAvailable, in KiB
 */
#pragma once

#include "tree.h"

/* Shows the fact that the entry's context names, or else the entry's text. */
int machine_show_fact(const struct proc_node *node, struct text *text);
uint64_t machine_available_bytes(void);
#define LOAD_AVERAGES 3
const double *machine_load_averages(void);

int machine_next_cpu(const struct proc_node *directory, int from);
/* "0-3,6\n" */
void machine_print_cpu_list(struct text *text, const uint64_t cpus[CPUS_MAX / 64]);
/* "ff,ffffffff\n" */
void machine_print_cpu_mask(struct text *text, const uint64_t cpus[CPUS_MAX / 64]);
int machine_highest_cpu(void);

/* The architecture's part. The clock rate is measured from the start of timing to its first use. */
void cpu_start_timing(void);
int cpu_show_info(const struct proc_node *node, struct text *text);
/* As uname -m gives it, to a 64-bit or a 32-bit personality. */
const char *cpu_architecture(bool narrow);
