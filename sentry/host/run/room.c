#include "room.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HIERARCHY "/sys/fs/cgroup"
#define TEXT_BYTES (8 * KIB)
#define UNLIMITED (1UL << 62) /* and above */

/* Starts with a newline, so that every line does. */
static const char *read_lines(const char *directory, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", directory, name);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text + 1, TEXT_BYTES - 2);
    text[0] = '\n';
    text[1 + MAX(length, 0)] = '\0';
    if (descriptor >= 0)
        close(descriptor);
    return text;
}

static uint64_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* 0 if the file is missing. */
static uint64_t read_number(const char *directory, const char *name)
{
    char text[TEXT_BYTES];
    return text_after(read_lines(directory, name, text), "\nmax") ? UNLIMITED
                                                                  : number_after(text, "\n");
}

static uint64_t left_of(uint64_t limit, uint64_t used)
{
    return limit - MIN(limit, used);
}

static struct room measure_machine(void)
{
    char text[TEXT_BYTES];
    read_lines("/proc", "meminfo", text);
    return (struct room){
        .total = number_after(text, "\nMemTotal:") * KIB,
        .available =
            (number_after(text, "\nMemAvailable:") + number_after(text, "\nSwapFree:")) * KIB,
        .shared = number_after(text, "\nShmem:") * KIB,
    };
}

static uint64_t free_swap(void)
{
    char text[TEXT_BYTES];
    return number_after(read_lines("/proc", "meminfo", text), "\nSwapFree:") * KIB;
}

/* What the kernel can take back counts as available, as it does in MemAvailable. */
static struct room measure_cgroup_v1(const char *path)
{
    char text[TEXT_BYTES];
    struct room room = {.total = read_number(path, "memory.limit_in_bytes")};
    room.kills = number_after(read_lines(path, "memory.oom_control", text), "\noom_kill ");
    read_lines(path, "memory.stat", text);
    room.shared = number_after(text, "\ntotal_shmem ");
    room.available = left_of(room.total, number_after(text, "\ntotal_rss ") + room.shared);
    uint64_t with_swap = read_number(path, "memory.memsw.limit_in_bytes");
    uint64_t swap = with_swap ? left_of(with_swap, room.total) : UNLIMITED;
    room.available += MIN(free_swap(), left_of(swap, number_after(text, "\ntotal_swap ")));
    return room;
}

static struct room measure_cgroup_v2(const char *path)
{
    char text[TEXT_BYTES];
    struct room room = {.total = read_number(path, "memory.max")};
    room.kills = number_after(read_lines(path, "memory.events", text), "\noom_kill ");
    room.available = MIN(free_swap(), left_of(read_number(path, "memory.swap.max"),
                                              read_number(path, "memory.swap.current")));
    read_lines(path, "memory.stat", text);
    room.shared = number_after(text, "\nshmem ");
    uint64_t cached = number_after(text, "\nactive_file ") +
                      number_after(text, "\ninactive_file ") +
                      number_after(text, "\nslab_reclaimable ");
    room.available += left_of(room.total + cached, read_number(path, "memory.current"));
    return room;
}

static struct room measure_disk(const char *path)
{
    struct statvfs usage;
    if (statvfs(path, &usage) < 0)
        return (struct room){0};
    return (struct room){.total = usage.f_blocks * usage.f_frsize,
                         .available = usage.f_bavail * usage.f_frsize};
}

struct room room_measure(const struct pool *pool)
{
    switch (pool->kind) {
    case POOL_MACHINE:
        return measure_machine();
    case POOL_CGROUP_V1:
        return measure_cgroup_v1(pool->path);
    case POOL_CGROUP_V2:
        return measure_cgroup_v2(pool->path);
    default:
        return measure_disk(pool->path);
    }
}

/* In a container the deeper directories may be missing, and the top is the container's own. */
struct pool *room_find_memory(size_t *count)
{
    struct pool *pools = grow(NULL, 0, sizeof(*pools));
    pools[0] = (struct pool){POOL_MACHINE, "/proc"};
    *count = 1;
    char text[TEXT_BYTES];
    const char *line = strstr(read_lines("/proc/self", "cgroup", text), ":memory:/");
    enum pool_kind kind = line ? POOL_CGROUP_V1 : POOL_CGROUP_V2;
    const char *top = line ? HIERARCHY "/memory" : HIERARCHY;
    if (!line && !(line = strstr(text, "\n0::/")))
        return pools;
    line = strchr(line, '/');
    for (const char *path =
             path_absolute(text_format("%s%.*s", top, (int)strcspn(line, "\n"), line), "/");
         path_is_within(path, top); path = path_parent(path)) {
        uint64_t limit =
            read_number(path, kind == POOL_CGROUP_V1 ? "memory.limit_in_bytes" : "memory.max");
        if (limit == 0 || limit >= UNLIMITED)
            continue;
        pools = grow(pools, *count, sizeof(*pools));
        pools[(*count)++] = (struct pool){kind, path};
    }
    return pools;
}
