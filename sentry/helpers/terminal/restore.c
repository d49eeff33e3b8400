/* The states that a guest may change, and what undoes each. Only what is left changed is undone. */
#include "filter.h"

#include <stdio.h>

#define ORIGIN_MODE 6
#define WRAP_MODE 7
#define SIDE_MARGINS_MODE 69
#define SAVED_CURSOR_MODE 1048
#define SAVING_SCREEN_MODE 1049

enum mode_trait {
    USUALLY_SET = 1,
    PROMPTS = 2, /* the terminal then sends reports that nobody typed */
    IS_SCREEN = 4,
};

/* DEC's and xterm's private modes. They are undone in this order. */
static const struct {
    uint16_t number;
    uint8_t traits;
} modes[] = {
    {2026, 0}, /* synchronized output, which holds back all that follows */
    {SAVING_SCREEN_MODE, IS_SCREEN},
    {1047, IS_SCREEN},
    {47, IS_SCREEN},
    {1, 0}, /* cursor keys */
    {4, 0}, /* smooth scrolling */
    {5, 0}, /* reverse video */
    {ORIGIN_MODE, 0},
    {WRAP_MODE, USUALLY_SET},
    {12, 0},           /* a blinking cursor */
    {25, USUALLY_SET}, /* a visible one */
    {45, 0},           /* reverse wrapping */
    {66, 0},           /* the keypad */
    {SIDE_MARGINS_MODE, 0},
    {9, PROMPTS}, /* the mouse */
    {1000, PROMPTS},
    {1002, PROMPTS},
    {1003, PROMPTS},
    {1005, 0}, /* its encodings */
    {1006, 0},
    {1015, 0},
    {1016, 0},
    {1007, 0},       /* the wheel as arrow keys */
    {1004, PROMPTS}, /* focus */
    {1034, 0},       /* the meta key */
    {1036, 0},
    {2004, 0},       /* bracketed paste */
    {2027, 0},       /* grapheme clusters */
    {2031, PROMPTS}, /* the colour scheme */
    {2048, PROMPTS}, /* resizes */
    {7727, 0},       /* the escape key */
};

static const struct {
    enum change change;
    const char *undo;
} changes[] = {
    {CHANGED_MARGINS, ESC "7" CSI "r" ESC "8"}, /* which by itself would move the cursor */
    {CHANGED_RENDITION, CSI "0m"},
    {CHANGED_CHARACTER_SET, ESC "(B"},
    {CHANGED_SHIFT, "\017"},
    {CHANGED_INSERTION, CSI "4l"},
    {CHANGED_KEYPAD, ESC ">"},
    {CHANGED_CURSOR_SHAPE, CSI "0 q"},
    {CHANGED_OTHER_KEYS, CSI ">4m"},
    {CHANGED_LINK, ESC "]8;;" ST},
    {CHANGED_PALETTE, ESC "]104" ST},
    {CHANGED_FOREGROUND, ESC "]110" ST},
    {CHANGED_BACKGROUND, ESC "]111" ST},
    {CHANGED_CURSOR_COLOUR, ESC "]112" ST},
    {CHANGED_TAB_STOPS, CSI "?5W"},
};

void restore_note(struct filter *filter, enum change change, bool changed)
{
    filter->changes = changed ? filter->changes | change : filter->changes & ~change;
    filter->changes_ever |= filter->changes;
}

static void note_cursor_state(struct filter *filter)
{
    filter->changes |=
        filter->changes_ever & (CHANGED_RENDITION | CHANGED_CHARACTER_SET | CHANGED_SHIFT);
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        if (modes[i].number == ORIGIN_MODE || modes[i].number == WRAP_MODE)
            filter->modes_changed |= filter->modes_changed_ever & 1UL << i;
    }
}

void restore_note_saved_cursor(struct filter *filter)
{
    note_cursor_state(filter);
    if (!filter->on_alternate_screen)
        restore_note(filter, CHANGED_ROW, true);
}

bool restore_admit_mode(struct filter *filter, unsigned long number, bool set)
{
    if (number == SAVED_CURSOR_MODE && !set)
        restore_note_saved_cursor(filter);
    else if (number == SAVING_SCREEN_MODE && !set)
        note_cursor_state(filter);
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        if (modes[i].number != number)
            continue;
        filter->modes_changed &= ~(1UL << i);
        filter->modes_changed |= (uint64_t)(set != (modes[i].traits & USUALLY_SET)) << i;
        filter->modes_changed_ever |= filter->modes_changed;
        if (modes[i].traits & IS_SCREEN)
            filter->on_alternate_screen = set;
        if (set && (modes[i].traits & PROMPTS))
            filter->reply.flags |= FILTER_PROMPTS;
        return true;
    }
    return number == SAVED_CURSOR_MODE;
}

static void restore_keyboard(struct filter *filter)
{
    char text[sizeof(CSI "<4294967295u")];
    unsigned *pushed = &filter->keyboards[filter->on_alternate_screen].pushed;
    bool *set = &filter->keyboards[filter->on_alternate_screen].set;
    snprintf(text, sizeof(text), CSI "<%uu", *pushed);
    filter_show(filter, *pushed ? text : "");
    filter_show(filter, *set ? CSI "=0u" : "");
    *pushed = *set = false;
}

static void restore_modes(struct filter *filter)
{
    for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
        if (!(filter->modes_changed & 1UL << i))
            continue;
        char text[sizeof(CSI "?65535h")];
        bool set = modes[i].traits & USUALLY_SET;
        snprintf(text, sizeof(text), CSI "?%u%c", modes[i].number, set ? 'h' : 'l');
        filter_show(filter, text);
        restore_admit_mode(filter, modes[i].number, set);
        /* That has sent the cursor to the top, above what the guest wrote. */
        if (modes[i].number == ORIGIN_MODE)
            filter_show(filter, CSI "r" CSI "9999H");
    }
}

void restore_all(struct filter *filter)
{
    restore_keyboard(filter);
    restore_modes(filter);
    restore_keyboard(filter);
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        if (filter->changes & changes[i].change)
            filter_show(filter, changes[i].undo);
    }
    for (; filter->titles_saved; filter->titles_saved--)
        filter_show(filter, CSI "23;0t");
    /* Or the summary would be printed into lines of the guest's wording. */
    if ((filter->changes & CHANGED_ROW) && (filter->flags & FILTER_SUMMARY))
        filter_show(filter, CSI "J");
    filter->changes = filter->title_set = false;
}
