#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_READ_SIZE (16 * KIB)
#define QUEUE_BYTES (128 * KIB)
/* Pipes count against a quota that all programs of the user share. */
#define PIPES_MAX 16
#define PIPE_BYTES (256 * KIB)
#define SEND_BUFFER_BYTES (1024 * KIB) /* the kernel doubles it */
#define HANDSHAKE_SECONDS 30

enum {
    TRANSFER_END = 0,
    TRANSFER_BLOCKED = -1,
    TRANSFER_ERROR = -2
};

static _Atomic int pipe_count;

static ssize_t tls_outcome(struct peer *peer, int result)
{
    if (result > 0)
        return result;
    int error = SSL_get_error(peer->tls, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
        peer->waits |= error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
        return TRANSFER_BLOCKED;
    }
    return error == SSL_ERROR_ZERO_RETURN ? TRANSFER_END : TRANSFER_ERROR;
}

static ssize_t plain_outcome(struct peer *peer, ssize_t result, short event)
{
    if (result >= 0)
        return result;
    if (errno != EAGAIN && errno != EINTR)
        return TRANSFER_ERROR;
    peer->waits |= event;
    return TRANSFER_BLOCKED;
}

static ssize_t receive(struct peer *peer, char *bytes, size_t length)
{
    if (!peer->tls)
        return plain_outcome(peer, recv(peer->descriptor, bytes, length, 0), POLLIN);
    ERR_clear_error();
    return tls_outcome(peer, SSL_read(peer->tls, bytes, (int)length));
}

static ssize_t transmit(struct peer *peer, const char *bytes, size_t length)
{
    if (!peer->tls)
        return plain_outcome(peer, send(peer->descriptor, bytes, length, MSG_NOSIGNAL), POLLOUT);
    ERR_clear_error();
    return tls_outcome(peer, SSL_write(peer->tls, bytes, (int)length));
}

bool peer_fill(struct peer *peer)
{
    bool changed = false;
    peer->read_size = MAX(peer->read_size, FIRST_READ_SIZE);
    while (peer->descriptor >= 0 && !peer->ended && buffer_length(&peer->input) < QUEUE_BYTES) {
        size_t room = MIN(peer->read_size, QUEUE_BYTES - buffer_length(&peer->input));
        ssize_t count = receive(peer, buffer_reserve(&peer->input, room), room);
        if (count == TRANSFER_BLOCKED)
            break;
        changed = true;
        peer->ended = count <= 0;
        peer->broken |= count == TRANSFER_ERROR;
        peer->input.end += (size_t)MAX(count, 0);
        if ((size_t)count == peer->read_size)
            peer->read_size = MIN(2 * peer->read_size, QUEUE_BYTES);
        /* A socket gives all that it has at once; TLS gives a record at a time. */
        if (!peer->tls)
            break;
    }
    return changed;
}

static bool send_fin(struct peer *peer)
{
    if (peer->tls) {
        ERR_clear_error();
        int result = SSL_shutdown(peer->tls);
        if (result < 0 && tls_outcome(peer, result) == TRANSFER_BLOCKED)
            return false;
    }
    shutdown(peer->descriptor, SHUT_WR);
    peer->closed = true;
    return true;
}

bool peer_flush(struct peer *peer)
{
    bool changed = false;
    while (buffer_length(&peer->output) > 0) {
        ssize_t count =
            peer->closed ? TRANSFER_END
                         : transmit(peer, buffer_data(&peer->output), buffer_length(&peer->output));
        if (count == TRANSFER_BLOCKED)
            return changed;
        changed = true;
        if (count <= 0)
            peer->closed = peer->broken = true;
        buffer_consume(&peer->output, count > 0 ? (size_t)count : buffer_length(&peer->output));
    }
    return (peer->closing && !peer->closed && send_fin(peer)) || changed;
}

bool peer_is_congested(const struct peer *peer)
{
    return buffer_length(&peer->output) > 0;
}

bool peer_forward(struct peer *from, struct peer *to)
{
    if (buffer_length(&from->input) > 0) {
        if (peer_is_congested(to))
            return false;
        buffer_move(&to->output, &from->input);
        return true;
    }
    if (!from->ended || from->broken || to->closing)
        return false;
    to->closing = true;
    return true;
}

/* Larger buffers only save wake-ups, so it does not matter if the host grants less. */
static void open_pipe(struct peer *from, const struct peer *to)
{
    from->has_pipe = ++pipe_count <= PIPES_MAX && pipe2(from->pipe, O_NONBLOCK) == 0;
    if (!from->has_pipe) {
        pipe_count--;
        return;
    }
    fcntl(from->pipe[1], F_SETPIPE_SZ, (int)PIPE_BYTES);
    setsockopt(to->descriptor, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
}

static bool may_splice(struct peer *from, const struct peer *to)
{
    if (from->read_size < QUEUE_BYTES || from->tls || to->tls || from->ended || to->closed)
        return false;
    if (!from->has_pipe)
        open_pipe(from, to);
    return from->has_pipe;
}

/* Passes on what it can of the pipe's bytes. Returns whether anything changed. */
static bool flush_pipe(struct peer *from, struct peer *to)
{
    ssize_t count =
        splice(from->pipe[0], NULL, to->descriptor, NULL, from->piped, SPLICE_F_NONBLOCK);
    count = plain_outcome(to, count, POLLOUT);
    if (count == TRANSFER_BLOCKED)
        return false;
    if (count <= 0)
        to->closed = to->broken = true;
    from->piped = count > 0 ? from->piped - count : 0;
    return true;
}

bool peer_pass(struct peer *from, struct peer *to)
{
    if (from->piped > 0)
        return flush_pipe(from, to);
    if (!may_splice(from, to))
        return peer_fill(from);
    if (buffer_length(&from->input) > 0 || peer_is_congested(to))
        return false;
    ssize_t count =
        splice(from->descriptor, NULL, from->pipe[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
    /* splice also stops in front of an urgent byte, which only a read steps over. */
    if (count == 0 || (count < 0 && errno == EAGAIN))
        return peer_fill(from);
    if (count < 0) {
        from->ended = from->broken = true;
        return true;
    }
    from->piped = count;
    flush_pipe(from, to);
    return true;
}

bool peer_wait(struct peer *one, struct peer *other, int seconds)
{
    struct peer *peers[] = {one, other};
    struct pollfd polls[ARRAY_SIZE(peers)];
    size_t count = other ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        /* poll reports a hang-up unasked, and would do so again and again. */
        bool watched = peers[i]->waits || !peers[i]->hung_up;
        polls[i] = (struct pollfd){watched ? peers[i]->descriptor : -1, peers[i]->waits, 0};
        peers[i]->waits = 0;
    }
    int ready = poll(polls, count, seconds < 0 ? -1 : seconds * 1000);
    for (size_t i = 0; i < count; i++)
        peers[i]->hung_up |= (polls[i].revents & (POLLHUP | POLLERR)) != 0;
    return ready > 0 || (ready < 0 && errno == EINTR);
}

bool peer_handshake(struct peer *peer)
{
    for (;;) {
        ERR_clear_error();
        ssize_t result = tls_outcome(peer, SSL_do_handshake(peer->tls));
        if (result != TRANSFER_BLOCKED || !peer_wait(peer, NULL, HANDSHAKE_SECONDS))
            return result > 0;
    }
}

void peer_close(struct peer *peer)
{
    SSL_free(peer->tls);
    if (peer->descriptor >= 0)
        close(peer->descriptor);
    if (peer->has_pipe) {
        close(peer->pipe[0]);
        close(peer->pipe[1]);
        pipe_count--;
    }
    buffer_free(&peer->input);
    buffer_free(&peer->output);
    *peer = (struct peer){.descriptor = -1};
}
