/*
 * How the guest's standard streams reach the sentry.
 *
 * Each of the sentry's descriptors 0, 1 and 2 has a launch record:
 *
 *   stream N file            a regular file or a block device, used at the shared offset
 *   stream N pipe            a pipe, a socket, or anything else without positions
 *   stream N private-pipe    the same, opened again for the sentry alone and non-blocking
 *   stream N device PATH     the guest opens its own /dev/null, or the like
 *   stream N terminal        a terminal channel
 *   stream N same M          the terminal of the earlier stream M
 *
 * A terminal channel is a SOCK_SEQPACKET socket that stands in for the master of a guest's pty.
 * Each packet is a kind and its data. Closing the channel hangs the pty up.
 */
#pragma once

#include <stdint.h>

#define TERMINAL_DATA_MAX 4096
#define TERMINAL_CHARACTERS 19

enum terminal_packet_kind {
    TERMINAL_BYTES = 1, /* what was typed, or what is to be shown */

    /* From the sentry. */
    TERMINAL_CLAIM, /* the guest wants input or has changed modes: go raw and relay the keys */

    /* From interpose. */
    TERMINAL_MODES,       /* struct terminal_modes; the first packet */
    TERMINAL_SIZE,        /* struct winsize; the second packet, and after each resize */
    TERMINAL_TYPED_AHEAD, /* input that the user's terminal has already echoed */
    TERMINAL_RELEASED,    /* the claim has lapsed, because interpose is in the background */
};

/* The kernel's struct termios, which is not libc's. */
struct terminal_modes {
    uint32_t input, output, control, local;
    uint8_t discipline;
    uint8_t characters[TERMINAL_CHARACTERS];
};

struct terminal_packet {
    uint8_t kind;
    uint8_t data[TERMINAL_DATA_MAX];
};
