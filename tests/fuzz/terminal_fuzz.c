/*
 * The filter for a guest's output. What it shows must fit a grammar that is written here apart
 * from it, and must not depend on how the input was cut.
 *
 * Links: terminal_filter
 */
#include "sentry/helpers/terminal/filter.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct filter filter;
static char whole[FILTER_REPLY_MAX], in_pieces[FILTER_REPLY_MAX];

static void require(bool condition)
{
    if (!condition)
        abort();
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_control(const char *at)
{
    return (uint8_t)*at < ' ' || *at == 0x7f || (*at == '\xc2' && (uint8_t)at[1] < 0xa0);
}

/* These two return what follows. */
static const char *check_command(const char *at, bool clipboard)
{
    char *rest;
    long command = strtol(at, &rest, 10);
    const char *end = rest;
    while (!is_control(end))
        end++;
    bool is_colour = command % 100 == 4 || (command % 100 >= 10 && command % 100 <= 12);
    require(rest > at && (command <= 2 || command == 8 || (is_colour && command < 200) ||
                          (command == 52 && clipboard && !memchr(at, '?', end - at))));
    require(*end == '\a' || starts_with(end, ST));
    return end + (*end == '\a' ? 1 : strlen(ST));
}

static const char *check_escape(const char *at, bool clipboard)
{
    if (*at == ']')
        return check_command(at + 1, clipboard);
    if (starts_with(at, "P$qm" ST) || starts_with(at, "P$q q" ST))
        return strchr(at, '\\') + 1;
    if (*at != '[') {
        at += *at == '(' || *at == ')';
        require(*at && strchr("078=>ABDEHMc", *at));
        return at + 1;
    }
    const char *final = at + 1 + strspn(at + 1, "0123456789:;<=>? !$");
    long first = strtol(at + 1, NULL, 10);
    require(*final >= '@' && *final <= 'z' && *final != 'i' && *final != 'y');
    require(*final != 't' || first == 14 || first == 16 || first == 18 || first == 22 ||
            first == 23);
    return final + 1;
}

static void check(const char *at, bool clipboard)
{
    while (*at) {
        require(!is_control(at) || *at == '\033' || (*at >= '\a' && *at <= '\017'));
        at = *at == '\033' ? check_escape(at + 1, clipboard) : at + 1;
    }
}

static void run(char *shown, uint32_t flags, const uint8_t *data, size_t size, size_t piece)
{
    /* Not the two large buffers, which have lengths. */
    memset(&filter.character, 0,
           offsetof(struct filter, collected) - offsetof(struct filter, character));
    memset(filter.waiting, 0, sizeof(filter) - offsetof(struct filter, waiting));
    for (size_t done = 0; done <= size; done += piece) {
        bool is_last = size - done < piece;
        filter_run(&filter, flags | (is_last ? FILTER_END : 0), data + done,
                   MIN(piece, size - done));
        require(!memchr(filter.shown, 0, filter.reply.length));
        *(char *)mempcpy(shown, filter.shown, filter.reply.length) = '\0';
        check(shown, flags & FILTER_CLIPBOARD);
        shown += filter.reply.length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 1 || size > FILTER_REQUEST_MAX)
        return 0;
    uint32_t flags = *data & (FILTER_CLIPBOARD | FILTER_LISTENING | FILTER_SUMMARY);
    run(whole, flags, data + 1, size - 1, FILTER_REQUEST_MAX);
    run(in_pieces, flags, data + 1, size - 1, 1 + (*data >> 5));
    require(strcmp(whole, in_pieces) == 0);
    return 0;
}
