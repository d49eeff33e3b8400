/*
 * One HTTP/1 message as llhttp reads it. The proxy never forwards the bytes of a head or of a
 * chunk's frame: it writes them anew from what was parsed, so the next reader cannot see another
 * message in them than the proxy did. Trailers and chunk extensions are dropped.
 */
#pragma once

#include "netstack/proxy/buffer.h"

#include <llhttp.h>

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_HEADERS_MAX 256

enum http_step {
    HTTP_STEP_MORE, /* all input was taken */
    HTTP_STEP_HEAD,
    HTTP_STEP_END,
    HTTP_STEP_ERROR,
};

struct http_header {
    const char *name;
    const char *value;
};

typedef void http_body_function(void *context, const char *bytes, size_t length);

struct http_message {
    llhttp_t parser;
    http_body_function *on_body;
    void *context;
    bool answers_head; /* set before parsing the response to a HEAD request */
    bool has_head;
    bool complete;
    const char *error;

    /* Valid from HTTP_STEP_HEAD on. */
    const char *text; /* a request's target, or a response's reason phrase */
    struct http_header headers[HTTP_HEADERS_MAX];
    size_t header_count;
    bool has_body;
    bool chunked;
    bool has_length;
    uint64_t length;
    bool keep_alive;

    struct buffer strings; /* text, then each name and value, each ending in NUL */
    bool in_name;
    size_t head_bytes;
    char last_byte;
};

/* Starts a message, in a zeroed or a used structure. */
void http_message_begin(struct http_message *message, llhttp_type_t type,
                        http_body_function *body_function, void *context);
void http_message_free(struct http_message *message);
/* Takes input up to the next step. After HTTP_STEP_HEAD, call it again even with no input. */
enum http_step http_message_parse(struct http_message *message, struct buffer *input);
/* Whether the end of the connection is the proper end of this message. */
bool http_message_runs_to_close(const struct http_message *message);

/* The first header of this name, or NULL. count may be NULL. */
const char *http_message_find(const struct http_message *message, const char *name, size_t *count);
/* names ends in NULL. */
bool http_name_is_among(const char *name, const char *const *names);

/* Ends a head: writes the framing headers, which its caller must have left out, and a blank line.
 */
void http_write_framing(const struct http_message *message, struct buffer *output);
void http_write_body(const struct http_message *message, const char *bytes, size_t length,
                     struct buffer *output);
void http_write_end(const struct http_message *message, struct buffer *output);
