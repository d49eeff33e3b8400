/*
 * The sentry's side of an address space's leases and sheets; platform/abi/fastpath.h has the
 * stub's.
 *
 * A lease is a claim on a descriptor, so the table ends it before anything looks there. There is
 * none on a file whose reading or closing anyone could notice. What the stub has written in a
 * lease's state is the guest's word: it can name only a file that this space was offered. It can
 * also rewrite an intake's unread bytes, which misleads only those to whom it passes that socket.
 */
#pragma once

#include "kernel/scan.h"
#include "sentry/kernel/task/task.h"

struct lease_claim {
    struct descriptor_claim claim;
    struct leases *leases;
    enum offer_kind kind;
    const struct thread *store; /* whose parcel or view the offer points into, or NULL */
};

/* The files that one sheet holds open. */
struct sheet_files {
    struct leases *leases;
    struct list_link link; /* among all sheets that hold files, the oldest first */
    bool is_being_filled;
    struct file *files[SHEET_ENTRIES];
    bool are_transient[SHEET_ENTRIES];
};

struct leases {
    struct commons *commons;
    /* Whose they are. These hold no references, and are only compared. */
    const void *descriptors, *fs, *credentials;
    struct lease_claim claims[LEASES];
    struct lease_claim *spooling, *taking_in;
    int none_free_below; /* as published */
    bool has_opened_ahead;
    unsigned next_sheet;
    struct sheet_files *sheets; /* NULL until the first is sent */
};

uint64_t lease_generation(enum generation kind);
/* The SHARES_* bits that the task has, if anything is sent now. */
unsigned lease_shares(struct task *task);
/* Says what the task's thread may use. Call it before each resumption. */
void lease_publish(struct task *task);
/* Before a task gives up its thread, and when the last one has left the address space. */
void lease_leave_thread(struct task *task);
void lease_end_all(struct mm *mm);

/* After a call of the caller's on that descriptor. Each grants a lease if one is possible. */
void lease_after_open(struct task *task, int descriptor);
void lease_after_use(struct task *task, int descriptor);
void lease_after_write(struct task *task, int descriptor);
/* For a socket's read that filled its buffer. Returns whether it did grant one. */
bool lease_after_receive(struct task *task, int descriptor, size_t count);
/* offset is that of a pread, or -1. It may park. */
void lease_after_read(struct task *task, int descriptor, int64_t offset, size_t count,
                      size_t wanted);
void lease_after_map(struct task *task, int descriptor, guest_address address, size_t length);

void lease_write_status(struct file_status *to, const struct statx *status);

/* prefetch.c */
/*
 * The task has just used this path in a directory with a scan: sends the neighbours, if sheets have
 * been paying. open_flags is -1 after a stat. It gives up the kernel lock.
 */
void sheet_send(struct task *task, int directory, const char *path, int open_flags);
/* The task has opened a directory by this path, and is about to list it: sends its first files. */
void sheet_send_first(struct task *task, int descriptor, int directory, const char *path);
/* Takes over the file of lease_entry's entry; NULL if there is none. */
struct file *sheet_take_file(struct leases *leases, unsigned entry);
void sheets_release(struct leases *leases);
/* Closes the files of every sheet in the sandbox. */
void sheets_close_all(void);
