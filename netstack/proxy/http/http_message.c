#include "http_message.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static int on_text(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->has_head)
        return HPE_OK;
    if (memchr(bytes, '\0', length))
        return HPE_USER;
    buffer_append(&message->strings, bytes, length);
    return HPE_OK;
}

static int on_name(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (!message->has_head && !message->in_name) {
        buffer_append(&message->strings, "", 1);
        message->in_name = true;
        message->header_count++;
    }
    return on_text(parser, bytes, length);
}

static int on_name_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    if (message->in_name)
        buffer_append(&message->strings, "", 1);
    message->in_name = false;
    return HPE_OK;
}

static int on_head_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    unsigned status = parser->status_code;
    bool response = parser->type == HTTP_RESPONSE;
    /* The callback's result can ask for a pause or for no body, but not both. */
    if (response && (message->answers_head || status < 200 || status == 204 || status == 304))
        parser->flags |= F_SKIPBODY;
    message->chunked = parser->flags & F_CHUNKED;
    message->has_length = parser->flags & F_CONTENT_LENGTH;
    message->length = parser->content_length;
    message->has_body = !(parser->flags & F_SKIPBODY) &&
                        (message->has_length ? message->length > 0 : message->chunked || response);
    message->keep_alive = llhttp_should_keep_alive(parser);
    message->has_head = true;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    message->on_body(message->context, bytes, length);
    return HPE_OK;
}

static int on_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    message->complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_text,
    .on_status = on_text,
    .on_header_field = on_name,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_text,
    .on_headers_complete = on_head_complete,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

void http_message_begin(struct http_message *message, llhttp_type_t type,
                        http_body_function *body_function, void *context)
{
    struct buffer strings = message->strings;
    buffer_clear(&strings);
    *message = (struct http_message){.on_body = body_function, .context = context};
    message->strings = strings;
    llhttp_init(&message->parser, type, &callbacks);
    message->parser.data = message;
}

void http_message_free(struct http_message *message)
{
    buffer_free(&message->strings);
}

static bool is_token(const char *text)
{
    const char *at = text;
    while (*at && (isalnum((unsigned char)*at) || strchr("!#$%&'*+-.^_`|~", *at)))
        at++;
    return at > text && !*at;
}

/* Returns the string at *next without its trailing blanks, and steps past it. */
static const char *take_string(char **next)
{
    char *text = *next;
    size_t length = strlen(text);
    *next += length + 1;
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        text[--length] = '\0';
    return text;
}

static const char *check_framing(const struct http_message *message)
{
    size_t count;
    const char *coding = http_message_find(message, "Transfer-Encoding", &count);
    if (!coding && !message->chunked)
        return NULL;
    bool plainly_chunked = count == 1 && message->chunked && strcasecmp(coding, "chunked") == 0;
    if (!plainly_chunked || http_message_find(message, "Content-Length", NULL) ||
        (message->parser.type == HTTP_REQUEST && message->parser.http_minor == 0))
        return "ambiguous framing";
    return NULL;
}

/* Returns NULL, or what is wrong with the head. */
static const char *index_head(struct http_message *message)
{
    if (message->header_count > HTTP_HEADERS_MAX) {
        message->header_count = 0;
        return "more than 256 headers";
    }
    buffer_append(&message->strings, "", 1);
    char *next = message->strings.bytes;
    message->text = take_string(&next);
    bool valid = !strpbrk(message->text, "\r\n");
    for (size_t i = 0; i < message->header_count; i++) {
        struct http_header *header = &message->headers[i];
        valid &= is_token(next);
        header->name = take_string(&next);
        header->value = take_string(&next);
        valid &= !strpbrk(header->value, "\r\n");
    }
    if (!valid)
        return "a malformed header";
    if (message->parser.http_major != 1 || message->parser.http_minor > 1)
        return "not HTTP/1";
    return check_framing(message);
}

/* Releases of llhttp differ on folded lines and on a lone CR or LF. A request may have none. */
static const char *check_head_bytes(struct http_message *message, const char *bytes, size_t length)
{
    message->head_bytes += length;
    if (message->head_bytes > HTTP_HEAD_MAX)
        return "a head of more than 64 KiB";
    for (size_t i = 0; i < length && message->parser.type == HTTP_REQUEST; i++) {
        if ((message->last_byte == '\r') != (bytes[i] == '\n'))
            return "a line that does not end in CR LF";
        if (message->last_byte == '\n' && (bytes[i] == ' ' || bytes[i] == '\t'))
            return "a folded header";
        message->last_byte = bytes[i];
    }
    return NULL;
}

enum http_step http_message_parse(struct http_message *message, struct buffer *input)
{
    bool in_head = !message->has_head;
    const char *bytes = buffer_data(input);
    size_t length = buffer_length(input);
    llhttp_errno_t result = llhttp_execute(&message->parser, bytes, length);
    if (result == HPE_PAUSED) {
        length = (size_t)(llhttp_get_error_pos(&message->parser) - bytes);
        llhttp_resume(&message->parser);
    } else if (result != HPE_OK) {
        const char *reason = llhttp_get_error_reason(&message->parser);
        message->error = reason ? reason : llhttp_errno_name(result);
        return HTTP_STEP_ERROR;
    }
    message->error = in_head ? check_head_bytes(message, bytes, length) : NULL;
    buffer_consume(input, length);
    if (!message->error && in_head && message->has_head)
        message->error = index_head(message);
    if (message->error)
        return HTTP_STEP_ERROR;
    if (result == HPE_OK)
        return HTTP_STEP_MORE;
    return message->complete ? HTTP_STEP_END : HTTP_STEP_HEAD;
}

bool http_message_runs_to_close(const struct http_message *message)
{
    return message->has_body && !message->chunked && !message->has_length;
}

const char *http_message_find(const struct http_message *message, const char *name, size_t *count)
{
    const char *first = NULL;
    size_t found = 0;
    for (size_t i = 0; i < message->header_count; i++) {
        if (strcasecmp(message->headers[i].name, name) == 0 && found++ == 0)
            first = message->headers[i].value;
    }
    if (count)
        *count = found;
    return first;
}

/* CGI and its heirs cannot tell '_' from '-'. */
static int fold(char character)
{
    return character == '_' ? '-' : tolower((unsigned char)character);
}

bool http_name_is_among(const char *name, const char *const *names)
{
    for (; *names; names++) {
        size_t i = 0;
        while (name[i] && fold(name[i]) == fold((*names)[i]))
            i++;
        if (!name[i] && !(*names)[i])
            return true;
    }
    return false;
}

void http_write_framing(const struct http_message *message, struct buffer *output)
{
    if (message->chunked)
        buffer_printf(output, "Transfer-Encoding: chunked\r\n");
    else if (message->has_length)
        buffer_printf(output, "Content-Length: %" PRIu64 "\r\n", message->length);
    buffer_printf(output, "\r\n");
}

void http_write_body(const struct http_message *message, const char *bytes, size_t length,
                     struct buffer *output)
{
    if (length == 0)
        return;
    if (message->chunked)
        buffer_printf(output, "%zx\r\n", length);
    buffer_append(output, bytes, length);
    if (message->chunked)
        buffer_append(output, "\r\n", 2);
}

void http_write_end(const struct http_message *message, struct buffer *output)
{
    if (message->chunked && message->has_body)
        buffer_printf(output, "0\r\n\r\n");
}
