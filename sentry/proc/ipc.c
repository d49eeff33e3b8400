/* /proc/sysvipc. */
#include "sentry/kernel/ipc/ipc.h"

#include "tree.h"

static int show_messages(UNUSED const struct proc_node *node, struct text *text)
{
    message_queue_show_all(text);
    return 0;
}

static int show_semaphores(UNUSED const struct proc_node *node, struct text *text)
{
    semaphore_show_all(text);
    return 0;
}

static int show_segments(UNUSED const struct proc_node *node, struct text *text)
{
    segment_show_all(text);
    return 0;
}

int proc_show_semaphore_limits(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "%d\t%lu\t%d\t%d\n", SEMAPHORES_PER_SET_MAX, SEMAPHORES_MAX,
                SEMAPHORE_OPERATIONS_MAX, SEMAPHORE_SETS_MAX);
    return 0;
}

const struct proc_entry proc_ipc_entries[] = {
    {"msg", .show = show_messages},
    {"sem", .show = show_semaphores},
    {"shm", .show = show_segments},
    {0},
};
