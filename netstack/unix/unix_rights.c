/*
 * Descriptors in flight, and the collection of their cycles.
 *
 * A socket that is sent over itself, or two that are sent over each other, keep one another open
 * after their last descriptors are closed. The collector suspects every socket whose file is held
 * by messages alone, clears those that an unsuspected socket could still receive, and empties the
 * queues of the rest. Neither it nor the freeing of a chain of such sockets recurses.
 */
#include "unix.h"

#include "kernel/caller.h"
#include "kernel/report.h"

#include <linux/capability.h>
#include <sys/resource.h>

/* Closes that come close together share one collection. */
#define COLLECT_DELAY (10 * 1000000L)

static size_t files_in_flight;
static struct list sockets_in_flight;
static struct list suspects, cleared;

static struct unix_socket *unix_of_file(const struct file *file)
{
    struct socket *socket = socket_of(file);
    return socket && socket->family == AF_UNIX ? unix_of(socket) : NULL;
}

static void take_off(struct file *file)
{
    struct unix_socket *sent = unix_of_file(file);
    files_in_flight++;
    if (sent && sent->in_flight++ == 0)
        list_append(&sockets_in_flight, &sent->flight_link);
}

static void land(struct file *file)
{
    struct unix_socket *sent = unix_of_file(file);
    files_in_flight--;
    if (sent && --sent->in_flight == 0)
        list_remove(&sent->flight_link);
    file_put(file);
}

static size_t rights_size(size_t count)
{
    return sizeof(struct rights) + count * sizeof(struct file *);
}

static bool too_many_in_flight(void)
{
    const struct credentials *credentials = caller->credentials();
    if (files_in_flight >= RIGHTS_IN_FLIGHT_MAX)
        return true;
    return files_in_flight > caller->limit(RLIMIT_NOFILE) &&
           !credentials_capable(credentials, CAP_SYS_RESOURCE) &&
           !credentials_capable(credentials, CAP_SYS_ADMIN);
}

int rights_create(const int *descriptors, size_t count, struct rights **rights)
{
    for (size_t i = 0; i < count; i++) {
        if (!descriptor_table_peek(caller->descriptors(), descriptors[i], NULL))
            return -EBADF;
    }
    if (too_many_in_flight())
        rights_collect();
    if (too_many_in_flight()) {
        if (files_in_flight >= RIGHTS_IN_FLIGHT_MAX)
            report_limit("descriptors in flight on Unix sockets (%d)", RIGHTS_IN_FLIGHT_MAX);
        return -ETOOMANYREFS;
    }
    struct rights *created = netstack_allocate(rights_size(count), 0);
    if (!created)
        return -ENOBUFS;
    for (; created->count < count; created->count++) {
        created->files[created->count] = descriptor_get_or_path(descriptors[created->count]);
        take_off(created->files[created->count]);
    }
    *rights = created;
    return 0;
}

void rights_release(struct rights *rights)
{
    static struct list waiting;
    static bool releasing;
    if (!rights)
        return;
    list_append(&waiting, &rights->link);
    if (releasing)
        return;
    releasing = true;
    while ((rights = LIST_ITEM(list_pop(&waiting), struct rights, link))) {
        for (size_t i = 0; i < rights->count; i++)
            land(rights->files[i]);
        netstack_free(rights, rights_size(rights->count));
    }
    releasing = false;
}

typedef void suspect_visitor(struct unix_socket *suspect);

static void visit_queue(const struct socket *socket, suspect_visitor *visit)
{
    LIST_FOR_EACH(struct packet, packet, &socket->received.packets, link) {
        const struct rights *rights = packet->local.rights;
        for (size_t i = 0; rights && i < rights->count; i++) {
            struct unix_socket *sent = unix_of_file(rights->files[i]);
            if (sent && sent->collector_link.owner == &suspects)
                visit(sent);
        }
    }
}

/* Visits the suspects that could be received from holder, or from what it could accept. */
static void visit_held(const struct unix_socket *holder, suspect_visitor *visit)
{
    visit_queue(&holder->socket, visit);
    LIST_FOR_EACH(struct socket, child, &holder->socket.pending, pending_link)
        visit_queue(child, visit);
}

static void explain(struct unix_socket *suspect)
{
    suspect->unexplained--;
}

static void clear(struct unix_socket *suspect)
{
    list_remove(&suspect->collector_link);
    list_append(&cleared, &suspect->collector_link);
}

static struct unix_socket *pop(struct list *list)
{
    return LIST_ITEM(list_pop(list), struct unix_socket, collector_link);
}

static void move_packets(struct socket *socket, struct packet_queue *to)
{
    unix_of(socket)->urgent = NULL;
    for (struct packet *packet; (packet = packet_queue_first(&socket->received));) {
        packet_queue_remove(&socket->received, packet);
        packet_queue_append(to, packet);
    }
}

static void fire(UNUSED struct timer *timer)
{
    rights_collect();
}

static struct timer collector_timer = {.fire = fire};

void rights_collect(void)
{
    LIST_FOR_EACH(struct unix_socket, sent, &sockets_in_flight, flight_link) {
        sent->unexplained = sent->in_flight;
        if (sent->socket.file->references == sent->in_flight)
            list_append(&suspects, &sent->collector_link);
    }
    LIST_FOR_EACH(struct unix_socket, suspect, &suspects, collector_link)
        visit_held(suspect, explain);
    LIST_FOR_EACH_SAFE(struct unix_socket, suspect, &suspects, collector_link) {
        if (suspect->unexplained > 0)
            clear(suspect);
    }
    for (struct unix_socket *reachable; (reachable = pop(&cleared));)
        visit_held(reachable, clear);

    struct packet_queue garbage = {0};
    for (struct unix_socket *lost; (lost = pop(&suspects));) {
        move_packets(&lost->socket, &garbage);
        LIST_FOR_EACH(struct socket, child, &lost->socket.pending, pending_link)
            move_packets(child, &garbage);
    }
    packet_queue_clear(&garbage);
    timer_cancel(&collector_timer);
}

void rights_collect_soon(void)
{
    if (!list_is_empty(&sockets_in_flight) && !collector_timer.armed)
        timer_start(&collector_timer, deadline_after(COLLECT_DELAY));
}
