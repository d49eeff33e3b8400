/* Tools for setsockopt and getsockopt. Options that are one stored int are rows of a table. */
#pragma once

#include "kernel/netstack.h"

enum option_kind {
    OPTION_END,
    OPTION_FLAG,   /* any value but 0 is stored as 1 */
    OPTION_RANGE,  /* from minimum to maximum, or EINVAL */
    OPTION_RESETS, /* the same, but -1 stores fallback */
};

struct option_rule {
    enum option_kind kind;
    int name;
    size_t offset; /* of the int, in the struct that the table is for */
    int minimum, maximum, fallback;
};

/* NULL if the table has no such row. */
const struct option_rule *option_find(const struct option_rule *rules, int name);
MUST_CHECK int option_store(const struct option_rule *rule, void *values, int value);
int option_load(const struct option_rule *rule, const void *values);

/* These fail with -EINVAL if the guest's value is too short. */
MUST_CHECK int option_read(const struct socket_option *option, void *value, size_t size);
MUST_CHECK int option_read_int(const struct socket_option *option, int *value);
/* These cut the value to the guest's room. */
MUST_CHECK int option_write(struct socket_option *option, const void *value, size_t size);
MUST_CHECK int option_write_int(struct socket_option *option, int value);

/* Returns -ENOPROTOOPT, and tells the user if it is an option that Linux could have. */
int option_unknown(const struct socket_option *option);
