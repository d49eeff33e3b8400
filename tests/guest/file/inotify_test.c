/* inotify, for what the guest itself does. */
#include "files.h"

#include <poll.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

static int instance;

static int watch(const char *path, uint32_t mask)
{
    if (!instance)
        instance = CHECK_OK(inotify_init1(IN_NONBLOCK));
    return CHECK_OK(inotify_add_watch(instance, path, mask));
}

/* The next event, or NULL. */
static const struct inotify_event *next_event(void)
{
    static _Alignas(struct inotify_event) char buffer[4096];
    static ssize_t at, length;
    if (at >= length) {
        at = 0;
        length = read(instance, buffer, sizeof(buffer));
    }
    if (length < 0) {
        CHECK_EQUAL(errno, EAGAIN);
        return NULL;
    }
    const struct inotify_event *event = (const void *)(buffer + at);
    at += sizeof(*event) + event->len;
    return event;
}

/* Returns the cookie. */
static uint32_t expect_at(int line, int number, uint32_t mask, const char *name)
{
    const struct inotify_event *event = next_event();
    if (!event)
        test_fail(__FILE__, line, "no event came");
    const char *got = event->len ? event->name : "";
    if (event->wd != number || event->mask != mask || strcmp(got, name) != 0)
        test_fail(__FILE__, line, "got %#x for \"%s\" on watch %d", event->mask, got, event->wd);
    return event->cookie;
}
#define EXPECT(...) expect_at(__LINE__, __VA_ARGS__)

TEST(a_directory_hears_of_its_entries)
{
    int number = watch(".", IN_ALL_EVENTS);
    int file = open_with("a", "one");
    put_text(file, "two");
    CHECK_OK(fchmod(file, 0600));
    CHECK_OK(close(file));
    text_of("a");
    CHECK_OK(mkdir("d", 0755));
    CHECK_OK(unlink("a"));
    const uint32_t masks[] = {IN_CREATE,      IN_OPEN, IN_MODIFY, IN_ATTRIB,
                              IN_CLOSE_WRITE, IN_OPEN, IN_ACCESS, IN_CLOSE_NOWRITE};
    for (size_t i = 0; i < sizeof(masks) / sizeof(*masks); i++)
        EXPECT(number, masks[i], "a");
    EXPECT(number, IN_CREATE | IN_ISDIR, "d");
    EXPECT(number, IN_DELETE, "a");
    test_sleep_milliseconds(30);
    CHECK(!next_event());
}

TEST(a_move_has_one_cookie)
{
    make_file("a", "");
    CHECK_OK(mkdir("d", 0755));
    int outer = watch(".", IN_MOVE);
    int inner = watch("d", IN_MOVE);
    int file = watch("a", IN_MOVE_SELF | IN_MODIFY);
    CHECK_OK(rename("a", "d/b"));
    uint32_t cookie = EXPECT(outer, IN_MOVED_FROM, "a");
    CHECK(cookie && EXPECT(inner, IN_MOVED_TO, "b") == cookie);
    EXPECT(file, IN_MOVE_SELF, "");
    CHECK_OK(truncate("d/b", 1));
    EXPECT(file, IN_MODIFY, "");
}

TEST(a_watch_ends_with_the_last_name_and_descriptor)
{
    int file = open_with("a", "");
    int number = watch("a", IN_ATTRIB | IN_DELETE_SELF);
    CHECK_OK(unlink("a"));
    EXPECT(number, IN_ATTRIB, "");
    CHECK(!next_event());
    CHECK_OK(close(file));
    EXPECT(number, IN_DELETE_SELF, "");
    EXPECT(number, IN_IGNORED, "");
    CHECK_FAILS(inotify_rm_watch(instance, number), EINVAL);
}

TEST(masks_are_replaced_added_to_or_used_once)
{
    int number = watch(".", IN_DELETE);
    CHECK_EQUAL(watch(".", IN_CREATE), number);
    CHECK_EQUAL(watch(".", IN_ATTRIB | IN_MASK_ADD), number);
    CHECK_FAILS(inotify_add_watch(instance, ".", IN_OPEN | IN_MASK_CREATE), EEXIST);
    make_file("a", "");
    CHECK_OK(unlink("a"));
    EXPECT(number, IN_CREATE, "a");
    watch(".", IN_CREATE | IN_ONESHOT);
    make_file("b", "");
    make_file("c", "");
    EXPECT(number, IN_CREATE, "b");
    EXPECT(number, IN_IGNORED, "");
    CHECK(!next_event());
    CHECK(watch(".", IN_CREATE) > number);
}

TEST(unlinked_files_can_be_left_out)
{
    int file = open_with("a", "");
    CHECK_OK(unlink("a"));
    int number = watch(".", IN_MODIFY | IN_EXCL_UNLINK);
    put_text(file, "x");
    CHECK(!next_event());
    watch(".", IN_MODIFY);
    put_text(file, "x");
    EXPECT(number, IN_MODIFY, "a");
}

TEST(reading_and_polling)
{
    int number = watch(".", IN_CREATE);
    struct pollfd ready = {instance, POLLIN, 0};
    CHECK_EQUAL(poll(&ready, 1, 0), 0);
    IN_CHILD(make_file("a", ""));
    CHECK_EQUAL(poll(&ready, 1, 0), 1);
    int length;
    CHECK_OK(ioctl(instance, FIONREAD, &length));
    CHECK_EQUAL(length, 2 * sizeof(struct inotify_event));
    struct inotify_event too_small;
    CHECK_FAILS(read(instance, &too_small, sizeof(too_small)), EINVAL);
    CHECK_OK(inotify_rm_watch(instance, number));
    EXPECT(number, IN_CREATE, "a");
    EXPECT(number, IN_IGNORED, "");
    CHECK_FAILS(inotify_add_watch(instance, "a", IN_OPEN | IN_ONLYDIR), ENOTDIR);
    CHECK_FAILS(inotify_add_watch(instance, "a", 0), EINVAL);
    CHECK_FAILS(inotify_add_watch(STDERR_FILENO, "a", IN_OPEN), EINVAL);
    CHECK_FAILS(inotify_add_watch(instance, "missing", IN_OPEN), ENOENT);
}

TEST(a_full_queue_says_so_once)
{
    long limit = strtol(text_of("/proc/sys/fs/inotify/max_queued_events"), NULL, 10);
    if (limit > 100000)
        test_skip("the queue is too long to fill");
    make_file("a", "");
    watch("a", IN_OPEN | IN_CLOSE);
    for (long i = 0; i < limit / 2 + 5; i++)
        CHECK_OK(close(CHECK_OK(open("a", O_RDONLY))));
    for (long i = 0; i < limit; i++)
        CHECK(next_event());
    EXPECT(-1, IN_Q_OVERFLOW, "");
    CHECK(!next_event());
}
