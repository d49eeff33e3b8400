/*
 * Between interpose and interpose-parse, over the stream socket that is the parser's descriptor 0.
 * The parser may lie: a file that it read may have taken it over.
 *
 * The parser speaks first, once it is confined, with the reply for an empty object. Then each
 * request gets one reply. A request is a parse_request and its text. A reply is its length, as a
 * uint32_t, and then the tree's values, parents first: each a parse_record, its key and a NUL, and
 * its text and a NUL. A refusal is one record, whose text is the reason.
 */
#pragma once

#include "base.h"

#define DOCUMENT_BYTES_MAX MIB
#define DOCUMENT_DEPTH_MAX 32
#define DOCUMENT_VALUES_MAX 20000
#define MANIFEST_BYTES_MAX (4 * MIB)

#define PARSE_REPLY_BYTES_MAX (4 * MIB)
#define PARSE_RECORDS_MAX (2UL * DOCUMENT_VALUES_MAX)
/* TOML counts the levels of a header and of a key apart, and an array of tables takes two. */
#define PARSE_DEPTH_MAX (5UL * DOCUMENT_DEPTH_MAX)
#define PARSE_MEMORY_BYTES_MAX (256 * MIB)
#define PARSE_SECONDS_MAX 10

enum parse_format {
    PARSE_JSON, /* with comments and trailing commas; a text with nothing in it is an empty object
                 */
    PARSE_TOML,
    /*
     * Two versions of a package.json, with a NUL between them. The tree is two booleans, for what
     * differs: "scripts", also if the second is not JSON, and "hooks", a hook manager's settings.
     */
    PARSE_MANIFESTS,
    /* A user id, a NUL and an /etc/passwd. The tree has "home", if that user is there. */
    PARSE_PASSWORDS,
};

struct parse_request {
    uint32_t format;
    uint32_t length;
};

enum value_kind {
    VALUE_NULL,
    VALUE_BOOLEAN,
    VALUE_NUMBER,
    VALUE_STRING,
    VALUE_ARRAY,
    VALUE_OBJECT,
};

#define PARSE_REFUSAL UINT32_MAX

struct parse_record {
    uint32_t kind;  /* a value_kind, or PARSE_REFUSAL */
    uint32_t depth; /* 0 for the root, which is an object */
    uint32_t line;  /* 0 in a refusal that is not about the text */
};
