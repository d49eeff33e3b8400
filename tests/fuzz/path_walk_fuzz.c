/*
 * Runs a series of file operations twice, from the same tree: in a tmpfs, and in an overlay over a
 * directory of the host's. Each must give the same answer in both, across restarts too. The lower
 * directory must stay as it was, and neither a masked file nor one outside the tree may be read.
 *
 * An input is a byte of flags, then operations, each a byte followed by its arguments.
 *
 * Links: vfs platform
 * Runs: 4000
 */
#include "lone_task.h"

#include "kernel/file_calls.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define OPERATIONS_MAX 64
#define DESCRIPTOR_COUNT 4
#define DEPTH_MAX 6
#define SECRET "SECRET"

enum {
    FLAG_PRIVILEGED = 1,
    FLAG_HOST_EDITS = 2, /* the answers may then differ */
};

/* Repeats make it likelier that a path exists. */
static const char *const names[] = {"a", "a", "a", "b", "b", "c", "d", "d", ".env", "..", ".", ""};
static const unsigned path_lengths[] = {1, 1, 1, 2, 2, 2, 3, 4};

static const struct entry {
    const char *path;
    mode_t mode;
    const char *text;
} first_tree[] = {
    {"a", S_IFDIR | 0755, NULL},           {"a/a", S_IFDIR | 0755, NULL},
    {"a/a/b", S_IFREG | 0444, "deep"},     {"a/b", S_IFREG | 0644, "inner"},
    {"a/c", S_IFLNK | 0777, "../../leak"}, {"a/d", S_IFDIR | 0700, NULL},
    {"a/.env", S_IFREG | 0600, SECRET},    {"b", S_IFREG | 0755, "outer"},
    {"c", S_IFLNK | 0777, "/a/a"},
};

static char top[PATH_MAX];
static bool in_overlay;
static unsigned flags;
static const uint8_t *input, *input_end;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The host's side. */

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        struct FTW *walk)
{
    return walk->level ? remove(path) : 0;
}

static void empty_directory(const char *name)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof(path), "%s/%s", top, name);
    REQUIRE(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0);
}

static void remove_top(void)
{
    empty_directory("");
    rmdir(top);
}

/* No path of an entry leads through a symlink, whichever of the others exist. */
static void make_on_host(int directory, const struct entry *entry)
{
    if (S_ISDIR(entry->mode)) {
        mkdirat(directory, entry->path, entry->mode);
    } else if (S_ISLNK(entry->mode)) {
        REQUIRE(symlinkat(entry->text, directory, entry->path) == 0 || flags & FLAG_HOST_EDITS);
    } else {
        int file = openat(directory, entry->path, O_WRONLY | O_CREAT | O_EXCL, entry->mode);
        REQUIRE(file < 0 || (write(file, entry->text, strlen(entry->text)) > 0 && !close(file)));
    }
}

static void fill_lower(void)
{
    empty_directory("lower");
    for (size_t i = 0; i < ARRAY_SIZE(first_tree); i++)
        make_on_host(task.sources[0], &first_tree[i]);
}

static uint64_t digest_lower(void)
{
    uint64_t digest = 0;
    for (size_t i = 0; i <= ARRAY_SIZE(first_tree); i++) {
        struct stat status;
        const char *path = i ? first_tree[i - 1].path : ".";
        REQUIRE(fstatat(task.sources[0], path, &status, AT_SYMLINK_NOFOLLOW) == 0);
        digest = XXH3_64bits_withSeed(&status.st_ctim, sizeof(status.st_ctim), digest);
    }
    return digest;
}

static void prepare_host(void)
{
    umask(0);
    snprintf(top, sizeof(top), "%s/interpose-fuzz-XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : P_tmpdir);
    REQUIRE(mkdtemp(top));
    atexit(remove_top);
    int directory = open(top, O_PATH);
    make_on_host(directory, &(struct entry){"leak", S_IFREG | 0644, SECRET});
    REQUIRE(mkdirat(directory, "lower", 0755) == 0 && mkdirat(directory, "store", 0700) == 0);
    task.sources[0] = openat(directory, "lower", O_PATH);
    task.sources[1] = openat(directory, "store", O_PATH);
    fill_lower();
}

/* Arguments. */

static unsigned take(void)
{
    return input < input_end ? *input++ : 0;
}

static const char *take_path(void)
{
    static char paths[2][64];
    static unsigned turn;
    char *path = paths[turn++ % 2];
    unsigned shape = take();
    char *end = stpcpy(path, shape & 8 ? "/" : "");
    for (unsigned i = 0; i < path_lengths[shape % ARRAY_SIZE(path_lengths)]; i++)
        end = stpcpy(stpcpy(end, i ? "/" : ""), names[take() % ARRAY_SIZE(names)]);
    return path;
}

static int take_descriptor(void)
{
    return take() % DESCRIPTOR_COUNT;
}

static int take_directory(void)
{
    return take() % 4 ? AT_FDCWD : take_descriptor();
}

static struct dentry *take_dentry(void)
{
    int lookup = AT_EMPTY_PATH | (take() & 1 ? AT_SYMLINK_NOFOLLOW : 0);
    int directory = take_directory();
    const char *path = directory != AT_FDCWD && take() & 1 ? "" : take_path();
    struct dentry *dentry;
    return vfs_find(directory, path, lookup, &dentry) < 0 ? NULL : dentry;
}

/* What the guest can see, as digests. */

static uint64_t digest_contents(struct file *file)
{
    char bytes[512];
    struct io io;
    io_from_local(&io, bytes, sizeof(bytes));
    ssize_t length = file_read(file, &io, &(int64_t){0});
    if (length < 0)
        return length;
    REQUIRE(!memmem(bytes, length, SECRET, strlen(SECRET)));
    return XXH3_64bits(bytes, length);
}

static uint64_t digest_status(struct dentry *dentry)
{
    struct statx status;
    REQUIRE(dentry_stat(dentry, &status) == 0);
    char text[PATH_MAX];
    ssize_t length = vfs_read_link(dentry, text);
    bool is_directory = S_ISDIR(status.stx_mode);
    uint64_t facts[] = {
        status.stx_mode,
        status.stx_uid,
        is_directory ? !status.stx_nlink : status.stx_nlink,
        is_directory ? 0 : status.stx_size,
        XXH3_64bits(text, MAX(length, 0)),
        XXH3_64bits(dentry->node->extended.bytes, dentry->node->extended.length),
    };
    return XXH3_64bits(facts, sizeof(facts));
}

static uint64_t digest_tree(char *path, int depth)
{
    SCOPED_DENTRY *dentry = NULL;
    SCOPED_FILE *file = NULL;
    int error = vfs_find(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &dentry);
    if (error)
        return error;
    uint64_t digest = XXH3_64bits_withSeed(path, strlen(path), digest_status(dentry));
    error = vfs_open(AT_FDCWD, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, &file);
    if (error || depth == DEPTH_MAX || !S_ISDIR(dentry->node->attributes.mode))
        return digest + (error ? (uint64_t)error : digest_contents(file));

    _Alignas(struct dirent64) char entries[1024];
    struct io io;
    io_from_local(&io, entries, sizeof(entries));
    ssize_t length = file_read_directory(file, &io, false);
    char *end = strchr(path, '\0');
    for (ssize_t at = 0; at < length;) {
        const struct dirent64 *entry = (const void *)(entries + at);
        at += entry->d_reclen;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        stpcpy(stpcpy(end, "/"), entry->d_name);
        SCOPED_DENTRY *child = NULL;
        if (vfs_find(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &child) == 0)
            REQUIRE(child->node->attributes.number == entry->d_ino || flags & FLAG_HOST_EDITS);
        digest += digest_tree(path, depth + 1) * (entry->d_type + 1);
    }
    return digest;
}

/* Operations. */

static void start(void)
{
    static struct launch_record records[] = {
        {"mount", 3, {"/", "tmpfs", "755"}},
        {"mask", 3, {"/", ".env", "all", ""}},
        {"limit", 3, {"disk", "4194304", ""}},
        {"mount", 5, {"/", "overlay", "0", "1", "layer"}},
    };
    launch_records = (struct launch_set){records + in_overlay, ARRAY_SIZE(records) - 1};
    task.descriptors = descriptor_table_create();
    task.fs = vfs_start();
}

static void stop(void)
{
    descriptor_table_put(task.descriptors);
    fs_context_put(task.fs);
    vfs_stop();
    REQUIRE(task.live_objects == 0);
}

static uint64_t do_open(void)
{
    static const int options[] = {O_CREAT, O_TRUNC, O_APPEND, O_EXCL, O_NOFOLLOW, O_DIRECTORY};
    unsigned bits = take();
    struct open_how how = {.flags = O_NONBLOCK | (bits % 4 == 3 ? O_TMPFILE | O_RDWR : bits % 4)};
    bits &= take();
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        how.flags |= bits >> (i + 2) & 1 ? options[i] : 0;
    how.mode = how.flags & (O_CREAT | OPEN_TEMPORARY) ? 0644 : 0;
    bits = take();
    how.resolve = bits & 0x80 ? bits & 0x1f : 0;
    int directory = take_directory();
    SCOPED_FILE *file = NULL;
    int error = vfs_open_how(directory, take_path(), &how, &file);
    int descriptor = take_descriptor();
    return error ? error : descriptor_install_at(file, descriptor, false);
}

static uint64_t do_create(void)
{
    static const mode_t modes[] = {S_IFDIR | 0755, S_IFLNK | 0777, S_IFREG | 04111,
                                   S_IFSOCK | 0600};
    mode_t mode = modes[take() % ARRAY_SIZE(modes)];
    const char *text = S_ISLNK(mode) ? take_path() : NULL;
    int directory = take_directory();
    const char *path = take_path();
    return text && !*text ? 0 : vfs_create(directory, path, mode, 0, text);
}

static uint64_t do_remove(void)
{
    int directory = take_directory();
    const char *path = take_path();
    return vfs_remove(directory, path, take() & 1);
}

static uint64_t do_rename(void)
{
    const char *from = take_path();
    int directory = take_directory();
    const char *to = take_path();
    return vfs_rename(AT_FDCWD, from, directory, to, take() % 3);
}

static uint64_t do_with_dentry(void)
{
    unsigned choice = take();
    unsigned value = take();
    SCOPED_DENTRY *dentry = take_dentry();
    const char *path = take_path();
    if (!dentry)
        return 0;
    switch (choice % 8) {
    case 0:
        return vfs_link(dentry, AT_FDCWD, path);
    case 1:
        return vfs_set_mode(dentry, value << 4 | 5);
    case 2:
        return vfs_set_owner(dentry, getuid() + (value & 1), -1);
    case 3:
        return vfs_truncate(dentry, value);
    case 4:
        return vfs_enter_directory(dentry);
    case 5:
        return vfs_set_extended(dentry, value & 1 ? "user.a" : "user.b", value & 2 ? path : NULL,
                                strlen(path), value & 2 ? 0 : 2);
    default:
        return digest_status(dentry);
    }
}

static uint64_t do_with_file(void)
{
    unsigned choice = take();
    int descriptor = take_descriptor();
    SCOPED_FILE *file = descriptor_get(descriptor);
    if (!file)
        return 0;
    struct io io;
    io_from_local(&io, &choice, 1);
    switch (choice % 5) {
    case 0:
        return descriptor_close(descriptor);
    case 1:
        return file_write(file, &io, NULL);
    case 2:
        return file_truncate(file, choice);
    case 3:
        return vfs_link(file->dentry, AT_FDCWD, take_path());
    default:
        return digest_contents(file) + digest_status(file->dentry);
    }
}

static uint64_t do_look(void)
{
    char path[256] = "/";
    return digest_tree(path, 0);
}

static uint64_t do_wait(void)
{
    const struct entry *entry = &first_tree[take() % ARRAY_SIZE(first_tree)];
    task.now += take() & 1 ? NANOSECONDS_PER_SECOND : 0;
    if (in_overlay && flags & FLAG_HOST_EDITS &&
        unlinkat(task.sources[0], entry->path, S_ISDIR(entry->mode) ? AT_REMOVEDIR : 0) < 0)
        make_on_host(task.sources[0], entry);
    return 0;
}

static long free_blocks(void)
{
    struct statfs usage;
    REQUIRE(vfs_statfs(fs_context_root(task.fs), &usage) == 0);
    return usage.f_bavail;
}

/* A tmpfs would not outlive a restart, so there only the task starts afresh. */
static uint64_t do_restart(void)
{
    descriptor_table_put(task.descriptors);
    task.descriptors = descriptor_table_create();
    uint64_t capabilities = task.credentials->effective;
    task.credentials->effective = UINT64_MAX;
    REQUIRE(vfs_change_directory("/") == 0);
    task.credentials->effective = capabilities;
    if (in_overlay) {
        long counted_as_it_went = free_blocks();
        stop();
        start();
        REQUIRE(labs(free_blocks() - counted_as_it_went) <= 1);
    }
    return 0;
}

static void fill_tmpfs(void)
{
    task.credentials->effective = UINT64_MAX;
    REQUIRE(vfs_set_owner(fs_context_root(task.fs), getuid(), getgid()) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(first_tree); i++) {
        const struct entry *entry = &first_tree[i];
        REQUIRE(vfs_create(AT_FDCWD, entry->path, entry->mode, 0,
                           entry->text && strcmp(entry->text, SECRET) != 0 ? entry->text : NULL) ==
                0);
    }
}

static size_t run(const uint8_t *data, size_t size, uint64_t answers[OPERATIONS_MAX + 3])
{
    static uint64_t (*const operations[])(void) = {
        do_open,      do_create, do_remove, do_rename,  do_with_dentry,
        do_with_file, do_look,   do_wait,   do_restart,
    };
    input = data;
    input_end = data + size;
    flags = take();
    start();
    if (!in_overlay)
        fill_tmpfs();
    task.credentials->effective = flags & FLAG_PRIVILEGED ? UINT64_MAX : 0;
    size_t count = 0;
    while (input < input_end && count < OPERATIONS_MAX)
        answers[count++] = operations[take() % ARRAY_SIZE(operations)]();
    answers[count++] = do_look();
    answers[count++] = do_restart();
    answers[count++] = do_look();
    stop();
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct credentials credentials;
    credentials = (struct credentials){.fsuid = getuid(), .fsgid = getgid()};
    task.credentials = &credentials;
    if (!*top)
        prepare_host();
    uint64_t before = digest_lower();
    uint64_t expected[OPERATIONS_MAX + 3] = {0};
    uint64_t answers[OPERATIONS_MAX + 3] = {0};
    in_overlay = false;
    size_t count = run(data, size, expected);
    in_overlay = true;
    run(data, size, answers);
    empty_directory("store");
    if (flags & FLAG_HOST_EDITS) {
        fill_lower();
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (answers[i] != expected[i])
            fprintf(stderr, "operation %zu gave %ld, not %ld\n", i, answers[i], expected[i]);
        REQUIRE(answers[i] == expected[i]);
    }
    REQUIRE(digest_lower() == before);
    return 0;
}
