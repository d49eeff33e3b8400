/* The options of SOL_SOCKET. What is not here goes to the protocol. */
#include "socket.h"

#include "kernel/caller.h"
#include "netstack/inet/interface.h"
#include "option.h"

#include <limits.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#define SEND_BUFFER_MIN 4608
#define RECEIVE_BUFFER_MIN 2304
#define UNPRIVILEGED_PRIORITY_MAX 6
#define MICROSECONDS_PER_SECOND 1000000

#define FLAG(option, field) \
    { \
        OPTION_FLAG, option, offsetof(struct socket_options, field), 0, 0, 0 \
    }
#define NUMBER(option, field, minimum) \
    { \
        OPTION_RANGE, option, offsetof(struct socket_options, field), minimum, INT_MAX, 0 \
    }

static const struct option_rule rules[] = {
    FLAG(SO_REUSEADDR, reuse_address),
    FLAG(SO_REUSEPORT, reuse_port),
    FLAG(SO_BROADCAST, broadcast),
    FLAG(SO_KEEPALIVE, keep_alive),
    FLAG(SO_OOBINLINE, urgent_inline),
    FLAG(SO_PASSCRED, pass_credentials),
    FLAG(SO_DEBUG, debug),
    FLAG(SO_DONTROUTE, no_route),
    FLAG(SO_NO_CHECK, no_checksum),
    FLAG(SO_SELECT_ERR_QUEUE, select_errors),
    FLAG(SO_RXQ_OVFL, tells_drops),
    FLAG(SO_PASSSEC, pass_security),
    NUMBER(SO_MAX_PACING_RATE, pacing_rate, INT_MIN),
    NUMBER(SO_PRIORITY, priority, INT_MIN),
    NUMBER(SO_MARK, mark, INT_MIN),
    NUMBER(SO_INCOMING_CPU, incoming_cpu, INT_MIN),
    NUMBER(SO_PEEK_OFF, peek_offset, INT_MIN),
    NUMBER(SO_BUSY_POLL, busy_poll, 0),
    {0},
};

static bool may_administer(void)
{
    return credentials_capable(caller->credentials(), CAP_NET_ADMIN);
}

static int check_permission(int name, int value)
{
    switch (name) {
    case SO_DEBUG:
        return !value || may_administer() ? 0 : -EACCES;
    case SO_PRIORITY:
        return (unsigned)value <= UNPRIVILEGED_PRIORITY_MAX || may_administer() ? 0 : -EPERM;
    case SO_MARK:
    case SO_SNDBUFFORCE:
    case SO_RCVBUFFORCE:
        return may_administer() ? 0 : -EPERM;
    default:
        return 0;
    }
}

/* Linux doubles the size, to leave room for its own bookkeeping, and programs expect that. */
static int buffer_size(int value, bool force, int minimum)
{
    unsigned size = force ? (unsigned)MAX(value, 0) : MIN((unsigned)value, SOCKET_BUFFER_MAX);
    return MAX((int)MIN(size, INT_MAX / 2) * 2, minimum);
}

static int set_timeout(const struct socket_option *option, int64_t *timeout)
{
    struct timeval time;
    int result = option_read(option, &time, sizeof(time));
    if (result < 0)
        return result;
    if (time.tv_usec < 0 || time.tv_usec >= MICROSECONDS_PER_SECOND)
        return -EDOM;
    if (time.tv_sec < 0)
        *timeout = 0;
    else if (!timerisset(&time) || time.tv_sec >= DEADLINE_NEVER / NANOSECONDS_PER_SECOND - 1)
        *timeout = DEADLINE_NEVER;
    else
        *timeout = time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_usec * 1000;
    return 0;
}

static int get_timeout(struct socket_option *option, int64_t timeout)
{
    struct timeval time = {0};
    if (timeout != DEADLINE_NEVER) {
        time.tv_sec = timeout / NANOSECONDS_PER_SECOND;
        time.tv_usec = timeout % NANOSECONDS_PER_SECOND / 1000;
    }
    return option_write(option, &time, sizeof(time));
}

static int set_linger(struct socket_options *options, const struct socket_option *option)
{
    struct linger linger;
    int result = option_read(option, &linger, sizeof(linger));
    if (result < 0)
        return result;
    options->linger.l_onoff = linger.l_onoff != 0;
    if (linger.l_onoff)
        options->linger.l_linger = linger.l_linger;
    return 0;
}

static int set_device(struct socket_options *options, int index)
{
    if (options->device && !credentials_capable(caller->credentials(), CAP_NET_RAW))
        return -EPERM;
    if (index < 0)
        return -EINVAL;
    options->device = index;
    return 0;
}

static int set_device_by_name(struct socket_options *options, const struct socket_option *option)
{
    char name[INTERFACE_NAME_BYTES] = "";
    size_t length = MIN((size_t)option->length, sizeof(name) - 1);
    if (length > 0 && guest_read(name, option->value, length) < 0)
        return -EFAULT;
    if (!name[0])
        return set_device(options, 0);
    const struct interface *interface = interface_by_name(name);
    return interface ? set_device(options, interface->index) : -ENODEV;
}

static int get_device_name(const struct socket_options *options, struct socket_option *option)
{
    if (!options->device)
        return option_write(option, "", 0);
    if (option->length < INTERFACE_NAME_BYTES)
        return -EINVAL;
    const struct interface *interface = interface_by_index(options->device);
    return interface ? option_write(option, interface->name, strlen(interface->name) + 1) : -ENODEV;
}

static int set_special(struct socket *socket, const struct socket_option *option, int value)
{
    struct socket_options *options = &socket->options;
    switch (option->name) {
    case SO_SNDBUF:
    case SO_SNDBUFFORCE:
        options->send_buffer = buffer_size(value, option->name != SO_SNDBUF, SEND_BUFFER_MIN);
        options->send_buffer_set = true;
        socket_wake(socket, EVENTS_WRITABLE);
        return 0;
    case SO_RCVBUF:
    case SO_RCVBUFFORCE:
        options->receive_buffer = buffer_size(value, option->name != SO_RCVBUF, RECEIVE_BUFFER_MIN);
        return 0;
    case SO_RCVLOWAT:
        options->receive_low_water = value < 0 ? INT_MAX : MAX(value, 1);
        if (socket->operations->measure &&
            socket->operations->measure(socket, SIOCINQ) >= options->receive_low_water)
            socket_wake(socket, EVENTS_DATA);
        return 0;
    case SO_TIMESTAMP:
    case SO_TIMESTAMPNS:
    case SO_TIMESTAMP_NEW:
    case SO_TIMESTAMPNS_NEW:
        options->timestamp = value ? option->name : 0;
        return 0;
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW:
        return set_timeout(option, &options->send_timeout);
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW:
        return set_timeout(option, &options->receive_timeout);
    case SO_LINGER:
        return set_linger(options, option);
    case SO_BINDTOIFINDEX:
        return set_device(options, value);
    case SO_BSDCOMPAT:
        return 0;
    case SO_DETACH_FILTER:
        return -ENOENT;
    case SO_TYPE:
    case SO_PROTOCOL:
    case SO_DOMAIN:
    case SO_ERROR:
    case SO_ACCEPTCONN:
    case SO_SNDLOWAT:
    case SO_PEERCRED:
        return -ENOPROTOOPT;
    default:
        return option_unknown(option);
    }
}

int socket_set_option(struct socket *socket, const struct socket_option *option)
{
    if (option->level != SOL_SOCKET)
        return socket->operations->set_option(socket, option);
    if (option->name == SO_BINDTODEVICE)
        return set_device_by_name(&socket->options, option);

    int value = 0;
    int result = option_read_int(option, &value);
    if (result == 0)
        result = check_permission(option->name, value);
    if (result < 0)
        return result;
    const struct option_rule *rule = option_find(rules, option->name);
    return rule ? option_store(rule, &socket->options, value) : set_special(socket, option, value);
}

static int get_peer_name(struct socket *socket, struct socket_option *option)
{
    struct socket_address address;
    if (socket_name(socket, true, &address) < 0)
        return -ENOTCONN;
    if (address.length < (unsigned)option->length)
        return -EINVAL;
    return option_write(option, address.bytes, address.length);
}

static bool get_int(struct socket *socket, int name, int *value)
{
    const struct socket_options *options = &socket->options;
    const struct {
        int name, value;
    } values[] = {
        {SO_TYPE, socket->type},
        {SO_DOMAIN, socket->family},
        {SO_PROTOCOL, socket->protocol},
        {SO_ACCEPTCONN, socket->listening},
        {SO_SNDBUF, options->send_buffer},
        {SO_RCVBUF, options->receive_buffer},
        {SO_RCVLOWAT, options->receive_low_water},
        {SO_SNDLOWAT, 1},
        {SO_BSDCOMPAT, 0},
        {SO_INCOMING_NAPI_ID, 0},
        {SO_TIMESTAMP_NEW, options->timestamp == SO_TIMESTAMP_NEW},
        {SO_TIMESTAMPNS_NEW, options->timestamp == SO_TIMESTAMPNS_NEW},
        {SO_BINDTOIFINDEX, options->device},
        {SO_TIMESTAMP, options->timestamp == SO_TIMESTAMP},
        {SO_TIMESTAMPNS, options->timestamp == SO_TIMESTAMPNS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        if (values[i].name == name) {
            *value = values[i].value;
            return true;
        }
    }
    const struct option_rule *rule = option_find(rules, name);
    if (rule)
        *value = option_load(rule, options);
    return rule != NULL;
}

int socket_get_option(struct socket *socket, struct socket_option *option)
{
    const struct socket_options *options = &socket->options;
    int value = 0;
    if (option->level != SOL_SOCKET)
        return socket->operations->get_option(socket, option);
    if (get_int(socket, option->name, &value))
        return option_write_int(option, value);

    switch (option->name) {
    case SO_ERROR:
        return option_write_int(option, -socket_take_error(socket));
    case SO_SNDTIMEO:
    case SO_SNDTIMEO_NEW:
        return get_timeout(option, options->send_timeout);
    case SO_RCVTIMEO:
    case SO_RCVTIMEO_NEW:
        return get_timeout(option, options->receive_timeout);
    case SO_LINGER:
        return option_write(option, &options->linger, sizeof(options->linger));
    case SO_BINDTODEVICE:
        return get_device_name(options, option);
    case SO_PEERNAME:
        return get_peer_name(socket, option);
    case SO_COOKIE:
        if ((size_t)option->length < sizeof(socket->inode_number))
            return -EINVAL;
        return option_write(option, &socket->inode_number, sizeof(socket->inode_number));
    case SO_PEERCRED:
        if (socket->family != AF_UNIX)
            return option_write(option, &(struct ucred){0, -1, -1}, sizeof(struct ucred));
        return socket->operations->get_option(socket, option);
    case SO_PEERGROUPS:
        return socket->family == AF_UNIX ? socket->operations->get_option(socket, option)
                                         : -ENODATA;
    default:
        return -ENOPROTOOPT;
    }
}
