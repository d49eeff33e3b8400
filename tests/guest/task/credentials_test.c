/* User and group ids, and capabilities. */
#include "tests/guest/privilege.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BIT(capability) (1U << (capability))

static void check_uids(uid_t real, uid_t effective, uid_t saved)
{
    uid_t ids[3];
    CHECK_OK(getresuid(&ids[0], &ids[1], &ids[2]));
    CHECK_EQUAL(ids[0], real);
    CHECK_EQUAL(ids[1], effective);
    CHECK_EQUAL(ids[2], saved);
    CHECK_EQUAL(getuid(), real);
    CHECK_EQUAL(geteuid(), effective);
}

static struct __user_cap_data_struct low_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct words[2];
    CHECK_OK(syscall(SYS_capget, &header, words));
    return words[0];
}

static long set_capabilities(uint32_t effective, uint32_t permitted, uint32_t inheritable)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct words[2] = {{effective, permitted, inheritable}};
    return syscall(SYS_capset, &header, words);
}

TEST(an_ordinary_user_keeps_its_ids)
{
    leave_root();
    uid_t own = getuid();
    CHECK_OK(setuid(own));
    CHECK_OK(setresuid(-1, own, -1));
    CHECK_FAILS(setuid(0), EPERM);
    CHECK_FAILS(setuid(-1), EINVAL);
    CHECK_FAILS(setreuid(0, -1), EPERM);
    CHECK_FAILS(setresuid(-1, -1, 0), EPERM);
    CHECK_FAILS(setgid(getgid() + 1), EPERM);
    CHECK_FAILS(setgroups(0, NULL), EPERM);
    CHECK_EQUAL(setfsuid(0), own);
    CHECK_EQUAL(setfsuid(-1), own);
    check_uids(own, own, own);
    CHECK_FAILS(set_capabilities(BIT(CAP_KILL), BIT(CAP_KILL), 0), EPERM);
    CHECK_FAILS(syscall(SYS_getresuid, &own, test_bad_address(), &own), EFAULT);
}

TEST(the_saved_id_allows_a_way_back)
{
    require_root();
    CHECK_OK(setresuid(10, 20, 30));
    CHECK_FAILS(setuid(20), EPERM);
    CHECK_OK(setuid(30));
    check_uids(10, 30, 30);
    CHECK_OK(setreuid(-1, 10));
    check_uids(10, 10, 30);
    CHECK_FAILS(setreuid(30, -1), EPERM);
    CHECK_OK(setreuid(10, 30));
    CHECK_OK(setreuid(30, 10));
    check_uids(30, 10, 10);
}

TEST(capabilities_follow_the_user_ids)
{
    require_root();
    uint32_t all = low_capabilities().permitted;
    CHECK_EQUAL(setfsuid(5), 0);
    CHECK(!(low_capabilities().effective & BIT(CAP_DAC_OVERRIDE)));
    CHECK(low_capabilities().effective & BIT(CAP_KILL));
    CHECK_EQUAL(setfsuid(0), 5);
    CHECK_OK(seteuid(5));
    CHECK_EQUAL(low_capabilities().effective, 0);
    CHECK_OK(seteuid(0));
    CHECK_EQUAL(low_capabilities().effective, all);
    CHECK_OK(setuid(5));
    CHECK_EQUAL(low_capabilities().permitted, 0);
}

TEST(a_change_of_user_is_felt)
{
    require_root();
    CHECK_OK(close(CHECK_OK(creat("private", 0600))));
    CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGTERM));
    leave_root();
    CHECK_FAILS(open("private", O_RDONLY), EACCES);
    CHECK_FAILS(kill(getppid(), 0), EPERM);
    CHECK_EQUAL(prctl(PR_GET_DUMPABLE), 0);
    int signal;
    CHECK_OK(prctl(PR_GET_PDEATHSIG, &signal));
    CHECK_EQUAL(signal, 0);
}

static void *change_own_id(void *unused)
{
    CHECK_OK(syscall(SYS_setresuid, 7, 7, 7));
    CHECK_EQUAL(getuid(), 7);
    return unused;
}

TEST(ids_belong_to_one_thread)
{
    require_root();
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, change_own_id, NULL), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
    check_uids(0, 0, 0);
}

TEST(groups_come_back_sorted)
{
    require_root();
    gid_t groups[] = {30, 10, 20};
    CHECK_OK(setgroups(3, groups));
    CHECK_EQUAL(getgroups(0, NULL), 3);
    CHECK_FAILS(getgroups(2, groups), EINVAL);
    CHECK_EQUAL(getgroups(3, groups), 3);
    CHECK(groups[0] == 10 && groups[1] == 20 && groups[2] == 30);
    CHECK_FAILS(setgroups(1, (gid_t[]){-1}), EINVAL);
    CHECK_FAILS(setgroups(1, test_bad_address()), EFAULT);
    CHECK_FAILS(syscall(SYS_setgroups, 65537, groups), EINVAL);
}

TEST(capget_names_its_version)
{
    struct __user_cap_header_struct header = {0};
    struct __user_cap_data_struct words[2];
    CHECK_FAILS(syscall(SYS_capget, &header, words), EINVAL);
    CHECK_EQUAL(header.version, _LINUX_CAPABILITY_VERSION_3);
    header.pid = -1;
    CHECK_FAILS(syscall(SYS_capget, &header, words), EINVAL);
    header.pid = INT32_MAX;
    CHECK_FAILS(syscall(SYS_capget, &header, words), ESRCH);
    header.pid = getppid();
    CHECK_FAILS(syscall(SYS_capset, &header, words), EPERM);
}

TEST(capabilities_only_shrink)
{
    require_root();
    CHECK_FAILS(set_capabilities(BIT(CAP_KILL), 0, 0), EPERM);
    CHECK_OK(set_capabilities(0, BIT(CAP_SETUID), 0));
    CHECK_FAILS(setuid(5), EPERM);
    CHECK_FAILS(set_capabilities(0, BIT(CAP_SETUID), BIT(CAP_KILL)), EPERM);
    CHECK_FAILS(set_capabilities(0, BIT(CAP_SETUID) | BIT(CAP_KILL), 0), EPERM);
    CHECK_OK(set_capabilities(BIT(CAP_SETUID), BIT(CAP_SETUID), 0));
    CHECK_OK(setuid(5));
}

HELPER(has_only_kill)
{
    CHECK_EQUAL(low_capabilities().effective, BIT(CAP_KILL));
    CHECK_EQUAL(low_capabilities().permitted, BIT(CAP_KILL));
}

TEST(an_ambient_capability_outlives_exec)
{
    require_root();
    CHECK_OK(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED));
    CHECK_FAILS(prctl(PR_SET_SECUREBITS, SECBIT_NOROOT_LOCKED), EPERM);
    CHECK_FAILS(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0), EPERM);
    uint32_t all = low_capabilities().permitted;
    CHECK_OK(set_capabilities(all, all, BIT(CAP_KILL)));
    CHECK_OK(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_KILL, 0, 0));
    become_helper("helper_has_only_kill");
}

HELPER(lacks_kill)
{
    CHECK_EQUAL(low_capabilities().effective & (BIT(CAP_KILL) | BIT(CAP_CHOWN)), BIT(CAP_CHOWN));
}

TEST(root_regains_only_its_bounding_set)
{
    require_root();
    CHECK_OK(prctl(PR_CAPBSET_DROP, CAP_KILL));
    CHECK_EQUAL(prctl(PR_CAPBSET_READ, CAP_KILL), 0);
    CHECK_FAILS(prctl(PR_CAPBSET_READ, 64), EINVAL);
    CHECK_OK(set_capabilities(0, 0, 0));
    become_helper("helper_lacks_kill");
}

TEST(keeping_capabilities_spares_the_permitted_set)
{
    require_root();
    uint32_t all = low_capabilities().permitted;
    CHECK_OK(prctl(PR_SET_KEEPCAPS, 1));
    leave_root();
    CHECK_EQUAL(low_capabilities().permitted, all);
    CHECK_EQUAL(low_capabilities().effective, 0);
}
