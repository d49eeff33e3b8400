/*
 * forbid FEATURE... -- COMMAND: runs the command as on a kernel that withholds those features.
 *
 *   namespaces   unshare and clone refuse new namespaces, as under Docker's default profile
 *   privileged   the calls that Docker's default profile keeps from a process with no capabilities
 *   mounts       namespaces can be made but nothing mounted in them, as on Ubuntu 24.04
 *   landlock     the Landlock calls do not exist
 *   seccomp      no further filter can be installed
 */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int refuse(scmp_filter_ctx filter, const char *call, int error)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), seccomp_syscall_resolve_name(call), 0);
}

static int refuse_clone_flag(scmp_filter_ctx filter, unsigned flag)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
}

static int refuse_privileged(scmp_filter_ctx filter)
{
    char calls[] =
        "acct add_key bpf chroot clock_settime delete_module fanotify_init finit_module fsconfig "
        "fsmount fsopen fspick get_mempolicy init_module io_pgetevents io_uring_enter "
        "io_uring_register io_uring_setup ioperm iopl kcmp kexec_file_load kexec_load keyctl mbind "
        "migrate_pages mount mount_setattr move_mount move_pages open_by_handle_at open_tree "
        "perf_event_open pidfd_getfd pivot_root process_madvise quotactl reboot request_key "
        "set_mempolicy setdomainname sethostname setns settimeofday swapoff swapon sysfs syslog "
        "umount2 userfaultfd ustat vhangup vmsplice";
    int failed = 0;
    for (const char *call = strtok(calls, " "); call && !failed; call = strtok(NULL, " "))
        failed = refuse(filter, call, EPERM);
    return failed;
}

static int forbid(scmp_filter_ctx filter, const char *feature)
{
    if (strcmp(feature, "namespaces") == 0)
        return refuse(filter, "unshare", EPERM) || refuse(filter, "clone3", ENOSYS) ||
               refuse_clone_flag(filter, CLONE_NEWUSER) || refuse_clone_flag(filter, CLONE_NEWNS) ||
               refuse_clone_flag(filter, CLONE_NEWPID) || refuse_clone_flag(filter, CLONE_NEWNET);
    if (strcmp(feature, "privileged") == 0)
        return refuse_privileged(filter);
    if (strcmp(feature, "mounts") == 0)
        return refuse(filter, "mount", EPERM) || refuse(filter, "fsopen", EPERM) ||
               refuse(filter, "open_tree", EPERM) || refuse(filter, "pivot_root", EPERM);
    if (strcmp(feature, "landlock") == 0)
        return refuse(filter, "landlock_create_ruleset", ENOSYS);
    if (strcmp(feature, "seccomp") == 0)
        return refuse(filter, "seccomp", ENOSYS) ||
               seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(prctl), 1,
                                SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP));
    return -1;
}

int main(int count, char **arguments)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* Leave calls through the 32-bit entry for the program under test to judge. */
    int failed = !filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    int next = 1;
    for (; !failed && next < count && strcmp(arguments[next], "--") != 0; next++)
        failed = forbid(filter, arguments[next]);
    if (failed || next + 1 >= count || seccomp_load(filter) != 0) {
        fputs("usage: forbid FEATURE... -- COMMAND\n", stderr);
        return 2;
    }
    execvp(arguments[next + 1], arguments + next + 1);
    perror(arguments[next + 1]);
    return 2;
}
