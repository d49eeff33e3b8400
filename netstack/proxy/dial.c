#include "dial.h"

#include "upstream.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#define ADDRESSES_MAX 16
#define CONNECT_MILLISECONDS 30000
/* RFC 8305: the next address is tried while the one before it is still silent. */
#define STAGGER_MILLISECONDS 250

struct candidates {
    struct in6_addr addresses[ADDRESSES_MAX];
    size_t count;
    uint16_t port;
};

static bool address_of(const struct sockaddr *socket_address, struct in6_addr *address)
{
    if (socket_address && socket_address->sa_family == AF_INET)
        *address = proxy_address_from_ipv4(((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address && socket_address->sa_family == AF_INET6)
        *address = ((const struct sockaddr_in6 *)socket_address)->sin6_addr;
    else
        return false;
    return true;
}

/* Returns false if the host is a name that needs looking up. */
static bool take_literal(const struct proxy_host *host, struct candidates *found)
{
    if (proxy_host_is_local(host)) {
        found->addresses[0] = proxy_address_from_ipv4((struct in_addr){htonl(INADDR_LOOPBACK)});
        found->addresses[1] = in6addr_loopback;
        found->count = 2;
    } else if (host->is_address) {
        found->addresses[0] = host->address;
        found->count = 1;
    }
    return found->count > 0;
}

static bool look_up(const char *name, struct candidates *found, struct problem *problem)
{
    struct addrinfo *list;
    int result = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (result != 0)
        return problem_fail(problem, EHOSTUNREACH, "cannot resolve %s: %s", name,
                            gai_strerror(result));
    for (struct addrinfo *item = list; item && found->count < ADDRESSES_MAX; item = item->ai_next)
        found->count += address_of(item->ai_addr, &found->addresses[found->count]);
    freeaddrinfo(list);
    return true;
}

static bool is_own(const struct ifaddrs *interfaces, const struct in6_addr *address)
{
    for (; interfaces; interfaces = interfaces->ifa_next) {
        struct in6_addr own;
        if (address_of(interfaces->ifa_addr, &own) && IN6_ARE_ADDR_EQUAL(&own, address))
            return true;
    }
    return false;
}

static bool keep_permitted(const struct route *route, struct candidates *found,
                           struct problem *problem)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return problem_fail(problem, EHOSTUNREACH, "cannot list this machine's addresses: %m");
    size_t kept = 0;
    problem_fail(problem, EHOSTUNREACH, "the name has no address");
    for (size_t i = 0; i < found->count; i++) {
        const struct in6_addr *address = &found->addresses[i];
        const char *kind = proxy_judge_address(&config.rules, &route->decision, address,
                                               found->port, is_own(interfaces, address));
        struct proxy_host host;
        proxy_host_from_address(address, &host);
        if (kind)
            problem_refuse(problem, "the name leads to %s (%s); if that is meant, use --add-host",
                           host.text, kind);
        else
            found->addresses[kept++] = *address;
    }
    freeifaddrs(interfaces);
    found->count = kept;
    return kept > 0;
}

void dial_tune(int descriptor)
{
    int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    setsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
}

/* Returns a socket that is connecting, or a negative errno. */
static int start_attempt(const struct in6_addr *address, uint16_t port)
{
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&four.sin_addr, &address->s6_addr[12], sizeof(four.sin_addr));
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    int descriptor = socket(ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return -errno;
    int result = ipv4 ? connect(descriptor, (struct sockaddr *)&four, sizeof(four))
                      : connect(descriptor, (struct sockaddr *)&six, sizeof(six));
    if (result == 0 || errno == EINPROGRESS)
        return descriptor;
    int error = errno;
    close(descriptor);
    return -error;
}

struct race {
    struct pollfd attempts[ADDRESSES_MAX];
    size_t running;
    int error; /* the most telling one so far */
};

static void note_error(struct race *race, int error)
{
    if (race->error != ECONNREFUSED)
        race->error = error;
}

/* Takes the attempts that have ended out of the race. Returns one that connected, or -1. */
static int collect(struct race *race)
{
    for (size_t i = race->running; i-- > 0;) {
        struct pollfd attempt = race->attempts[i];
        if (!attempt.revents)
            continue;
        race->attempts[i] = race->attempts[--race->running];
        /* A connection that was made and then reset may still hold data: leave its error there. */
        if (!(attempt.revents & POLLERR) || recv(attempt.fd, &(char){0}, 1, MSG_PEEK) >= 0)
            return attempt.fd;
        note_error(race, errno);
        close(attempt.fd);
    }
    return -1;
}

/* Returns a connected socket, or a negative errno. */
static int connect_any(const struct candidates *found)
{
    struct race race = {.error = EHOSTUNREACH};
    int winner = -1;
    for (size_t next = 0; winner < 0 && (next < found->count || race.running > 0);) {
        if (next < found->count) {
            int attempt = start_attempt(&found->addresses[next++], found->port);
            if (attempt < 0) {
                note_error(&race, -attempt);
                continue;
            }
            race.attempts[race.running++] = (struct pollfd){attempt, POLLOUT, 0};
        }
        bool last = next == found->count;
        if (poll(race.attempts, race.running, last ? CONNECT_MILLISECONDS : STAGGER_MILLISECONDS) >
            0) {
            winner = collect(&race);
        } else if (last) {
            race.error = ETIMEDOUT;
            break;
        }
    }
    while (race.running > 0)
        close(race.attempts[--race.running].fd);
    return winner >= 0 ? winner : -race.error;
}

/* Applies --add-host. Returns whether it named this host. */
static bool apply_fixed_address(struct subject *destination)
{
    struct subject fixed = *destination;
    bool found = false;
    LAUNCH_FOR_EACH(record, "add-host") {
        const char *address = record->fields[1];
        if (strcmp(record->fields[0], destination->host.text) == 0)
            found = proxy_authority_parse(address, strlen(address), &fixed.host, &fixed.port) == 0;
    }
    if (found) {
        destination->host = fixed.host;
        destination->port = fixed.port ? fixed.port : destination->port;
    }
    return found;
}

/* With no route, the destination is the user's own choice, and its addresses are not judged. */
static bool connect_to(const struct subject *destination, const struct route *route,
                       struct peer *server, struct problem *problem)
{
    struct candidates found = {.port = destination->port};
    if (!take_literal(&destination->host, &found) &&
        (!look_up(destination->host.text, &found, problem) ||
         (route && !keep_permitted(route, &found, problem))))
        return false;
    int descriptor = connect_any(&found);
    if (descriptor < 0) {
        char text[64];
        return problem_fail(problem, -descriptor, "cannot connect%s: %s",
                            route ? "" : " to the upstream proxy",
                            strerror_r(-descriptor, text, sizeof(text)));
    }
    dial_tune(descriptor);
    server->descriptor = descriptor;
    return true;
}

bool dial_route(struct route *route, bool plain_http, struct peer *server, struct problem *problem)
{
    struct subject destination = route->subject;
    struct subject proxy;
    bool fixed = apply_fixed_address(&destination);
    if (!upstream_find(&route->subject.host, route->subject.port, &proxy))
        return connect_to(&destination, route, server, problem);
    apply_fixed_address(&proxy);
    /* Company proxies commonly refuse CONNECT to port 80. */
    route->forwarding = plain_http && !fixed && destination.port == 80;
    return connect_to(&proxy, NULL, server, problem) &&
           (route->forwarding || upstream_tunnel(server, &destination, problem));
}
