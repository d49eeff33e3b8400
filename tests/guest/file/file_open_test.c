/* Opening, resolving paths, and descriptors. */
#include "files.h"

#include <linux/close_range.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

/* Linux gives up on a confined ".." if anything on the machine is renamed or mounted meanwhile. */
static int open_resolving(int directory, const char *path, uint64_t resolve)
{
    struct open_how how = {.resolve = resolve};
    int result;
    do {
        result = syscall(SYS_openat2, directory, path, &how, sizeof(how));
    } while (result < 0 && errno == EAGAIN);
    return result;
}

TEST(create_honours_umask_and_exclusive)
{
    umask(027);
    int file = CHECK_OK(open("a", O_WRONLY | O_CREAT | O_EXCL, 0777));
    CHECK_EQUAL(open_status(file).st_mode, S_IFREG | 0750);
    CHECK_FAILS(open("a", O_WRONLY | O_CREAT | O_EXCL, 0777), EEXIST);
    CHECK_OK(symlink("missing", "link"));
    CHECK_FAILS(open("link", O_WRONLY | O_CREAT | O_EXCL, 0600), EEXIST);
    CHECK_OK(open("link", O_WRONLY | O_CREAT, 0600));
    CHECK(S_ISREG(status_of("missing").st_mode));
    CHECK_EQUAL(umask(0), 027);
}

TEST(a_new_file_is_writable_whatever_its_mode)
{
    be_ordinary();
    put_text(CHECK_OK(open("a", O_RDWR | O_CREAT, 0)), "text");
    CHECK_FAILS(open("a", O_RDONLY), EACCES);
    CHECK_OK(chmod("a", 0400));
    CHECK_FAILS(open("a", O_RDONLY | O_TRUNC), EACCES);
    CHECK_STRING(text_of("a"), "text");
}

TEST(types_and_trailing_slashes)
{
    make_file("a", "");
    CHECK_OK(mkdir("d", 0755));
    CHECK_OK(symlink("d", "link"));
    CHECK_FAILS(open("a/", O_RDONLY), ENOTDIR);
    CHECK_FAILS(open("a/..", O_RDONLY), ENOTDIR);
    CHECK_FAILS(open("a", O_RDONLY | O_DIRECTORY), ENOTDIR);
    CHECK_FAILS(open("new/", O_WRONLY | O_CREAT, 0600), EISDIR);
    CHECK_FAILS(open("d", O_WRONLY), EISDIR);
    CHECK_FAILS(open("d", O_RDONLY | O_CREAT, 0600), EISDIR);
    CHECK_FAILS(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
    CHECK_OK(open("link/", O_RDONLY | O_NOFOLLOW));
    CHECK_FAILS(open("missing/..", O_RDONLY), ENOENT);
    CHECK_FAILS(open("", O_RDONLY), ENOENT);
}

TEST(bad_paths)
{
    char path[PATH_MAX + 1];
    memset(path, 'x', PATH_MAX);
    path[PATH_MAX] = '\0';
    CHECK_FAILS(open(path, O_RDONLY), ENAMETOOLONG);
    path[NAME_MAX + 1] = '\0';
    CHECK_FAILS(open(path, O_WRONLY | O_CREAT, 0600), ENAMETOOLONG);
    path[NAME_MAX] = '\0';
    int file = CHECK_OK(open(path, O_WRONLY | O_CREAT, 0600));
    CHECK_FAILS(open(test_bad_address(), O_RDONLY), EFAULT);
    CHECK_FAILS(openat(file, "a", O_RDONLY), ENOTDIR);
    CHECK_FAILS(openat(999, "a", O_RDONLY), EBADF);
    CHECK_OK(openat(999, "/", O_RDONLY));
}

TEST(forty_symlinks_are_followed)
{
    make_file("0", "end");
    for (int i = 1; i <= 41; i++) {
        char from[8], to[8];
        snprintf(from, sizeof(from), "%d", i);
        snprintf(to, sizeof(to), "%d", i - 1);
        CHECK_OK(symlink(to, from));
    }
    CHECK_STRING(text_of("40"), "end");
    CHECK_FAILS(open("41", O_RDONLY), ELOOP);
}

TEST(dot_dot_leaves_where_a_symlink_led)
{
    CHECK_OK(mkdir("a", 0755));
    CHECK_OK(mkdir("a/b", 0755));
    make_file("a/file", "inner");
    make_file("file", "outer");
    CHECK_OK(symlink("a/b", "link"));
    CHECK_STRING(text_of("link/../file"), "inner");
    CHECK_EQUAL(status_of("/../..").st_ino, status_of("/").st_ino);
}

TEST(path_descriptors_only_name_a_file)
{
    make_file("a", "text");
    CHECK_OK(symlink("a", "link"));
    int file = CHECK_OK(open("a", O_PATH | O_RDWR | O_TRUNC));
    char byte[8];
    CHECK_FAILS(read(file, byte, 1), EBADF);
    CHECK_FAILS(fchmod(file, 0600), EBADF);
    CHECK_FAILS(fcntl(file, F_SETFL, 0), EBADF);
    CHECK_EQUAL(fcntl(CHECK_OK(dup(file)), F_GETFL), O_PATH);
    CHECK_EQUAL(open_status(file).st_size, 4);
    CHECK_STRING(text_of(path_of(file)), "text");
    CHECK_FAILS(readlinkat(file, "", byte, sizeof(byte)), ENOENT);
    int link = CHECK_OK(open("link", O_PATH | O_NOFOLLOW));
    CHECK_EQUAL(readlinkat(link, "", byte, sizeof(byte)), 1);
}

TEST(a_temporary_file_can_be_given_a_name)
{
    int file = CHECK_OK(open(".", O_TMPFILE | O_RDWR, 0600));
    put_text(file, "text");
    CHECK_EQUAL(open_status(file).st_nlink, 0);
    CHECK_OK(linkat(AT_FDCWD, path_of(file), AT_FDCWD, "a", AT_SYMLINK_FOLLOW));
    CHECK_EQUAL(status_of("a").st_nlink, 1);
    CHECK_EQUAL(status_of("a").st_ino, open_status(file).st_ino);
    CHECK_OK(close(file));
    CHECK_OK(rename("a", "b"));
    CHECK_STRING(text_of("b"), "text");
    CHECK_OK(unlink("b"));
    CHECK_OK(mkdir("a", 0755));
    CHECK_OK(mkdir("b", 0755));

    file = CHECK_OK(open(".", O_TMPFILE | O_RDWR | O_EXCL, 0600));
    CHECK_FAILS(linkat(AT_FDCWD, path_of(file), AT_FDCWD, "c", AT_SYMLINK_FOLLOW), ENOENT);
    CHECK_FAILS(open(".", O_TMPFILE | O_RDONLY, 0600), EINVAL);
}

TEST(a_deleted_file_can_be_opened_again)
{
    make_file("a", "old");
    int file = CHECK_OK(open("a", O_RDONLY));
    CHECK_OK(unlink("a"));
    make_file("a", "other");
    CHECK_EQUAL(open_status(file).st_nlink, 0);
    put_text(CHECK_OK(open(path_of(file), O_WRONLY)), "new");
    CHECK_STRING(next_text(file), "new");
    CHECK_STRING(text_of("a"), "other");
}

TEST(openat2_confines_the_walk)
{
    CHECK_OK(mkdir("d", 0755));
    make_file("d/a", "inner");
    make_file("a", "outer");
    CHECK_OK(symlink("/a", "d/absolute"));
    int directory = CHECK_OK(open("d", O_PATH));
    CHECK_FAILS(open_resolving(directory, "../a", RESOLVE_BENEATH), EXDEV);
    CHECK_FAILS(open_resolving(directory, "absolute", RESOLVE_BENEATH), EXDEV);
    CHECK_FAILS(open_resolving(directory, "absolute", RESOLVE_NO_SYMLINKS), ELOOP);
    CHECK_STRING(next_text(open_resolving(directory, "../absolute", RESOLVE_IN_ROOT)), "inner");
    CHECK_FAILS(open_resolving(AT_FDCWD, "/proc/self", RESOLVE_NO_XDEV), EXDEV);
    CHECK_FAILS(open_resolving(AT_FDCWD, path_of(directory), RESOLVE_NO_MAGICLINKS), ELOOP);
    CHECK_FAILS(open_resolving(AT_FDCWD, "a", 1UL << 40), EINVAL);

    uint64_t longer[4] = {0};
    CHECK_OK(syscall(SYS_openat2, AT_FDCWD, "a", longer, sizeof(longer)));
    CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, "a", longer, 8), EINVAL);
    longer[3] = 1;
    CHECK_FAILS(syscall(SYS_openat2, AT_FDCWD, "a", longer, sizeof(longer)), E2BIG);
}

TEST(duplicates_share_offset_and_status_flags)
{
    int file = open_with("a", "abcdef");
    CHECK_EQUAL(dup3(file, 50, O_CLOEXEC), 50);
    CHECK_EQUAL(fcntl(file, F_DUPFD, 50), 51);
    CHECK_EQUAL(fcntl(50, F_GETFD), FD_CLOEXEC);
    CHECK_EQUAL(dup2(50, 50), 50);
    CHECK_EQUAL(fcntl(50, F_GETFD), FD_CLOEXEC);
    CHECK_EQUAL(fcntl(51, F_GETFD), 0);
    CHECK_FAILS(dup3(50, 50, 0), EINVAL);
    CHECK_FAILS(dup2(60, 60), EBADF);
    CHECK_FAILS(dup2(file, -1), EBADF);
    CHECK_FAILS(fcntl(file, F_DUPFD, -1), EINVAL);
    CHECK_OK(lseek(50, 4, SEEK_SET));
    CHECK_STRING(next_text(51), "ef");
    CHECK_OK(fcntl(50, F_SETFL, O_APPEND | O_RDONLY | O_SYNC | O_ASYNC));
    CHECK_OK(ioctl(51, FIONBIO, &(int){1}));
    CHECK_EQUAL(fcntl(file, F_GETFL), O_RDWR | O_APPEND | O_NONBLOCK | 0100000);
}

TEST(queries_on_descriptors)
{
    enum {
        IS_SAME_FILE = 1027,
        WAS_CREATED = 1028
    };
    int first = open_with("a", "");
    int second = open_with("a", "");
    if (fcntl(first, WAS_CREATED) < 0)
        test_skip("it needs Linux 6.12");
    CHECK_EQUAL(fcntl(first, WAS_CREATED), 1);
    CHECK_EQUAL(fcntl(second, WAS_CREATED), 0);
    CHECK_EQUAL(fcntl(first, IS_SAME_FILE, second), 0);
    CHECK_EQUAL(fcntl(first, IS_SAME_FILE, dup(first)), 1);
}

TEST(close_range_closes_or_marks)
{
    for (int i = 50; i < 54; i++)
        CHECK_OK(dup2(STDERR_FILENO, i));
    CHECK_OK(syscall(SYS_close_range, 51, 51, CLOSE_RANGE_CLOEXEC));
    CHECK_OK(syscall(SYS_close_range, 52, ~0U, 0));
    CHECK_EQUAL(fcntl(50, F_GETFD), 0);
    CHECK_EQUAL(fcntl(51, F_GETFD), FD_CLOEXEC);
    CHECK_FAILS(close(52), EBADF);
    CHECK_FAILS(close(53), EBADF);
    CHECK_FAILS(syscall(SYS_close_range, 2, 1, 0), EINVAL);
}

TEST(an_open_past_the_limit_creates_nothing)
{
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}));
    while (dup(STDERR_FILENO) >= 0)
        continue;
    CHECK_FAILS(open("a", O_WRONLY | O_CREAT, 0600), EMFILE);
    CHECK_FAILS(access("a", F_OK), ENOENT);
    CHECK_FAILS(dup2(STDERR_FILENO, 16), EBADF);
    CHECK_OK(close(9));
    CHECK_EQUAL(open("a", O_WRONLY | O_CREAT, 0600), 9);
}

TEST(a_running_program_cannot_be_written)
{
    int result = open(test_program, O_WRONLY);
    CHECK(result < 0 && (errno == ETXTBSY || errno == EACCES || errno == EROFS));
}
