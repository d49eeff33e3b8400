/* See ask.h. */
#include "ask.h"

#include "sentry/host/git/out/report.h"
#include "sentry/host/review/merge/hunks.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ANSWER_BYTES_MAX 256

static const struct {
    char key;
    const char *meaning;
} KEYS[] = {
    {'y', "apply this"},
    {'n', "leave this in the overlay"},
    {'q', "leave this and all that remain, and apply what was accepted"},
    {'a', "apply this and the later hunks of the file"},
    {'d', "leave this and the later hunks of the file"},
    {'j', "go to the next undecided hunk"},
    {'J', "go to the next hunk"},
    {'k', "go to the previous undecided hunk"},
    {'K', "go to the previous hunk"},
    {'g', "go to a hunk by its number"},
    {'/', "search for a hunk that matches a regular expression"},
    {'s', "split this hunk into smaller ones"},
    {'e', "edit this hunk"},
    {'p', "print this"},
    {'?', "print this help"},
};

struct dialogue {
    struct output output;
    bool has_quit;
};

static const char *read_answer(const char *question)
{
    fputs(question, stdout);
    fflush(stdout);
    char line[ANSWER_BYTES_MAX];
    if (!fgets(line, sizeof line, stdin))
        fail("no answer, so nothing was applied");
    /* The rest of a long line must not answer the next question. */
    for (int next = strchr(line, '\n') ? '\n' : 0; next != '\n' && next != EOF;)
        next = getchar();
    return text_trim(line);
}

/* Returns an answer that starts with one of the keys. */
static const char *ask(const char *counter, const char *keys)
{
    struct strings offered = {0};
    for (const char *key = keys; *key; key++)
        strings_add(&offered, text_copy(key, 1));
    for (;;) {
        const char *answer =
            read_answer(text_format("%sApply? [%s,?] ", counter, strings_join(&offered, ",")));
        if (*answer && strchr(keys, *answer))
            return answer;
        for (size_t i = 0; i < ARRAY_SIZE(KEYS); i++) {
            if (strchr(keys, KEYS[i].key) || KEYS[i].key == '?')
                printf("%c - %s\n", KEYS[i].key, KEYS[i].meaning);
        }
    }
}

static void show_members(const struct output *output, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        if (patch_print(output, row->set, row->members[i], false) < 0)
            output_line(output, COLOUR_RED, "%s", error_message());
    }
}

static bool ask_about_whole(struct dialogue *dialogue, const struct row *row)
{
    if (!row_is_tree(row))
        show_members(&dialogue->output, row);
    char key;
    while ((key = *ask("", "ynqadp")) == 'p')
        show_members(&dialogue->output, row);
    dialogue->has_quit = key == 'q';
    return key == 'y' || key == 'a';
}

/* The nearest hunk in that direction, undecided if asked; or count if there is none. */
static size_t neighbour(const struct hunks *hunks, size_t index, int direction, bool undecided)
{
    for (index += direction; index < hunks->count; index += direction) {
        if (!undecided || hunks->items[index].choice == HUNK_UNDECIDED)
            return index;
    }
    return hunks->count;
}

static const char *keys_for(const struct hunks *hunks, size_t index)
{
    size_t none = hunks->count;
    return text_format("ynqad%s%s%s%s%s%sep", neighbour(hunks, index, 1, true) < none ? "j" : "",
                       index + 1 < none ? "J" : "",
                       neighbour(hunks, index, -1, true) < none ? "k" : "", index ? "K" : "",
                       none > 1 ? "g/" : "", hunk_can_split(&hunks->items[index]) ? "s" : "");
}

static size_t go_to(const struct hunks *hunks, size_t index, const char *number)
{
    if (!*number)
        number = read_answer(text_format("Go to which hunk, from 1 to %zu? ", hunks->count));
    size_t wanted = strtoul(number, NULL, 10) - 1;
    return wanted < hunks->count ? wanted : index;
}

static size_t search(const struct hunks *hunks, size_t index, const char *pattern)
{
    regex_t compiled;
    if (regcomp(&compiled, *pattern ? pattern : read_answer("Search for? "),
                REG_EXTENDED | REG_NOSUB | REG_NEWLINE) != 0) {
        puts("That is not a regular expression.");
        return index;
    }
    size_t found = hunks->count;
    for (size_t i = 0; i < hunks->count && found == hunks->count; i++) {
        BUFFER(text);
        hunk_format(hunks, &hunks->items[(index + i) % hunks->count], &text);
        if (regexec(&compiled, text.bytes, 0, NULL, 0) == 0)
            found = (index + i) % hunks->count;
    }
    regfree(&compiled);
    if (found == hunks->count)
        puts("No hunk matches.");
    return found < hunks->count ? found : index;
}

static void decide_rest(struct hunks *hunks, size_t index, enum hunk_choice choice)
{
    for (size_t i = index; i < hunks->count; i++) {
        if (hunks->items[i].choice == HUNK_UNDECIDED)
            hunks->items[i].choice = choice;
    }
}

/* Returns the hunk to ask about next, or count if all are decided. */
static size_t obey(struct hunks *hunks, size_t index, const char *answer)
{
    char key = *answer;
    if (strchr("jJkK", key))
        return neighbour(hunks, index, strchr("jJ", key) ? 1 : -1, strchr("jk", key));
    if (key == 'g' || key == '/')
        return (key == 'g' ? go_to : search)(hunks, index, answer + 1);
    if (key == 's')
        hunk_split(hunks, index);
    if (key == 's' || key == 'p')
        return index;
    if (key == 'e' && hunk_edit(hunks, &hunks->items[index]) < 0) {
        notice("%s", error_message());
        return index;
    }
    if (key != 'e')
        hunks->items[index].choice = strchr("ya", key) ? HUNK_TAKEN : HUNK_LEFT;
    if (strchr("adq", key))
        decide_rest(hunks, key == 'q' ? 0 : index, hunks->items[index].choice);
    size_t next = neighbour(hunks, index, 1, true);
    return next < hunks->count ? next : neighbour(hunks, SIZE_MAX, 1, true);
}

static bool ask_about_mode(struct dialogue *dialogue, struct hunks *hunks,
                           const struct change *change)
{
    output_line(&dialogue->output, COLOUR_BOLD, "mode %o to %o",
                mode_permissions(change->host.mode), mode_permissions(change->mode));
    char key = *ask("", "ynqad");
    dialogue->has_quit = key == 'q';
    if (strchr("adq", key))
        decide_rest(hunks, 0, key == 'a' ? HUNK_TAKEN : HUNK_LEFT);
    return key == 'y' || key == 'a';
}

/* Returns whether anything of the change goes in. */
static bool ask_about_hunks(struct dialogue *dialogue, struct hunks *hunks, struct change *change)
{
    bool mode_differs = mode_permissions(change->mode) != mode_permissions(change->host.mode);
    bool takes_mode = mode_differs && ask_about_mode(dialogue, hunks, change);
    for (size_t index = neighbour(hunks, SIZE_MAX, 1, true); index < hunks->count;) {
        BUFFER(text);
        hunk_format(hunks, &hunks->items[index], &text);
        patch_print_hunks(&dialogue->output, "", &text);
        const char *answer =
            ask(text_format("(%zu/%zu) ", index + 1, hunks->count), keys_for(hunks, index));
        dialogue->has_quit = *answer == 'q';
        index = obey(hunks, index, answer);
    }
    BUFFER(result);
    hunks_result(hunks, &result);
    if (buffers_equal(&result, &hunks->old.text) && !takes_mode)
        return false;
    if (buffers_equal(&result, &hunks->new.text) && takes_mode == mode_differs)
        return true;
    change->content = buffer_keep(&result);
    change->mode = takes_mode ? change->mode : S_IFREG | mode_permissions(change->host.mode);
    change->partial = true;
    change->host_is_base = change->base && same_host_file(change->base, &change->host, false);
    /* From the old base, the sandbox's version of an edited hunk is a conflict, not a newer edit.
     */
    for (size_t i = 0; i < hunks->count; i++)
        change->host_is_base &= !hunks->items[i].edited;
    return true;
}

static bool ask_about(struct dialogue *dialogue, const struct row *row)
{
    putchar('\n');
    row_print(&dialogue->output, "", row, false);
    CLEANUP(hunks_release) struct hunks hunks = {0};
    if (!row_is_tree(row) && hunks_read(&hunks, row->set, row->anchor))
        return ask_about_hunks(dialogue, &hunks, row->anchor);
    return ask_about_whole(dialogue, row);
}

static bool ask_about_item(struct dialogue *dialogue, const struct item *item)
{
    putchar('\n');
    item_print(&dialogue->output, "", item);
    for (char key = 'p';; key = *ask("", "ynqp")) {
        dialogue->has_quit = key == 'q';
        if (key != 'p')
            return key == 'y';
        if (item_print_files(&dialogue->output, item) < 0)
            continue; /* it has said why */
    }
}

size_t ask_about_changes(const struct rows *rows, struct incoming *incoming)
{
    struct dialogue dialogue = {.output = {stdout, true, colour_wanted(STDOUT_FILENO)}};
    size_t declined = 0;
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->members[0]->verdict != VERDICT_APPROVED)
            continue;
        bool accepted = !dialogue.has_quit && ask_about(&dialogue, row);
        for (size_t i = 0; i < row->count && !accepted; i++) {
            struct change *origin = change_shown_as_rename(row->members[i]);
            row->members[i]->verdict = VERDICT_UNSELECTED;
            if (origin)
                origin->verdict = VERDICT_UNSELECTED;
        }
        declined += accepted ? row->anchor->partial : row->count;
    }
    ITEMS_FOR_EACH(item, incoming) {
        if (item->verdict != VERDICT_APPROVED ||
            (!dialogue.has_quit && ask_about_item(&dialogue, item)))
            continue;
        item->verdict = VERDICT_UNSELECTED;
        incoming_settle(incoming);
        declined++;
    }
    return declined;
}
