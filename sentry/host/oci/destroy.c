/* Ending a container. None of it needs the help of the sentry, or of the monitor. */
#include "cgroups.h"
#include "container.h"
#include "hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE_MILLISECONDS 10000

void container_kill(const struct container *container)
{
    int monitor = container_monitor(container);
    if (monitor >= 0) {
        syscall(SYS_pidfd_send_signal, monitor, SIGKILL, NULL, 0);
        close(monitor);
    }
    /* Under cgroup v1 a frozen process does not die until it is thawed. */
    if (cgroups_are_frozen(&container->cgroups))
        cgroups_freeze(&container->cgroups, false);
}

void container_destroy(const struct container *container)
{
    struct pollfd monitor = {container_monitor(container), POLLIN, 0};
    container_kill(container);
    if (monitor.fd >= 0 && poll(&monitor, 1, PATIENCE_MILLISECONDS) == 0)
        fail("the process %d of %s does not die; try again later", container->pid, container->id);
    cgroups_remove(&container->cgroups);
    if (tree_remove(AT_FDCWD, container->directory) < 0 && errno != ENOENT)
        fail("%s", error_message());
    if (container->pid)
        hooks_run_leniently(container, "poststop", STATUS_STOPPED);
}
