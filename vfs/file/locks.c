/*
 * Advisory locks: flock, and the POSIX and open-file-description locks of fcntl.
 *
 * A node's locks are sorted by their start. One owner's never overlap, and those of one type never
 * touch. A change takes the memory it may need first, so it happens whole or not at all.
 *
 * On a file that the host shares, a lock that the sandbox can grant is then asked of the host. The
 * host tells nobody when its lock goes, short of a blocked thread, so a waiter asks again and
 * again.
 */
#include "locks.h"

#include "host_locks.h"
#include "kernel/caller.h"
#include "kernel/report.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define LOCKS_MAX 65536
#define DEADLOCK_STEPS_MAX 64
#define FIRST_RETRY_NANOSECONDS (NANOSECONDS_PER_SECOND / 4000)
#define LAST_RETRY_NANOSECONDS (NANOSECONDS_PER_SECOND / 50)

enum lock_kind {
    LOCK_OF_PROCESS, /* the owner is a descriptor table */
    LOCK_OF_FILE,    /* the owner is an open file */
    LOCK_WHOLE,      /* likewise; flock's, which the other two ignore */
};

struct lock {
    struct list_link link;
    const void *owner;
    enum lock_kind kind;
    int type;
    pid_t pid;
    int64_t start, last;
};

/* A node has this only while a lock is held on it or waited for. */
struct node_locks {
    struct list held;
    struct wait_queue changed;
    unsigned users;
    struct host_lock whole_on_host, ranges_on_host;
};

struct blocked {
    struct list_link link;
    const struct node_locks *locks;
    const struct lock *wanted;
};

static struct list blocked_processes;
static unsigned lock_count;

static bool overlap(const struct lock *first, const struct lock *second)
{
    return first->start <= second->last && second->start <= first->last;
}

static bool same_owner(const struct lock *first, const struct lock *second)
{
    return first->owner == second->owner && first->kind == second->kind;
}

static struct lock *find_conflict(const struct node_locks *locks, const struct lock *wanted)
{
    LIST_FOR_EACH(struct lock, lock, &locks->held, link) {
        if (lock->start > wanted->last)
            break;
        if ((lock->kind == LOCK_WHOLE) == (wanted->kind == LOCK_WHOLE) &&
            !same_owner(lock, wanted) && overlap(lock, wanted) &&
            (lock->type == F_WRLCK || wanted->type == F_WRLCK))
            return lock;
    }
    return NULL;
}

/* The lock for which the owner of this one is waiting, or NULL. */
static const struct lock *awaited_by_owner(const struct lock *lock)
{
    LIST_FOR_EACH(struct blocked, blocked, &blocked_processes, link) {
        if (same_owner(blocked->wanted, lock))
            return find_conflict(blocked->locks, blocked->wanted);
    }
    return NULL;
}

static bool would_deadlock(const struct lock *wanted, const struct lock *obstacle)
{
    for (int steps = 0; obstacle && steps < DEADLOCK_STEPS_MAX; steps++) {
        if (same_owner(obstacle, wanted))
            return true;
        obstacle = awaited_by_owner(obstacle);
    }
    return false;
}

static int wait_for_room(struct node_locks *locks, const struct lock *wanted, bool may_wait)
{
    for (const struct lock *obstacle; (obstacle = find_conflict(locks, wanted));) {
        if (!may_wait)
            return -EAGAIN;
        struct blocked blocked = {.locks = locks, .wanted = wanted};
        if (wanted->kind == LOCK_OF_PROCESS) {
            if (would_deadlock(wanted, obstacle))
                return -EDEADLK;
            list_append(&blocked_processes, &blocked.link);
        }
        int error = wait_on(&locks->changed, WAIT_ANY, DEADLINE_NEVER);
        list_remove(&blocked.link);
        if (error)
            return error;
    }
    return 0;
}

/* A write lock needs a descriptor that can write. All that are held so far are read locks. */
static int move_ranges_on_host(struct node_locks *locks, int descriptor)
{
    if (!host_lock_can_write(&(struct host_lock){true, descriptor}))
        return -ENOLCK;
    struct host_lock moved = {0};
    int error = host_lock_open(&moved, descriptor);
    LIST_FOR_EACH(struct lock, lock, &locks->held, link) {
        if (!error && lock->kind != LOCK_WHOLE)
            error = host_lock_set_range(&moved, lock->type, lock->start, lock->last);
    }
    host_lock_close(error ? &moved : &locks->ranges_on_host, false);
    if (!error)
        locks->ranges_on_host = moved;
    return error;
}

/* No other owner in the sandbox is in the way, so the range can take the wanted type throughout. */
static int take_on_host(struct node_locks *locks, struct file *file, const struct lock *wanted)
{
    int descriptor = host_locks_descriptor(file);
    if (descriptor < 0)
        return descriptor == -EOPNOTSUPP ? 0 : -ENOLCK;
    bool whole = wanted->kind == LOCK_WHOLE;
    struct host_lock *on_host = whole ? &locks->whole_on_host : &locks->ranges_on_host;
    int error = 0;
    if (!on_host->open)
        error = host_lock_open(on_host, descriptor);
    else if (!whole && wanted->type == F_WRLCK && !host_lock_can_write(on_host))
        error = move_ranges_on_host(locks, descriptor);
    if (error)
        return error;
    return whole ? host_lock_set_whole(on_host, wanted->type)
                 : host_lock_set_range(on_host, wanted->type, wanted->start, wanted->last);
}

/* Gives up the parts of the range that nobody in the sandbox holds. */
static void release_on_host(struct node_locks *locks, const struct lock *range)
{
    bool whole = range->kind == LOCK_WHOLE;
    struct host_lock *on_host = whole ? &locks->whole_on_host : &locks->ranges_on_host;
    if (!on_host->open)
        return;
    int64_t start = range->start;
    LIST_FOR_EACH(struct lock, lock, &locks->held, link) {
        if ((lock->kind == LOCK_WHOLE) != whole || lock->last < start || lock->start > range->last)
            continue;
        if (lock->start > start)
            host_lock_set_range(on_host, F_UNLCK, start, lock->start - 1);
        if (lock->last >= range->last)
            return;
        start = lock->last + 1;
    }
    if (whole)
        host_lock_close(on_host, true);
    else
        host_lock_set_range(on_host, F_UNLCK, start, range->last);
}

static int acquire(struct node_locks *locks, struct file *file, const struct lock *wanted,
                   bool may_wait)
{
    for (int64_t pause = FIRST_RETRY_NANOSECONDS;; pause = MIN(2 * pause, LAST_RETRY_NANOSECONDS)) {
        int error = wait_for_room(locks, wanted, may_wait);
        if (!error)
            error = take_on_host(locks, file, wanted);
        if (error != -EAGAIN || !may_wait)
            return error;
        error = wait_on(&locks->changed, WAIT_ANY, deadline_after(pause));
        if (error && error != -ETIMEDOUT)
            return error;
    }
}

static struct lock *lock_create(void)
{
    if (lock_count == LOCKS_MAX) {
        report_limit("file locks (%d)", LOCKS_MAX);
        return NULL;
    }
    struct lock *lock = calloc(1, sizeof(*lock));
    lock_count += lock != NULL;
    return lock;
}

static void lock_free(struct lock *lock)
{
    if (!lock)
        return;
    list_remove(&lock->link);
    free(lock);
    lock_count--;
}

/* Gives lock this content, and its place in the list. */
static void place(struct node_locks *locks, struct lock *lock, struct lock content)
{
    list_remove(&lock->link);
    *lock = content;
    lock->link = (struct list_link){0};
    struct list_link *next = NULL;
    for (struct list_link *link = locks->held.last;
         link && CONTAINER_OF(link, struct lock, link)->start > lock->start; link = link->previous)
        next = link;
    list_insert(&locks->held, next, &lock->link);
}

/* The owner's lock that sticks out on both sides of the range, or NULL. */
static struct lock *find_enclosing(const struct node_locks *locks, const struct lock *range)
{
    LIST_FOR_EACH(struct lock, lock, &locks->held, link) {
        if (same_owner(lock, range) && lock->start < range->start && lock->last > range->last)
            return lock;
    }
    return NULL;
}

/* Takes the range out of its owner's locks, and widens it by those of its own type that it meets.
 */
static void clear_range(struct node_locks *locks, struct lock *range)
{
    struct lock *sticks_out = NULL;
    LIST_FOR_EACH_SAFE(struct lock, lock, &locks->held, link) {
        if (!same_owner(lock, range))
            continue;
        bool touches = lock->start - 1 <= range->last && range->start - 1 <= lock->last;
        if (lock->type == range->type && touches) {
            range->start = MIN(range->start, lock->start);
            range->last = MAX(range->last, lock->last);
            lock_free(lock);
        } else if (overlap(lock, range)) {
            if (lock->last > range->last)
                sticks_out = lock;
            else if (lock->start < range->start)
                lock->last = range->start - 1;
            else
                lock_free(lock);
        }
    }
    if (sticks_out) {
        sticks_out->start = range->last + 1;
        place(locks, sticks_out, *sticks_out);
    }
}

static int apply(struct node_locks *locks, struct lock wanted)
{
    struct lock *enclosing = find_enclosing(locks, &wanted);
    if (enclosing && enclosing->type == wanted.type)
        return 0;
    struct lock *added = wanted.type == F_UNLCK ? NULL : lock_create();
    struct lock *rest = enclosing ? lock_create() : NULL;
    if ((wanted.type != F_UNLCK && !added) || (enclosing && !rest)) {
        lock_free(added);
        lock_free(rest);
        return -ENOLCK;
    }
    if (enclosing) {
        struct lock after = *enclosing;
        after.start = wanted.last + 1;
        enclosing->last = wanted.start - 1;
        place(locks, rest, after);
    }
    clear_range(locks, &wanted);
    if (added)
        place(locks, added, wanted);
    wait_queue_wake(&locks->changed, WAIT_ANY);
    return 0;
}

static int change(struct node *node, struct file *file, const struct lock *wanted, bool may_wait)
{
    if (!node->locks && wanted->type == F_UNLCK)
        return 0;
    if (!node->locks && !(node->locks = calloc(1, sizeof(*node->locks))))
        return -ENOLCK;
    struct node_locks *locks = node->locks;
    locks->users++;
    int error = wanted->type == F_UNLCK ? 0 : acquire(locks, file, wanted, may_wait);
    if (!error)
        error = apply(locks, *wanted);
    if (!--locks->users && list_is_empty(&locks->held)) {
        host_lock_close(&locks->whole_on_host, true);
        host_lock_close(&locks->ranges_on_host, false);
        free(locks);
        node->locks = NULL;
    } else if (error || wanted->type == F_UNLCK) {
        release_on_host(locks, wanted);
    }
    return error;
}

static void drop_all(struct node *node, const void *owner, enum lock_kind kind)
{
    struct lock all = {.owner = owner, .kind = kind, .type = F_UNLCK, .last = INT64_MAX};
    change(node, NULL, &all, false);
}

void locks_descriptor_closed(struct node *node, const struct descriptor_table *table)
{
    drop_all(node, table, LOCK_OF_PROCESS);
}

void locks_file_closed(struct file *file)
{
    drop_all(file->node, file, LOCK_OF_FILE);
    drop_all(file->node, file, LOCK_WHOLE);
}

int file_set_whole_lock(struct file *file, int type, bool may_wait)
{
    struct lock wanted = {.owner = file, .kind = LOCK_WHOLE, .type = type, .last = INT64_MAX};
    /* A conversion is not atomic: the old lock goes even if the new one cannot be had. */
    drop_all(file->node, file, LOCK_WHOLE);
    return change(file->node, file, &wanted, may_wait);
}

static int64_t find_origin(struct file *file, int whence)
{
    if (whence == SEEK_SET || whence == SEEK_CUR)
        return whence == SEEK_CUR ? file->offset : 0;
    struct statx status;
    int error = whence == SEEK_END ? file_stat(file, &status) : -EINVAL;
    return error ? error : (int64_t)status.stx_size;
}

static int parse(struct file *file, const struct flock *request, bool of_file, struct lock *lock)
{
    int64_t start = find_origin(file, request->l_whence);
    if (start < 0)
        return start;
    if (__builtin_add_overflow(start, request->l_start, &start))
        return -EOVERFLOW;
    if (start < 0 || start + MIN(request->l_len, 0) < 0)
        return -EINVAL;
    *lock = (struct lock){
        .owner = of_file ? (void *)file : (void *)caller->descriptors(),
        .kind = of_file ? LOCK_OF_FILE : LOCK_OF_PROCESS,
        .type = request->l_type,
        .pid = of_file ? -1 : caller->pid(),
        .start = start + MIN(request->l_len, 0),
        .last = request->l_len ? start - 1 : INT64_MAX,
    };
    if (request->l_len > 0 && __builtin_add_overflow(lock->last, request->l_len, &lock->last))
        return -EOVERFLOW;
    return lock->type == F_RDLCK || lock->type == F_WRLCK || lock->type == F_UNLCK ? 0 : -EINVAL;
}

int file_set_range_lock(struct file *file, int descriptor, const struct flock *request,
                        bool of_file, bool may_wait)
{
    struct lock wanted;
    int error = parse(file, request, of_file, &wanted);
    if (error)
        return error;
    if ((wanted.type == F_RDLCK && !file_is_readable(file)) ||
        (wanted.type == F_WRLCK && !file_is_writable(file)))
        return -EBADF;
    if (of_file && request->l_pid)
        return -EINVAL;
    error = change(file->node, file, &wanted, may_wait);
    /* Another thread closed the descriptor meanwhile, so no close would ever drop this lock. */
    if (!error && !of_file && descriptor_table_peek(wanted.owner, descriptor, NULL) != file) {
        locks_descriptor_closed(file->node, wanted.owner);
        return -EBADF;
    }
    return error;
}

static const struct lock *find_own(const struct node_locks *locks, const struct lock *range)
{
    LIST_FOR_EACH(struct lock, lock, &locks->held, link) {
        if (same_owner(lock, range) && overlap(lock, range))
            return lock;
    }
    return NULL;
}

static int test_on_host(struct file *file, const struct lock *wanted, struct flock *answer)
{
    const struct node_locks *locks = file->node->locks;
    int descriptor = locks && locks->ranges_on_host.open ? locks->ranges_on_host.descriptor
                                                         : host_locks_descriptor(file);
    if (descriptor < 0)
        return descriptor == -EOPNOTSUPP ? 0 : -ENOLCK;
    return host_lock_test(descriptor, wanted->type, wanted->start, wanted->last, answer);
}

int file_test_range_lock(struct file *file, struct flock *request, bool of_file)
{
    struct lock wanted;
    int error = parse(file, request, of_file, &wanted);
    if (error)
        return error;
    if (of_file ? request->l_pid != 0 : wanted.type == F_UNLCK)
        return -EINVAL;
    const struct node_locks *locks = file->node->locks;
    const struct lock *found = NULL;
    if (locks)
        found = wanted.type == F_UNLCK ? find_own(locks, &wanted) : find_conflict(locks, &wanted);
    request->l_type = found ? found->type : F_UNLCK;
    if (found) {
        request->l_whence = SEEK_SET;
        request->l_start = found->start;
        request->l_len = found->last == INT64_MAX ? 0 : found->last - found->start + 1;
        request->l_pid = found->pid;
    }
    return found || wanted.type == F_UNLCK ? 0 : test_on_host(file, &wanted, request);
}
