/* interpose-oci state, list and ps. */
#include "cgroups.h"
#include "container.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define ANY_STATUS (~0U)
#define LINE_FORMAT "%-24s %-8s %-9s %-32s %s\n"

int oci_state(const struct invocation *invocation)
{
    struct container container = container_open(invocation, "inspect", ANY_STATUS);
    puts(container_json(&container, container_status(&container)));
    return 0;
}

int oci_list(const struct invocation *invocation)
{
    bool json = flag_wants_json(invocation);
    bool quiet = flag_is_set(invocation, FLAG_QUIET);
    const char *root = container_root(invocation);
    struct strings ids = directory_names(root);
    struct strings states = {0};
    if (!json && !quiet)
        printf(LINE_FORMAT, "ID", "PID", "STATUS", "BUNDLE", "CREATED");
    for (size_t i = 0; i < ids.count; i++) {
        struct container container;
        if (!container_id_is_valid(ids.items[i]) ||
            !path_is_directory(path_join(root, ids.items[i])) ||
            !container_find(root, ids.items[i], &container))
            continue;
        enum status status = container_status(&container);
        if (quiet)
            puts(container.id);
        else if (json)
            strings_add(&states, container_json(&container, status));
        else
            printf(LINE_FORMAT, container.id,
                   text_format("%d", status == STATUS_STOPPED ? 0 : container.pid),
                   status_name(status), text_escape(container.bundle), container.created);
    }
    if (json && !quiet)
        printf("[%s]\n", strings_join(&states, ",\n"));
    return 0;
}

static const char *read_process_file(const char *pid, const char *name)
{
    return kernel_file_read(path_join("/proc", pid), name);
}

static void add_with_descendants(struct strings *pids, const char *pid)
{
    if (process_start_time((pid_t)strtol(pid, NULL, 10)))
        strings_add(pids, pid);
    struct strings threads = directory_names(text_format("/proc/%s/task", pid));
    for (size_t i = 0; i < threads.count; i++) {
        struct strings children = strings_split(
            read_process_file(pid, text_format("task/%s/children", threads.items[i])), ' ');
        for (size_t child = 0; child < children.count; child++)
            add_with_descendants(pids, children.items[child]);
    }
}

int oci_ps(const struct invocation *invocation)
{
    struct container container = container_open(invocation, "list the processes of", ANY_STATUS);
    struct strings pids = {0};
    if (container_status(&container) != STATUS_STOPPED)
        add_with_descendants(&pids, text_format("%d", container.pid));
    if (flag_wants_json(invocation)) {
        printf("[%s]\n", strings_join(&pids, ","));
        return 0;
    }
    printf("%-8s %s\n", "PID", "CMD");
    /* Not cmdline, which for a guest is whatever now lies where the stub's arguments were. */
    for (size_t i = 0; i < pids.count; i++) {
        const char *name = read_process_file(pids.items[i], "comm");
        bool has_ended = !*name;
        if (!has_ended)
            printf("%-8s %s\n", pids.items[i], text_escape(name));
    }
    return 0;
}
