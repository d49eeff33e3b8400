/*
 * What we do not offer, and programs expect to do without. ENOSYS is the answer of a kernel built
 * without the feature; EPERM is that of any kernel to a container that would change the machine.
 */
#ifndef ABSENT
#define ABSENT(name, error, reason) SYSCALL(name, SUPPORT_ABSENT, #error ": " reason, ARG_NONE)
#endif

ABSENT(ptrace, EPERM, "no debugging of other processes; see interpose trace")
ABSENT(seccomp, ENOSYS, "no filters of a guest's own")
ABSENT(landlock_create_ruleset, ENOSYS, "no Landlock inside")
ABSENT(landlock_add_rule, ENOSYS, "no Landlock inside")
ABSENT(landlock_restrict_self, ENOSYS, "no Landlock inside")
ABSENT(io_uring_setup, ENOSYS, "no io_uring")
ABSENT(io_uring_enter, ENOSYS, "no io_uring")
ABSENT(io_uring_register, ENOSYS, "no io_uring")
ABSENT(bpf, ENOSYS, "no BPF")
ABSENT(perf_event_open, ENOSYS, "no performance counters")
ABSENT(userfaultfd, ENOSYS, "no handling of page faults")
ABSENT(fanotify_init, ENOSYS, "no fanotify")
ABSENT(fanotify_mark, ENOSYS, "no fanotify")
ABSENT(add_key, ENOSYS, "no keyrings")
ABSENT(request_key, ENOSYS, "no keyrings")
ABSENT(keyctl, ENOSYS, "no keyrings")
ABSENT(quotactl, ENOSYS, "no quotas")
ABSENT(quotactl_fd, ENOSYS, "no quotas")
ABSENT(_sysctl, ENOSYS, "obsolete")
ABSENT(lookup_dcookie, ENOSYS, "obsolete")
ABSENT(sysfs, ENOSYS, "obsolete")
ABSENT(uselib, ENOSYS, "obsolete")
ABSENT(nfsservctl, ENOSYS, "obsolete")

ABSENT(acct, EPERM, "the machine is the host's")
ABSENT(reboot, EPERM, "the machine is the host's")
ABSENT(kexec_load, EPERM, "the machine is the host's")
ABSENT(kexec_file_load, EPERM, "the machine is the host's")
ABSENT(init_module, EPERM, "the machine is the host's")
ABSENT(finit_module, EPERM, "the machine is the host's")
ABSENT(delete_module, EPERM, "the machine is the host's")
ABSENT(swapon, EPERM, "the machine is the host's")
ABSENT(swapoff, EPERM, "the machine is the host's")
ABSENT(syslog, EPERM, "the machine is the host's")
ABSENT(iopl, EPERM, "the machine is the host's")
ABSENT(ioperm, EPERM, "the machine is the host's")
ABSENT(vhangup, EPERM, "the machine is the host's")

#undef ABSENT
