/* Inside the platform: taking turns on a slot, and the bookkeeping of host processes. */
#pragma once

#include "thread.h"

/* The end of the slot's data is kept for copies that cannot use process_vm_readv. */
#define SLOT_SCRATCH_BYTES (16 * KIB)
#define SLOT_USABLE_BYTES (SLOT_DATA_BYTES - SLOT_SCRATCH_BYTES)

extern struct published *published;
extern struct doorbells *doorbells;

/* exchange.c */
void exchange_answer_bell(unsigned bell);
/* Tells a thread that is waiting for its answer to sleep rather than poll. */
void exchange_mark_parked(struct thread *thread);
/* Parks until the command is done, and returns its result. The operands are in the slot. */
MUST_CHECK int64_t exchange_command(struct thread *thread, enum slot_command command);
/* Likewise, but it keeps the kernel lock, and kills a space that keeps it waiting. */
MUST_CHECK int64_t exchange_command_now(struct thread *thread, enum slot_command command);
void exchange_send(struct thread *thread, enum slot_command command);

/* guest_memory.c. Room in the slot's data until the next command; flushes writes to make it. */
size_t guest_memory_reserve(struct thread *thread, size_t length, size_t alignment);
/* Makes room at data_used for one write, and reserves nothing. Returns how much there is. */
size_t guest_memory_room(struct thread *thread, size_t wanted);
/* The slot's copy of the bytes at address, and how many follow; or NULL. */
unsigned char *guest_memory_window(struct thread *thread, guest_address address, size_t *length);
/* Has the stub write bytes that are at data_used already. The range must be writable. */
void guest_memory_queue_write(struct thread *thread, guest_address to, size_t length);
bool guest_memory_is_writable(struct thread *thread, guest_address address, size_t length);
/* These return how many bytes went through before a fault. */
size_t guest_memory_read(struct thread *thread, void *to, guest_address from, size_t length);
size_t guest_memory_write(struct thread *thread, guest_address to, const void *from, size_t length);
extern bool guest_memory_through_slot;

/* shared_area.c. An area starts out zeroed. */
MUST_CHECK int shared_area_create(struct space *space);
void shared_area_note_birth(struct space *space);
void shared_area_forbid_reuse(struct space *space);
void shared_area_release(struct space *space);

/* space.c */
void spaces_start(unsigned thread_limit);
/* A space that awaits its host process, and its first thread. */
MUST_CHECK int space_create(unsigned index, struct thread **thread);
void space_set_pid(struct space *space, pid_t pid);
struct thread *thread_of_bell(unsigned bell);
struct thread *thread_of_tid(pid_t tid);
/* The first thread of the space with this ticket, now known to be the host process pid. */
struct thread *space_claim(uint64_t ticket, pid_t pid);

/* approver.c */
void approver_start(int descriptor);

/* template.c. Starts the host process, and returns the descriptor for the guests' notifications. */
int template_start(bool strict);
