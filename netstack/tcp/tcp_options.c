/*
 * The options of IPPROTO_TCP.
 *
 * With no segments and no loss, most of them tune nothing here. They are checked and kept as on
 * Linux, so that a program reads back what it set.
 */
#include "tcp.h"

#include "netstack/socket/option.h"

#include <limits.h>
#include <string.h>

#define SEGMENT_UNCONNECTED 536
#define SEGMENT_MIN 88
#define SEGMENT_LOOPBACK 32768
#define SEGMENT_OUTSIDE 1448
#define KEEP_SECONDS_MAX 32767
#define RETRIES_MAX 127
#define LINGER_SECONDS_DEFAULT 60
#define LINGER_SECONDS_MAX 120
#define WINDOW_CLAMP_MIN 1152
#define INITIAL_WINDOW 10
#define RETRANSMIT_MICROSECONDS 200000

#define FIELD(field) offsetof(struct tcp_options, field)
#define FLAG(option, field) \
    { \
        OPTION_FLAG, option, FIELD(field), 0, 0, 0 \
    }
#define RANGE(option, field, minimum, maximum) \
    { \
        OPTION_RANGE, option, FIELD(field), minimum, maximum, 0 \
    }

static const struct option_rule rules[] = {
    FLAG(TCP_NODELAY, no_delay),
    FLAG(TCP_CORK, cork),
    FLAG(TCP_QUICKACK, quick_acknowledge),
    RANGE(TCP_MAXSEG, segment_max, 0, INT16_MAX),
    RANGE(TCP_KEEPIDLE, keep_idle, 1, KEEP_SECONDS_MAX),
    RANGE(TCP_KEEPINTVL, keep_interval, 1, KEEP_SECONDS_MAX),
    RANGE(TCP_KEEPCNT, keep_count, 1, RETRIES_MAX),
    RANGE(TCP_SYNCNT, syn_count, 1, RETRIES_MAX),
    RANGE(TCP_LINGER2, linger_seconds, -1, LINGER_SECONDS_MAX),
    RANGE(TCP_DEFER_ACCEPT, defer_accept, 0, INT_MAX),
    RANGE(TCP_WINDOW_CLAMP, window_clamp, 0, INT_MAX),
    RANGE(TCP_USER_TIMEOUT, user_timeout, 0, INT_MAX),
    RANGE(TCP_NOTSENT_LOWAT, unsent_low_water, INT_MIN, INT_MAX),
    RANGE(TCP_FASTOPEN, fast_open, 0, INT_MAX),
    RANGE(TCP_FASTOPEN_CONNECT, fast_open_connect, 0, 1),
    RANGE(TCP_THIN_LINEAR_TIMEOUTS, thin_timeouts, 0, 1),
    RANGE(TCP_INQ, tells_queue, 0, 1),
    {0},
};

void tcp_options_initialize(struct tcp_options *options)
{
    *options = (struct tcp_options){
        .quick_acknowledge = 1,
        .keep_idle = 7200,
        .keep_interval = 75,
        .keep_count = 9,
        .syn_count = 6,
        .linger_seconds = LINGER_SECONDS_DEFAULT,
        .congestion = "cubic",
    };
}

static int set_congestion(struct tcp_options *options, const struct socket_option *option)
{
    char name[TCP_CONGESTION_NAME_BYTES] = "";
    if (option->length == 0)
        return -EINVAL;
    ssize_t length =
        guest_read_string(name, option->value, MIN((size_t)option->length, sizeof(name) - 1));
    if (length == -ENAMETOOLONG)
        length = guest_read(name, option->value, MIN((size_t)option->length, sizeof(name) - 1));
    if (length < 0)
        return length;
    if (strcmp(name, "cubic") != 0 && strcmp(name, "reno") != 0)
        return -ENOENT;
    memset(options->congestion, 0, sizeof(options->congestion));
    memcpy(options->congestion, name, strlen(name));
    return 0;
}

/* Linux keeps a count of retransmissions, each twice as late as the last up to two minutes. */
static int round_to_retransmissions(int seconds)
{
    int total = 0;
    int step = 1;
    for (int count = 0; total < seconds && count < UINT8_MAX; count++) {
        total += step;
        step = MIN(2 * step, 120);
    }
    return total;
}

/* What Linux makes of a value before it stores it. */
static int adjust(int name, int value)
{
    switch (name) {
    case TCP_LINGER2:
        return value == 0 ? LINGER_SECONDS_DEFAULT : MAX(MIN(value, LINGER_SECONDS_MAX), -1);
    case TCP_DEFER_ACCEPT:
        return round_to_retransmissions(value);
    case TCP_WINDOW_CLAMP:
        return value == 0 ? 0 : MAX(value, WINDOW_CLAMP_MIN);
    default:
        return value;
    }
}

static bool is_allowed_now(const struct tcp_socket *self, int name, int value)
{
    switch (name) {
    case TCP_MAXSEG:
        return value == 0 || value >= SEGMENT_MIN;
    case TCP_WINDOW_CLAMP:
        return value != 0 || self->state == TCP_CLOSE;
    case TCP_FASTOPEN:
        return self->state == TCP_CLOSE || self->state == TCP_LISTEN;
    case TCP_FASTOPEN_CONNECT:
        return self->state == TCP_CLOSE;
    default:
        return true;
    }
}

int tcp_set_option(struct socket *socket, const struct socket_option *option)
{
    struct tcp_socket *self = tcp_of(socket);
    if (option->level != IPPROTO_TCP)
        return inet_set_option(socket, option);
    if (option->name == TCP_CONGESTION)
        return set_congestion(&self->options, option);
    /* As on a kernel without the TLS module, which OpenSSL probes for. */
    if (option->name == TCP_ULP)
        return option->length == 0 ? -EINVAL : -ENOENT;

    int value = 0;
    int result = option_read_int(option, &value);
    if (result < 0)
        return result;
    const struct option_rule *rule = option_find(rules, option->name);
    if (!rule)
        return option_unknown(option);
    if (!is_allowed_now(self, option->name, value))
        return -EINVAL;
    result = option_store(rule, &self->options, adjust(option->name, value));

    bool flushes = option->name == TCP_NODELAY ? value : option->name == TCP_CORK && !value;
    if (flushes && self->sending.count > 0) {
        timer_cancel(&self->timer);
        self->link->transmit(self);
    }
    return result;
}

static int segment_size(const struct tcp_socket *self)
{
    int wanted = self->options.segment_max;
    if (self->state == TCP_CLOSE || self->state == TCP_LISTEN)
        return wanted ? wanted : SEGMENT_UNCONNECTED;
    int path = address_is_local(&self->inet.remote.address) ? SEGMENT_LOOPBACK : SEGMENT_OUTSIDE;
    return wanted ? MIN(wanted, path) : path;
}

static int get_information(struct tcp_socket *self, struct socket_option *option)
{
    const struct socket *socket = tcp_socket(self);
    /* glibc's struct stops where Linux 4.0's did. */
    struct {
        struct tcp_info old;
        uint64_t pacing_rate, pacing_rate_max, bytes_acknowledged, bytes_received;
        uint32_t segments_out, segments_in, unsent_bytes, round_trip_min;
    } information;
    memset(&information, 0, sizeof(information));
    information.old.tcpi_state = self->state;
    information.old.tcpi_snd_cwnd = INITIAL_WINDOW;
    information.pacing_rate = information.pacing_rate_max = UINT64_MAX;
    if (socket->listening) {
        information.old.tcpi_unacked = socket->pending_count;
        information.old.tcpi_sacked = socket->backlog;
    } else {
        information.old.tcpi_rto = RETRANSMIT_MICROSECONDS;
        information.old.tcpi_snd_mss = information.old.tcpi_rcv_mss = segment_size(self);
        information.old.tcpi_snd_ssthresh = INT_MAX;
        information.old.tcpi_rcv_space = socket->options.receive_buffer;
        information.bytes_acknowledged = self->bytes_sent;
        information.bytes_received = self->bytes_received;
        information.unsent_bytes = self->sending.bytes;
    }
    return option_write(option, &information, sizeof(information));
}

int tcp_get_option(struct socket *socket, struct socket_option *option)
{
    struct tcp_socket *self = tcp_of(socket);
    if (option->level != IPPROTO_TCP)
        return inet_get_option(socket, option);
    if (option->name == TCP_INFO)
        return get_information(self, option);
    if (option->name == TCP_CONGESTION)
        return option_write(option, self->options.congestion, sizeof(self->options.congestion));
    if (option->name == TCP_MAXSEG)
        return option_write_int(option, segment_size(self));
    const struct option_rule *rule = option_find(rules, option->name);
    return rule ? option_write_int(option, option_load(rule, &self->options)) : -ENOPROTOOPT;
}
