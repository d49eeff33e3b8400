/* Cuts output into characters, controls, sequences and strings, as ECMA-48 defines them. */
#include "filter.h"

#include <string.h>

#define BELL 0x07
#define SHIFT_OUT 0x0e
#define SHIFT_IN 0x0f
#define CANCEL 0x18
#define SUBSTITUTE 0x1a
#define ESCAPE 0x1b
#define DELETE 0x7f
#define C1_OFFSET 0x40 /* from the byte that follows ESC in the 7-bit form */
#define STRING_TERMINATOR 0x9c
#define REPLACEMENT 0xfffd

/* OSC, DCS, SOS, PM, APC, and the window name of screen and tmux. */
#define STRING_INTRODUCERS "]PX^_k"

static void show(struct filter *filter, const char *bytes, size_t length)
{
    if (length > sizeof(filter->shown) - filter->reply.length)
        return;
    memcpy(filter->shown + filter->reply.length, bytes, length);
    filter->reply.length += length;
}

void filter_show(struct filter *filter, const char *sequence)
{
    show(filter, sequence, strlen(sequence));
}

static void release_queries(struct filter *filter)
{
    if (!(filter->flags & FILTER_LISTENING) || !filter->waiting_length)
        return;
    show(filter, filter->waiting, filter->waiting_length);
    filter->reply.flags |= FILTER_PROMPTS;
    filter->reply.status_queries += filter->waiting_status_queries;
    filter->waiting_length = filter->waiting_status_queries = 0;
}

void filter_ask(struct filter *filter, const char *query)
{
    size_t length = strlen(query);
    if (length > sizeof(filter->waiting) - filter->waiting_length)
        return;
    memcpy(filter->waiting + filter->waiting_length, query, length);
    filter->waiting_length += length;
    filter->waiting_status_queries += strcmp(query, STATUS_QUERY) == 0;
    release_queries(filter);
}

static size_t encode(const struct filter *filter, uint32_t character, char bytes[4])
{
    if (character < 0x80 || (filter->flags & FILTER_EIGHT_BIT)) {
        bytes[0] = (char)character;
        return 1;
    }
    size_t length = 2 + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(0xff00 >> length | character);
    return length;
}

static void begin(struct filter *filter, enum scanner_state state)
{
    filter->state = state;
    filter->length = 0;
    filter->spoiled = filter->began_as_c1 = false;
}

static void collect(struct filter *filter, uint32_t character, size_t limit)
{
    if (filter->length + 4 >= limit)
        filter->spoiled = true;
    else
        filter->length += encode(filter, character, filter->collected + filter->length);
}

/* Returns the body, or NULL if it is to be dropped. */
static const char *end(struct filter *filter)
{
    filter->state = IN_TEXT;
    filter->collected[filter->length] = '\0';
    return filter->spoiled ? NULL : filter->collected;
}

static void end_string(struct filter *filter, bool ends_in_bell)
{
    const char *body = end(filter);
    if (body)
        judge_string(filter, filter->introducer, body, ends_in_bell);
}

/* Returns whether ESC and this byte open something longer. */
static bool introduce(struct filter *filter, char introducer)
{
    if (introducer != '[' && !strchr(STRING_INTRODUCERS, introducer))
        return false;
    begin(filter, introducer == '[' ? IN_CONTROL_SEQUENCE : IN_STRING);
    filter->introducer = introducer;
    return true;
}

static void take_in_sequence(struct filter *filter, uint32_t character)
{
    bool is_escape = filter->state == IN_ESCAPE;
    if (character < (is_escape ? '0' : '@')) {
        collect(filter, character, PARAMETERS_MAX);
        return;
    }
    if (is_escape && filter->length == 0 && introduce(filter, (char)character))
        return;
    const char *body = end(filter);
    if (body)
        (is_escape ? judge_escape : judge_control_sequence)(filter, body, (char)character);
}

static void take_graphic(struct filter *filter, uint32_t character)
{
    char bytes[4];
    if (filter->state == IN_STRING) {
        collect(filter, character, sizeof(filter->collected));
    } else if (filter->state != IN_TEXT && character < DELETE) {
        take_in_sequence(filter, character);
    } else {
        filter->state = IN_TEXT;
        show(filter, bytes, encode(filter, character, bytes));
    }
}

/* The format effectors act even within a sequence. ENQ, which asks for an answer, is not one. */
static void take_c0(struct filter *filter, char control)
{
    /* A stray byte of binary output must not swallow more than its line. */
    if (filter->state == IN_STRING && filter->began_as_c1 && control == '\n')
        filter->state = IN_TEXT;
    if (control == ESCAPE && filter->state == IN_STRING) {
        filter->state = IN_STRING_ESCAPE;
    } else if (control == ESCAPE) {
        begin(filter, IN_ESCAPE);
    } else if (control == CANCEL || control == SUBSTITUTE) {
        filter->state = IN_TEXT;
    } else if (filter->state == IN_STRING) {
        if (control == BELL && filter->introducer == ']')
            end_string(filter, true);
    } else if (control >= BELL && control <= SHIFT_IN) {
        if (control >= SHIFT_OUT)
            restore_note(filter, CHANGED_SHIFT, control == SHIFT_OUT);
        show(filter, &control, 1);
    }
}

static void take_c1(struct filter *filter, uint32_t control)
{
    if (control == STRING_TERMINATOR && filter->state == IN_STRING)
        end_string(filter, false);
    else if (introduce(filter, (char)(control - C1_OFFSET)))
        filter->began_as_c1 = true;
    else
        take_graphic(filter, filter->flags & FILTER_EIGHT_BIT ? '?' : REPLACEMENT);
}

static void take(struct filter *filter, uint32_t character)
{
    /* Any other ESC drops the string. So what tmux or screen would pass through is judged too. */
    if (filter->state == IN_STRING_ESCAPE) {
        if (character == '\\') {
            end_string(filter, false);
            return;
        }
        begin(filter, IN_ESCAPE);
    }
    if (character < ' ')
        take_c0(filter, (char)character);
    else if (character > DELETE && character < 0xa0)
        take_c1(filter, character);
    else if (character != DELETE)
        take_graphic(filter, character);
}

static void continue_character(struct filter *filter, uint8_t byte)
{
    uint32_t character = filter->character = filter->character << 6 | (byte & 0x3f);
    if (--filter->bytes_missing)
        return;
    bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
    bool is_valid = character >= filter->smallest && character <= 0x10ffff && !is_surrogate;
    take(filter, is_valid ? character : REPLACEMENT);
}

static void decode(struct filter *filter, uint8_t byte)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    if (filter->bytes_missing && (byte & 0xc0) == 0x80) {
        continue_character(filter, byte);
        return;
    }
    if (filter->bytes_missing) {
        filter->bytes_missing = 0;
        take(filter, REPLACEMENT);
    }
    if (byte < 0xa0 || (filter->flags & FILTER_EIGHT_BIT)) {
        take(filter, byte);
    } else if (byte < 0xc2 || byte > 0xf4) {
        take(filter, REPLACEMENT);
    } else {
        filter->bytes_missing = 1 + (byte >= 0xe0) + (byte >= 0xf0);
        filter->smallest = smallest[filter->bytes_missing];
        filter->character = byte & 0x3f >> filter->bytes_missing;
    }
}

void filter_run(struct filter *filter, uint32_t flags, const uint8_t *bytes, size_t length)
{
    filter->flags = flags;
    filter->reply = (struct filter_header){0};
    release_queries(filter);
    for (size_t i = 0; i < length; i++)
        decode(filter, bytes[i]);
    if (flags & FILTER_END)
        restore_all(filter);
    if (filter->state != IN_TEXT || filter->bytes_missing)
        filter->reply.flags |= FILTER_UNFINISHED;
}
