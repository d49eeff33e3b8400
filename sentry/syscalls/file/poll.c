/*
 * poll and select, which both wait on an array of struct pollfd.
 *
 * As on Linux, a call waits on the files that its descriptors named when it began to sleep, but
 * looks the descriptors up again each time that it wakes.
 */
#include "sentry/syscalls/syscall.h"

#include "kernel/caller.h"
#include "kernel/streams.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/select.h>

#define NANOSECONDS_PER_MICROSECOND 1000
#define MICROSECONDS_PER_SECOND 1000000
#define SELECT_SETS 3
#define WORD_BITS 64

struct poll_set {
    struct pollfd *entries;
    size_t count;
    int always; /* bits that count without being asked for */
    bool masks_signals;
};

struct poll_watch {
    struct file *file;
    struct waiter waiter;
};

static void poll_set_free(struct poll_set *set)
{
    free(set->entries);
}

static int scan(const struct poll_set *set)
{
    int ready = 0;
    for (size_t i = 0; i < set->count; i++) {
        struct pollfd *entry = &set->entries[i];
        entry->revents = 0;
        if (entry->fd < 0)
            continue;
        SCOPED_FILE *file = descriptor_get(entry->fd);
        if (file && (entry->events & (POLLIN | POLLRDNORM)))
            terminal_expect_input(file);
        uint32_t wanted = (uint16_t)entry->events | set->always;
        entry->revents = file ? file_poll(file) & wanted : POLLNVAL;
        ready += entry->revents != 0;
    }
    return ready;
}

static void watch_start(struct poll_watch *watch, const struct pollfd *entry)
{
    watch->file = entry->fd < 0 ? NULL : descriptor_get(entry->fd);
    if (!watch->file || !watch->file->operations->queue)
        return;
    struct wait_queue *queue = watch->file->operations->queue(watch->file);
    waiter_for_caller(&watch->waiter, (uint16_t)entry->events);
    if (queue)
        wait_queue_add(queue, &watch->waiter);
}

/* Parks. Returns how many entries are ready. A deadline of 0 does not wait. */
static int poll_set_wait(const struct poll_set *set, int64_t deadline)
{
    int ready = scan(set);
    /* A mask may have let in a signal, which interrupts even a call that would not wait. */
    if (ready > 0 || (deadline == 0 && !set->masks_signals))
        return ready;
    struct poll_watch *watches = calloc(set->count + 1, sizeof *watches);
    if (!watches)
        return -ENOMEM;
    for (size_t i = 0; i < set->count; i++)
        watch_start(&watches[i], &set->entries[i]);

    int error = 0;
    while (ready == 0 && !error) {
        error = wait_sleep(deadline);
        ready = scan(set);
    }
    for (size_t i = 0; i < set->count; i++) {
        if (list_is_linked(&watches[i].waiter.link))
            wait_queue_remove(&watches[i].waiter);
        file_put(watches[i].file);
    }
    free(watches);
    return ready == 0 && error == -ERESTARTSYS ? -ERESTARTNOHAND : ready;
}

/* A negative timeout never ends. */
static int64_t deadline_for(int64_t timeout)
{
    return timeout < 0 ? DEADLINE_NEVER : timeout ? syscall_deadline(timeout) : 0;
}

/* Tells the guest how much of its timeout is left. A call that cannot do so must not restart. */
static long store_time_left(long result, guest_address address, int64_t deadline, long unit)
{
    if (!address || deadline == 0 || deadline == DEADLINE_NEVER)
        return result;
    int64_t left = deadline - clock_monotonic();
    struct timespec time = timespec_from_nanoseconds(MAX(left, 0));
    time.tv_nsec /= unit;
    bool stored = guest_write(address, &time, sizeof time) == 0;
    return !stored && result == -ERESTARTNOHAND ? -EINTR : result;
}

static long poll_array(guest_address address, uint32_t count, int64_t deadline, bool masks_signals)
{
    if (count > caller->limit(RLIMIT_NOFILE) || count > DESCRIPTORS_MAX)
        return -EINVAL;
    CLEANUP(poll_set_free)
    struct poll_set set = {
        .entries = calloc(count + 1, sizeof *set.entries),
        .count = count,
        .always = POLLERR | POLLHUP,
        .masks_signals = masks_signals,
    };
    size_t bytes = count * sizeof *set.entries;
    if (!set.entries)
        return -ENOMEM;
    if (count > 0 && guest_read(set.entries, address, bytes) < 0)
        return -EFAULT;
    int ready = poll_set_wait(&set, deadline);
    return count > 0 && guest_write(address, set.entries, bytes) < 0 ? -EFAULT : ready;
}

long sys_poll(const struct syscall *call)
{
    int64_t timeout = (int)call->arguments[2] * (NANOSECONDS_PER_SECOND / 1000);
    return poll_array(call->arguments[0], call->arguments[1], deadline_for(timeout), false);
}

long sys_ppoll(const struct syscall *call)
{
    int64_t timeout = -1;
    int error = call->arguments[2] ? timespec_read(call->arguments[2], &timeout) : 0;
    if (!error)
        error = syscall_use_signal_mask(call->arguments[3], call->arguments[4]);
    if (error)
        return error;
    int64_t deadline = deadline_for(timeout);
    long result = poll_array(call->arguments[0], call->arguments[1], deadline, call->arguments[3]);
    return store_time_left(result, call->arguments[2], deadline, 1);
}

/* For each of select's sets: the bit that marks membership, and the bits that make it ready. */
static const short select_marks[SELECT_SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short select_events[SELECT_SETS] = {
    POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR,
    POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR,
    POLLPRI,
};

struct select_sets {
    const uint64_t *addresses;
    size_t limit; /* on descriptor numbers */
    size_t words; /* in each set */
    uint64_t *bits;
};

/* Linux reads no further than its table reaches, so programs pass huge limits with small sets. */
static size_t select_limit(size_t asked)
{
    size_t reach = FD_SETSIZE;
    while (reach < asked && descriptor_table_next(caller->descriptors(), reach) >= 0)
        reach *= 2;
    return MIN(asked, reach);
}

static int select_sets_read(struct select_sets *sets, struct poll_set *set)
{
    size_t members = 0;
    for (size_t i = 0; i < SELECT_SETS && sets->words > 0; i++) {
        uint64_t *bits = sets->bits + i * sets->words;
        if (sets->addresses[i] && guest_read(bits, sets->addresses[i], sets->words * 8) < 0)
            return -EFAULT;
        for (size_t word = 0; word < sets->words; word++)
            members += __builtin_popcountl(bits[word]);
    }
    set->entries = calloc(members + 1, sizeof *set->entries);
    if (!set->entries)
        return -ENOMEM;

    for (size_t descriptor = 0; descriptor < sets->limit; descriptor++) {
        short events = 0;
        for (size_t i = 0; i < SELECT_SETS; i++) {
            if (sets->bits[i * sets->words + descriptor / WORD_BITS] >> descriptor % WORD_BITS & 1)
                events |= select_events[i];
        }
        if (!events)
            continue;
        if (!descriptor_table_peek(caller->descriptors(), descriptor, NULL))
            return -EBADF;
        set->entries[set->count++] = (struct pollfd){.fd = descriptor, .events = events};
    }
    return 0;
}

static int select_sets_write(struct select_sets *sets, const struct poll_set *set)
{
    int ready = 0;
    for (size_t i = 0; i < SELECT_SETS && sets->words > 0; i++) {
        if (!sets->addresses[i])
            continue;
        memset(sets->bits, 0, sets->words * 8);
        for (const struct pollfd *entry = set->entries; entry < set->entries + set->count;
             entry++) {
            if ((entry->events & select_marks[i]) &&
                (entry->revents & (select_events[i] | POLLNVAL))) {
                sets->bits[entry->fd / WORD_BITS] |= 1UL << entry->fd % WORD_BITS;
                ready++;
            }
        }
        if (guest_write(sets->addresses[i], sets->bits, sets->words * 8) < 0)
            return -EFAULT;
    }
    return ready;
}

static long select_wait(const struct syscall *call, int64_t deadline, bool masks_signals)
{
    int asked = call->arguments[0];
    if (asked < 0)
        return -EINVAL;
    struct select_sets sets = {.addresses = &call->arguments[1]};
    sets.limit = select_limit(asked);
    sets.words = (sets.limit + WORD_BITS - 1) / WORD_BITS;
    sets.bits = calloc(SELECT_SETS * sets.words + 1, sizeof *sets.bits);
    if (!sets.bits)
        return -ENOMEM;

    struct poll_set set = {.masks_signals = masks_signals};
    int result = select_sets_read(&sets, &set);
    if (result == 0)
        result = poll_set_wait(&set, deadline);
    if (result >= 0)
        result = select_sets_write(&sets, &set);
    poll_set_free(&set);
    free(sets.bits);
    return result;
}

long sys_select(const struct syscall *call)
{
    int64_t timeout = -1;
    if (call->arguments[4]) {
        struct timeval given;
        if (guest_read(&given, call->arguments[4], sizeof given) < 0)
            return -EFAULT;
        /* Unlike the other calls, select accepts a second or more in the fraction. */
        struct timespec time = {.tv_nsec = given.tv_usec % MICROSECONDS_PER_SECOND *
                                           NANOSECONDS_PER_MICROSECOND};
        if (__builtin_add_overflow(given.tv_sec, given.tv_usec / MICROSECONDS_PER_SECOND,
                                   &time.tv_sec) ||
            timespec_to_nanoseconds(&time, &timeout) < 0)
            return -EINVAL;
    }
    int64_t deadline = deadline_for(timeout);
    return store_time_left(select_wait(call, deadline, false), call->arguments[4], deadline,
                           NANOSECONDS_PER_MICROSECOND);
}

long sys_pselect6(const struct syscall *call)
{
    struct {
        guest_address address;
        uint64_t size;
    } mask = {0};
    if (call->arguments[5] && guest_read(&mask, call->arguments[5], sizeof mask) < 0)
        return -EFAULT;
    int64_t timeout = -1;
    int error = call->arguments[4] ? timespec_read(call->arguments[4], &timeout) : 0;
    if (!error)
        error = syscall_use_signal_mask(mask.address, mask.size);
    if (error)
        return error;
    int64_t deadline = deadline_for(timeout);
    return store_time_left(select_wait(call, deadline, mask.address), call->arguments[4], deadline,
                           1);
}
