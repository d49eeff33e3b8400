/*
 * A pid from the sentry is only a hint, and counts in the sentry's namespace. A process is used
 * through its open /proc directory, which goes stale rather than name another, and only once that
 * directory has shown it to be in the sandbox's process group.
 */
#include "usage.h"

#include "usage_pages.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TEXT_BYTES (8 * KIB)
#define HINTS 8192
#define PROBES 4096

/* An open directory of a process or a thread, and its "status". */
struct member {
    int directory;
    char status[TEXT_BYTES];
};

static struct {
    int64_t inner, outer;
} last_found;

static void read_text(int directory, const char *name, char text[TEXT_BYTES])
{
    int descriptor = openat(directory, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, TEXT_BYTES - 1);
    text[MAX(length, 0)] = '\0';
    if (descriptor >= 0)
        close(descriptor);
}

/* The first number on the line with this label, or with last set the last one; 0 if none. */
static int64_t number_after(const char *text, const char *label, bool last)
{
    const char *at = strstr(text, label);
    if (!at)
        return 0;
    char *end;
    int64_t number = strtoll(at + strlen(label), &end, 10);
    while (last && *end == '\t')
        number = strtoll(end + 1, &end, 10);
    return number;
}

static int64_t bytes_after(const char *text, const char *label)
{
    return number_after(text, label, false) * (int64_t)KIB;
}

static int member_open(struct member *member, int parent, pid_t number, pid_t group)
{
    char name[16];
    snprintf(name, sizeof(name), "%d", number);
    member->directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (member->directory < 0)
        return -1;
    read_text(member->directory, "status", member->status);
    if (number_after(member->status, "\nNSpgid:", false) == group)
        return 0;
    close(member->directory);
    return -1;
}

static DIR *list(int parent, const char *name)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor < 0 ? NULL : fdopendir(descriptor);
}

/* Opens the next member in a listing of /proc or of a task directory. Returns its pid, or 0. */
static pid_t member_next(struct member *member, DIR *listing, pid_t group)
{
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0 && getpgid(number) == group &&
            member_open(member, dirfd(listing), number, group) == 0)
            return number;
    }
    return 0;
}

static bool keep_if_named(struct member *member, int64_t inner)
{
    if (number_after(member->status, "\nNSpid:", true) == inner)
        return true;
    close(member->directory);
    return false;
}

/*
 * Both namespaces count upwards, the host's faster. So a member lies at least as far from the last
 * one found as it does inside, and usually not much farther. Returns its pid, or 0.
 */
static pid_t member_find_nearby(struct member *member, int directory, int64_t inner, pid_t group)
{
    int step = inner < last_found.inner ? -1 : 1;
    int64_t number = last_found.outer + (inner - last_found.inner);
    for (int i = 0; last_found.outer && i < PROBES && number > 0 && number <= INT32_MAX;
         i++, number += step) {
        if (getpgid((pid_t)number) == group && member_open(member, directory, number, group) == 0 &&
            keep_if_named(member, inner))
            return (pid_t)number;
    }
    return 0;
}

/* Opens the member of the listed directory that the sentry knows by this number. */
static bool member_find(struct member *member, int parent, const char *name, int64_t inner,
                        pid_t group)
{
    static pid_t hints[HINTS];
    DIR *listing = inner > 0 && inner <= INT32_MAX ? list(parent, name) : NULL;
    if (!listing)
        return false;
    pid_t *hint = &hints[inner % HINTS];
    const pid_t guesses[] = {*hint, (pid_t)inner};
    bool found = false;
    for (size_t i = 0; !found && i < ARRAY_SIZE(guesses); i++) {
        *hint = guesses[i];
        found =
            member_open(member, dirfd(listing), *hint, group) == 0 && keep_if_named(member, inner);
    }
    found = found || (*hint = member_find_nearby(member, dirfd(listing), inner, group));
    while (!found && (*hint = member_next(member, listing, group)))
        found = keep_if_named(member, inner);
    if (found) {
        last_found.inner = inner;
        last_found.outer = *hint;
    }
    closedir(listing);
    return found;
}

static void read_process(const struct member *process, int64_t *values)
{
    values[USAGE_RESIDENT_BYTES] = bytes_after(process->status, "\nVmRSS:");
    values[USAGE_PEAK_RESIDENT_BYTES] = bytes_after(process->status, "\nVmHWM:");
    values[USAGE_SHARED_BYTES] =
        bytes_after(process->status, "\nRssFile:") + bytes_after(process->status, "\nRssShmem:");

    /* The name in parentheses is field 2; the faults are fields 10 and 12. */
    char text[TEXT_BYTES];
    read_text(process->directory, "stat", text);
    const char *at = strrchr(text, ')');
    for (int field = 3; at && (at = strchr(at + 1, ' ')) && field <= 12; field++) {
        if (field == 10 || field == 12)
            values[field == 10 ? USAGE_MINOR_FAULTS : USAGE_MAJOR_FAULTS] = strtoll(at, NULL, 10);
    }
}

static void read_thread(const struct member *thread, int64_t *values)
{
    char text[TEXT_BYTES];
    read_text(thread->directory, "schedstat", text);
    values[USAGE_THREAD_NANOSECONDS] = strtoll(text, NULL, 10);
    values[USAGE_THREAD_ASLEEP] = strstr(thread->status, "\nState:\tS") != NULL;
}

static void answer_pages(const struct sentry_process *process, struct control_message *message)
{
    static int64_t loaded_pid;
    int64_t pid = message->values[0];
    if (message->values[3] || pid != loaded_pid) {
        struct member guest;
        bool found = member_find(&guest, AT_FDCWD, "/proc", pid, process->group);
        usage_pages_load(found ? guest.directory : -1);
        if (found)
            close(guest.directory);
        loaded_pid = pid;
    }
    struct control_message answer = {.kind = CONTROL_USAGE};
    usage_pages_add_up(message->values[1], message->values[2], answer.values);
    *message = answer;
}

void usage_answer(const struct sentry_process *process, struct control_message *message)
{
    if (message->kind == CONTROL_PAGES_QUERY) {
        answer_pages(process, message);
        return;
    }
    int64_t pid = message->values[0];
    int64_t tid = message->values[1];
    *message = (struct control_message){.kind = CONTROL_USAGE};
    struct member guest;
    if (!member_find(&guest, AT_FDCWD, "/proc", pid, process->group))
        return;
    read_process(&guest, message->values);
    struct member thread;
    if (member_find(&thread, guest.directory, "task", tid, process->group)) {
        read_thread(&thread, message->values);
        close(thread.directory);
    }
    close(guest.directory);
}

void usage_answer_residency(const struct sentry_process *process, struct control_message *message)
{
    int64_t pid = message->values[0];
    uint64_t page = (uint64_t)message->values[1] / PAGE_BYTES;
    *message = (struct control_message){.kind = CONTROL_USAGE};
    struct member guest;
    if (!member_find(&guest, AT_FDCWD, "/proc", pid, process->group))
        return;
    uint64_t entries[RESIDENCY_PAGES]; /* the top bit says that the page is present */
    int map = openat(guest.directory, "pagemap", O_RDONLY | O_CLOEXEC);
    ssize_t length = map < 0 ? 0 : pread(map, entries, sizeof(entries), page * sizeof(*entries));
    for (ssize_t i = 0; i < length / (ssize_t)sizeof(*entries); i++)
        message->values[i / 64] |= (int64_t)(entries[i] >> 63 << i % 64);
    if (map >= 0)
        close(map);
    close(guest.directory);
}

/* Memory that the host cannot take back. The exact figure divides shared pages, and is slow. */
static uint64_t held_bytes(const struct member *guest, bool exact)
{
    char text[TEXT_BYTES] = "";
    if (exact)
        read_text(guest->directory, "smaps_rollup", text);
    if (*text)
        return bytes_after(text, "\nPss_Anon:") + bytes_after(text, "\nPss_Shmem:") +
               bytes_after(text, "\nSwapPss:");
    return bytes_after(guest->status, "\nRssAnon:") + bytes_after(guest->status, "\nRssShmem:") +
           bytes_after(guest->status, "\nVmSwap:");
}

/* A guest writes to a disk by itself only through a mapping. A tmpfs counts that as memory. */
static uint64_t written_bytes(const struct member *guest)
{
    char text[TEXT_BYTES];
    read_text(guest->directory, "io", text);
    return number_after(text, "\nwrite_bytes:", false) + bytes_after(guest->status, "\nRssShmem:");
}

static uint64_t used_bytes(const struct member *guest, enum usage_kind kind)
{
    return kind == USAGE_OF_DISK ? written_bytes(guest)
                                 : held_bytes(guest, kind == USAGE_OF_MEMORY_EXACTLY);
}

/* Returns the guests' total. largest gets the directory of the one that holds most, or -1. */
static uint64_t measure(const struct sentry_process *process, enum usage_kind kind, int *largest)
{
    uint64_t total = 0;
    uint64_t most = 0;
    *largest = -1;
    DIR *listing = list(AT_FDCWD, "/proc");
    if (!listing)
        return 0;
    struct member guest;
    for (pid_t pid; (pid = member_next(&guest, listing, process->group));) {
        uint64_t bytes = pid == process->sentry ? 0 : used_bytes(&guest, kind);
        total += bytes;
        int unused = guest.directory;
        if (bytes > most) {
            most = bytes;
            unused = *largest;
            *largest = guest.directory;
        }
        if (unused >= 0)
            close(unused);
    }
    closedir(listing);
    return total;
}

uint64_t usage_total(const struct sentry_process *process, enum usage_kind kind)
{
    int largest;
    uint64_t total = measure(process, kind, &largest);
    if (largest >= 0)
        close(largest);
    return total;
}

static bool kill_largest_above(const struct sentry_process *process, enum usage_kind kind,
                               uint64_t limit)
{
    int largest;
    bool killed = measure(process, kind, &largest) > limit &&
                  syscall(SYS_pidfd_send_signal, largest, SIGKILL, NULL, 0) == 0;
    if (largest >= 0)
        close(largest);
    return killed;
}

bool usage_kill_largest(const struct sentry_process *process, enum usage_kind kind)
{
    return kill_largest_above(process, kind, 0);
}

bool usage_enforce_memory(const struct sentry_process *process, uint64_t limit)
{
    return usage_total(process, USAGE_OF_MEMORY) > limit &&
           kill_largest_above(process, USAGE_OF_MEMORY_EXACTLY, limit);
}

int usage_each_process(const struct sentry_process *process, int (*visit)(pid_t pid, void *context),
                       void *context)
{
    DIR *listing = list(AT_FDCWD, "/proc");
    if (!listing)
        return -1;
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && getpgid(pid) == process->group)
            result = visit(pid, context);
    }
    closedir(listing);
    return result;
}
