/*
 * Host processes and threads that run guest code, as the kernel drives them.
 *
 * A space is one host process. A thread is one host thread in it, with its slot. At any moment a
 * thread is either in the guest or waiting for a command, and one fiber drives it. Every function
 * that gives a command parks, and fails with -ESRCH once the host process is gone.
 *
 * A space lives until its last thread is released and the host process has been reaped, so its
 * host pid is never stale.
 */
#pragma once

#include "kernel/guest_memory.h"
#include "kernel/wait.h"
#include "platform/abi/slot.h"

#include <sys/resource.h>

struct fiber;

/* A host call that the sentry has ordered, and approves while the order stands; a clone, once. */
struct approval {
    struct step step;
    int lend; /* the sentry's descriptor, for a LEND_REQUEST */
    bool used;
};

struct space {
    unsigned references;
    pid_t pid; /* 0 until the process has asked for its shared area */
    uint64_t ticket;
    bool is_born;               /* it has mapped its shared area, and posted */
    int shared_area_descriptor; /* until then, or for as long as it is reusable */
    bool shared_area_is_reusable;
    struct approval birth[2];
    struct shared_area *shared_area;
    uint32_t map_log_tail;
    struct list threads;
    struct list retired; /* threads that were told to exit, and may not have yet */
    uint64_t used_indexes[SPACE_THREADS_MAX / 64];
    unsigned charge; /* host threads that count against the limit */
    struct list_link link;

    bool dead; /* killed, or found dead */
    bool reaped;
    int host_status;
    struct rusage host_usage;
    struct wait_queue reaped_queue;

    /* Whether a write there should succeed. A no is checked with the host. */
    bool (*is_writable)(void *owner, guest_address address, size_t length);
    void (*on_death)(void *owner); /* when the host process has been reaped */
    void *owner;
};

struct thread {
    struct space *space;
    struct slot *slot;
    pid_t tid;
    unsigned index; /* of its slot and its stack */
    unsigned bell;
    struct list_link link;
    struct list_link tid_link;

    struct fiber *waiting; /* for the next post */
    bool unread;           /* it has posted, and no fiber has looked yet */
    bool answered;         /* it is the stub's turn */
    bool interruptible;    /* in guest code or a guest's futex wait: a kick gets it back */
    bool kicked;
    uint64_t commands; /* how many it has been sent */

    /* The sentry's own copy of the last event. */
    enum slot_event event;
    struct registers registers;
    struct fault fault;
    unsigned unseen_traps;

    /* What the slot's data holds. */
    struct window windows[SLOT_WINDOWS];
    struct window writes[SLOT_WRITES];
    unsigned window_count, write_count;
    size_t data_used;
    bool lost_write; /* one that was flushed early faulted, so the call ends in EFAULT */

    struct approval *approvals;
    size_t approval_count;
};

/* What the registers leave out. */
struct context {
    struct segment_bases bases;
    size_t vector_length;
    unsigned char vector_state[VECTOR_STATE_MAX];
};

extern struct template_facts template_facts;

bool platform_is_strict(void);
bool platform_patches(void);

/* Of the threads that have been released. The first two are the stub's word. */
extern struct call_counts {
    uint64_t calls, traps, crossings;
} call_counts;

/* The thread that guest_read and guest_write mean, on the calling fiber. */
struct thread *thread_current(void);
void thread_set_current(struct thread *thread);

/* These fail with -EAGAIN at a limit. A new thread is driven with thread_await first. */
MUST_CHECK int thread_prepare_fork(struct thread *parent, struct thread **child);
/* If it fails, it releases the child. */
MUST_CHECK int thread_fork(struct thread *parent, struct thread *child);
MUST_CHECK int thread_clone(struct thread *parent, struct thread **child);
/* The only thread of an empty space, already waiting for a command. */
MUST_CHECK int thread_create_in_fresh_space(struct thread **thread);
/* Ends the host thread, and with the last one the space. */
void thread_release(struct thread *thread);

/* These park until the next event, and return it. */
enum slot_event thread_await(struct thread *thread);
enum slot_event thread_return(struct thread *thread, int64_t result);
/* Resumes at thread->registers. parts holds CONTEXT_* bits, which say what else to set. */
enum slot_event thread_jump(struct thread *thread, unsigned parts, const struct context *context);

/* Parks until a fork that is kept for later waits for a command. Returns false if it died. */
bool thread_await_birth(struct thread *thread);

/* Where the guest has a part of its slot. */
guest_address thread_address_of(const struct thread *thread, const void *in_slot);

/*
 * Numbers the stretch that the thread is spending in guest code or in a guest's futex wait. It is 0
 * while the thread is at the sentry, or on its way there or back.
 */
uint64_t thread_absence(const struct thread *thread);

/* Makes a thread that is in the guest post an event soon. */
void thread_kick(struct thread *thread);

MUST_CHECK int thread_get_context(struct thread *thread, struct context *context);
/* A kick ends it with -EINTR. If timeout is given, it stands in for the guest's. */
MUST_CHECK long thread_futex(struct thread *thread, const uint64_t arguments[6],
                             const struct timespec *timeout);
/* Returns the value that was there, or -EFAULT. */
MUST_CHECK int64_t thread_compare_exchange(struct thread *thread, guest_address address,
                                           uint32_t expected, uint32_t desired);
/* Makes the guest_writes so far visible to other threads. It does not park. */
MUST_CHECK int thread_flush_writes(struct thread *thread);
/* Reads any live space, and does not park. Returns the count, or a negative errno. */
ssize_t space_read(struct space *space, void *to, guest_address from, size_t length);
ssize_t space_write(struct space *space, guest_address to, const void *from, size_t length);

/* Steps for the stub to run under its memory lock. */
struct batch {
    struct approval steps[BATCH_STEPS_MAX];
    size_t count;
    unsigned flags; /* BATCH_* */
    bool overflowed;
};

void batch_begin(struct batch *batch);
void batch_add(struct batch *batch, long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
               uint64_t e, uint64_t f);
/* The guest has the file as descriptor number, below LENT_DESCRIPTORS, until the batch ends. */
void batch_lend(struct batch *batch, int number, int descriptor);
/* What these two point to must last until the batch has run. */
void batch_copy(struct batch *batch, guest_address to, const void *from, size_t length);
void batch_scatter(struct batch *batch, const struct edit *edits, size_t count);
MUST_CHECK int64_t thread_run_batch(struct thread *thread, struct batch *batch);

/* Takes the next change to the space's memory map. Returns false if there is none. */
bool space_next_change(struct space *space, struct map_log_entry *entry);

struct space *space_get(struct space *space);
void space_put(struct space *space);
/* Needs no help from the guest. Every fiber that waits on one of its threads gets EVENT_GONE. */
void space_kill(struct space *space);
void space_set_stopped(struct space *space, bool stopped);
/* Whether it has been reaped, or never had a host process. */
bool space_is_over(const struct space *space);
/* Parks until a killed space has been reaped, and host_usage is known. */
void space_await_reaping(struct space *space);
/* User and system time so far, in nanoseconds. */
void space_cpu_time(const struct space *space, int64_t *user, int64_t *system);
