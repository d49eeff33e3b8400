#include "channel.h"

#include "buffer.h"
#include "connection.h"
#include "events.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define THREAD_STACK_BYTES (512 * KIB)

static pthread_mutex_t channel_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stream_released = PTHREAD_COND_INITIALIZER;
static struct list links;   /* list_lock */
static size_t link_count;   /* list_lock */
static size_t stream_count; /* list_lock */

static bool send_message(const struct proxy_message *message, int descriptor)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(descriptor));
    struct msghdr packet = {
        .msg_iov = &(struct iovec){(void *)message, sizeof(*message)},
        .msg_iovlen = 1,
        .msg_control = descriptor >= 0 ? &control : NULL,
        .msg_controllen = descriptor >= 0 ? sizeof(control) : 0,
    };
    return sendmsg(PROXY_CHANNEL, &packet, MSG_NOSIGNAL) >= 0;
}

void channel_refuse(const struct link *link, int error)
{
    struct proxy_message answer = {.id = link->message.id, .kind = PROXY_CONNECTED, .error = error};
    if (link->message.kind == PROXY_CONNECT)
        send_message(&answer, -1);
}

static void set_stream(struct link *link, int stream)
{
    pthread_mutex_lock(&list_lock);
    stream_count += (size_t)((stream >= 0) - (link->stream >= 0));
    link->stream = stream;
    pthread_cond_signal(&stream_released);
    pthread_mutex_unlock(&list_lock);
}

int channel_open(struct link *link)
{
    int ends[2];
    if (link->reset || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0) {
        channel_refuse(link, link->reset ? ECONNABORTED : ENOBUFS);
        return -1;
    }
    struct proxy_message message = {
        .id = link->message.id,
        .kind = link->message.kind == PROXY_CONNECT ? PROXY_CONNECTED : PROXY_INCOMING,
        .port = link->message.port,
    };
    set_stream(link, ends[0]);
    bool sent = send_message(&message, ends[1]);
    close(ends[1]);
    if (sent)
        return ends[0];
    set_stream(link, -1);
    close(ends[0]);
    channel_refuse(link, ENOBUFS);
    return -1;
}

bool channel_was_reset(struct link *link)
{
    channel_read();
    return link->reset;
}

void channel_release(struct link *link, bool reset)
{
    if (reset && link->stream >= 0 && !link->reset)
        send_message(&(struct proxy_message){.id = link->message.id, .kind = PROXY_RESET}, -1);
    set_stream(link, -1);
}

static void forget(struct link *link)
{
    pthread_mutex_lock(&list_lock);
    list_remove(&link->all);
    link_count--;
    pthread_mutex_unlock(&list_lock);
    free(link);
}

static void *run_link(void *link)
{
    connection_serve(link);
    forget(link);
    return NULL;
}

static bool start_thread(struct link *link)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    bool started = pthread_create(&thread, &attributes, run_link, link) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static void start_link(const struct proxy_message *message, int accepted)
{
    struct link *link = proxy_allocate(1, sizeof(*link));
    link->message = *message;
    link->accepted = accepted;
    link->stream = -1;
    pthread_mutex_lock(&list_lock);
    list_append(&links, &link->all);
    bool room = ++link_count <= PROXY_CONNECTIONS_MAX;
    pthread_mutex_unlock(&list_lock);
    if (room && start_thread(link))
        return;
    event_send(PROXY_EVENT_REFUSED, &(struct subject){0}, "too many connections are open at once");
    channel_refuse(link, ENOBUFS);
    if (accepted >= 0)
        close(accepted);
    forget(link);
}

void channel_accept(int socket, uint16_t guest_port)
{
    static uint64_t next_id = PROXY_ID_INCOMING;
    start_link(&(struct proxy_message){.id = next_id++, .kind = PROXY_INCOMING, .port = guest_port},
               socket);
}

static void reset_link(uint64_t id)
{
    pthread_mutex_lock(&list_lock);
    LIST_FOR_EACH(struct link, link, &links, all) {
        if (link->message.id != id)
            continue;
        link->reset = true;
        if (link->stream >= 0)
            shutdown(link->stream, SHUT_RDWR);
    }
    pthread_mutex_unlock(&list_lock);
}

bool channel_read(void)
{
    struct proxy_message message;
    ssize_t length;
    pthread_mutex_lock(&channel_lock);
    while ((length = recv(PROXY_CHANNEL, &message, sizeof(message), MSG_DONTWAIT | MSG_TRUNC)) >
           0) {
        bool whole = length == sizeof(message);
        if (whole && message.kind == PROXY_CONNECT && !(message.id & PROXY_ID_INCOMING))
            start_link(&message, -1);
        else if (whole && message.kind == PROXY_RESET)
            reset_link(message.id);
        else
            event_send(PROXY_EVENT_REFUSED, &(struct subject){0},
                       "a malformed message from the sentry");
    }
    bool open = length < 0 && (errno == EAGAIN || errno == EINTR);
    pthread_mutex_unlock(&channel_lock);
    return open;
}

void channel_drain(int seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += seconds;
    pthread_mutex_lock(&list_lock);
    while (stream_count > 0 &&
           pthread_cond_clockwait(&stream_released, &list_lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&list_lock);
}
