/* prctl, limits, scheduling, and what a guest can ask about the machine. */
#include "tests/guest/privilege.h"

#include <fcntl.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define NO_SUCH_PID INT32_MAX
#define SET_MDWE 65
#define GET_MDWE 66
#define IO_PRIORITY(class, level) ((class) << 13 | (level))

TEST(a_name_is_cut_to_fit)
{
    char name[16];
    CHECK_OK(prctl(PR_SET_NAME, "a-name-of-more-than-fifteen"));
    CHECK_OK(prctl(PR_GET_NAME, name));
    CHECK_STRING(name, "a-name-of-more-");
    CHECK_OK(prctl(PR_SET_NAME, "short"));
    CHECK_OK(prctl(PR_GET_NAME, name));
    CHECK(memcmp(name, "short\0\0\0\0\0\0\0\0\0\0", sizeof name) == 0);
    CHECK_FAILS(prctl(PR_SET_NAME, test_bad_address()), EFAULT);
}

TEST(prctl_checks_its_arguments)
{
    CHECK_FAILS(prctl(9999, 0, 0, 0, 0), EINVAL);
    CHECK_FAILS(prctl(PR_SET_PDEATHSIG, 65), EINVAL);
    CHECK_FAILS(prctl(PR_SET_DUMPABLE, 2), EINVAL);
    CHECK_FAILS(prctl(PR_SET_NO_NEW_PRIVS, 0, 0, 0, 0), EINVAL);
    CHECK_FAILS(prctl(PR_SET_THP_DISABLE, 0, 1, 0, 0), EINVAL);
    leave_root();
    CHECK_FAILS(prctl(PR_CAPBSET_DROP, 1), EPERM);
    CHECK_FAILS(prctl(PR_SET_SECUREBITS, 0), EPERM);
}

HELPER(inherited)
{
    CHECK_EQUAL(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0), 1);
    CHECK_EQUAL(getpriority(PRIO_PROCESS, 0), 19);
    CHECK_EQUAL(sched_getscheduler(0), SCHED_BATCH);
    CHECK_EQUAL(personality(0xffffffff), UNAME26);
    CHECK_OK(prctl(PR_SET_TIMERSLACK, 1));
    CHECK_OK(prctl(PR_SET_TIMERSLACK, 0));
    CHECK_EQUAL(prctl(PR_GET_TIMERSLACK), 70000);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK(limit.rlim_cur == 50 && limit.rlim_max == 60);
}

static void check_inherited(void)
{
    become_helper("helper_inherited");
}

TEST(settings_outlive_fork_and_exec)
{
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK_OK(prctl(PR_SET_TIMERSLACK, 70000));
    CHECK_OK(setpriority(PRIO_PROCESS, 0, 100));
    CHECK_OK(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
    CHECK_OK(personality(UNAME26));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){50, 60}));
    in_child(check_inherited);
}

TEST(denying_write_execute_cannot_be_undone)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (prctl(GET_MDWE, 0, 0, 0, 0) < 0)
        test_skip("this kernel has no PR_SET_MDWE");
    CHECK_OK(prctl(SET_MDWE, 1, 0, 0, 0));
    CHECK_EQUAL(prctl(GET_MDWE, 0, 0, 0, 0), 1);
    CHECK_FAILS(mprotect(page, 4096, PROT_READ | PROT_EXEC), EACCES);
    CHECK_FAILS(prctl(SET_MDWE, 0, 0, 0, 0), EPERM);
}

TEST(a_hard_limit_only_falls)
{
    leave_root();
    struct rlimit old;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 30}));
    CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 31}), EPERM);
    CHECK_FAILS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){25, 24}), EINVAL);
    CHECK_OK(prlimit(getpid(), RLIMIT_NOFILE, &(struct rlimit){3, 30}, &old));
    CHECK(old.rlim_cur == 20 && old.rlim_max == 30);
    CHECK_FAILS(open("/dev/null", O_RDONLY), EMFILE);
    CHECK_FAILS(syscall(SYS_getrlimit, RLIM_NLIMITS, &old), EINVAL);
    CHECK_FAILS(syscall(SYS_getrlimit, RLIMIT_CORE, test_bad_address()), EFAULT);
    CHECK_FAILS(prlimit(NO_SUCH_PID, RLIMIT_CORE, NULL, &old), ESRCH);
}

TEST(another_users_task_is_out_of_reach)
{
    require_root();
    leave_root();
    struct rlimit limit;
    CHECK_FAILS(prlimit(getppid(), RLIMIT_CORE, NULL, &limit), EPERM);
    CHECK_FAILS(setpriority(PRIO_PROCESS, getppid(), 19), EPERM);
    CHECK_FAILS(sched_setscheduler(getppid(), SCHED_BATCH, &(struct sched_param){0}), EPERM);
}

TEST(niceness_only_grows)
{
    leave_root();
    CHECK_OK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}));
    CHECK_OK(setpgid(0, 0));
    CHECK_OK(setpriority(PRIO_PGRP, 0, 19));
    CHECK_EQUAL(syscall(SYS_getpriority, PRIO_PGRP, getpid()), 1);
    CHECK_FAILS(setpriority(PRIO_PROCESS, 0, 18), EACCES);
    CHECK_FAILS(setpriority(3, 0, 19), EINVAL);
    CHECK_FAILS(syscall(SYS_getpriority, PRIO_PROCESS, NO_SUCH_PID), ESRCH);
}

TEST(io_priorities)
{
    leave_root();
    CHECK_OK(syscall(SYS_ioprio_set, 1, 0, IO_PRIORITY(2, 6)));
    CHECK_EQUAL(syscall(SYS_ioprio_get, 1, 0), IO_PRIORITY(2, 6));
    CHECK_FAILS(syscall(SYS_ioprio_set, 1, 0, IO_PRIORITY(1, 0)), EPERM);
    CHECK_FAILS(syscall(SYS_ioprio_set, 1, 0, IO_PRIORITY(5, 0)), EINVAL);
    CHECK_FAILS(syscall(SYS_ioprio_get, 0, 0), EINVAL);
}

static void check_flag_was_reset(void)
{
    CHECK_EQUAL(sched_getscheduler(0), SCHED_BATCH);
}

TEST(policies)
{
    leave_root();
    CHECK_OK(setrlimit(RLIMIT_RTPRIO, &(struct rlimit){0, 0}));
    CHECK_EQUAL(sched_get_priority_max(SCHED_FIFO), 99);
    CHECK_EQUAL(sched_get_priority_min(SCHED_RR), 1);
    CHECK_FAILS(sched_get_priority_max(100), EINVAL);
    CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}), EPERM);
    CHECK_FAILS(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){0}), EINVAL);
    CHECK_FAILS(sched_setparam(0, &(struct sched_param){1}), EINVAL);
    CHECK_FAILS(sched_getscheduler(-1), EINVAL);
    CHECK_FAILS(sched_getscheduler(NO_SUCH_PID), ESRCH);
    CHECK_OK(sched_setscheduler(0, SCHED_BATCH | SCHED_RESET_ON_FORK, &(struct sched_param){0}));
    in_child(check_flag_was_reset);
    CHECK_FAILS(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}), EPERM);
}

TEST(scheduling_attributes)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t rest[27];
    } wanted = {sizeof wanted, SCHED_BATCH, .nice = 19}, shown = {0};
    CHECK_OK(syscall(SYS_sched_setattr, 0, &wanted, 0));
    CHECK_OK(syscall(SYS_sched_getattr, 0, &shown, 48, 0));
    CHECK(shown.size == 48 && shown.policy == SCHED_BATCH && shown.nice == 19);
    wanted.rest[26] = 1;
    CHECK_FAILS(syscall(SYS_sched_setattr, 0, &wanted, 0), E2BIG);
    CHECK(wanted.size < sizeof wanted);
}

TEST(affinity_keeps_to_the_machine)
{
    cpu_set_t all, one;
    CHECK_OK(sched_getaffinity(0, sizeof all, &all));
    unsigned last = CPU_SETSIZE - 1, cpu;
    while (!CPU_ISSET(last, &all))
        last--;
    CPU_ZERO(&one);
    CHECK_FAILS(sched_setaffinity(0, sizeof one, &one), EINVAL);
    CPU_SET(last, &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
    CHECK_OK(sched_getaffinity(getpid(), sizeof all, &all));
    CHECK(CPU_EQUAL(&all, &one));
    CHECK_OK(syscall(SYS_getcpu, &cpu, NULL, NULL));
    CHECK_EQUAL(cpu, last);
    CHECK_FAILS(syscall(SYS_sched_getaffinity, 0, 4, &all), EINVAL);
}

TEST(names_of_the_machine)
{
    struct utsname names;
    CHECK_OK(uname(&names));
    CHECK_STRING(names.sysname, "Linux");
    CHECK_STRING(names.machine, "x86_64");
    CHECK_OK(personality(PER_LINUX32 | UNAME26));
    CHECK_OK(uname(&names));
    CHECK_STRING(names.machine, "i686");
    CHECK(strncmp(names.release, "2.6.", 4) == 0);
    CHECK_FAILS(uname(test_bad_address()), EFAULT);
    leave_root();
    CHECK_FAILS(sethostname(names.nodename, strlen(names.nodename)), EPERM);
}

TEST(figures_of_the_machine)
{
    struct sysinfo facts;
    CHECK_OK(sysinfo(&facts));
    CHECK(facts.uptime > 0 && facts.procs >= 2 && facts.mem_unit == 1);
    CHECK(facts.freeram > 0 && facts.freeram <= facts.totalram);
    CHECK_FAILS(sysinfo(test_bad_address()), EFAULT);
}

TEST(random_bytes)
{
    static char one[1 << 20], other[sizeof one];
    CHECK_EQUAL(getrandom(one, sizeof one, 0), sizeof one);
    CHECK_EQUAL(getrandom(other, sizeof other, GRND_NONBLOCK), sizeof other);
    CHECK(memcmp(one + sizeof one - 16, other + sizeof other - 16, 16) != 0);
    CHECK_EQUAL(getrandom(one, 0, 0), 0);
    CHECK_FAILS(getrandom(one, 1, GRND_RANDOM | GRND_INSECURE), EINVAL);
    CHECK_FAILS(syscall(SYS_getrandom, test_bad_address(), 1, 0), EFAULT);
}
