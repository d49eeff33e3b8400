/* /proc/sys. It shows the limits that the sentry keeps, and only the two names can be changed. */
#include "machine.h"

#include "kernel/file_calls.h"
#include "kernel/host.h"
#include "kernel/streams.h"
#include "sentry/kernel/ipc/ipc.h"
#include "sentry/kernel/task/credentials.h"

#include <string.h>

#define UUID_BYTES 16

static int show_line(const struct proc_node *node, struct text *text)
{
    text_printf(text, "%s\n", (const char *)node->entry->context);
    return 0;
}

static int store_name(const struct proc_node *node, UNUSED struct task *task, const char *text)
{
    char *name = (char *)node->entry->context;
    memset(name, 0, sizeof machine.hostname);
    memcpy(name, text, MIN(strcspn(text, "\n"), sizeof machine.hostname - 1));
    return 0;
}

static int show_number(const struct proc_node *node, struct text *text)
{
    text_printf(text, "%lu\n", *(const uint64_t *)node->entry->context);
    return 0;
}

#define NUMBER(value) \
    .show = show_number, .context = &(const uint64_t) \
    { \
        value \
    }

static int show_architecture(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "%s\n", cpu_architecture(false));
    return 0;
}

static int show_task_limit(UNUSED const struct proc_node *node, struct text *text)
{
    text_printf(text, "%u\n", task_limit());
    return 0;
}

static void print_uuid(struct text *text, unsigned char bytes[UUID_BYTES])
{
    bytes[6] = (bytes[6] & 0x0f) | 0x40; /* version 4 */
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    for (int i = 0; i < UUID_BYTES; i++)
        text_printf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    text_printf(text, "\n");
}

static int show_uuid(UNUSED const struct proc_node *node, struct text *text)
{
    unsigned char bytes[UUID_BYTES];
    host_random(bytes, sizeof bytes);
    print_uuid(text, bytes);
    return 0;
}

/* Each run is a boot: pids that an earlier one left in lock files mean nothing now. */
static int show_boot_id(UNUSED const struct proc_node *node, struct text *text)
{
    static unsigned char bytes[UUID_BYTES];
    if (!bytes[6])
        host_random(bytes, sizeof bytes);
    print_uuid(text, bytes);
    return 0;
}

const struct proc_entry proc_sysctl_entries[] = {
    {"fs/dir-notify-enable", NUMBER(1)},
    {"fs/epoll/max_user_watches", NUMBER(EPOLL_WATCHES_MAX)},
    {"fs/file-max", NUMBER(DESCRIPTORS_MAX)},
    {"fs/inotify/max_queued_events", NUMBER(INOTIFY_EVENTS_MAX)},
    {"fs/inotify/max_user_instances", NUMBER(INOTIFY_INSTANCES_MAX)},
    {"fs/inotify/max_user_watches", NUMBER(INOTIFY_WATCHES_MAX)},
    {"fs/lease-break-time", NUMBER(LEASE_BREAK_SECONDS)},
    {"fs/leases-enable", NUMBER(1)},
    {"fs/nr_open", NUMBER(DESCRIPTORS_MAX)},
    {"fs/pipe-max-size", NUMBER(PIPE_PAGES_MAX *PAGE_BYTES)},
    {"fs/pipe-user-pages-hard", NUMBER(PIPE_TOTAL_PAGES_HARD)},
    {"fs/pipe-user-pages-soft", NUMBER(PIPE_TOTAL_PAGES_SOFT)},
    {"kernel/arch", .show = show_architecture},
    {"kernel/cap_last_cap", NUMBER(CAPABILITY_LAST)},
    {"kernel/core_pattern", .text = "core\n"},
    {"kernel/domainname", .show = show_line, .store = store_name, .context = machine.domain_name},
    {"kernel/hostname", .show = show_line, .store = store_name, .context = machine.hostname},
    {"kernel/msgmax", NUMBER(MESSAGE_BYTES_MAX)},
    {"kernel/msgmnb", NUMBER(MESSAGE_QUEUE_BYTES)},
    {"kernel/msgmni", NUMBER(MESSAGE_QUEUES_MAX)},
    {"kernel/ngroups_max", NUMBER(CREDENTIALS_GROUPS_MAX)},
    {"kernel/osrelease", .show = show_line, .context = machine.release},
    {"kernel/ostype", .text = "Linux\n"},
    {"kernel/overflowgid", NUMBER(65534)},
    {"kernel/overflowuid", NUMBER(65534)},
    {"kernel/pid_max", NUMBER(PID_LIMIT)},
    {"kernel/pty/max", NUMBER(TERMINALS_MAX)},
    {"kernel/random/boot_id", .show = show_boot_id},
    {"kernel/random/entropy_avail", NUMBER(256)},
    {"kernel/random/poolsize", NUMBER(256)},
    {"kernel/random/uuid", .show = show_uuid},
    {"kernel/randomize_va_space", NUMBER(2)},
    {"kernel/sem", .show = proc_show_semaphore_limits},
    {"kernel/shm_rmid_forced", NUMBER(0)},
    {"kernel/shmall", NUMBER(SEGMENT_PAGES_MAX)},
    {"kernel/shmmax", NUMBER(SEGMENT_BYTES_MAX)},
    {"kernel/shmmni", NUMBER(SEGMENTS_MAX)},
    {"kernel/tainted", NUMBER(0)},
    {"kernel/threads-max", .show = show_task_limit},
    {"kernel/version", .show = show_line, .context = machine.version},
    {"net", .children = proc_net_setting_entries},
    {"user/max_user_namespaces", NUMBER(0)},
    {"vm/max_map_count", NUMBER(MM_AREAS_MAX)},
    {"vm/min_free_kbytes", NUMBER(0)},
    {"vm/mmap_min_addr", NUMBER(MM_LOWEST_ADDRESS)},
    {"vm/overcommit_memory", .show = machine_show_fact, .context = "overcommit", .text = "0\n"},
    {0},
};
