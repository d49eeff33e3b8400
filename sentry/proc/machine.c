/* Facts about the host, and sets of CPUs. CPUs keep the host's numbers, gaps included. */
#include "machine.h"

#include "wire/launch.h"

#include <stdlib.h>
#include <string.h>

/* The TEXT of a record, or NULL. */
static const char *machine_fact(const char *name)
{
    LAUNCH_FOR_EACH(record, "machine") {
        if (strcmp(record->fields[0], name) == 0)
            return record->fields[1];
    }
    return NULL;
}

int machine_show_fact(const struct proc_node *node, struct text *text)
{
    const char *fact = machine_fact(node->entry->context);
    text_printf(text, "%s", fact ? fact : node->entry->text);
    return 0;
}

uint64_t machine_available_bytes(void)
{
    const char *fact = machine_fact("available");
    uint64_t available = fact ? strtoull(fact, NULL, 10) * KIB : machine.free_memory_bytes;
    return MIN(available, machine.memory_bytes);
}

static bool has_cpu(const uint64_t *cpus, int cpu)
{
    return cpu < CPUS_MAX && (cpus[cpu / 64] >> cpu % 64 & 1);
}

int machine_next_cpu(UNUSED const struct proc_node *directory, int from)
{
    while (from < CPUS_MAX && !has_cpu(machine.cpus, from))
        from++;
    return from < CPUS_MAX ? from : -1;
}

int machine_highest_cpu(void)
{
    int cpu = CPUS_MAX - 1;
    while (cpu > 0 && !has_cpu(machine.cpus, cpu))
        cpu--;
    return cpu;
}

void machine_print_cpu_list(struct text *text, const uint64_t cpus[CPUS_MAX / 64])
{
    const char *separator = "";
    for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
        if (!has_cpu(cpus, cpu))
            continue;
        int first = cpu;
        while (has_cpu(cpus, cpu + 1))
            cpu++;
        text_printf(text, "%s%d", separator, first);
        if (cpu > first)
            text_printf(text, "-%d", cpu);
        separator = ",";
    }
    text_printf(text, "\n");
}

void machine_print_cpu_mask(struct text *text, const uint64_t cpus[CPUS_MAX / 64])
{
    int highest = machine_highest_cpu();
    int digits = highest % 32 / 4 + 1;
    for (int half = highest / 32; half >= 0; half--, digits = 8)
        text_printf(text, "%0*x%s", digits, (uint32_t)(cpus[half / 2] >> half % 2 * 32),
                    half ? "," : "\n");
}
