/* Modes, owners, times, permissions and extended attributes. */
#include "files.h"
#include "tests/guest/privilege.h"

#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <time.h>

static const struct timespec long_ago[2] = {{1000, 1}, {2000, 2}};

static int open_for_attributes(void)
{
    int file = open_with("a", "");
    if (fsetxattr(file, "user.first", "one", 3, 0) < 0 && errno == EOPNOTSUPP)
        test_skip("this file system has no extended attributes");
    return file;
}

TEST(every_mode_bit_is_kept)
{
    int file = open_with("a", "");
    CHECK_OK(mkdir("d", 0755));
    const mode_t modes[] = {0, 0200, 07777, 04500, 0644};
    for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
        CHECK_OK(fchmod(file, modes[i]));
        CHECK_OK(chmod("d", modes[i]));
        CHECK_EQUAL(status_of("a").st_mode, S_IFREG | modes[i]);
        CHECK_EQUAL(status_of("d").st_mode, S_IFDIR | modes[i]);
    }
}

TEST(permissions_bind_an_ordinary_user)
{
    be_ordinary();
    CHECK_OK(mkdir("d", 0700));
    make_file("d/a", "text");
    CHECK_OK(chmod("d", 0500));
    CHECK_FAILS(creat("d/b", 0600), EACCES);
    CHECK_FAILS(unlink("d/a"), EACCES);
    CHECK_FAILS(rename("d/a", "a"), EACCES);
    CHECK_OK(chmod("d", 0100));
    CHECK_FAILS(open("d", O_RDONLY), EACCES);
    CHECK_STRING(text_of("d/a"), "text");
    CHECK_OK(chmod("d", 0600));
    CHECK_FAILS(open("d/a", O_PATH), EACCES);
    CHECK_FAILS(chdir("d"), EACCES);
    CHECK_OK(chmod("d", 0700));
    CHECK_FAILS(chown("d", 1, -1), EPERM);
    CHECK_FAILS(faccessat(AT_FDCWD, "d/a", X_OK, AT_EACCESS), EACCES);
    CHECK_FAILS(access("d", 8), EINVAL);
}

TEST(other_peoples_files)
{
    require_root();
    CHECK_OK(chmod(".", 01777));
    make_file("a", "");
    CHECK_OK(chown("a", 7, 8));
    CHECK_EQUAL(status_of("a").st_uid, 7);
    CHECK_EQUAL(status_of("a").st_gid, 8);
    CHECK_OK(seteuid(OTHER_ID));
    CHECK_FAILS(unlink("a"), EPERM);
    CHECK_FAILS(chmod("a", 0777), EPERM);
    CHECK_FAILS(utimensat(AT_FDCWD, "a", long_ago, 0), EPERM);
    CHECK_FAILS(utimensat(AT_FDCWD, "a", NULL, 0), EACCES);
    CHECK_FAILS(open("a", O_RDONLY | O_NOATIME), EPERM);
    CHECK_FAILS(open("a", O_WRONLY), EACCES);
    CHECK_OK(access("a", W_OK));
    make_file("mine", "");
    CHECK_EQUAL(status_of("mine").st_uid, OTHER_ID);
}

TEST(a_set_group_directory_passes_its_group_on)
{
    require_root();
    CHECK_OK(chown(".", 0, 8));
    CHECK_OK(chmod(".", 02755));
    CHECK_OK(mkdir("d", 0700));
    make_file("d/a", "");
    CHECK_EQUAL(status_of("d").st_mode, S_IFDIR | 02700);
    CHECK_EQUAL(status_of("d/a").st_gid, 8);
}

TEST(changes_drop_the_set_id_bits)
{
    be_ordinary();
    int file = open_with("a", "");
    CHECK_OK(fchmod(file, 06755));
    put_text(file, "x");
    CHECK_EQUAL(open_status(file).st_mode, S_IFREG | 0755);
    CHECK_OK(fchmod(file, 06755));
    CHECK_OK(fchown(file, -1, -1));
    CHECK_EQUAL(open_status(file).st_mode, S_IFREG | 0755);
}

TEST(setting_times)
{
    int file = open_with("a", "");
    CHECK_OK(symlink("a", "link"));
    CHECK_OK(utimensat(AT_FDCWD, "link", long_ago, AT_SYMLINK_NOFOLLOW));
    CHECK_EQUAL(status_of("link").st_mtim.tv_nsec, 2);
    CHECK(status_of("a").st_mtime > 2000);
    CHECK_OK(futimens(file, long_ago));
    CHECK_OK(futimens(file, (struct timespec[]){{0, UTIME_OMIT}, {0, UTIME_NOW}}));
    CHECK_EQUAL(status_of("a").st_atime, 1000);
    CHECK(status_of("a").st_mtime > 2000);
    CHECK_FAILS(futimens(file, (struct timespec[]){{0, 1000000000}, {0, 0}}), EINVAL);
    CHECK_OK(syscall(SYS_utimes, "a", (struct timeval[]){{1, 2}, {3, 4}}));
    CHECK_EQUAL(status_of("a").st_mtim.tv_nsec, 4000);
    CHECK_OK(syscall(SYS_utime, "a", (long[]){5, 6}));
    CHECK_EQUAL(status_of("a").st_mtime, 6);
}

/* Files are stamped with the time of the last tick, which is late if a processor has stalled. */
static void await_tick_after(struct timespec stamp)
{
    struct timespec now;
    do {
        test_sleep_milliseconds(20);
        CHECK_OK(clock_gettime(CLOCK_REALTIME_COARSE, &now));
    } while (now.tv_sec == stamp.tv_sec && now.tv_nsec <= stamp.tv_nsec);
}

TEST(changes_move_the_times)
{
    int file = open_with("a", "");
    CHECK_OK(futimens(file, long_ago));
    put_text(file, "x");
    CHECK(status_of("a").st_mtime > 2000);
    CHECK_OK(utimensat(AT_FDCWD, ".", long_ago, 0));
    CHECK_OK(futimens(file, long_ago));
    struct timespec before = status_of("a").st_ctim;
    await_tick_after(before);
    CHECK_OK(rename("a", "b"));
    struct stat after = status_of("b");
    CHECK_EQUAL(after.st_mtime, 2000);
    CHECK(memcmp(&before, &after.st_ctim, sizeof(before)) != 0);
    CHECK(status_of(".").st_mtime > 2000);
}

TEST(reading_moves_an_old_access_time)
{
    struct statfs usage;
    CHECK_OK(statfs(".", &usage));
    if (usage.f_flags & ST_NOATIME)
        test_skip("this file system keeps no access times");
    int file = open_with("a", "text");
    CHECK_OK(futimens(file, long_ago));
    next_text(file);
    CHECK(status_of("a").st_atime > 1000);
}

TEST(the_forms_of_stat_agree)
{
    int file = open_with("a", "text");
    struct stat plain = status_of("a");
    struct stat other = open_status(file);
    CHECK(memcmp(&plain, &other, sizeof(plain)) == 0);
    struct statx extended;
    CHECK_OK(statx(file, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &extended));
    CHECK_EQUAL(extended.stx_mask & STATX_BASIC_STATS, STATX_BASIC_STATS);
    CHECK_EQUAL(extended.stx_ino, plain.st_ino);
    CHECK_EQUAL(extended.stx_size, 4);
    CHECK_FAILS(statx(AT_FDCWD, "a", 1, 0, &extended), EINVAL);
    CHECK_FAILS(statx(AT_FDCWD, "a", 0, STATX__RESERVED, &extended), EINVAL);
    CHECK_FAILS(fstatat(file, "", &other, 0), ENOENT);
    CHECK_FAILS(stat("a", test_bad_address()), EFAULT);

    struct statfs by_path, by_descriptor;
    CHECK_OK(statfs(".", &by_path));
    CHECK_OK(fstatfs(file, &by_descriptor));
    CHECK_EQUAL(by_path.f_type, by_descriptor.f_type);
    CHECK_EQUAL(by_path.f_namelen, NAME_MAX);
    CHECK(by_path.f_blocks > 0);
    CHECK_FAILS(fstatfs(AT_FDCWD, &by_path), EBADF);
}

TEST(extended_attributes_come_and_go)
{
    int file = open_for_attributes();
    char bytes[64] = "";
    CHECK_OK(setxattr("a", "user.second", "", 0, XATTR_CREATE));
    CHECK_FAILS(setxattr("a", "user.second", "x", 1, XATTR_CREATE), EEXIST);
    CHECK_FAILS(setxattr("a", "user.third", "x", 1, XATTR_REPLACE), ENODATA);
    CHECK_OK(setxattr("a", "user.first", "longer", 6, XATTR_REPLACE));
    CHECK_OK(rename("a", "b"));
    CHECK_EQUAL(getxattr("b", "user.first", NULL, 0), 6);
    CHECK_FAILS(getxattr("b", "user.first", bytes, 5), ERANGE);
    CHECK_EQUAL(fgetxattr(file, "user.first", bytes, sizeof(bytes)), 6);
    CHECK_STRING(bytes, "longer");
    CHECK_EQUAL(fgetxattr(file, "user.second", bytes, sizeof(bytes)), 0);
    ssize_t before = CHECK_OK(listxattr("b", NULL, 0));
    CHECK_OK(removexattr("b", "user.first"));
    CHECK_FAILS(removexattr("b", "user.first"), ENODATA);
    ssize_t after = CHECK_OK(flistxattr(file, bytes, sizeof(bytes)));
    CHECK_EQUAL(before - after, sizeof("user.first"));
    CHECK(memmem(bytes, after, "user.second", sizeof("user.second")));
}

TEST(extended_attributes_that_cannot_be)
{
    be_ordinary();
    int file = open_for_attributes();
    static char large[XATTR_SIZE_MAX + 1];
    CHECK_FAILS(fsetxattr(file, "user.x", large, sizeof(large), 0), E2BIG);
    CHECK_FAILS(fsetxattr(file, "", "", 0, 0), ERANGE);
    CHECK_FAILS(fsetxattr(file, "other.x", "", 0, 0), EOPNOTSUPP);
    CHECK_FAILS(fsetxattr(file, "trusted.x", "", 0, 0), EPERM);
    CHECK_FAILS(fsetxattr(file, "user.x", "", 0, 4), EINVAL);
    CHECK_OK(symlink("a", "link"));
    CHECK_FAILS(lsetxattr("link", "user.x", "", 0, 0), EPERM);
    CHECK_OK(fchmod(file, 0));
    CHECK_FAILS(fgetxattr(file, "user.first", NULL, 0), EACCES);
}
