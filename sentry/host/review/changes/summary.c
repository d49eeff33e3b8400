/* See summary.h. */
#include "summary.h"

#define NAMES_SHOWN_MAX 3

void summary_add_change(struct summary *summary, const struct changes *set,
                        const struct change *change)
{
    if (change->unread) {
        strings_add(&summary->trees, change_label(set, change));
        return;
    }
    if (!change_is_listed(change))
        return;
    if (change->risk.level == RISK_HELD) {
        bool whole = change->group && change->group->names.inherited.level == RISK_HELD;
        const char *label = change_label(set, whole ? change->group : change);
        const struct strings *held = &summary->held;
        if (!held->count || !text_equal(held->items[held->count - 1], label))
            strings_add(&summary->held, label);
    }
    if (!change->git_directory || change->risk.level == RISK_HELD) {
        summary->counts[change->kind]++;
        strings_add(&summary->files, change_label(set, change));
    } else if (!summary->git) {
        summary->git = "changes to git's settings";
    }
}

int summary_add_changes(struct summary *summary, const struct layer_place *place)
{
    CLEANUP(changes_close) struct changes set;
    if (changes_open(&set, place, SCAN_QUICK) < 0)
        return -1;
    summary->damaged |= set.damaged;
    CHANGES_FOR_EACH(change, &set)
        summary_add_change(summary, &set, change);
    return 0;
}

int summary_add_hidden_edits(struct strings *paths, const struct layer_place *place)
{
    CLEANUP(changes_close) struct changes set;
    if (changes_open(&set, place, SCAN_HIDDEN_EDITS) < 0)
        return -1;
    CHANGES_FOR_EACH(change, &set) {
        if (change->conflict)
            strings_add(paths, change_label(&set, change));
    }
    return changes_retire_numbers(&set);
}

const char *summary_name_some(const struct strings *names)
{
    struct strings shown = {names->items, MIN(names->count, NAMES_SHOWN_MAX)};
    const char *list = strings_join(&shown, ", ");
    size_t rest = names->count - shown.count;
    return rest ? text_format("%.600s and %zu more", list, rest) : text_format("%.600s", list);
}

const char *summary_describe(const struct summary *summary)
{
    struct strings parts = {0};
    for (enum change_kind kind = CHANGE_ADDED; kind <= CHANGE_DELETED; kind++) {
        size_t count = summary->counts[kind];
        if (count)
            strings_add(&parts, text_format("%s %s",
                                            parts.count ? text_format("%zu", count)
                                                        : count_of(count, "file"),
                                            change_kind_name(kind)));
    }
    if (summary->git)
        strings_add(&parts, summary->git);
    if (summary->trees.count)
        strings_add(&parts, text_format("changes in %s", summary_name_some(&summary->trees)));
    return parts.count ? strings_join(&parts, ", ") : NULL;
}

const char *summary_describe_with_names(const struct summary *summary)
{
    const char *text = summary_describe(summary);
    return summary->files.count ? text_format("%s (%s)", text, summary_name_some(&summary->files))
                                : text;
}
