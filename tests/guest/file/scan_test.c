/*
 * Going through a directory's files in the order of its listing, which has the sentry send them
 * ahead. Each case changes something in mid-scan, and must see that as if nothing had been sent.
 *
 * $TREE may name a tree that helper_make_tree has made beforehand, so that its files are the
 * host's.
 */
#include "files.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#define FILES 400
#define WARM 100 /* files after which prefetches are flowing */
#define STRIDE 7 /* between changes, so that they fall anywhere in a prefetch */
#define THREADS 3

static char names[FILES][NAME_MAX + 1];

/* A file holds its own name. With an access time in the future, reading it leaves no trace. */
static void make_tree(void)
{
    for (int i = 0; i < FILES; i++) {
        char name[32];
        snprintf(name, sizeof(name), "%.*s%d", i % 11, "abcdefghijk", i);
        make_file(name, name);
        CHECK_OK(utimensat(AT_FDCWD, name,
                           (struct timespec[]){{time(NULL) + 1000, 0}, {0, UTIME_OMIT}}, 0));
    }
}

HELPER(make_tree)
{
    make_tree();
}

static void list_tree(void)
{
    const char *tree = getenv("TREE");
    if (tree)
        CHECK_OK(chdir(tree));
    else
        make_tree();
    DIR *directory = opendir(".");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] != '.')
            memcpy(names[count++], entry->d_name, strlen(entry->d_name) + 1);
    }
    CHECK_EQUAL(count, FILES);
    closedir(directory);
}

static void look_at(int index)
{
    struct stat status = status_of(names[index]);
    CHECK_EQUAL(status.st_size, strlen(names[index]));
    CHECK_STRING(text_of(names[index]), names[index]);
}

/* Calls change with a file that the scan is about to come to. */
static void scan_with(void (*change)(const char *name))
{
    list_tree();
    for (int i = 0; i < FILES; i++) {
        if (i >= WARM && i % STRIDE == 0)
            change(names[i]);
        else
            look_at(i);
    }
}

TEST(every_file_is_itself_by_descriptor_and_backward)
{
    list_tree();
    int directory = CHECK_OK(open(".", O_RDONLY | O_DIRECTORY));
    for (int i = FILES - 1; i >= 0; i--) {
        struct statx extended;
        CHECK_OK(statx(directory, names[i], 0, STATX_BASIC_STATS, &extended));
        CHECK_EQUAL(extended.stx_size, strlen(names[i]));
        int file = CHECK_OK(openat(directory, names[i], O_RDONLY | O_CLOEXEC));
        CHECK_EQUAL(open_status(file).st_ino, extended.stx_ino);
        CHECK_EQUAL(fcntl(file, F_GETFD), FD_CLOEXEC);
        CHECK_STRING(next_text(file), names[i]);
        CHECK_STRING(next_text(file), "");
        CHECK_OK(close(file));
        CHECK_FAILS(close(file), EBADF);
    }
}

static void change_in_some_way(const char *name)
{
    static int turn;
    switch (turn++ % 4) {
    case 0:
        make_file(name, "rewritten at length");
        CHECK_EQUAL(status_of(name).st_size, strlen("rewritten at length"));
        CHECK_STRING(text_of(name), "rewritten at length");
        break;
    case 1:
        IN_CHILD(CHECK_OK(unlink(name)));
        CHECK_FAILS(open(name, O_RDONLY), ENOENT);
        break;
    case 2:
        CHECK_OK(chmod(name, 0600));
        CHECK_EQUAL(status_of(name).st_mode, S_IFREG | 0600);
        break;
    default:
        CHECK_OK(rename(name, ".moved"));
        CHECK_FAILS(stat(name, &(struct stat){0}), ENOENT);
    }
}

TEST(changes_to_the_next_file_show)
{
    scan_with(change_in_some_way);
}

static void ask_in_other_ways(const char *name)
{
    char path[NAME_MAX + 2];
    snprintf(path, sizeof(path), "%s/", name);
    CHECK_FAILS(open(path, O_RDONLY), ENOTDIR);
    CHECK_FAILS(open(name, O_RDONLY | O_DIRECTORY), ENOTDIR);
    CHECK_FAILS(stat(name, test_bad_address()), EFAULT);
    CHECK_FAILS(fstatat(AT_FDCWD, name, &(struct stat){0}, 1), EINVAL);
    CHECK_FAILS(openat(STDIN_FILENO, name, O_RDONLY), ENOTDIR);
    int file = CHECK_OK(open(name, O_RDONLY | O_NONBLOCK));
    CHECK(fcntl(file, F_GETFL) & O_NONBLOCK);
    close(file);
}

TEST(another_question_gets_another_answer)
{
    scan_with(ask_in_other_ways);
}

static void *open_and_close(void *name)
{
    CHECK_STRING(text_of(name), name);
    return NULL;
}

static int spare;

static void check_numbers(const char *name)
{
    int delegated = CHECK_OK(open(names[0], O_RDONLY));
    CHECK(close(spare) == 0 && close(delegated) == 0);
    CHECK_EQUAL(open(name, O_RDONLY), spare);
    int next = CHECK_OK(open(name, O_RDONLY));
    CHECK_EQUAL(next, spare + 1);
    CHECK_OK(close(next));
    pthread_t thread;
    pthread_create(&thread, NULL, open_and_close, (void *)name);
    pthread_join(thread, NULL);
    CHECK_EQUAL(dup(spare), next);
    CHECK_OK(close(next));
}

TEST(an_open_takes_the_lowest_number)
{
    CHECK_OK(syscall(SYS_close_range, 3, ~0U, 0));
    spare = CHECK_OK(dup(STDIN_FILENO));
    scan_with(check_numbers);
}

static void lower_the_limit(const char *name)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
    CHECK_FAILS(open(name, O_RDONLY), EMFILE);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

TEST(an_open_minds_the_limit)
{
    scan_with(lower_the_limit);
}

static void use_fully(const char *name)
{
    static int turn;
    char link[PATH_MAX] = "";
    int file = CHECK_OK(open(name, O_RDONLY));
    CHECK_EQUAL(read(file, &(char){0}, 1), 1);
    CHECK_OK(fcntl(file, F_SETFD, FD_CLOEXEC));
    switch (turn++ % 4) {
    case 0:
        IN_CHILD(CHECK_STRING(next_text(file), name + 1));
        CHECK_STRING(next_text(file), "");
        break;
    case 1:
        CHECK_OK(readlink(path_of(file), link, sizeof(link) - 1));
        CHECK_STRING(strrchr(link, '/') + 1, name);
        break;
    case 2:
        CHECK_STRING((char *)CHECK_OK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, file, 0)), name);
        break;
    default:
        CHECK_OK(unlink(name));
        CHECK_STRING(next_text(file), name + 1);
    }
    CHECK_EQUAL(fcntl(file, F_GETFD), FD_CLOEXEC);
    CHECK_OK(close(file));
}

TEST(a_file_that_was_sent_ahead_is_a_whole_one)
{
    scan_with(use_fully);
}

TEST(files_left_open_outlast_the_scan)
{
    int kept[FILES];
    list_tree();
    for (int i = 0; i < FILES; i++) {
        kept[i] = CHECK_OK(open(names[i], O_RDONLY));
        if (i % STRIDE)
            CHECK_OK(close(kept[i]));
    }
    for (int i = 0; i < FILES; i += STRIDE)
        CHECK_STRING(next_text(kept[i]), names[i]);
}

static void watch_and_lock(const char *name)
{
    char events[4096];
    int watcher = CHECK_OK(inotify_init1(IN_NONBLOCK));
    CHECK_OK(inotify_add_watch(watcher, ".", IN_OPEN | IN_CLOSE));
    CHECK_STRING(text_of(name), name);
    const struct inotify_event *event = (const void *)events;
    ssize_t length = CHECK_OK(read(watcher, events, sizeof(events)));
    CHECK_EQUAL(length, 2 * (sizeof(*event) + event->len));
    CHECK_STRING(event->name, name);
    close(watcher);

    int file = CHECK_OK(open(name, O_RDONLY));
    CHECK_OK(flock(file, LOCK_EX | LOCK_NB));
    CHECK_OK(close(file));
    IN_CHILD(CHECK_OK(flock(CHECK_OK(open(name, O_RDONLY)), LOCK_EX | LOCK_NB)));
}

TEST(watches_and_locks_see_only_real_opens)
{
    scan_with(watch_and_lock);
}

static void *scan_all_but_one(void *stop)
{
    while (!*(_Atomic bool *)stop) {
        DIR *directory = opendir(".");
        CHECK(readdir(directory));
        closedir(directory);
        for (int i = 0; i < 24; i++) {
            if (i != 12)
                close(CHECK_OK(open(names[i], O_RDONLY)));
        }
    }
    return NULL;
}

TEST(a_file_that_another_thread_skips_is_not_open)
{
    _Atomic bool stop = false;
    pthread_t thread;
    list_tree();
    int file = CHECK_OK(open(names[12], O_RDONLY));
    int watcher = CHECK_OK(inotify_init1(IN_NONBLOCK));
    pthread_create(&thread, NULL, scan_all_but_one, &stop);
    for (int round = 0; round < 300; round++) {
        char events[256];
        test_sleep_milliseconds(1);
        CHECK_OK(fcntl(file, F_SETLEASE, F_WRLCK));
        CHECK_OK(fcntl(file, F_SETLEASE, F_UNLCK));
        test_sleep_milliseconds(1);
        int watch = CHECK_OK(inotify_add_watch(watcher, names[12], IN_OPEN | IN_CLOSE));
        test_sleep_milliseconds(1);
        CHECK_FAILS(read(watcher, events, sizeof(events)), EAGAIN);
        CHECK_OK(inotify_rm_watch(watcher, watch));
        CHECK_OK(read(watcher, events, sizeof(events)));
    }
    stop = true;
    pthread_join(thread, NULL);
}

TEST(a_directory_descriptor_that_is_replaced_leads_elsewhere)
{
    int empty = CHECK_OK(open("/dev", O_RDONLY | O_DIRECTORY));
    list_tree();
    int tree = CHECK_OK(open(".", O_RDONLY | O_DIRECTORY));
    int directory = CHECK_OK(dup(tree));
    for (int i = 0; i < FILES; i++) {
        struct stat status;
        if (i % STRIDE == 0) {
            CHECK_OK(i % 2 ? dup2(empty, directory) : close(directory));
            CHECK_FAILS(fstatat(directory, names[i], &status, 0), i % 2 ? ENOENT : EBADF);
            CHECK_OK(dup2(tree, directory));
        }
        CHECK_OK(fstatat(directory, names[i], &status, 0));
    }
}

TEST(a_duplicate_rewinds_a_finished_listing)
{
    static char entries[65536];
    list_tree();
    int directory = CHECK_OK(open(".", O_RDONLY | O_DIRECTORY));
    int copy = CHECK_OK(dup(directory));
    for (int round = 0; round < 3; round++) {
        CHECK(getdents64(directory, entries, sizeof(entries)) > 0);
        while (CHECK_OK(getdents64(directory, entries, sizeof(entries))) > 0)
            continue;
        CHECK_OK(lseek(copy, 0, SEEK_SET));
    }
    CHECK_OK(fcntl(copy, F_SETFL, O_NONBLOCK));
    CHECK(fcntl(directory, F_GETFL) & O_NONBLOCK);
}

static int count_entries(int directory, size_t buffer_size)
{
    static _Alignas(struct dirent64) char buffer[65536];
    int count = 0;
    for (long length; (length = CHECK_OK(getdents64(directory, buffer, buffer_size)));) {
        for (long at = 0; at < length; count++)
            at += ((const struct dirent64 *)(void *)(buffer + at))->d_reclen;
    }
    return count;
}

TEST(a_listing_is_made_when_it_is_read)
{
    const int as_opendir = O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_CLOEXEC;
    list_tree();
    for (size_t size = 64; size <= 65536; size *= 32) {
        int directory = CHECK_OK(open(".", as_opendir));
        CHECK_FAILS(getdents64(directory, test_bad_address(), size), EFAULT);
        CHECK_EQUAL(count_entries(directory, size), FILES + 2);
        CHECK_OK(close(directory));
    }
    int directory = CHECK_OK(open(".", as_opendir));
    CHECK_EQUAL(count_entries(directory, 65536), FILES + 2);
    CHECK_EQUAL(count_entries(CHECK_OK(dup(directory)), 65536), 0);
    directory = CHECK_OK(open(".", as_opendir));
    IN_CHILD(make_file("late", ""));
    CHECK_EQUAL(count_entries(directory, 65536), FILES + 3);
}

static void *take_turns(void *counter)
{
    for (int turn; (turn = (*(_Atomic int *)counter)++) < 20 * FILES;) {
        const char *name = names[turn % FILES];
        char text[NAME_MAX + 1] = "";
        if (turn % FILES == 0) {
            DIR *directory = opendir(".");
            CHECK(readdir(directory));
            closedir(directory);
        }
        int file = CHECK_OK(open(name, O_RDONLY));
        CHECK_EQUAL(open_status(file).st_size, strlen(name));
        CHECK_OK(read(file, text, sizeof(text) - 1));
        CHECK_STRING(text, name);
        CHECK_OK(close(file));
    }
    return NULL;
}

TEST(threads_share_a_scan)
{
    _Atomic int counter = 0;
    pthread_t threads[THREADS];
    list_tree();
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_turns, &counter);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}
