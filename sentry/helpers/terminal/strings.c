/*
 * The allowlist of control strings: the title, links to the web, colours, and the clipboard if the
 * user allows it. All others are dropped, among them notifications, file transfers, images, the
 * working directory and shell integration.
 */
#include "filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TEXT_MAX (2 * KIB) /* of any string but the clipboard's */
#define STRING_BYTES (TEXT_MAX + sizeof(ESC "]" ST))
#define LINK_END ESC "]8;;" ST

enum command {
    TITLE_AND_ICON = 0,
    ICON = 1,
    TITLE = 2,
    PALETTE = 4,
    LINK = 8,
    FOREGROUND = 10,
    BACKGROUND = 11,
    CURSOR_COLOUR = 12,
    CLIPBOARD = 52,
    RESET = 100, /* added to a colour's command */
};

static bool consists_of(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A question mark in place of the data would read the clipboard, and is no base64. */
static void judge_clipboard(struct filter *filter, const char *body, const char *argument,
                            const char *terminator)
{
    const char *data = argument + strspn(argument, "cpqs01234567");
    if (*data++ != ';' || !consists_of(data, LETTERS DIGITS "+/="))
        return;
    if (!(filter->flags & FILTER_CLIPBOARD)) {
        filter->reply.flags |= FILTER_CLIPBOARD_REFUSED;
        return;
    }
    filter_show(filter, ESC "]");
    filter_show(filter, body);
    filter_show(filter, terminator);
}

static void set_title(struct filter *filter, const char *text)
{
    if (!filter->titles_saved) {
        filter_show(filter, CSI "22;0t");
        filter->titles_saved = filter->title_set = true;
    }
    filter_show(filter, text);
}

/* A click on any other kind of link would hand a file or a command to a program of the host's. */
static void judge_link(struct filter *filter, const char *argument, const char *text)
{
    const char *target = argument + strspn(argument, LETTERS DIGITS "=:-_.");
    bool is_web = starts_with(target, ";https://") || starts_with(target, ";http://");
    if (is_web || strcmp(target, ";") == 0)
        filter_show(filter, text);
    else if (filter->changes & CHANGED_LINK)
        filter_show(filter, LINK_END);
    restore_note(filter, CHANGED_LINK, is_web);
}

/* "?" or, for the palette, "1;?;2;?". A terminal may repeat a query's words in its answer. */
static bool is_colour_query(unsigned long command, const char *argument)
{
    return command == PALETTE ? consists_of(argument, DIGITS ";?") : strcmp(argument, "?") == 0;
}

static enum change colour_of(unsigned long command)
{
    return command == PALETTE ? CHANGED_PALETTE : CHANGED_FOREGROUND << (command - FOREGROUND);
}

static void judge_colour(struct filter *filter, unsigned long command, const char *argument,
                         const char *text)
{
    if (strchr(argument, '?')) {
        if (is_colour_query(command, argument))
            filter_ask(filter, text);
    } else if (consists_of(argument,
                           command == PALETTE ? LETTERS DIGITS "#:/.;" : LETTERS DIGITS "#:/.")) {
        restore_note(filter, colour_of(command), true);
        filter_show(filter, text);
    }
}

static void judge_command(struct filter *filter, unsigned long command, const char *argument,
                          const char *text)
{
    switch (command) {
    case TITLE_AND_ICON:
    case ICON:
    case TITLE:
        set_title(filter, text);
        break;
    case LINK:
        judge_link(filter, argument, text);
        break;
    case PALETTE:
    case FOREGROUND:
    case BACKGROUND:
    case CURSOR_COLOUR:
        judge_colour(filter, command, argument, text);
        break;
    case RESET + PALETTE:
    case RESET + FOREGROUND:
    case RESET + BACKGROUND:
    case RESET + CURSOR_COLOUR:
        if (!*argument)
            restore_note(filter, colour_of(command - RESET), false);
        if (consists_of(argument, DIGITS ";"))
            filter_show(filter, text);
        break;
    default:
        break;
    }
}

/* Editors ask for the cursor's shape, and try colours out by asking for the rendition. */
static void judge_device_control(struct filter *filter, const char *body)
{
    if (strcmp(body, "$q q") == 0)
        filter_ask(filter, ESC "P$q q" ST);
    else if (strcmp(body, "$qm") == 0)
        filter_ask(filter, ESC "P$qm" ST);
}

void judge_string(struct filter *filter, char introducer, const char *body, bool ends_in_bell)
{
    if (introducer == 'P')
        judge_device_control(filter, body);
    size_t digits = strspn(body, DIGITS);
    bool is_padded = digits > 1 && *body == '0';
    if (introducer != ']' || !digits || is_padded || (body[digits] && body[digits] != ';'))
        return;
    unsigned long command = strtoul(body, NULL, 10);
    const char *argument = body + digits + (body[digits] == ';');
    const char *terminator = ends_in_bell ? "\a" : ST;
    if (command == CLIPBOARD) {
        judge_clipboard(filter, body, argument, terminator);
    } else if (strlen(body) <= TEXT_MAX) {
        char text[STRING_BYTES];
        snprintf(text, sizeof(text), ESC "]%s%s", body, terminator);
        judge_command(filter, command, argument, text);
    } else if (command == LINK) {
        judge_link(filter, "", "");
    }
}
