/* Directories, links and renames. */
#include "files.h"

#include <dirent.h>
#include <sys/mount.h>

#define MANY 1500

static const char *numbered(int number)
{
    static char name[64];
    snprintf(name, sizeof(name), "%d-with-a-tail-that-fills-the-buffer", number);
    return name;
}

static int rename_with(const char *from, const char *to, unsigned flags)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, flags);
}

TEST(making_and_removing_directories)
{
    CHECK_OK(mkdir("d/", 0755));
    CHECK_FAILS(mkdir("d", 0755), EEXIST);
    CHECK_FAILS(mkdir("d/.", 0755), EEXIST);
    CHECK_FAILS(mkdir("x/y", 0755), ENOENT);
    make_file("d/a", "");
    CHECK_FAILS(rmdir("d"), ENOTEMPTY);
    CHECK_FAILS(rmdir("d/a"), ENOTDIR);
    CHECK_FAILS(rmdir("d/."), EINVAL);
    CHECK_FAILS(unlink("d"), EISDIR);
    CHECK_FAILS(unlink("d/a/"), ENOTDIR);
    CHECK_FAILS(unlinkat(AT_FDCWD, "d/a", 1), EINVAL);
    CHECK_OK(unlink("d/a"));
    CHECK_OK(rmdir("d/"));
    CHECK_FAILS(access("d", F_OK), ENOENT);
}

TEST(a_removed_directory_takes_no_entries)
{
    CHECK_OK(mkdir("d", 0755));
    CHECK_OK(chdir("d"));
    int directory = CHECK_OK(open(".", O_RDONLY));
    CHECK_OK(rmdir("../d"));
    char buffer[PATH_MAX];
    CHECK_FAILS(syscall(SYS_getcwd, buffer, sizeof(buffer)), ENOENT);
    CHECK_FAILS(creat("a", 0600), ENOENT);
    CHECK_FAILS(getdents64(directory, buffer, sizeof(buffer)), ENOENT);
    CHECK_EQUAL(open_status(directory).st_nlink, 0);
    CHECK_OK(chdir(".."));
}

TEST(a_listing_agrees_with_stat)
{
    make_file("file", "");
    CHECK_OK(mkdir("directory", 0755));
    CHECK_OK(symlink("file", "symlink"));
    CHECK_OK(mkfifo("fifo", 0600));
    CHECK_OK(mknod("socket", S_IFSOCK | 0600, 0));
    DIR *directory = opendir(".");
    CHECK(directory);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory)); count++) {
        struct stat status = status_of(entry->d_name);
        CHECK_EQUAL(entry->d_ino, status.st_ino);
        CHECK_EQUAL(entry->d_type, IFTODT(status.st_mode));
    }
    CHECK_EQUAL(count, 7);
    rewinddir(directory);
    char small[8];
    CHECK_FAILS(getdents64(dirfd(directory), small, sizeof(small)), EINVAL);
    CHECK_FAILS(getdents64(dirfd(directory), test_bad_address(), 4096), EFAULT);
    CHECK_FAILS(getdents64(CHECK_OK(open("file", O_RDONLY)), small, sizeof(small)), ENOTDIR);
    CHECK_FAILS(open("socket", O_RDONLY), ENXIO);
    closedir(directory);
}

TEST(removing_while_listing_misses_nothing)
{
    make_file(numbered(0), "");
    for (int i = 1; i < MANY; i++)
        CHECK_OK(symlink("x", numbered(i)));
    DIR *directory = opendir(".");
    CHECK(directory);
    int removed = 0;
    for (const struct dirent *entry; (entry = readdir(directory));)
        removed += entry->d_name[0] != '.' && CHECK_OK(unlink(entry->d_name)) == 0;
    CHECK_EQUAL(removed, MANY);
    rewinddir(directory);
    CHECK(readdir(directory) && readdir(directory) && !readdir(directory));
    closedir(directory);
}

TEST(hard_links_are_one_file)
{
    make_file("a", "old");
    CHECK_OK(link("a", "b"));
    CHECK_EQUAL(status_of("a").st_nlink, 2);
    CHECK_EQUAL(status_of("a").st_ino, status_of("b").st_ino);
    CHECK_FAILS(link("a", "b"), EEXIST);
    CHECK_FAILS(link(".", "c"), EPERM);
    CHECK_FAILS(link("/proc/version", "c"), EXDEV);
    CHECK_OK(rename("a", "b"));
    int file = open_with("a", "new");
    CHECK_OK(unlink("a"));
    CHECK_EQUAL(open_status(file).st_nlink, 1);
    CHECK_STRING(text_of("b"), "new");
}

TEST(symlinks)
{
    char text[8] = "";
    CHECK_OK(symlink("target", "link"));
    CHECK_EQUAL(readlink("link", text, 3), 3);
    CHECK_STRING(text, "tar");
    CHECK_EQUAL(status_of("link").st_size, 6);
    CHECK_FAILS(readlink(".", text, 3), EINVAL);
    CHECK_FAILS(syscall(SYS_readlink, "link", text, 0), EINVAL);
    CHECK_FAILS(symlink("", "empty"), ENOENT);
    CHECK_FAILS(mkdir("link", 0755), EEXIST);
    CHECK_OK(link("link", "second"));
    CHECK(S_ISLNK(status_of("second").st_mode));
}

TEST(renaming_replaces_the_target)
{
    make_file("a", "first");
    int replaced = open_with("b", "second");
    ino_t number = status_of("a").st_ino;
    CHECK_FAILS(rename_with("a", "b", RENAME_NOREPLACE), EEXIST);
    CHECK_OK(rename("a", "b"));
    CHECK_FAILS(access("a", F_OK), ENOENT);
    CHECK_STRING(text_of("b"), "first");
    CHECK_EQUAL(status_of("b").st_ino, number);
    CHECK_STRING(next_text(replaced), "second");
    CHECK_EQUAL(open_status(replaced).st_nlink, 0);
}

TEST(renames_that_cannot_be)
{
    CHECK_OK(mkdir("d", 0755));
    CHECK_OK(mkdir("d/e", 0755));
    CHECK_OK(mkdir("empty", 0755));
    make_file("a", "");
    CHECK_FAILS(rename("a", "d"), EISDIR);
    CHECK_FAILS(rename("d", "a"), ENOTDIR);
    CHECK_FAILS(rename("a", "b/"), ENOTDIR);
    CHECK_FAILS(rename("d", "d/e/f"), EINVAL);
    CHECK_FAILS(rename("d/e", "d"), ENOTEMPTY);
    CHECK_FAILS(rename("empty", "d"), ENOTEMPTY);
    CHECK_FAILS(rename("d/.", "x"), EBUSY);
    CHECK_FAILS(rename("missing", "x"), ENOENT);
    CHECK_FAILS(rename_with("a", "missing", RENAME_EXCHANGE), ENOENT);
    CHECK_FAILS(rename_with("a", "d", RENAME_EXCHANGE | RENAME_NOREPLACE), EINVAL);
    CHECK_OK(rename("d", "empty"));
    CHECK_OK(access("empty/e", F_OK));
}

TEST(an_exchange_takes_open_directories_along)
{
    CHECK_OK(mkdir("d", 0755));
    make_file("d/inner", "inner");
    make_file("a", "file");
    int directory = CHECK_OK(open("d", O_PATH));
    CHECK_OK(rename_with("a", "d", RENAME_EXCHANGE));
    CHECK_STRING(text_of("d"), "file");
    CHECK_STRING(text_of("a/inner"), "inner");
    CHECK_OK(fchdir(directory));
    char path[PATH_MAX];
    CHECK(getcwd(path, sizeof(path)));
    CHECK_STRING(strrchr(path, '/'), "/a");
    CHECK_FAILS(syscall(SYS_getcwd, path, 2), ERANGE);
}

TEST(trees_may_be_deeper_than_a_path)
{
    const int depth = 2 * PATH_MAX / (int)strlen(numbered(0));
    for (int i = 0; i < depth; i++) {
        CHECK_OK(mkdir(numbered(0), 0755));
        CHECK_OK(chdir(numbered(0)));
    }
    make_file("a", "deep");
    CHECK_OK(rename("a", "b"));
    CHECK_STRING(text_of("b"), "deep");
    CHECK_OK(unlink("b"));
    for (int i = 0; i < depth; i++) {
        CHECK_OK(chdir(".."));
        CHECK_OK(rmdir(numbered(0)));
    }
}

TEST(a_fifo_joins_two_processes)
{
    CHECK_OK(mkfifo("fifo", 0600));
    CHECK_FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    int reader = CHECK_OK(open("fifo", O_RDONLY | O_NONBLOCK));
    CHECK_OK(link("fifo", "other"));
    IN_CHILD(put_text(CHECK_OK(open("other", O_WRONLY)), "text"));
    CHECK_STRING(next_text(reader), "text");
    CHECK_FAILS(mknod("bad", S_IFLNK | 0600, 0), EINVAL);
}

TEST(a_new_root_has_no_parent)
{
    CHECK_OK(mkdir("root", 0755));
    make_file("root/a", "inner");
    make_file("a", "outer");
    if (chroot("root") < 0) {
        CHECK_EQUAL(errno, EPERM);
        test_skip("needs root");
    }
    CHECK_STRING(text_of("/../a"), "inner");
    CHECK_STRING(text_of("a"), "outer");
}

TEST(an_ordinary_user_cannot_mount)
{
    be_ordinary();
    CHECK_FAILS(mount("none", ".", "tmpfs", 0, NULL), EPERM);
    CHECK_FAILS(mount("none", "missing", "tmpfs", 0, NULL), ENOENT);
    CHECK_FAILS(chroot("."), EPERM);
    CHECK_FAILS(mknod("device", S_IFCHR | 0600, 0x103), EPERM);
}
