/* Building rows, and printing them as text. See rows.h. */
#include "rows.h"

#include "sentry/host/review/apply/plan.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *heading;
    enum colour colour;
} SECTIONS[SECTION_TOTAL] = {
    [SECTION_FAILED] = {"Failed, and still in the overlay:", COLOUR_RED},
    [SECTION_HELD] = {"Held, because they can run outside the sandbox (apply --allow-risky PATH):",
                      COLOUR_RED},
    [SECTION_FLAGGED] = {"Worth a close look; apply takes them:", COLOUR_YELLOW},
    [SECTION_CONFLICT] = {"In conflict (apply --overwrite PATH takes the sandbox's, discard PATH "
                          "keeps the host's, apply --markers PATH writes out both):",
                          COLOUR_RED},
    [SECTION_WAITING] = {"Waiting for another change:", COLOUR_YELLOW},
    [SECTION_MASKED] = {"Masked, and never applied (discard PATH):", COLOUR_YELLOW},
    [SECTION_IGNORED] = {"Ignored by git; apply takes them (diff --all prints them):", COLOUR_BOLD},
    [SECTION_PLAIN] = {"Changes:", COLOUR_BOLD},
    [SECTION_GIT] = {"Git's settings and other files:", COLOUR_BOLD},
};

static enum section section_of(const struct change *change)
{
    enum verdict verdict = change->verdict;
    if (change->keys && verdict == VERDICT_APPROVED)
        verdict = plan_remaining_keys(change->keys);
    switch (verdict) {
    case VERDICT_FAILED:
        return SECTION_FAILED;
    case VERDICT_HELD:
        return SECTION_HELD;
    case VERDICT_CONFLICT:
        return SECTION_CONFLICT;
    case VERDICT_WAITING:
        return SECTION_WAITING;
    case VERDICT_MASKED:
        return SECTION_MASKED;
    default:
        if (change->risk.level != RISK_NONE)
            return SECTION_FLAGGED;
        if (change->ignored)
            return SECTION_IGNORED;
        return change->git_directory ? SECTION_GIT : SECTION_PLAIN;
    }
}

const char *change_explain(const struct change *change)
{
    switch (section_of(change)) {
    case SECTION_FAILED:
    case SECTION_WAITING:
        return change->reason;
    case SECTION_CONFLICT:
        return change->conflict;
    case SECTION_MASKED:
        if (change->conflict && change->host.mode && change->upper.size)
            return "the host has changed it too, and a masked file is not merged; "
                   "interpose run -- cat prints the sandbox's";
        return change->host.mode ? "the host's file stays as it is" : "a copy of a masked file";
    default:
        return change->risk.reason;
    }
}

/* The outermost renamed directory that the file moved with, unedited; or else the file. */
static struct change *moved_with(struct change *change)
{
    const struct change *origin = change_shown_as_rename(change);
    if (!origin || (S_ISREG(change->mode) &&
                    (change->upper.size != origin->host.size ||
                     change->upper.modified.tv_sec != origin->host.modified.seconds ||
                     change->upper.modified.tv_nsec != origin->host.modified.nanoseconds)))
        return change;
    while (change->parent->origin && change->parent->origin == change->origin->parent &&
           change_renamed_from(change->parent) &&
           text_equal(path_name(change->path), path_name(change->origin->path)))
        change = change->parent;
    return change;
}

static struct change *anchor_of(struct change *change, enum section section)
{
    struct change *group = change->group;
    if (change->keys || section == SECTION_MASKED)
        return change;
    if (group && change->risk.level == RISK_HELD)
        return group->names.inherited.level == RISK_HELD ? group : change;
    if (change->git_directory && (section == SECTION_GIT || section == SECTION_WAITING))
        return change->git_directory;
    if (group)
        return group;
    return section == SECTION_PLAIN || section == SECTION_WAITING ? moved_with(change) : change;
}

static struct row *row_for(struct rows *rows, struct changes *set, struct change *change)
{
    enum section section = section_of(change);
    struct change *anchor = anchor_of(change, section);
    /* Rows are made in the set's order, so the anchor's come after all that lie before it. */
    for (size_t i = rows->count; anchor != change && i-- > 0;) {
        struct row *row = &rows->items[i];
        if (row->set != set || row->members[0]->index < anchor->index)
            break;
        if (row->anchor == anchor && row->section == section)
            return row;
    }
    rows->items = grow(rows->items, rows->count, sizeof *rows->items);
    rows->items[rows->count] = (struct row){.set = set, .section = section, .anchor = anchor};
    return &rows->items[rows->count++];
}

struct rows rows_build(struct changes *sets, size_t count, bool remaining)
{
    struct rows found = {0};
    for (struct changes *set = sets; set < sets + count; set++) {
        CHANGES_FOR_EACH(change, set) {
            if (!(change_is_listed(change) || change->verdict == VERDICT_FAILED) ||
                change->verdict == VERDICT_UNSELECTED ||
                (change->renamed_to && change_shown_as_rename(change->renamed_to) == change) ||
                (remaining && change->verdict == VERDICT_DONE))
                continue;
            struct row *row = row_for(&found, set, change);
            row->members = grow(row->members, row->count, sizeof *row->members);
            row->members[row->count++] = change;
        }
    }
    for (struct row *row = found.items; row < found.items + found.count; row++) {
        if (row->count == 1 && row->members[0]->ignored && !row->anchor->ignored)
            row->anchor = row->members[0];
    }
    struct rows sorted = {allocate(found.count, sizeof *found.items), 0};
    for (enum section section = 0; section < SECTION_TOTAL; section++) {
        for (size_t i = 0; i < found.count; i++) {
            if (found.items[i].section == section)
                sorted.items[sorted.count++] = found.items[i];
        }
    }
    return sorted;
}

bool row_is_tree(const struct row *row)
{
    return row->anchor != row->members[0] || row->count > 1;
}

static const char *count_members(const struct row *row)
{
    size_t counts[CHANGE_DELETED + 1] = {0};
    size_t renamed = 0;
    for (size_t i = 0; i < row->count; i++)
        ++*(change_shown_as_rename(row->members[i]) ? &renamed : &counts[row->members[i]->kind]);
    struct strings parts = {0};
    if (renamed)
        strings_add(&parts, text_format("%s renamed", count_of(renamed, "file")));
    for (enum change_kind kind = CHANGE_ADDED; kind <= CHANGE_DELETED; kind++) {
        if (counts[kind])
            strings_add(&parts, text_format("%s %s", count_of(counts[kind], "file"),
                                            change_kind_name(kind)));
    }
    return strings_join(&parts, ", ");
}

/* Only the guest's values are shown: the host's can hold credentials. */
static void print_keys(const struct output *output, const char *margin,
                       const struct key_changes *keys, const struct strings *list, const char *fate)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *key = list->items[i];
        if (!git_settings_value(&keys->guest, key))
            output_line(output, COLOUR_NONE, "%s      %s: %s is removed", margin, fate, key);
        for (size_t j = 0; j < keys->guest.count; j++) {
            const struct git_setting *entry = &keys->guest.entries[j];
            if (text_equal(entry->key, key))
                output_line(output, COLOUR_NONE, "%s      %s: %s = %s", margin, fate, key,
                            entry->value ? entry->value : "true");
        }
    }
}

void row_print(const struct output *output, const char *margin, const struct row *row,
               bool measured)
{
    const struct change *anchor = row->anchor;
    const char *size = "";
    if (row_is_tree(row))
        size = count_members(row);
    else if (measured)
        size = patch_measure(row->set, anchor);
    const char *reason = change_explain(row->members[0]);
    int letter = toupper(*change_kind_name(anchor->kind ? anchor->kind : CHANGE_MODIFIED));
    const char *label = path_quote(change_label(row->set, anchor));
    const struct change *origin = change_renamed_from(anchor);
    if (origin) {
        letter = 'R';
        label = text_format("%s -> %s", path_quote(change_label(row->set, origin)), label);
    }
    output_line(output, COLOUR_NONE, "%s  %c %s%s%s%s%s", margin, letter, label, *size ? "  " : "",
                size, anchor->merged ? "  (merged with the host's edits)" : "",
                reason ? text_format("  (%s)", reason) : "");
    const struct key_changes *keys = anchor->keys;
    if (keys) {
        print_keys(output, margin, keys, &keys->held, keys->take_held ? "allowed" : "held");
        print_keys(output, margin, keys, &keys->conflicting, "in conflict");
        print_keys(output, margin, keys, &keys->harmless, "harmless");
    }
}

void rows_print(const struct output *output, const char *margin, const struct rows *rows,
                enum section end, bool measured)
{
    for (size_t i = 0; i < rows->count && rows->items[i].section < end; i++) {
        enum section section = rows->items[i].section;
        if (i == 0 || section != rows->items[i - 1].section)
            output_line(output, SECTIONS[section].colour, "%s%s", margin,
                        SECTIONS[section].heading);
        row_print(output, margin, &rows->items[i], measured);
    }
}

static bool print_or_say(const struct output *output, const struct row *row,
                         const struct change *change, bool as_comment)
{
    if (patch_print(output, row->set, change, as_comment) == 0)
        return true;
    output_line(output, COLOUR_RED, "# %s", error_message());
    if (!output->for_person)
        notice("%s", error_message());
    return false;
}

/* Of a repository that is held whole, only these files say what it would run. */
static bool is_worth_a_comment(const struct row *row, const struct change *change)
{
    if (change->risk.level != RISK_HELD)
        return false;
    return !row_is_tree(row) ||
           (change->mode &&
            classify_git_path(path_below(change->path, row->anchor->path), false).level ==
                RISK_HELD);
}

/* What git apply cannot take comes first, as comments. */
static bool print_preamble(const struct output *output, const struct rows *rows)
{
    bool whole = true;
    size_t ignored = 0;
    rows_print(output, "# ", rows, SECTION_PLAIN, false);
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->section == SECTION_GIT) {
            output_line(output, COLOUR_BOLD, "# Git's own files, which a patch cannot carry:");
            row_print(output, "# ", row, false);
        }
        for (size_t i = 0; i < row->count; i++) {
            const struct change *change = row->members[i];
            if (change->ignored)
                ignored++;
            else if (!patch_can_carry(change))
                whole &=
                    !is_worth_a_comment(row, change) || print_or_say(output, row, change, true);
            else if (patch_leaves_out(change))
                output_line(output, COLOUR_NONE, "# Not in the patch: %s, %s",
                            path_quote(change_label(row->set, change)), patch_leaves_out(change));
            else if (change->merged)
                output_line(output, COLOUR_NONE, "# Merged with the host's edits: %s",
                            path_quote(change_label(row->set, change)));
        }
    }
    const char *omission =
        text_format("%s that git ignores; diff --all has everything", count_of(ignored, "file"));
    if (ignored)
        output_line(output, COLOUR_NONE, "# Not in the patch: %s", omission);
    if (ignored && !output->for_person)
        notice("the patch leaves out %s", omission);
    return whole;
}

bool rows_print_patch(const struct output *output, const struct rows *rows)
{
    bool whole = print_preamble(output, rows);
    /* Thousands of installed files would bury the rest, so they follow it. */
    for (int bulky = 0; bulky <= 1; bulky++) {
        for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
            if ((row_is_tree(row) && row->section != SECTION_HELD) != bulky)
                continue;
            for (size_t i = 0; i < row->count; i++) {
                if (patch_can_carry(row->members[i]) && !row->members[i]->ignored)
                    whole &= print_or_say(output, row, row->members[i], false);
            }
        }
    }
    return whole;
}
