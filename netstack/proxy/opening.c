#include "opening.h"

#include <ctype.h>
#include <string.h>

/* The types of TLS's records, and the first bit of a hello in the form of SSL 2 (RFC 5246, E.2). */
#define FIRST_RECORD_TYPE 20
#define LAST_RECORD_TYPE 24
#define OLD_HELLO_BIT 0x80
#define CLIENT_HELLO 1
#define MAJOR_VERSION 3
#define LINE_BYTES_MAX (16 * KIB)

static enum opening web_if(bool condition)
{
    return condition ? OPENING_WEB : OPENING_OTHER;
}

static enum opening classify_line(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n' || text[i] == '\0')
            return OPENING_OTHER;
        if (length - i >= strlen("HTTP/") && strncasecmp(text + i, "HTTP/", strlen("HTTP/")) == 0)
            return OPENING_WEB;
    }
    return length < LINE_BYTES_MAX ? OPENING_UNKNOWN : OPENING_WEB;
}

enum opening opening_classify(const struct buffer *input)
{
    const uint8_t *bytes = (const uint8_t *)buffer_data(input);
    size_t length = buffer_length(input);
    if (bytes[0] >= FIRST_RECORD_TYPE && bytes[0] <= LAST_RECORD_TYPE)
        return length < 2 ? OPENING_UNKNOWN : web_if(bytes[1] == MAJOR_VERSION);
    if (bytes[0] & OLD_HELLO_BIT)
        return length < 4 ? OPENING_UNKNOWN
                          : web_if(bytes[2] == CLIENT_HELLO && bytes[3] == MAJOR_VERSION);
    if (isgraph(bytes[0]))
        return classify_line(buffer_data(input), length);
    /* Servers pass over empty lines before a request. */
    return web_if(isspace(bytes[0]));
}
