#include "terminal_replies.h"

#include "wire/terminal_filter.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SILENCE_MILLISECONDS 1000 /* after which a terminal is taken not to answer */
#define DROPPING_SECONDS 10
#define ESCAPE 0x1b
#define MOUSE_REPORT "\033[M"

static bool just_saw(const struct terminal_replies *replies, const char *text)
{
    uint64_t bytes = replies->last_bytes;
    for (size_t i = strlen(text); i-- > 0; bytes >>= 8) {
        if ((uint8_t)bytes != (uint8_t)text[i])
            return false;
    }
    return true;
}

/* Returns whether the byte is text that was typed. A key that sends a sequence counts as none. */
static bool take(struct terminal_replies *replies, uint8_t byte)
{
    bool is_typed = replies->state == AMONG_KEYS && !replies->mouse_bytes && byte != ESCAPE;
    replies->last_bytes = replies->last_bytes << 8 | byte;
    replies->statuses -= replies->statuses && just_saw(replies, STATUS_ANSWER);
    replies->mouse_bytes = just_saw(replies, MOUSE_REPORT) ? 3 : MAX(replies->mouse_bytes, 1U) - 1;
    if (byte == ESCAPE)
        replies->state = AFTER_ESCAPE;
    else if (just_saw(replies, "\033]52;") || just_saw(replies, "\23552;"))
        replies->state = IN_CLIPBOARD;
    else if (replies->state == AFTER_ESCAPE && (byte == ']' || byte == 'P'))
        replies->state = IN_REPORT_STRING;
    else if (replies->state == AFTER_ESCAPE)
        replies->state = byte == '[' || byte == 'O' ? IN_REPORT : AMONG_KEYS;
    else if (byte < ' ' || (replies->state == IN_REPORT && byte >= '@'))
        replies->state = AMONG_KEYS;
    return is_typed;
}

size_t terminal_replies_pass(struct terminal_replies *replies, uint8_t *bytes, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < length; i++) {
        bool was_in_clipboard = replies->state == IN_CLIPBOARD;
        take(replies, bytes[i]);
        if (!was_in_clipboard || replies->state != IN_CLIPBOARD)
            bytes[kept++] = bytes[i];
    }
    return kept;
}

size_t terminal_replies_drop(struct terminal_replies *replies, int terminal, uint8_t *typed,
                             size_t size)
{
    struct pollfd readable = {.fd = terminal, .events = POLLIN};
    size_t length = 0;
    int silence = SILENCE_MILLISECONDS;
    for (time_t end = time(NULL) + DROPPING_SECONDS; replies->statuses && time(NULL) < end;) {
        uint8_t byte;
        int ready = poll(&readable, 1, silence);
        if (ready < 0 && errno == EINTR && (silence /= 2))
            continue;
        if (ready <= 0 || read(terminal, &byte, 1) != 1)
            break;
        if (take(replies, byte) && length < size)
            typed[length++] = byte;
    }
    *replies = (struct terminal_replies){0};
    return length;
}
