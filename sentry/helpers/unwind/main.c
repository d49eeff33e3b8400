/* See unwind.h. A guest that took this process over could talk to interpose, and to nothing else.
 */
#include "unwind.h"

#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MEMORY_BYTES_MAX (8 * GIB) /* mostly images, which are reserved and never touched */

static bool confine(void)
{
    static const int allowed[] = {SCMP_SYS(read),  SCMP_SYS(write),          SCMP_SYS(brk),
                                  SCMP_SYS(mmap),  SCMP_SYS(munmap),         SCMP_SYS(mremap),
                                  SCMP_SYS(futex), SCMP_SYS(rt_sigprocmask), SCMP_SYS(exit_group)};
    struct rlimit memory;
    if (getrlimit(RLIMIT_AS, &memory) < 0)
        return false;
    memory.rlim_cur = memory.rlim_max = MIN(memory.rlim_cur, MEMORY_BYTES_MAX);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool good = filter && setrlimit(RLIMIT_AS, &memory) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
                prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
    for (size_t i = 0; good && i < ARRAY_SIZE(allowed); i++)
        good = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0) == 0;
    return good && seccomp_load(filter) == 0;
}

int main(void)
{
    walk_start();
    if (!confine())
        return 1;
    for (;;) {
        struct control_message message;
        struct registers registers;
        channel_receive(&message);
        if (message.kind != CONTROL_UNWIND)
            return 1;
        memcpy(&registers, message.text, sizeof(registers));
        remote_begin();
        walk_stack(&registers);
        channel_send(&(struct control_message){.kind = CONTROL_UNWIND_DONE});
    }
}
