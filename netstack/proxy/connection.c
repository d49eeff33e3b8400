/*
 * A connection is served in one of two ways.
 *
 * If a rule names methods or paths for it, or it has a secret, the proxy is the guest's server: it
 * ends TLS, judges each request, and dials only once one is allowed. Otherwise the proxy dials
 * first, so that connect fails as it would outside, and then looks at the guest's first bytes to
 * see that a TLS hello or an HTTP request names the host that was connected to. If the connection
 * is guarded, it ends TLS then too, to see the same of each request inside.
 */
#include "connection.h"

#include "dial.h"
#include "netstack/proxy/http/http_relay.h"
#include "netstack/proxy/tls/tls.h"
#include "opening.h"
#include "upstream.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

/* How long a peer may stay still once the other has gone. */
#define LINGER_SECONDS 30

struct connection {
    struct link *link;
    struct route route;
    struct peer guest;
    struct peer server;
    struct http_relay *http; /* NULL while bytes pass through unread */
    bool reset;              /* how it is to end, at both sides */
};

static bool fill_guest(struct connection *connection)
{
    struct peer *guest = &connection->guest;
    bool changed = peer_fill(guest);
    if (changed && guest->ended && channel_was_reset(connection->link))
        guest->broken = true;
    return changed;
}

/* Whether nothing more will come from this peer, and all that did has been passed on. */
static bool is_spent(const struct peer *peer, const struct peer *other)
{
    return peer->ended && buffer_length(&peer->input) == 0 && buffer_length(&other->output) == 0;
}

static bool is_over(struct connection *connection)
{
    struct peer *guest = &connection->guest;
    struct peer *server = &connection->server;
    enum http_relay_state state = connection->http ? connection->http->state : HTTP_RELAY_SWITCHED;
    if (state == HTTP_RELAY_FINISHED || state == HTTP_RELAY_ABORTED) {
        /* An upload is read to its end, or the guest would meet EPIPE before the explanation. */
        buffer_clear(&guest->input);
        if (buffer_length(&server->output) == 0 || server->hung_up)
            peer_close(server);
        connection->reset = state == HTTP_RELAY_ABORTED;
        return connection->reset ? buffer_length(&guest->output) == 0
                                 : guest->closed && guest->ended;
    }
    bool guest_gone = is_spent(guest, server) && (guest->broken || guest->hung_up);
    bool server_gone = state == HTTP_RELAY_SWITCHED && is_spent(server, guest) && server->broken;
    if (guest_gone || server_gone) {
        connection->reset = guest->broken || server->broken || connection->link->reset;
        return true;
    }
    return guest->ended && guest->closed && server->ended && server->closed;
}

static bool step(struct connection *connection)
{
    struct http_relay *http = connection->http;
    if (!http) {
        bool changed = peer_forward(&connection->guest, &connection->server);
        return peer_forward(&connection->server, &connection->guest) || changed;
    }
    bool changed = false;
    while (http_relay_step(http))
        changed = true;
    connection->guest.closing |= http->state == HTTP_RELAY_FINISHED;
    return changed;
}

static void relay(struct connection *connection)
{
    struct peer *guest = &connection->guest;
    struct peer *server = &connection->server;
    for (;;) {
        guest->waits = server->waits = 0;
        bool changed = fill_guest(connection);
        changed |= connection->http ? peer_fill(server) : peer_pass(server, guest);
        changed |= step(connection);
        changed |= peer_flush(server);
        changed |= peer_flush(guest);
        if (is_over(connection))
            return;
        bool alone = guest->hung_up || server->broken || (guest->closed && server->descriptor < 0);
        if (!changed && !peer_wait(guest, server, alone ? LINGER_SECONDS : -1)) {
            connection->reset = true;
            return;
        }
    }
}

static bool reach_server(struct route *route, struct peer *server, struct problem *problem)
{
    return (server->descriptor >= 0 || dial_route(route, !route->tls, server, problem)) &&
           (!route->tls || server->tls || tls_connect(route, server, problem));
}

static void speak_http(struct connection *connection)
{
    struct http_relay *http = proxy_allocate(1, sizeof(*http));
    http->route = &connection->route;
    http->guest = &connection->guest;
    http->server = &connection->server;
    http->reach_server = reach_server;
    http_relay_start(http);
    connection->http = http;
}

static bool begin_inspected(struct connection *connection, struct problem *problem)
{
    struct peer *guest = &connection->guest;
    char first = 0;
    while (recv(guest->descriptor, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN) {
        guest->waits = POLLIN;
        peer_wait(guest, NULL, -1);
    }
    speak_http(connection);
    return first != TLS_HANDSHAKE_RECORD || tls_accept(&connection->route, guest, problem);
}

static bool looks_like_hello(const struct buffer *input)
{
    const char *bytes = buffer_data(input);
    return buffer_length(input) > 5 && bytes[1] == 3 && bytes[5] == 1;
}

static bool looks_like_request(const struct buffer *input)
{
    static const char version[] = " HTTP/1.x\r";
    const char *bytes = buffer_data(input);
    const char *end = memchr(bytes, '\n', buffer_length(input));
    return end && (size_t)(end - bytes) > strlen(version) &&
           memcmp(end - strlen(version), version, strlen(" HTTP/1.")) == 0;
}

/*
 * Under a rule for any TCP, only what plainly is TLS or HTTP in its first bytes is checked: to wait
 * for more would stall other protocols.
 */
static bool begin_passing(struct connection *connection, struct problem *problem)
{
    struct route *route = &connection->route;
    struct peer *guest = &connection->guest;
    struct peer *server = &connection->server;
    bool any_tcp = route->decision.any_tcp;
    if (any_tcp && (route->subject.host.is_address || proxy_host_is_local(&route->subject.host)))
        return true;
    while (!fill_guest(connection)) {
        peer_fill(server);
        if (any_tcp && (buffer_length(&server->input) > 0 || server->ended))
            return true;
        if (server->ended)
            break;
        peer_wait(guest, server, -1);
    }
    const struct buffer *input = &guest->input;
    if (buffer_length(input) > 0 && buffer_data(input)[0] == TLS_HANDSHAKE_RECORD &&
        (!any_tcp || looks_like_hello(input)))
        return tls_check_hello(route, guest, problem) &&
               (!route->forwarding || upstream_tunnel(server, &route->subject, problem));
    if (!any_tcp || looks_like_request(input))
        speak_http(connection);
    return true;
}

/*
 * A guarded connection under a wildcard for any TCP. TLS and HTTP are read, since they can name
 * another site; a database's own protocol passes, and so does one in which the server speaks first.
 */
static bool begin_guarded(struct connection *connection, struct problem *problem)
{
    struct peer *guest = &connection->guest;
    struct peer *server = &connection->server;
    char first[2] = {0, 3};
    while (recv(guest->descriptor, first, sizeof(first), MSG_PEEK) < 0 && errno == EAGAIN) {
        peer_fill(server);
        if (buffer_length(&server->input) > 0 || server->ended)
            return true;
        guest->waits = POLLIN;
        peer_wait(guest, server, -1);
    }
    if (first[0] == TLS_HANDSHAKE_RECORD && first[1] == 3)
        return begin_inspected(connection, problem);
    enum opening opening = OPENING_UNKNOWN;
    while (opening == OPENING_UNKNOWN && !guest->ended) {
        if (!fill_guest(connection))
            peer_wait(guest, NULL, -1);
        else if (buffer_length(&guest->input) > 0)
            opening = opening_classify(&guest->input);
    }
    if (opening != OPENING_OTHER)
        speak_http(connection);
    return true;
}

static bool judge(struct connection *connection, struct problem *problem)
{
    const struct proxy_message *request = &connection->link->message;
    struct route *route = &connection->route;
    struct subject *subject = &route->subject;
    subject->port = request->port;
    if (request->host_length > PROXY_HOST_MAX || request->port == 0 ||
        proxy_host_parse(request->host, request->host_length, &subject->host) < 0) {
        subject->host = (struct proxy_host){0};
        return problem_refuse(problem, "the host name or the port is malformed");
    }
    route->decision = proxy_judge_connection(&config.rules, &subject->host, subject->port);
    route->secret = config_find_secret(&subject->host, subject->port);
    return problem_check_decision(problem, &route->decision);
}

static bool begin_outgoing(struct connection *connection)
{
    struct route *route = &connection->route;
    struct problem problem;
    bool allowed = judge(connection, &problem);
    bool guarded = route->decision.guarded;
    bool inspected = route->decision.verdict == PROXY_INSPECT || route->secret ||
                     (guarded && !route->decision.any_tcp);
    if (!allowed || (!inspected &&
                     !dial_route(route, !route->decision.any_tcp, &connection->server, &problem))) {
        event_problem(&route->subject, &problem);
        channel_refuse(connection->link, problem.error);
        return false;
    }
    event_log(PROXY_EVENT_CONNECTION, &route->subject);
    connection->guest.descriptor = channel_open(connection->link);
    if (connection->guest.descriptor < 0)
        return false;
    if (inspected ? begin_inspected(connection, &problem)
        : guarded ? begin_guarded(connection, &problem)
                  : begin_passing(connection, &problem))
        return true;
    event_problem(&route->subject, &problem);
    return false;
}

static bool begin_incoming(struct connection *connection)
{
    struct link *link = connection->link;
    dial_tune(link->accepted);
    event_log(PROXY_EVENT_INCOMING,
              &(struct subject){.host.text = "localhost", .port = link->message.port});
    connection->guest.descriptor = channel_open(link);
    return connection->guest.descriptor >= 0;
}

void connection_serve(struct link *link)
{
    struct connection connection = {
        .link = link,
        .guest.descriptor = -1,
        .server.descriptor = link->accepted,
    };
    if (link->accepted >= 0 ? begin_incoming(&connection) : begin_outgoing(&connection))
        relay(&connection);
    else
        connection.reset = true;

    if (connection.reset && connection.server.descriptor >= 0)
        setsockopt(connection.server.descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    peer_close(&connection.server);
    channel_release(link, connection.reset);
    peer_close(&connection.guest);
    if (connection.http)
        http_relay_free(connection.http);
    free(connection.http);
}
