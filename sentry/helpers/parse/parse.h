/*
 * interpose-parse reads the JSON and TOML that a repository or a guest may have written. It has one
 * socket, to interpose, and no call that could open anything else. wire/parse.h has the protocol.
 */
#pragma once

#include "host/value.h"

/* Without its length. It lasts until allocations_release(). */
struct reply {
    const char *bytes;
    size_t length;
};

/* reply.c. A NUL follows the text. */
struct reply reply_to(enum parse_format format, const char *text, size_t length);
struct reply reply_refusing(unsigned line, const char *reason);
/* For the parsers: abandons the text, and makes this the reply. */
PRINTF_LIKE(2, 3) _Noreturn void parse_refuse(unsigned line, const char *format, ...);

const struct value *parse_json(const char *text);
const struct value *parse_toml(const char *text);
const struct value *parse_manifests(const char *before, const char *after);
const struct value *parse_passwords(const char *user, const char *text);
