/*
 * Serving the unwinder. The task answers on its own fiber, so it gives only what it could read
 * itself: its memory, and the files that it has mapped.
 */
#include "kernel/host.h"
#include "kernel/node.h"
#include "kernel/report.h"
#include "tracing.h"
#include "wire/trace.h"

#include <string.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static struct {
    bool present;
    uint64_t kind;
    int64_t values[3];
    struct wait_queue queue;
} request;

void backtrace_take_request(const struct control_message *message)
{
    request.present = true;
    request.kind = message->kind;
    memcpy(request.values, message->values, sizeof(request.values));
    wait_queue_wake(&request.queue, WAIT_ANY);
}

static void send_bytes(const struct control_message *message, size_t length)
{
    length += offsetof(struct control_message, text);
    while (host_write(LAUNCH_CONTROL, message, length, HOST_POSITION, 0) == -EINTR)
        continue;
}

static const struct area *area_at(struct task *task, guest_address address)
{
    mm_catch_up(task->mm);
    const struct area *area = mm_find(task->mm, address);
    return area && area->start <= address ? area : NULL;
}

static bool maps_image(const struct area *area)
{
    return area && area->file && area->file->node && S_ISREG(area->file->node->attributes.mode) &&
           !(area->protection & PROT_WRITE);
}

static void describe_area(struct task *task, guest_address address)
{
    struct control_message message = {.kind = CONTROL_UNWIND_DATA};
    const struct area *area = area_at(task, address);
    if (area) {
        message.values[AREA_START] = area->start;
        message.values[AREA_END] = area->end;
    }
    if (maps_image(area)) {
        const struct node *node = area->file->node;
        const struct attributes *attributes = &node->attributes;
        const int64_t identity[] = {node->filesystem->device, attributes->number, attributes->size,
                                    attributes->modified.tv_sec, attributes->modified.tv_nsec};
        message.values[AREA_OFFSET] = area->offset;
        message.values[AREA_IMAGE] = XXH64(identity, sizeof(identity), 0) | 2;
        message.values[AREA_IMAGE_BYTES] = attributes->size;
        if (file_describe(area->file, message.text, sizeof(message.text)) < 0)
            message.text[0] = '\0';
    } else if (area && (area->flags & AREA_VDSO)) {
        message.values[AREA_IMAGE] = 1;
        message.values[AREA_IMAGE_BYTES] = area->end - area->start;
        memcpy(message.text, "[vdso]", sizeof("[vdso]"));
    }
    report_send(&message);
}

static size_t read_part(struct file *file, int64_t position, char *bytes, size_t length)
{
    struct io io;
    if (file) {
        io_from_local(&io, bytes, length);
        ssize_t count = file_read(file, &io, &position);
        return MAX(count, 0);
    }
    ssize_t count = io_from_guest(&io, position, length) < 0 ? 0 : io_take(&io, bytes, length);
    return MAX(count, 0);
}

static void send_range(struct task *task, guest_address address, size_t length, int64_t offset)
{
    const struct area *area = offset < 0 ? NULL : area_at(task, address);
    SCOPED_FILE *file = maps_image(area) ? file_get(area->file) : NULL;
    uint64_t position = file ? (uint64_t)offset : area ? area->start + offset : address;
    struct control_message message = {.kind = CONTROL_UNWIND_DATA};
    size_t count = UNWIND_PACKET_BYTES;
    for (size_t done = 0; done < length && count == UNWIND_PACKET_BYTES; done += count) {
        count = read_part(file, (int64_t)(position + done), message.text,
                          MIN(length - done, UNWIND_PACKET_BYTES));
        message.values[0] = count;
        send_bytes(&message, count);
    }
}

/* interpose ends every backtrace, even if the unwinder dies or never finishes. */
void backtrace_take(struct task *task)
{
    static struct sleep_lock turn;
    sleep_lock_take(&turn);
    struct control_message message = {.kind = CONTROL_UNWIND, .values = {task->tid}};
    memcpy(message.text, &task->thread->registers, sizeof(struct registers));
    request.present = false;
    send_bytes(&message, sizeof(struct registers));
    for (;;) {
        while (!request.present)
            wait_on_uninterruptibly(&request.queue);
        request.present = false;
        if (request.kind == CONTROL_UNWIND_DONE)
            break;
        if (request.kind == CONTROL_UNWIND_AREA)
            describe_area(task, request.values[0]);
        else
            send_range(task, request.values[0], MIN((uint64_t)request.values[1], UNWIND_READ_MAX),
                       request.values[2]);
    }
    sleep_lock_release(&turn);
}
