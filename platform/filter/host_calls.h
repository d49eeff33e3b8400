/*
 * The one table of host calls. The seccomp filters are generated from it at build time, and
 * whatever prints the surface reads it too. A call that has several rows passes if any row does.
 */
#pragma once

#include "base.h"

#include <linux/filter.h>

enum host_process {
    HOST_GUEST,
    HOST_SENTRY,
    HOST_PROXY,
    HOST_PARSER,
    HOST_UNWINDER,
    HOST_PROCESSES,
};

enum host_verdict {
    HOST_DIRECT,
    HOST_STRICT_APPROVED, /* direct, but under --strict each one needs the sentry's approval */
    HOST_APPROVED,        /* each one needs the sentry's approval */
    HOST_ANSWERED,        /* the sentry answers it; the host never runs it */
    HOST_REFUSED,         /* fails with .error; the host never runs it */
};

/* (argument & mask) is one of the values. A zero mask pins nothing. */
struct host_pin {
    unsigned argument;
    uint64_t mask;
    const uint64_t *values;
    size_t count;
};

#define HOST_PIN(argument, mask, ...) \
    { \
        argument, mask, (const uint64_t[]){__VA_ARGS__}, \
            sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t) \
    }
#define HOST_INT 0xffffffffUL /* the mask for an int */
#define HOST_LONG UINT64_MAX
#define HOST_PINS_MAX 3

struct host_call {
    enum host_process process;
    const char *name;
    int number;
    const char *reason;
    enum host_verdict verdict;
    int error;
    bool sanitizer;     /* only in builds with sanitizers */
    bool container;     /* only under interpose-oci */
    const char *pinned; /* the pins in words; NULL if there are none */
    struct host_pin pins[HOST_PINS_MAX];
};

/* A row: HOST_CALL(HOST_SENTRY, fsync, .reason = "...", ...) */
#define HOST_CALL(who, call, ...) \
    { \
        .process = (who), .name = #call, .number = __NR_##call, __VA_ARGS__ \
    }

extern const struct host_call host_calls[];
extern const size_t host_call_count;

/*
 * The generated filters, in the library host_filters. A call with no row fails with ENOSYS in a
 * guest, with EPERM in the unwinder, and raises SIGSYS in the others.
 */
extern const struct sock_fprog host_filter_guest;
extern const struct sock_fprog host_filter_strict_guest;
extern const struct sock_fprog host_filter_sentry;
extern const struct sock_fprog host_filter_container_sentry;
extern const struct sock_fprog host_filter_proxy;
extern const struct sock_fprog host_filter_parser;
extern const struct sock_fprog host_filter_unwinder;
