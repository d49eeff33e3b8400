/* See plan.h. */
#include "plan.h"

bool selection_covers(const struct strings *selection, const char *path)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (path_below(path, selection->items[i]))
            return true;
    }
    return false;
}

static bool takes_conflicting_key(const struct key_changes *keys, const char *key)
{
    return keys->take_conflicting &&
           (keys->take_held || git_settings_is_harmless(&keys->host, &keys->guest, key));
}

struct strings plan_keys(const struct key_changes *keys)
{
    struct strings taken = {0};
    for (size_t i = 0; i < keys->harmless.count; i++)
        strings_add(&taken, keys->harmless.items[i]);
    for (size_t i = 0; keys->take_held && i < keys->held.count; i++)
        strings_add(&taken, keys->held.items[i]);
    for (size_t i = 0; i < keys->conflicting.count; i++) {
        if (takes_conflicting_key(keys, keys->conflicting.items[i]))
            strings_add(&taken, keys->conflicting.items[i]);
    }
    paths_sort(&taken);
    return taken;
}

enum verdict plan_remaining_keys(const struct key_changes *keys)
{
    if (keys->held.count && !keys->take_held)
        return VERDICT_HELD;
    for (size_t i = 0; i < keys->conflicting.count; i++) {
        if (!takes_conflicting_key(keys, keys->conflicting.items[i]))
            return VERDICT_CONFLICT;
    }
    return VERDICT_DONE;
}

static bool is_named(const struct change *change, const struct choices *choices)
{
    return selection_covers(&choices->selected, change->path) ||
           selection_covers(&choices->risky, change->path) ||
           selection_covers(&choices->overwrite, change->path);
}

/* By the index of each unit's node. To name a file in a renamed directory is to name the rename. */
static bool *find_named_units(const struct changes *set, const struct choices *choices)
{
    bool *units = allocate(set->count, sizeof *units);
    bool *below = allocate(set->count, sizeof *below);
    CHANGES_FOR_EACH_REVERSED(change, set) {
        bool named = change->kind != CHANGE_NONE && is_named(change, choices);
        if (change->unit && (named || (below[change->index] && change->origin)))
            units[change_unit(change)->index] = true;
        if (change->parent)
            below[change->parent->index] |= named || below[change->index];
    }
    return units;
}

/* A file that is in use is overwritten only by its own name, not by a directory's. */
static bool is_overwritten(const struct change *change, const struct choices *choices)
{
    bool (*covers)(const struct strings *, const char *) =
        change->in_use ? strings_contain : selection_covers;
    return covers(&choices->overwrite, change->path) ||
           (change->database && covers(&choices->overwrite, change->database->path));
}

static enum verdict decide(struct change *change, const struct choices *choices, bool unit_is_named)
{
    bool risky = selection_covers(&choices->risky, change->path) ||
                 (change->kind == CHANGE_DELETED && change->renamed_to &&
                  selection_covers(&choices->risky, change->renamed_to->path));
    bool overwrite = is_overwritten(change, choices);
    if (!unit_is_named && !is_named(change, choices))
        return VERDICT_UNSELECTED;
    if (change->kind == CHANGE_NONE)
        return VERDICT_DONE;
    if (change->masked)
        return VERDICT_MASKED;
    change->reason = change->unreadable;
    if (change->unreadable)
        return VERDICT_FAILED;
    if (change->keys) {
        change->keys->take_held = risky;
        change->keys->take_conflicting = overwrite;
        return plan_keys(change->keys).count ? VERDICT_APPROVED : plan_remaining_keys(change->keys);
    }
    if (change->risk.level == RISK_HELD &&
        (!risky || S_ISCHR(change->mode) || S_ISBLK(change->mode)))
        return VERDICT_HELD;
    return change->conflict && !overwrite ? VERDICT_CONFLICT : VERDICT_APPROVED;
}

static bool is_copy_of(struct changes *set, const struct change *copy, const struct change *gone)
{
    if (gone->kind != CHANGE_DELETED || gone->verdict != VERDICT_APPROVED || gone->renamed_to ||
        !S_ISREG(gone->host.mode) || gone->host.size != copy->upper.size)
        return false;
    CLOSED int guest = tree_open_file(&set->upper, copy->path);
    CLOSED int host = tree_open_file(&set->host, gone->path);
    return guest >= 0 && host >= 0 && file_equal(host, guest) == 1;
}

/* A move by copy and removal leaves no record, and would lose the file if only the removal went in.
 */
static void join_moves_by_copy(struct changes *set)
{
    CHANGES_FOR_EACH(copy, set) {
        if ((copy->verdict != VERDICT_HELD && copy->verdict != VERDICT_CONFLICT) || copy->origin ||
            !S_ISREG(copy->mode) || !copy->upper.size || copy->names.dispensable)
            continue;
        CHANGES_FOR_EACH(gone, set) {
            if (is_copy_of(set, copy, gone))
                change_join(copy, gone);
        }
    }
}

void plan_decide(struct changes *set, const struct choices *choices)
{
    const bool *units = find_named_units(set, choices);
    CHANGES_FOR_EACH(change, set)
        change->verdict =
            decide(change, choices, change->unit && units[change_unit(change)->index]);
    join_moves_by_copy(set);
}

void plan_narrow(struct changes *set, const struct strings *selection)
{
    CHANGES_FOR_EACH(change, set) {
        const struct change *other = change->origin ? change->origin : change->renamed_to;
        if (!selection_covers(selection, change->path) &&
            !(other && selection_covers(selection, other->path)))
            change->verdict = VERDICT_UNSELECTED;
    }
}

/* Returns whether that is news. */
static bool postpone(struct change *change, const char *reason)
{
    if (change->verdict != VERDICT_APPROVED)
        return false;
    change->verdict = VERDICT_WAITING;
    change->reason = reason;
    return true;
}

static bool host_directory_empties(const struct changes *set, const struct change *directory)
{
    for (size_t i = directory->index + 1; i < directory->end; i = set->items[i]->end) {
        if (set->items[i]->host.mode && set->items[i]->verdict != VERDICT_APPROVED)
            return false;
    }
    return true;
}

/* A masked file never goes in, and a package works without its author's editor settings. */
static bool holds_up_its_unit(const struct change *change)
{
    enum verdict verdict = change->verdict;
    if (verdict == VERDICT_APPROVED || verdict == VERDICT_DONE || change->masked ||
        (verdict == VERDICT_HELD && change->names.dispensable && !change->origin))
        return false;
    return change_is_listed(change) || verdict == VERDICT_FAILED;
}

/* waits has, by the index of each unit's node, why that unit cannot go in. */
static void find_waiting_units(const struct changes *set, const char **waits)
{
    CHANGES_FOR_EACH(change, set) {
        const struct change *unit = change_unit(change);
        if (unit && !waits[unit->index] && holds_up_its_unit(change))
            waits[unit->index] =
                text_format("it goes in together with %s", path_quote(change_label(set, change)));
    }
}

/* Why nothing below the node can go in, or NULL. */
static const char *bar_of(const struct change *change, const char *unit_waits)
{
    if (!S_ISDIR(change->mode) || S_ISDIR(change->host.mode) || change->verdict == VERDICT_APPROVED)
        return NULL;
    if (change_replaces_type(change))
        return "its directory replaces a file, and that change did not go in";
    return change->verdict == VERDICT_FAILED ? change->reason : unit_waits;
}

static bool postpone_dependents(struct changes *set, const char **waits, const char **bars)
{
    bool news = false;
    CHANGES_FOR_EACH(change, set) {
        const char *unit_waits = change->unit ? waits[change_unit(change)->index] : NULL;
        const char *bar = change->parent ? bars[change->parent->index] : NULL;
        if (unit_waits || bar)
            news |= postpone(change, unit_waits ? unit_waits : bar);
        /* An unchanged copy of a database is still what the sandbox's log belongs to. */
        if (unit_waits && change->verdict == VERDICT_DONE && change->kind == CHANGE_NONE)
            change->verdict = VERDICT_UNSELECTED;
        bars[change->index] = bar ? bar : bar_of(change, unit_waits);
    }
    CHANGES_FOR_EACH_REVERSED(change, set) {
        if (S_ISDIR(change->host.mode) && !S_ISDIR(change->mode) &&
            !host_directory_empties(set, change))
            news |= postpone(change, "the directory that it replaces keeps some files");
    }
    return news;
}

void plan_settle(struct changes *set)
{
    const char **waits = allocate(set->count, sizeof *waits);
    const char **bars = allocate(set->count, sizeof *bars);
    do
        find_waiting_units(set, waits);
    while (postpone_dependents(set, waits, bars));
    CHANGES_FOR_EACH(change, set)
        change->has_work = false;
    CHANGES_FOR_EACH_REVERSED(change, set) {
        if (change->kind == CHANGE_ADDED && change->has_work)
            change->verdict = VERDICT_APPROVED;
        else if (change->kind == CHANGE_ADDED && change->changed_below)
            postpone(change, "nothing in it goes in");
        change->has_work |= change->verdict == VERDICT_APPROVED;
        if (change->parent)
            change->parent->has_work |= change->has_work;
    }
}

/* Without its new name, a rename would be a deletion; a database is nothing without its logs. */
static void discard_other_halves(struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->verdict != VERDICT_DONE)
            continue;
        if (change->database)
            change->database->verdict = VERDICT_DONE;
        struct change *origin = change->origin;
        bool can_return = origin && origin->kind == CHANGE_DELETED && origin->renamed_to == change;
        for (const struct change *above = origin; can_return && above; above = above->parent)
            can_return = !above->mode || S_ISDIR(above->mode);
        if (can_return)
            origin->verdict = VERDICT_DONE;
    }
    CHANGES_FOR_EACH(change, set) {
        if (change->database && change->database->verdict == VERDICT_DONE)
            change->verdict = VERDICT_DONE;
    }
}

int plan_discard(struct changes *set, const struct strings *selection)
{
    CHANGES_FOR_EACH(change, set) {
        if (!selection_covers(selection, change->path))
            continue;
        change->verdict = VERDICT_DONE;
        if (change->parent && change->parent->verdict == VERDICT_DONE)
            continue;
        for (const struct change *above = change->parent; above; above = above->parent) {
            if (change_replaces_type(above) && !S_ISDIR(above->mode))
                return error_set("cannot bring back %s: a file has replaced %s, so discard that",
                                 change->path, above->path);
        }
    }
    discard_other_halves(set);
    /* To bring back a file is to bring back the directories above it. */
    CHANGES_FOR_EACH_REVERSED(change, set) {
        if (change->verdict == VERDICT_DONE && change->host.mode && change->parent &&
            !change->parent->mode)
            change->parent->verdict = VERDICT_DONE;
    }
    return 0;
}
