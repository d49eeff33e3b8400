/* See staging.h. Here "" means that a side has staged nothing at a path. */
#include "staging.h"

#include "sentry/host/git/index.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct merge {
    const struct incoming_checkout *checkout;
    bool takes_guests;
    bool is_guess;
    struct git_table moved; /* the paths that HEAD's move changes */
    struct git_table *lost;
};

/* What the host's commit has at the path, before its move or after. */
static const char *committed(const struct merge *merge, const char *path, bool after)
{
    const struct git_entry *entry = git_table_find(&merge->moved, path);
    if (entry)
        return after ? entry->value : entry->before;
    entry = git_table_find(&merge->checkout->host->staged, path);
    return entry ? entry->before : NULL;
}

static const char *choose(const struct merge *merge, const char *path, const char *head)
{
    const char *base = git_table_value(&merge->checkout->base->staged, path);
    const char *host = git_table_value(&merge->checkout->host->staged, path);
    const struct git_entry *entry = git_table_find(&merge->checkout->guest->staged, path);
    const char *guest = entry ? entry->value : "";
    bool is_moved = git_table_find(&merge->moved, path);
    if (!merge->takes_guests && !text_equal(guest, base))
        guest = is_moved ? "" : base;
    if (text_equal(guest, host) || (text_equal(guest, base) && (*guest || !is_moved)))
        return host;
    bool host_has_own = *host && !text_equal(host, base) && !text_equal(host, head);
    if (!*guest && host_has_own && !is_moved)
        return host;
    /* Staged on top of an older commit, it would undo the newer one. */
    bool is_stale = entry && *guest && (merge->is_guess || !text_equal(entry->before, head));
    if (is_stale || (host_has_own && !is_moved)) {
        if (!text_equal(guest, head))
            git_table_add(merge->lost, path, guest, "");
        return is_moved && !host_has_own ? "" : host;
    }
    /* The host's would undo the sandbox's commit. */
    if (host_has_own)
        git_table_add(merge->lost, path, host, "");
    return guest;
}

static const char *marks_after(const struct merge *merge, const char *path, bool is_rewritten)
{
    const char *host = git_table_value(&merge->checkout->host->marks, path);
    const char *guest = git_table_value(&merge->checkout->guest->marks, path);
    if (merge->takes_guests &&
        !text_equal(guest, git_table_value(&merge->checkout->base->marks, path)))
        return guest;
    return is_rewritten && strchr(host, 'N') ? "" : host;
}

/* What a commit has at a path that neither its move nor the host's index mentions. */
static const char *look_up(const struct incoming_repository *repository, const char *commit,
                           const char *path, struct git_table *tree)
{
    struct git_output *output =
        *commit && !tree->count ? GIT(&repository->objects, "ls-tree", "-r", "-z", commit) : NULL;
    if (*commit && !tree->count && !output)
        return NULL;
    struct strings lines = output ? git_output_split(output, '\0') : (struct strings){0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *tab = strchrnul(lines.items[i], '\t');
        const char *id = memrchr(lines.items[i], ' ', tab - lines.items[i]);
        git_table_add(tree, tab + 1, text_format("%.6s%.*s 0", lines.items[i], (int)(tab - id), id),
                      "");
    }
    if (output)
        git_table_sort(tree);
    const char *value = git_table_value(tree, path);
    return *value ? value : GIT_NO_ENTRY;
}

static struct strings paths_to_merge(const struct merge *merge)
{
    const struct incoming_checkout *checkout = merge->checkout;
    struct strings paths = {0};
    if (merge->takes_guests) {
        struct strings marked = git_table_compare(&checkout->base->marks, &checkout->guest->marks);
        paths = git_table_compare(&checkout->base->staged, &checkout->guest->staged);
        strings_extend(&paths, &marked);
    }
    for (size_t i = 0; i < merge->moved.count; i++)
        strings_add(&paths, merge->moved.items[i].name);
    paths_sort(&paths);
    return paths;
}

static void plan_operation(const struct incoming_checkout *checkout, struct git_step step,
                           struct git_steps *steps)
{
    if (!git_table_compare(&checkout->base->operation, &checkout->guest->operation).count)
        return;
    struct strings names =
        git_table_compare(&checkout->host->operation, &checkout->guest->operation);
    step.kind = STEP_OPERATION;
    for (size_t i = 0; i < names.count; i++) {
        const struct git_entry *before = git_table_find(&checkout->host->operation, names.items[i]);
        const struct git_entry *after = git_table_find(&checkout->guest->operation, names.items[i]);
        step.name = names.items[i];
        step.before = before ? text_format("=%s", before->value) : "";
        step.after = after ? text_format("=%s", after->value) : "";
        git_steps_add(steps, step);
    }
}

int staging_plan(const struct incoming_repository *repository,
                 const struct incoming_checkout *checkout, struct git_steps *steps,
                 struct git_table *lost)
{
    const struct git_checkout *host = checkout->host;
    const char *commit = refs_resolve_after(repository, checkout_head_after(checkout));
    struct merge merge = {checkout, checkout->index && checkout->index->verdict == VERDICT_APPROVED,
                          repository->incoming->base.is_guess, .lost = lost};
    struct git_step step = {STEP_ENTRY,
                            checkout->guest->directory,
                            checkout->work_tree,
                            repository->guest->format,
                            "",
                            "",
                            ""};
    struct git_differences found;
    if (git_compare_commits(&repository->objects, step.format, host->commit, commit, &found) < 0)
        return -1;
    for (size_t i = 0; i < found.count; i++)
        git_table_add(&merge.moved, found.items[i].path, found.items[i].after,
                      found.items[i].before);
    git_table_sort(&merge.moved);
    struct strings paths = paths_to_merge(&merge);
    struct git_table tree = {0};
    for (size_t i = 0; i < paths.count; i++) {
        step.name = paths.items[i];
        const char *head = committed(&merge, step.name, true);
        if (!head && !(head = look_up(repository, commit, step.name, &tree)))
            return -1;
        const char *old_head = committed(&merge, step.name, false);
        const char *staged = git_table_value(&host->staged, step.name);
        const char *before = *staged ? staged : old_head ? old_head : head;
        const char *chosen = choose(&merge, step.name, head);
        const char *after = *chosen ? chosen : head;
        step.before = text_format("%s|%s", before, git_table_value(&host->marks, step.name));
        step.after = text_format("%s|%s", after,
                                 text_equal(after, GIT_NO_ENTRY)
                                     ? ""
                                     : marks_after(&merge, step.name, !text_equal(before, after)));
        if (!text_equal(step.before, step.after))
            git_steps_add(steps, step);
    }
    if (merge.takes_guests && checkout->relation == RELATION_TOGETHER)
        plan_operation(checkout, step, steps);
    return 0;
}

/* Of a conflict's stages the last is taken: the others are in the commits that are being merged. */
const char *staging_write_tree(const struct incoming_repository *repository,
                               const struct git_table *entries)
{
    struct git_table plain = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const char *comma = strrchr(entries->items[i].value, ',');
        const char *value = comma ? comma + 1 : entries->items[i].value;
        if (!text_equal(value, GIT_NO_ENTRY))
            git_table_add(&plain, entries->items[i].name,
                          text_format("%.*s0", (int)strlen(value) - 1, value), "");
    }
    const char *index = text_format("%s/index-%d", repository->objects.directory, getpid());
    const struct git git = git_with_variable(&repository->objects, "GIT_INDEX_FILE", index);
    const struct git_output *tree =
        git_index_set_entries(&git, repository->guest->format, &plain) == 0
            ? GIT(&git, "write-tree", "--missing-ok")
            : NULL;
    unlink(index);
    return tree ? text_trim(tree->bytes) : NULL;
}
