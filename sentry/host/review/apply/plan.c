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

static enum verdict decide(struct change *change, const struct choices *choices)
{
    bool risky = selection_covers(&choices->risky, change->path);
    bool overwrite = selection_covers(&choices->overwrite, change->path);
    if (!risky && !overwrite && !selection_covers(&choices->selected, change->path))
        return VERDICT_UNSELECTED;
    if (change->kind == CHANGE_NONE)
        return VERDICT_DONE;
    if (change->masked)
        return VERDICT_MASKED;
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

void plan_decide(struct changes *set, const struct choices *choices)
{
    CHANGES_FOR_EACH(change, set)
        change->verdict = decide(change, choices);
}

static void postpone(struct change *change, const char *reason)
{
    if (change->verdict == VERDICT_APPROVED) {
        change->verdict = VERDICT_WAITING;
        change->reason = reason;
    }
}

/* Half of a commit or of a gc would lose refs. New objects harm nothing, and allow a merge. */
void plan_wait_for_git(struct change *change)
{
    bool harmless = change->keys || (change->kind == CHANGE_ADDED &&
                                     (change_is_git_object(change) || S_ISDIR(change->mode)));
    if (change->git_common && change->git_common->git_blocked && !harmless)
        postpone(change, "git's history goes in whole or not at all");
}

static void settle_git(struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->git_common && change->verdict == VERDICT_CONFLICT && !change->keys)
            change->git_common->git_blocked = true;
    }
    CHANGES_FOR_EACH(change, set)
        plan_wait_for_git(change);
}

static bool host_directory_empties(const struct changes *set, const struct change *directory)
{
    for (size_t i = directory->index + 1; i < directory->end; i = set->items[i]->end) {
        if (set->items[i]->host.mode && set->items[i]->verdict != VERDICT_APPROVED)
            return false;
    }
    return true;
}

void plan_settle(struct changes *set)
{
    settle_git(set);
    CHANGES_FOR_EACH(change, set) {
        if (!S_ISDIR(change->mode) || !change_replaces_type(change) ||
            change->verdict == VERDICT_APPROVED)
            continue;
        CHANGES_FOR_RANGE(below, set, change->index + 1, change->end)
            postpone(below, "its directory replaces a file, and that change did not go in");
    }
    CHANGES_FOR_EACH_REVERSED(change, set) {
        if (S_ISDIR(change->host.mode) && !S_ISDIR(change->mode) &&
            !host_directory_empties(set, change))
            postpone(change, "the directory that it replaces keeps some files");
        if (change->kind == CHANGE_ADDED && change->has_work)
            change->verdict = VERDICT_APPROVED;
        else if (change->kind == CHANGE_ADDED && change->changed_below)
            postpone(change, "nothing in it goes in");
        change->has_work |= change->verdict == VERDICT_APPROVED;
        if (change->parent)
            change->parent->has_work |= change->has_work;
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
    return 0;
}
