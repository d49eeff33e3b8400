/* interpose-proxy: the only process of a sandbox that has a network. See proxy_launch.h. */
#include "channel.h"
#include "config.h"
#include "confine.h"
#include "events.h"
#include "netstack/proxy/tls/authority.h"

#include <nss.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define ACCEPT_PAUSE_MILLISECONDS 50

enum {
    WATCH_EVENTS,
    WATCH_CHANNEL,
    WATCH_FIRST_LISTENER
};

static struct pollfd *watches;
static uint16_t *guest_ports; /* of each watch that is a listener */
static size_t watch_count = WATCH_FIRST_LISTENER;

static bool listen_at(const struct sockaddr *address, socklen_t length, uint16_t guest_port)
{
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return false;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(listener, address, length) < 0 || listen(listener, SOMAXCONN) < 0) {
        int error = errno;
        close(listener);
        errno = error;
        return false;
    }
    guest_ports[watch_count] = guest_port;
    watches[watch_count++] = (struct pollfd){listener, POLLIN, 0};
    return true;
}

static int publish(uint16_t host_port, uint16_t guest_port)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(host_port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(host_port)};
    four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    six.sin6_addr = in6addr_loopback;
    /* A machine may have no IPv6. But if another server has ::1, "localhost" would reach that one.
     */
    if (listen_at((struct sockaddr *)&four, sizeof(four), guest_port) &&
        (listen_at((struct sockaddr *)&six, sizeof(six), guest_port) || errno != EADDRINUSE))
        return 0;
    return error_set("cannot publish on port %u: %m; choose another with --publish HOSTPORT:%u",
                     host_port, guest_port);
}

static int prepare_watches(void)
{
    size_t capacity = WATCH_FIRST_LISTENER;
    LAUNCH_FOR_EACH(record, "publish")
        capacity += 2;
    watches = proxy_allocate(capacity, sizeof(*watches));
    guest_ports = proxy_allocate(capacity, sizeof(*guest_ports));
    watches[WATCH_EVENTS] = (struct pollfd){PROXY_EVENTS, 0, 0};
    watches[WATCH_CHANNEL] = (struct pollfd){PROXY_CHANNEL, POLLIN, 0};
    LAUNCH_FOR_EACH(record, "publish") {
        if (publish((uint16_t)strtoul(record->fields[0], NULL, 10),
                    (uint16_t)strtoul(record->fields[1], NULL, 10)) < 0)
            return -1;
    }
    return 0;
}

static int prepare(struct buffer *certificate)
{
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Other name services would load their libraries and talk to their daemons. */
    __nss_configure_lookup("hosts", "files dns");
    if (config_load(PROXY_RECORDS) < 0 || prepare_watches() < 0)
        return -1;
    close(PROXY_RECORDS);
    if (!OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL) ||
        (launch_has_option("authority") && !authority_create(certificate)))
        return error_set("OpenSSL cannot start or cannot make a CA; check its openssl.cnf");
    return confine_proxy();
}

static void accept_client(size_t watch)
{
    int client = accept4(watches[watch].fd, NULL, NULL, SOCK_NONBLOCK);
    if (client >= 0)
        channel_accept(client, guest_ports[watch]);
    else if (errno == EMFILE || errno == ENFILE)
        poll(watches, WATCH_FIRST_LISTENER, ACCEPT_PAUSE_MILLISECONDS);
}

static void serve(void)
{
    while (poll(watches, watch_count, -1) >= 0 || errno == EINTR) {
        if (watches[WATCH_EVENTS].revents)
            return;
        if (watches[WATCH_CHANNEL].revents && !channel_read())
            break;
        for (size_t i = WATCH_FIRST_LISTENER; i < watch_count; i++) {
            if (watches[i].revents)
                accept_client(i);
        }
    }
    for (size_t i = WATCH_FIRST_LISTENER; i < watch_count; i++)
        close(watches[i].fd);
    channel_drain(PROXY_DRAIN_SECONDS);
}

int main(void)
{
    if (getsockopt(PROXY_CHANNEL, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) < 0) {
        fputs("interpose-proxy is started by `interpose run`, not by hand\n", stderr);
        return EXIT_FAILURE;
    }
    struct buffer certificate = {0};
    if (prepare(&certificate) < 0) {
        event_send(PROXY_EVENT_FATAL, &(struct subject){0}, error_message());
        _exit(EXIT_FAILURE);
    }
    event_send(PROXY_EVENT_READY, &(struct subject){.path = buffer_data(&certificate)}, NULL);
    serve();
    /* Threads may still be running, so no library's exit handler may. */
    _exit(EXIT_SUCCESS);
}
