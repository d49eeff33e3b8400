/* Capabilities, Landlock and the sentry's own filter. */
#include "confine.h"

#include "kernel/report.h"
#include "platform/filter/host_calls.h"
#include "platform/host_call.h"

#include <linux/capability.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ACCESS_TRUNCATE (1UL << 14)
#define ACCESS_IOCTL_DEVICE (1UL << 15)
#define ACCESS_READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ACCESS_WRITE \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG | \
     LANDLOCK_ACCESS_FS_MAKE_SYM | LANDLOCK_ACCESS_FS_REFER | ACCESS_TRUNCATE)
#define ACCESS_OF_FILES \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
     ACCESS_TRUNCATE)

/* As Linux 6.12 has it. Older kernels take it too, if what they do not know is zero. */
struct ruleset {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

static void must(long result, const char *what)
{
    if (result < 0)
        report_fatal("cannot %s: %s; nothing was run", what, strerror(-result));
}

void confine_drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{0}};
    must(HOST(capget, &header, sets), "read capabilities");

    /* Root must still be able to work on a tree that someone else owns. */
    uint32_t kept = 0;
    if (geteuid() == 0)
        kept = sets[0].permitted & (1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER);
    if (launch_has_option("container"))
        kept |= sets[0].permitted & (1U << CAP_CHOWN | 1U << CAP_FSETID);
    memset(sets, 0, sizeof(sets));
    sets[0].effective = sets[0].permitted = kept;
    /* So that the template, as root, gets none back from its exec. It needs CAP_SETPCAP. */
    HOST(prctl, PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED);
    must(HOST(capset, &header, sets), "drop capabilities");
    must(HOST(prctl, PR_SET_NO_NEW_PRIVS, 1), "set no_new_privs");
}

static void allow(int ruleset, int descriptor, uint64_t access)
{
    struct statx status;
    must(host_stat(descriptor, "", &status), "examine a path of the sandbox");
    struct landlock_path_beneath_attr rule = {
        .allowed_access = S_ISDIR(status.stx_mode) ? access : access & ACCESS_OF_FILES,
        .parent_fd = descriptor,
    };
    must(HOST(landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
         "add a Landlock rule");
}

bool confine_apply_landlock(void)
{
    long version = HOST(landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 2)
        return false;
    struct ruleset handled = {
        .files = (LANDLOCK_ACCESS_FS_REFER * 2 - 1) | (version >= 3 ? ACCESS_TRUNCATE : 0) |
                 (version >= 5 ? ACCESS_IOCTL_DEVICE : 0),
        .network = version >= 4 ? 3 : 0, /* binding and connecting */
        .scopes = version >= 6 ? 3 : 0,  /* abstract sockets and signals */
    };
    int ruleset = HOST(landlock_create_ruleset, &handled, sizeof(handled), 0);
    must(ruleset, "make a Landlock ruleset");

    allow(ruleset, LAUNCH_STUB, LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE);
    uint64_t writing = ACCESS_WRITE;
    if (launch_has_option("container"))
        writing |= LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SOCK;
    for (size_t i = 0; i < sources_count(); i++) {
        uint64_t access = ACCESS_READ | (launch_source_is_writable(i) ? writing : 0);
        if (launch_source(i) >= 0)
            allow(ruleset, launch_source(i), access & handled.files);
    }
    must(HOST(landlock_restrict_self, ruleset, 0), "apply Landlock");
    close(ruleset);
    return true;
}

static void on_forbidden_call(UNUSED int signal, siginfo_t *info, UNUSED void *context)
{
    report_fatal("the sentry made host call %d, which its filter forbids; this is a bug",
                 info->si_syscall);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
    extern const char program_start[] __asm__("__ehdr_start");
    uint64_t at = *registers_program_counter(&((struct signal_context *)context)->registers);
    report_fatal("the sentry got SIG%s for address %p at interpose-sentry+%#lx; this is a bug, and "
                 "what the command had written is still in the overlay",
                 sigabbrev_np(signal), info->si_addr, at - (uint64_t)program_start);
}

void confine_apply_filter(void)
{
    struct sigaction old;
    /* A sanitizer has a better handler. */
    if (sigaction(SIGSEGV, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO},
                  NULL);
    struct sigaction action = {.sa_sigaction = on_forbidden_call, .sa_flags = SA_SIGINFO};
    sigaction(SIGSYS, &action, NULL);
    long result =
        HOST(seccomp, SECCOMP_SET_MODE_FILTER,
             SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
             launch_has_option("container") ? &host_filter_container_sentry : &host_filter_sentry);
    must(result > 0 ? -ESRCH : result, "apply the sentry's seccomp filter");
}
