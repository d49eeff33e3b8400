/* /proc/PID/smaps and smaps_rollup. Each mapping's figures are the host's, and asking parks. */
#include "tree.h"

#include "wire/launch.h"

#include <errno.h>
#include <sys/mman.h>

static const char *const labels[] = {PAGES_LABELS};

static void print_size(struct text *text, const char *label, uint64_t bytes)
{
    text_printf(text, "%-16s%8lu kB\n", label, bytes / KIB);
}

static void print_counts(struct text *text, const int64_t *bytes, int64_t locked)
{
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        print_size(text, labels[i], bytes[i]);
    print_size(text, "Swap:", 0);
    print_size(text, "SwapPss:", 0);
    print_size(text, "Locked:", locked);
}

static void print_flags(struct text *text, const struct area *area)
{
    bool shared = area->flags & AREA_SHARED;
    bool may_write = !shared || (area->flags & AREA_MAY_WRITE) || (area->protection & PROT_WRITE);
    const struct {
        const char *name;
        bool set;
    } flags[] = {
        {"rd", area->protection & PROT_READ},
        {"wr", area->protection & PROT_WRITE},
        {"ex", area->protection & PROT_EXEC},
        {"sh", shared && may_write},
        {"mr", true},
        {"mw", may_write},
        {"me", true},
        {"ms", shared},
        {"gd", area->flags & AREA_STACK},
        {"lo", area->flags & AREA_LOCKED},
        {"dc", area->flags & AREA_DONT_FORK},
    };
    text_printf(text, "VmFlags: ");
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        if (flags[i].set)
            text_printf(text, "%s ", flags[i].name);
    }
    text_printf(text, "\n");
}

/* Copies the first area that ends after address. The copy's file is valid until the next park. */
static struct task *find_area(const struct proc_node *node, guest_address address,
                              struct area *area)
{
    struct task *task = proc_task(node);
    if (!task || !task->mm || !task_may_inspect(task))
        return NULL;
    mm_catch_up(task->mm);
    const struct area *found = mm_find(task->mm, address);
    if (found)
        *area = *found;
    return found ? task : NULL;
}

int proc_show_smaps(const struct proc_node *node, struct task *task, struct text *text)
{
    struct area area;
    for (guest_address address = 0; (task = find_area(node, address, &area)); address = area.end) {
        int64_t bytes[ARRAY_SIZE(labels)];
        proc_print_area(text, task->mm, &area);
        task_query_pages(task, area.start, area.end, address == 0, bytes);
        print_size(text, "Size:", area.end - area.start);
        print_size(text, "KernelPageSize:", PAGE_BYTES);
        print_size(text, "MMUPageSize:", PAGE_BYTES);
        print_counts(text, bytes, area.flags & AREA_LOCKED ? bytes[0] : 0);
        print_flags(text, &area);
    }
    return 0;
}

int proc_show_smaps_rollup(const struct proc_node *node, struct task *task, struct text *text)
{
    int64_t totals[ARRAY_SIZE(labels)] = {0};
    int64_t locked = 0;
    guest_address start = 0, end = 0;
    for (struct area area; (task = find_area(node, end, &area)); end = area.end) {
        int64_t bytes[ARRAY_SIZE(labels)];
        task_query_pages(task, area.start, area.end, end == 0, bytes);
        for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
            totals[i] += bytes[i];
        locked += area.flags & AREA_LOCKED ? bytes[0] : 0;
        start = start ? start : area.start;
    }
    if (!end)
        return -ESRCH;
    text_printf(text, "%08lx-%08lx ---p 00000000 00:00 0 [rollup]\n", start, end);
    print_counts(text, totals, locked);
    return 0;
}
