/*
 * interpose-terminal decides what of a guest's output may reach the user's terminal.
 *
 * No control sequence is passed on as it came. One that is on the allowlist is written anew, whole
 * and in its 7-bit form, so the terminal need not parse odd input as we do, and every reply leaves
 * it between two sequences. Nothing is allocated.
 */
#pragma once

#include "wire/terminal_filter.h"

#define PARAMETERS_MAX 128 /* bytes of one control sequence */
#define WAITING_MAX (4 * KIB)

#define ESC "\033"
#define CSI ESC "["
#define ST ESC "\\"

enum scanner_state {
    IN_TEXT,
    IN_ESCAPE,
    IN_CONTROL_SEQUENCE,
    IN_STRING,
    IN_STRING_ESCAPE,
};

/* What the guest may have changed for whoever uses the terminal next, besides private modes. */
enum change {
    CHANGED_RENDITION = 1 << 0,
    CHANGED_CHARACTER_SET = 1 << 1,
    CHANGED_SHIFT = 1 << 2,
    CHANGED_MARGINS = 1 << 3,
    CHANGED_INSERTION = 1 << 4,
    CHANGED_KEYPAD = 1 << 5,
    CHANGED_CURSOR_SHAPE = 1 << 6,
    CHANGED_OTHER_KEYS = 1 << 7,
    CHANGED_LINK = 1 << 8,
    CHANGED_PALETTE = 1 << 9,
    CHANGED_FOREGROUND = 1 << 10,
    CHANGED_BACKGROUND = 1 << 11,
    CHANGED_CURSOR_COLOUR = 1 << 12,
    CHANGED_TAB_STOPS = 1 << 13,
    CHANGED_ROW = 1 << 14, /* the cursor may be above text on the main screen */
};

/* Start with a zeroed one. */
struct filter {
    uint32_t flags; /* of the request */
    struct filter_header reply;
    char shown[FILTER_REPLY_MAX];

    uint32_t character, smallest; /* of the UTF-8 that is being decoded */
    unsigned bytes_missing;
    enum scanner_state state;
    char introducer; /* of a string: what follows ESC */
    bool began_as_c1;
    bool spoiled; /* too long or malformed, so it is read to its end and dropped */
    size_t length;
    char collected[FILTER_CLIPBOARD_MAX + PARAMETERS_MAX];

    char waiting[WAITING_MAX]; /* queries */
    size_t waiting_length;
    uint32_t waiting_status_queries;

    uint32_t changes, changes_ever;
    uint64_t modes_changed, modes_changed_ever; /* by their place in the table */
    bool on_alternate_screen;
    unsigned titles_saved;
    bool title_set;
    struct {
        unsigned pushed;
        bool set;
    } keyboards[2]; /* each screen has its own stack of the kitty protocol's flags */
};

/* scanner.c. Leaves the reply in filter->reply and filter->shown. */
void filter_run(struct filter *filter, uint32_t flags, const uint8_t *bytes, size_t length);
void filter_show(struct filter *filter, const char *sequence);
/* Shows a query, at once or when the guest listens. */
void filter_ask(struct filter *filter, const char *query);

/* sequences.c. The body is what follows ESC, or CSI, but for the final byte. */
void judge_escape(struct filter *filter, const char *body, char final);
void judge_control_sequence(struct filter *filter, const char *body, char final);

/* strings.c. The body has no control characters. */
void judge_string(struct filter *filter, char introducer, const char *body, bool ends_in_bell);

/* restore.c */
void restore_note(struct filter *filter, enum change change, bool changed);
/* The guest has restored the cursor, and with it whatever was in force when it was saved. */
void restore_note_saved_cursor(struct filter *filter);
/* Whether the guest may set and reset this private mode. If so, it is noted. */
bool restore_admit_mode(struct filter *filter, unsigned long number, bool set);
void restore_all(struct filter *filter);
