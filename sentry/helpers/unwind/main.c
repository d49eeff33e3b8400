/* See unwind.h. A guest that took this process over could talk to interpose, and to nothing else.
 */
#include "platform/filter/host_calls.h"
#include "unwind.h"

#include <linux/seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MEMORY_BYTES_MAX (8 * GIB) /* mostly images, which are reserved and never touched */

static bool confine(void)
{
    struct rlimit memory;
    if (getrlimit(RLIMIT_AS, &memory) < 0)
        return false;
    memory.rlim_cur = memory.rlim_max = MIN(memory.rlim_cur, MEMORY_BYTES_MAX);
    return setrlimit(RLIMIT_AS, &memory) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &host_filter_unwinder) == 0;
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
