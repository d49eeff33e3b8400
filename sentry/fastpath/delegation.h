/*
 * The sentry's side of an address space's delegations and prefetches; platform/abi/fastpath.h has
 * the stub's.
 *
 * A delegation is a claim on a descriptor, so the table ends it before anything looks there. There
 * is none on a file whose reading or closing anyone could notice. What the stub has written in a
 * delegation's state is the guest's word: it can name only a file that this space was offered. It
 * can also rewrite a read buffer's unread bytes, which misleads only those to whom it passes that
 * socket.
 */
#pragma once

#include "kernel/scan.h"
#include "sentry/kernel/task/task.h"

struct delegation_claim {
    struct descriptor_claim claim;
    struct delegations *delegations;
    enum offer_kind kind;
    const struct thread *store; /* whose inline file or read map the offer points into, or NULL */
};

/* The files that one prefetch holds open. */
struct prefetch_files {
    struct delegations *delegations;
    struct list_link link; /* among all prefetches that hold files, the oldest first */
    bool is_being_filled;
    struct file *files[PREFETCH_ENTRIES];
    bool are_transient[PREFETCH_ENTRIES];
};

struct delegations {
    struct shared_area *shared_area;
    /* Whose they are. These hold no references, and are only compared. */
    const void *descriptors, *fs, *credentials;
    struct delegation_claim claims[DELEGATIONS];
    struct delegation_claim *write_buffer_claim, *read_buffer_claim;
    int none_free_below; /* as published */
    bool has_prefetched_files;
    unsigned next_prefetch;
    struct prefetch_files *prefetches; /* NULL until the first is sent */
};

uint64_t delegation_generation(enum generation kind);
/* The SHARES_* bits that the task has, if anything is sent now. */
unsigned delegation_shares(struct task *task);
/* Says what the task's thread may use. Call it before each resumption. */
void delegation_publish(struct task *task);
/* Before a task gives up its thread, and when the last one has left the address space. */
void delegation_leave_thread(struct task *task);
void delegation_end_all(struct mm *mm);

/* After a call of the caller's on that descriptor. Each grants a delegation if one is possible. */
void delegation_after_open(struct task *task, int descriptor);
void delegation_after_use(struct task *task, int descriptor);
void delegation_after_write(struct task *task, int descriptor);
/* For a socket's read that filled its buffer. Returns whether it did grant one. */
bool delegation_after_receive(struct task *task, int descriptor, size_t count);
/* offset is that of a pread, or -1. It may park. */
void delegation_after_read(struct task *task, int descriptor, int64_t offset, size_t count,
                           size_t wanted);
void delegation_after_map(struct task *task, int descriptor, guest_address address, size_t length);

void delegation_write_status(struct file_status *to, const struct statx *status);

/* prefetch.c */
/*
 * The task has just used this path in a directory with a scan: sends the neighbours, if prefetches
 * have been paying. open_flags is -1 after a stat. It gives up the kernel lock.
 */
void prefetch_send(struct task *task, int directory, const char *path, int open_flags);
/* The task has opened a directory by this path, and is about to list it: sends its first files. */
void prefetch_send_first(struct task *task, int descriptor, int directory, const char *path);
/* Takes over the file of delegation_entry's entry; NULL if there is none. */
struct file *prefetch_take_file(struct delegations *delegations, unsigned entry);
void prefetches_release(struct delegations *delegations);
/* Closes the files of every prefetch in the sandbox. */
void prefetches_close_all(void);
