/* What /proc/PID shows of an address space. A zombie has none, and these files are then empty. */
#include "tree.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define NAME_COLUMN 73
#define STRINGS_MAX (6 * MIB) /* the most that exec puts on a stack */

void proc_print_area(struct text *text, const struct mm *mm, const struct area *area)
{
    char line[128];
    char path[PATH_MAX];
    const struct node *node = area->file ? area->file->node : NULL;
    dev_t device = node ? node->filesystem->device : 0;
    snprintf(line, sizeof line, "%08lx-%08lx %c%c%c%c %08lx %02x:%02x %lu ", area->start, area->end,
             area->protection & PROT_READ ? 'r' : '-', area->protection & PROT_WRITE ? 'w' : '-',
             area->protection & PROT_EXEC ? 'x' : '-', area->flags & AREA_SHARED ? 's' : 'p',
             node ? area->offset : 0, major(device), minor(device),
             node ? node->attributes.number : 0);

    const char *name = mm_area_name(mm, area);
    if (area->file && file_describe(area->file, path, sizeof path) > 0)
        name = path;
    text_printf(text, "%-*s", *name ? NAME_COLUMN : 0, line);
    while (*name) {
        size_t plain = strcspn(name, "\n");
        text_append(text, name, plain);
        name += plain;
        if (*name) {
            text_printf(text, "\\012");
            name++;
        }
    }
    text_append(text, "\n", 1);
}

int proc_show_maps(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    if (!task->mm)
        return 0;
    mm_catch_up(task->mm);
    for (struct area *area = mm_find(task->mm, 0); area; area = mm_next(task->mm, area))
        proc_print_area(text, task->mm, area);
    return 0;
}

static void copy_range(struct text *text, const struct mm *mm, guest_address start,
                       guest_address end, bool to_first_nul)
{
    char bytes[PAGE_BYTES];
    end = MIN(end, start + STRINGS_MAX);
    while (start < end) {
        ssize_t count = space_read(mm->space, bytes, start, MIN(end, page_up(start + 1)) - start);
        if (count <= 0)
            return;
        const char *nul = to_first_nul ? memchr(bytes, 0, count) : NULL;
        text_append(text, bytes, nul ? nul + 1 - bytes : count);
        start = nul ? end : start + count;
    }
}

int proc_show_cmdline(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    const struct mm *mm = task->mm;
    char last = 0;
    if (!mm || mm->arguments_start >= mm->arguments_end)
        return 0;
    /* A program that has written its title over the last NUL may have gone on into its variables.
     */
    space_read(mm->space, &last, mm->arguments_end - 1, 1);
    copy_range(text, mm, mm->arguments_start, last ? mm->environment_end : mm->arguments_end, last);
    return 0;
}

int proc_show_environ(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    if (task->mm)
        copy_range(text, task->mm, task->mm->environment_start, task->mm->environment_end, false);
    return 0;
}

int proc_show_auxv(UNUSED const struct proc_node *node, struct task *task, struct text *text)
{
    for (size_t i = 0; task->mm && i + 1 < MM_AUXILIARY_WORDS; i += 2) {
        text_append(text, &task->mm->auxiliary[i], 2 * sizeof(uint64_t));
        if (task->mm->auxiliary[i] == 0)
            break;
    }
    return 0;
}
