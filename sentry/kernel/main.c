/* interpose-sentry: the guest's kernel. include/wire/launch.h says how it is started. */
#include "kernel/report.h"
#include "platform/platform.h"
#include "sentry/fastpath/fastpath.h"
#include "sentry/kernel/launch/control.h"
#include "sentry/kernel/task/life.h"
#include "sentry/kernel/trace/tracing.h"
#include "sentry/syscalls/dispatch.h"

#ifdef INTERPOSE_SANITIZE
#include <sanitizer/common_interface_defs.h>

const char *__asan_default_options(void); /* NOLINT(bugprone-reserved-identifier) */

/* The leak checker needs ptrace, which the filter forbids. Live objects are counted instead. */
const char *__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "detect_leaks=0:symbolize=0:color=never:detect_stack_use_after_return=0";
}

/* A report names the module of each frame, and /proc cannot be opened once the filter is on. */
__attribute__((constructor)) static void list_modules_early(void)
{
    char name[PAGE_BYTES];
    void *offset;
    __sanitizer_get_module_and_offset_for_pc(__builtin_return_address(0), name, sizeof name,
                                             &offset);
}
#endif

int main(void)
{
    if (launch_load(LAUNCH_RECORDS) < 0)
        report_fatal("the sentry cannot read its launch records; reinstall interpose");
    machine_learn();
    tasks_set_limit(launch_limit("pids", TASKS_DEFAULT));
    unsigned walls = platform_confine();
    struct published *published = platform_start(machine.cpus, task_limit());
    syscall_publish(published);
    fastpath_start(published);
    trace_start();
    control_start();
    command_start(walls);
    platform_run();
}
