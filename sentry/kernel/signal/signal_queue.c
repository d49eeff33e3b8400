/* Queues of pending signals. A signal can be in the set with no entry, if there was no room. */
#include "kernel/report.h"
#include "sentry/kernel/task/task.h"
#include "sentry/kernel/time/timers.h"

#include <errno.h>
#include <stdlib.h>

#define SIGNALS_FROM_FAULTS \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

struct queued_signal {
    struct list_link link;
    siginfo_t info;
};

static struct object_count queued = {.name = "queued signals"};

size_t signal_queued_count(void)
{
    return queued.live;
}

int signal_queue_add(struct signal_queue *queue, const siginfo_t *info, uint64_t limit)
{
    uint64_t bit = SIGNAL_BIT(info->si_signo);
    bool is_classic = info->si_signo < SIGNAL_FIRST_REALTIME;
    /* A timer has one entry at most. A guest can claim that code too, hence the outer bound. */
    bool from_timer = info->si_code == SI_TIMER;
    if (is_classic && (queue->set & bit) && !from_timer)
        return 0;
    if (from_timer || (is_classic && info->si_code >= 0))
        limit = SIGNALS_QUEUED_MAX + POSIX_TIMERS_MAX;
    else
        limit = MIN(limit, SIGNALS_QUEUED_MAX);

    struct queued_signal *entry = signal_queued_count() < limit ? malloc(sizeof(*entry)) : NULL;
    if (entry) {
        entry->info = *info;
        list_append(&queue->entries, &entry->link);
        object_count_add(&queued, 1);
    } else if (!is_classic && info->si_code != SI_USER) {
        return -EAGAIN;
    }
    queue->set |= bit;
    return 0;
}

static void free_entry(struct queued_signal *entry)
{
    list_remove(&entry->link);
    object_count_add(&queued, -1);
    free(entry);
}

static struct queued_signal *find_from(struct list_link *link, int signal)
{
    while (link && LIST_ITEM(link, struct queued_signal, link)->info.si_signo != signal)
        link = link->next;
    return LIST_ITEM(link, struct queued_signal, link);
}

static void remove_entry(struct signal_queue *queue, struct queued_signal *entry)
{
    int signal = entry->info.si_signo;
    free_entry(entry);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the entry is off the list. */
    if (!find_from(queue->entries.first, signal))
        queue->set &= ~SIGNAL_BIT(signal);
}

static int take_from(struct signal_queue *queue, uint64_t set, siginfo_t *info)
{
    set &= queue->set;
    if (!set)
        return 0;
    int signal = __builtin_ctzl(set & SIGNALS_FROM_FAULTS ? set & SIGNALS_FROM_FAULTS : set) + 1;
    struct queued_signal *entry = find_from(queue->entries.first, signal);
    *info = entry ? entry->info : (siginfo_t){.si_signo = signal, .si_code = SI_USER};
    if (entry)
        remove_entry(queue, entry);
    else
        queue->set &= ~SIGNAL_BIT(signal);
    return signal;
}

int signal_take(struct task *task, uint64_t set, siginfo_t *info)
{
    int signal = take_from(&task->pending, set, info);
    if (signal)
        task->mirror->pending = task->pending.set | task->process->pending.set;
    else if ((signal = take_from(&task->process->pending, set, info)))
        signal_publish(task->process);
    if (signal)
        process_timers_signal_taken(task->process, info);
    return signal;
}

siginfo_t *signal_find_timer(struct signal_queue *queue, int timer)
{
    LIST_FOR_EACH(struct queued_signal, entry, &queue->entries, link) {
        if (entry->info.si_code == SI_TIMER && entry->info.si_timerid == timer)
            return &entry->info;
    }
    return NULL;
}

void signal_drop_timer(struct signal_queue *queue, int timer)
{
    siginfo_t *info = signal_find_timer(queue, timer);
    if (info)
        remove_entry(queue, CONTAINER_OF(info, struct queued_signal, info));
}

void signal_queue_drop(struct signal_queue *queue, uint64_t set)
{
    if (!(queue->set & set))
        return;
    queue->set &= ~set;
    LIST_FOR_EACH_SAFE(struct queued_signal, entry, &queue->entries, link) {
        if (set & SIGNAL_BIT(entry->info.si_signo))
            free_entry(entry);
    }
}

void signal_drop_everywhere(struct process *process, uint64_t set)
{
    signal_queue_drop(&process->pending, set);
    LIST_FOR_EACH(struct task, task, &process->tasks, link)
        signal_queue_drop(&task->pending, set);
    signal_publish(process);
}

void signal_publish(struct process *process)
{
    LIST_FOR_EACH(struct task, task, &process->tasks, link)
        task->mirror->pending = task->pending.set | process->pending.set;
}
