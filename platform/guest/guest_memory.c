/*
 * Copying to and from the calling task's memory.
 *
 * A read is served from what the stub sent ahead, if it can be. A write to memory that the kernel
 * believes writable is left in the slot, for the stub to make when the call returns. Everything
 * else uses process_vm_readv and process_vm_writev; where the host refuses those (Yama), the stub
 * copies through the slot. The guest cannot tell these ways apart.
 */
#include "exchange.h"
#include "platform/host_call.h"

#include <string.h>
#include <sys/uio.h>

bool guest_memory_through_slot;

static bool overlaps(const struct window *window, guest_address address, size_t length)
{
    return address < window->address + window->length && window->address < address + length;
}

static bool any_overlaps(const struct window *windows, unsigned count, guest_address address,
                         size_t length)
{
    for (unsigned i = 0; i < count; i++) {
        if (overlaps(&windows[i], address, length))
            return true;
    }
    return false;
}

static size_t clamp_to_user_space(guest_address address, size_t length)
{
    return address < USER_ADDRESS_END ? MIN(length, USER_ADDRESS_END - address) : 0;
}

static ssize_t transfer(long number, const struct space *space, void *local, guest_address remote,
                        size_t length)
{
    if (!space->pid || space->dead)
        return -ESRCH;
    struct iovec here = {local, length};
    struct iovec there = {(void *)remote, length};
    return cpu_syscall(number, space->pid, (long)&here, 1, (long)&there, 1, 0);
}

ssize_t space_read(struct space *space, void *to, guest_address from, size_t length)
{
    return transfer(__NR_process_vm_readv, space, to, from, length);
}

ssize_t space_write(struct space *space, guest_address to, const void *from, size_t length)
{
    return transfer(__NR_process_vm_writev, space, (void *)from, to, length);
}

static size_t copy_through_slot(struct thread *thread, bool writing, char *local,
                                guest_address remote, size_t length)
{
    struct slot *slot = thread->slot;
    unsigned char *scratch = slot->data + SLOT_USABLE_BYTES;
    size_t done = 0;
    while (done < length) {
        size_t chunk = MIN(length - done, SLOT_SCRATCH_BYTES);
        if (writing)
            memcpy(scratch, local + done, chunk);
        slot->operands[0] = remote + done;
        slot->operands[1] = chunk;
        slot->operands[2] = SLOT_USABLE_BYTES;
        int64_t count = exchange_command_now(thread, writing ? COMMAND_COPY_OUT : COMMAND_COPY_IN);
        if (count < 0 || (size_t)count > chunk)
            break;
        if (!writing)
            memcpy(local + done, scratch, count);
        done += count;
        if ((size_t)count < chunk)
            break;
    }
    return done;
}

static size_t copy_now(struct thread *thread, bool writing, void *local, guest_address remote,
                       size_t length)
{
    if (!guest_memory_through_slot) {
        ssize_t count = transfer(writing ? __NR_process_vm_writev : __NR_process_vm_readv,
                                 thread->space, local, remote, length);
        if (count != -EPERM && count != -ENOSYS) {
            size_t done = MAX(count, 0);
            /* The host will not read a page that is mapped only for writing, but the stub can. */
            if (!writing && done < length && guest_memory_is_writable(thread, remote + done, 1))
                done += copy_through_slot(thread, false, (char *)local + done, remote + done,
                                          length - done);
            return done;
        }
        guest_memory_through_slot = true;
    }
    return copy_through_slot(thread, writing, local, remote, length);
}

int thread_flush_writes(struct thread *thread)
{
    int result = 0;
    for (unsigned i = 0; i < thread->write_count; i++) {
        const struct window *write = &thread->writes[i];
        if (copy_now(thread, true, thread->slot->data + write->offset, write->address,
                     write->length) < write->length)
            result = -EFAULT;
    }
    thread->write_count = 0;
    return result;
}

/* The kernel vouched for the range, so a write fails only if the guest raced with itself. */
static void flush(struct thread *thread)
{
    if (thread_flush_writes(thread) < 0)
        thread->lost_write = true;
}

size_t guest_memory_room(struct thread *thread, size_t wanted)
{
    wanted = MIN(wanted, SLOT_USABLE_BYTES);
    if (thread->write_count == SLOT_WRITES || wanted > SLOT_USABLE_BYTES - thread->data_used) {
        flush(thread);
        thread->window_count = 0;
        thread->data_used = 0;
    }
    return wanted;
}

size_t guest_memory_reserve(struct thread *thread, size_t length, size_t alignment)
{
    guest_memory_room(thread, length + alignment);
    size_t offset = (thread->data_used + alignment - 1) / alignment * alignment;
    thread->data_used = offset + length;
    return offset;
}

unsigned char *guest_memory_window(struct thread *thread, guest_address address, size_t *length)
{
    for (unsigned i = 0; i < thread->window_count; i++) {
        const struct window *window = &thread->windows[i];
        uint64_t offset = address - window->address;
        if (offset < window->length) {
            *length = window->length - offset;
            return thread->slot->data + window->offset + offset;
        }
    }
    return NULL;
}

static void forget_windows(struct thread *thread, guest_address address, size_t length)
{
    for (unsigned i = 0; i < thread->window_count; i++) {
        if (overlaps(&thread->windows[i], address, length))
            thread->windows[i].length = 0;
    }
}

bool guest_memory_is_writable(struct thread *thread, guest_address address, size_t length)
{
    const struct space *space = thread->space;
    return space->is_writable && clamp_to_user_space(address, length) == length &&
           space->is_writable(space->owner, address, length);
}

void guest_memory_queue_write(struct thread *thread, guest_address to, size_t length)
{
    forget_windows(thread, to, length);
    struct window *last = thread->write_count ? &thread->writes[thread->write_count - 1] : NULL;
    if (last && last->address + last->length == to &&
        last->offset + last->length == thread->data_used)
        last->length += length;
    else
        thread->writes[thread->write_count++] = (struct window){to, thread->data_used, length};
    thread->data_used += length;
}

size_t guest_memory_read(struct thread *thread, void *to, guest_address from, size_t length)
{
    length = clamp_to_user_space(from, length);
    size_t done = 0;
    size_t available;
    const unsigned char *copy = guest_memory_window(thread, from, &available);
    if (copy) {
        done = MIN(length, available);
        memmove(to, copy, done);
        atomic_signal_fence(memory_order_seq_cst);
    }
    if (done == length)
        return done;
    if (any_overlaps(thread->writes, thread->write_count, from, length))
        flush(thread);
    return done + copy_now(thread, false, (char *)to + done, from + done, length - done);
}

size_t guest_memory_write(struct thread *thread, guest_address to, const void *from, size_t length)
{
    if (length == 0)
        return 0;
    if (length <= SLOT_USABLE_BYTES && guest_memory_is_writable(thread, to, length)) {
        guest_memory_room(thread, length);
        memmove(thread->slot->data + thread->data_used, from, length);
        guest_memory_queue_write(thread, to, length);
        return length;
    }
    length = clamp_to_user_space(to, length);
    forget_windows(thread, to, length);
    if (any_overlaps(thread->writes, thread->write_count, to, length))
        flush(thread);
    return copy_now(thread, true, (void *)from, to, length);
}

int guest_read(void *to, guest_address from, size_t length)
{
    return guest_memory_read(thread_current(), to, from, length) == length ? 0 : -EFAULT;
}

int guest_write(guest_address to, const void *from, size_t length)
{
    return guest_memory_write(thread_current(), to, from, length) == length ? 0 : -EFAULT;
}

/* Fetches the whole page, because strings come in crowds: exec's arguments, for one. */
static bool read_ahead(struct thread *thread, guest_address address)
{
    guest_address page = page_down(address);
    guest_memory_room(thread, PAGE_BYTES);
    if (guest_memory_read(thread, thread->slot->data + thread->data_used, page, PAGE_BYTES) <
        PAGE_BYTES)
        return false;
    if (thread->window_count == SLOT_WINDOWS)
        thread->window_count = 0;
    thread->windows[thread->window_count++] = (struct window){page, thread->data_used, PAGE_BYTES};
    thread->data_used += PAGE_BYTES;
    return true;
}

ssize_t guest_read_string(char *to, guest_address from, size_t size)
{
    struct thread *thread = thread_current();
    for (size_t done = 0; done < size;) {
        size_t length = 0;
        const unsigned char *copy = guest_memory_window(thread, from + done, &length);
        if (length == 0) {
            if (!read_ahead(thread, from + done))
                return -EFAULT;
            continue;
        }
        /* The slot only suggests how much to copy. The copy decides where the string ends. */
        length = MIN(length, size - done);
        const unsigned char *hint = memchr(copy, 0, length);
        length = hint ? (size_t)(hint - copy) + 1 : length;
        memcpy(to + done, copy, length);
        atomic_signal_fence(memory_order_seq_cst);
        const char *end = memchr(to + done, 0, length);
        if (end)
            return end - to;
        done += length;
    }
    return -ENAMETOOLONG;
}
