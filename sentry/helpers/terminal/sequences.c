/*
 * The allowlist of escape and control sequences: those that draw within the window, choose how keys
 * and the mouse are reported, or ask a question whose answer the guest cannot word.
 */
#include "filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NUMBER_DIGITS_MAX 5
#define SEQUENCE_BYTES (PARAMETERS_MAX + sizeof(CSI "?m"))
#define TITLES_SAVED_MAX 8 /* xterm keeps 10, and one is ours */

struct sequence {
    char parameters[PARAMETERS_MAX];
    unsigned long first;
    char kind[PARAMETERS_MAX]; /* the private marker, the intermediate bytes and the final one */
    char text[SEQUENCE_BYTES];
};

/* Whether a list, with a bar before and after each word, has this one. */
static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at + 1, word));) {
        if (at[-1] == '|' && at[length] == '|')
            return !strchr(word, '|');
    }
    return false;
}

void judge_escape(struct filter *filter, const char *body, char final)
{
    char text[SEQUENCE_BYTES];
    snprintf(text, sizeof(text), ESC "%s%c", body, final);
    if (!is_among(text + 1, "|7|8|=|>|D|E|H|M|c|(0|(A|(B|)0|)A|)B|"))
        return;
    if (*body == '(')
        restore_note(filter, CHANGED_CHARACTER_SET, final != 'B');
    else if (final == '=' || final == '>')
        restore_note(filter, CHANGED_KEYPAD, final == '=');
    else if (final == '8')
        restore_note_saved_cursor(filter);
    else if (final == 'M' && !filter->on_alternate_screen)
        restore_note(filter, CHANGED_ROW, true);
    filter_show(filter, text);
}

/* Returns false if it is malformed, or has a number that could keep a terminal busy for long. */
static bool parse(struct sequence *sequence, const char *body, char final)
{
    int marked = *body >= '<';
    const char *parameters = body + marked;
    int length = (int)strspn(parameters, DIGITS ":;");
    for (int i = 0; i < length; i++) {
        if (strspn(parameters + i, DIGITS) > NUMBER_DIGITS_MAX)
            return false;
    }
    snprintf(sequence->parameters, sizeof(sequence->parameters), "%.*s", length, parameters);
    sequence->first = strtoul(sequence->parameters, NULL, 10);
    snprintf(sequence->kind, sizeof(sequence->kind), "%.*s%s%c", marked, body, parameters + length,
             final);
    snprintf(sequence->text, sizeof(sequence->text), CSI "%s%c", body, final);
    bool marker_is_late = !marked && *sequence->kind >= '<' && *sequence->kind <= '?';
    return !marker_is_late && (final == 'm' || !strchr(sequence->parameters, ':'));
}

/* Each mode of a list is judged by itself. */
static void judge_private_modes(struct filter *filter, const struct sequence *sequence, bool set)
{
    char text[SEQUENCE_BYTES] = CSI "?";
    size_t empty = strlen(text);
    size_t length = empty;
    for (const char *at = sequence->parameters; *at; at += *at == ';') {
        unsigned long number = strtoul(at, NULL, 10);
        at += strspn(at, DIGITS);
        if (restore_admit_mode(filter, number, set))
            length += snprintf(text + length, sizeof(text) - length, "%lu;", number);
    }
    text[length - 1] = set ? 'h' : 'l';
    if (length > empty)
        filter_show(filter, text);
}

static bool is_query(const struct sequence *sequence)
{
    /* Attributes, version, status, cursor, keyboard, colour scheme, and the window's size. */
    if (is_among(sequence->text + strlen(CSI),
                 "|c|0c|>c|>0c|=c|=0c|>q|>0q|5n|6n|?6n|?u|?4m|?996n|14t|16t|18t|"))
        return true;
    return is_among(sequence->kind, "|$p|?$p|") && !strchr(sequence->parameters, ';');
}

/* Of the window operations, a guest has its own part of the stack of titles. */
static bool admit_title_stack(struct filter *filter, const char *parameters)
{
    if (is_among(parameters, "|22|22;0|22;1|22;2|22;0;0|") &&
        filter->titles_saved < TITLES_SAVED_MAX) {
        filter->titles_saved++;
        return true;
    }
    if (is_among(parameters, "|23|23;0|23;1|23;2|23;0;0|") &&
        filter->titles_saved > filter->title_set) {
        filter->titles_saved--;
        return true;
    }
    return false;
}

static void note_keyboard(struct filter *filter, const struct sequence *sequence)
{
    unsigned *pushed = &filter->keyboards[filter->on_alternate_screen].pushed;
    if (*sequence->kind == '>')
        *pushed += *pushed < UINT16_MAX;
    else if (*sequence->kind == '<')
        *pushed -= MIN(*pushed, MAX(sequence->first, 1));
    else if (!*pushed)
        filter->keyboards[filter->on_alternate_screen].set = !is_among(sequence->parameters, "|0|");
}

/* Whether it is one that leaves a state behind, and is allowed. If so, the state is noted. */
static bool admit_change(struct filter *filter, const struct sequence *sequence)
{
    const char *kind = sequence->kind;
    const char *parameters = sequence->parameters;
    if (is_among(kind, "|m|"))
        restore_note(filter, CHANGED_RENDITION, parameters[strspn(parameters, "0")]);
    else if (is_among(kind, "|r|"))
        restore_note(filter, CHANGED_MARGINS, *parameters);
    else if (is_among(kind, "|h|l|") && is_among(parameters, "|4|"))
        restore_note(filter, CHANGED_INSERTION, *kind == 'h');
    else if (is_among(kind, "| q|"))
        restore_note(filter, CHANGED_CURSOR_SHAPE, sequence->first);
    else if (is_among(kind, "|>m|") && sequence->first == 4)
        restore_note(filter, CHANGED_OTHER_KEYS, !is_among(parameters, "|4|4;|4;0|"));
    else if (is_among(kind, "|g|"))
        restore_note(filter, CHANGED_TAB_STOPS, true);
    else if (is_among(kind, "|>u|<u|=u|"))
        note_keyboard(filter, sequence);
    else if (is_among(kind, "|u|") && !*parameters)
        restore_note_saved_cursor(filter);
    else
        return is_among(kind, "|t|") && admit_title_stack(filter, parameters);
    return true;
}

static bool only_draws(const struct sequence *sequence)
{
    /* With more parameters, this one starts xterm's highlight tracking. */
    if (is_among(sequence->kind, "|T|"))
        return !strchr(sequence->parameters, ';');
    return is_among(sequence->kind, "|A|B|C|D|E|F|G|H|I|Z|`|a|d|e|f|s|J|K|?J|?K|@|L|M|P|S|X|b|"
                                    " @| A|$v|$x|$z|!p|");
}

void judge_control_sequence(struct filter *filter, const char *body, char final)
{
    struct sequence sequence;
    if (!parse(&sequence, body, final))
        return;
    if (is_among(sequence.kind, "|?h|?l|")) {
        judge_private_modes(filter, &sequence, final == 'h');
    } else if (is_query(&sequence)) {
        filter_ask(filter, sequence.text);
    } else if (only_draws(&sequence) || admit_change(filter, &sequence)) {
        if (is_among(sequence.kind, "|A|F|H|d|f|r|") && !filter->on_alternate_screen)
            restore_note(filter, CHANGED_ROW, true);
        filter_show(filter, sequence.text);
    }
}
