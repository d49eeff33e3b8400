/*
 * The sentry's end of the channel to the proxy.
 *
 * Once the channel ends, or carries something that is no message, it stays lost: every outside
 * connection is reset and no new one is made.
 */
#include "outside.h"

#include "kernel/host.h"
#include "kernel/report.h"

#include <string.h>

static enum outside_channel_state state = CHANNEL_ABSENT;
static struct host_watch watch;
static struct packet_queue unsent;

enum outside_channel_state outside_channel_state(void)
{
    return state;
}

void outside_channel_stop(void)
{
    if (state != CHANNEL_OPEN)
        return;
    state = CHANNEL_LOST;
    host_watch_stop(&watch);
    packet_queue_clear(&unsent);
}

/* Any other error than a full channel shows up as the end of it, when it is read. */
static void flush(void)
{
    while (unsent.count > 0) {
        struct packet *packet = packet_queue_first(&unsent);
        if (host_write(LAUNCH_PROXY, packet->data, packet->end, HOST_POSITION, 0) == -EAGAIN)
            return;
        packet_queue_discard(&unsent, packet->end);
    }
}

int outside_channel_send(const struct proxy_message *message)
{
    if (state != CHANNEL_OPEN)
        return -ENETUNREACH;
    struct packet *packet = packet_from_bytes(message, sizeof(*message));
    if (!packet)
        return -ENOBUFS;
    packet_queue_append(&unsent, packet);
    flush();
    return 0;
}

/* descriptor is -1 if none came, or if the sentry had no room for it. */
static ssize_t receive(struct proxy_message *message, int *descriptor)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct iovec vector = {message, sizeof(*message)};
    struct msghdr header = {
        .msg_iov = &vector,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = CMSG_LEN(sizeof(int)),
    };
    ssize_t length = host_receive(LAUNCH_PROXY, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    *descriptor = -1;
    if (length >= 0 && header.msg_controllen >= CMSG_LEN(sizeof(int)) &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof(*descriptor));
    return length;
}

void outside_channel_read(void)
{
    while (state == CHANNEL_OPEN) {
        struct proxy_message message;
        int descriptor = -1;
        ssize_t length = receive(&message, &descriptor);
        if (length == -EAGAIN)
            return;
        outside_events++;
        if (length == sizeof(message)) {
            outside_receive(&message, descriptor);
            continue;
        }
        if (descriptor >= 0)
            host_close(descriptor);
        outside_channel_stop();
        outside_reset_all();
    }
}

static void ready(UNUSED struct host_watch *ready_watch, uint32_t events)
{
    flush();
    if (events & (POLLIN | POLLHUP | POLLERR))
        outside_channel_read();
}

void outside_channel_start(void)
{
    if (!launch_next("proxy", NULL))
        return;
    watch.ready = ready;
    int result = host_watch_start(&watch, LAUNCH_PROXY);
    if (result < 0)
        report_fatal("cannot watch the channel to the proxy (errno %d); "
                     "raise fs.epoll.max_user_watches if that is the limit",
                     -result);
    state = CHANNEL_OPEN;
}
