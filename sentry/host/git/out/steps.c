/* See steps.h. Neighbours of one kind and directory are taken by one git command. */
#include "steps.h"

#include "sentry/host/git/describe.h"
#include "sentry/host/git/in/copy.h"
#include "sentry/host/git/index.h"
#include "sentry/host/git/layout.h"
#include "sentry/host/git/overlay/durable.h"
#include "sentry/host/review/files/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define HEADER "interpose git steps 1"
#define FIELDS 7
#define REFLOG_MESSAGE "interpose"

struct group {
    struct git git;
    const struct git_step *first, *end;
};

void git_steps_add(struct git_steps *steps, struct git_step step)
{
    steps->items = grow(steps->items, steps->count, sizeof(*steps->items));
    steps->items[steps->count++] = step;
}

static struct git git_for(const struct git_place *place, const struct git_step *step)
{
    return (struct git){git_path(place->common, step->directory),
                        .work_tree = path_is_directory(step->work_tree) ? step->work_tree : "/"};
}

int git_steps_check_locks(const struct git_place *place, const struct git_steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct git_step *step = &steps->items[i];
        if (i && text_equal(step->directory, step[-1].directory))
            continue;
        const char *lock = path_join(git_path(place->common, step->directory), "index.lock");
        if (access(lock, F_OK) < 0)
            continue;
        errno = EBUSY;
        return error_set("another git command is at work; let it end, or remove %s if it has",
                         lock);
    }
    return 0;
}

/* Taking it back leaves an empty repository, in which the user may have done more. */
static int create_repository(const struct group *group)
{
    const struct git_step *step = group->first;
    if (!*step->after)
        return 0;
    const struct git git = {.work_tree = step->work_tree};
    if (!GIT(&git, "init", "--quiet", text_format("--object-format=%s", step->format)))
        return -1;
    return GIT(&group->git, "symbolic-ref", "HEAD", text_after(step->after, GIT_SYMBOLIC)) ? 0 : -1;
}

/* git worktree add would check the files out, and start other programs for that. */
static int create_worktree(const struct group *group)
{
    const char *directory = group->git.directory;
    if (!*group->first->after)
        return 0;
    const char *draft = path_join(path_parent(path_parent(directory)), "worktree.new");
    bool has_reftable = path_is_directory(path_join(path_parent(draft), "reftable"));
    if (tree_remove(AT_FDCWD, draft) < 0 ||
        write_text(path_join(draft, "commondir"), "../..\n") < 0 ||
        write_text(path_join(draft, "gitdir"), text_format("%s/.git\n", group->first->work_tree)) <
            0 ||
        write_text(path_join(draft, "HEAD"), GIT_SYMBOLIC "refs/heads/.invalid\n") < 0 ||
        (has_reftable && write_text(path_join(draft, "reftable/tables.list"), "") < 0) ||
        make_directories(path_parent(directory)) < 0)
        return -1;
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, directory, RENAME_NOREPLACE) < 0)
        return error_set_errno("create", directory);
    return GIT(&group->git, "symbolic-ref", "HEAD", "refs/heads/interpose/none") ? 0 : -1;
}

static int set_entries(const struct group *group)
{
    struct git_table entries = {0};
    struct git_table marks = {0};
    for (const struct git_step *step = group->first; step != group->end; step++) {
        const char *bar = strchr(step->after, '|');
        const char *value = text_copy(step->after, bar - step->after);
        bool is_intent = strchr(bar, 'N');
        git_table_add(&entries, step->name, is_intent ? GIT_NO_ENTRY : value, "");
        if (is_intent ? access(path_join(step->work_tree, step->name), F_OK) == 0
                      : text_ends_with(value, " 0"))
            git_table_add(&marks, step->name, bar + 1, "");
    }
    return git_index_set_entries(&group->git, group->first->format, &entries) < 0
               ? -1
               : git_index_set_marks(&group->git, &marks);
}

/* A file's text follows a "=", since it may be empty. */
static int set_operation(const struct group *group)
{
    for (const struct git_step *step = group->first; step != group->end; step++) {
        const char *path = path_join(group->git.directory, step->name);
        const char *parent = path_real(path_parent(path));
        if (parent && !text_equal(parent, path_parent(path)))
            return error_set("%s is a symlink", path_parent(path));
        if (tree_remove(AT_FDCWD, path) < 0 ||
            (*step->after && write_text(path, step->after + 1) < 0))
            return -1;
        if (!*step->after && strchr(step->name, '/'))
            rmdir(path_parent(path)); /* once it is empty */
    }
    return 0;
}

/* git cannot delete a and create a/b in one transaction. */
static bool makes_way(const struct group *group, const struct git_step *deletion)
{
    for (const struct git_step *step = group->first; !*deletion->after && step != group->end;
         step++) {
        if (*step->after &&
            (path_below(step->name, deletion->name) || path_below(deletion->name, step->name)))
            return true;
    }
    return false;
}

static int set_refs(const struct group *group)
{
    const char *zero = git_zero_id(group->first->format);
    struct strings transactions[2] = {0};
    for (const struct git_step *step = group->first; step != group->end; step++) {
        struct strings *fields = &transactions[!makes_way(group, step)];
        strings_add(fields, text_format("update %s", step->name));
        strings_add(fields, *step->after ? step->after : zero);
        strings_add(fields, *step->before ? step->before : zero);
    }
    for (size_t i = 0; i < ARRAY_SIZE(transactions); i++) {
        if (transactions[i].count && !GIT_FEED(&group->git, &transactions[i], '\0', "update-ref",
                                               "-m", REFLOG_MESSAGE, "--no-deref", "-z", "--stdin"))
            return -1;
    }
    return 0;
}

/* These are the words by which git switch - finds the previous branch. */
static int set_head(const struct group *group)
{
    const struct git_step *step = group->first;
    if (!*step->after)
        return tree_remove(AT_FDCWD, group->git.directory); /* the worktree that a step made */
    const char *from = text_after(step->before, GIT_SYMBOLIC "refs/heads/");
    const char *to = text_after(step->after, GIT_SYMBOLIC "refs/heads/");
    const char *message = text_format("checkout: moving from %s to %s", from ? from : step->before,
                                      to ? to : step->after);
    const char *name = text_after(step->after, GIT_SYMBOLIC);
    const struct git_output *output =
        name ? GIT(&group->git, "symbolic-ref", "-m", message, "HEAD", name)
             : GIT(&group->git, "update-ref", "-m", message, "--no-deref", "HEAD", step->after);
    return output ? 0 : -1;
}

static int drop_stash(const struct git *git, const char *id)
{
    const struct git_output *exists =
        GIT_ASK(git, "rev-parse", "--quiet", "--verify", "refs/stash");
    struct git_table stashes = {0};
    if (!exists || (!exists->status && git_read_reflog(git, "refs/stash", &stashes) < 0))
        return -1;
    for (size_t i = 0; i < stashes.count; i++) {
        if (!text_equal(stashes.items[i].name, id))
            continue;
        const char *entry = text_format("refs/stash@{%zu}", stashes.count - 1 - i);
        const struct git_output *output =
            stashes.count == 1 ? GIT(git, "update-ref", "-d", "refs/stash", id)
                               : GIT(git, "reflog", "delete", "--updateref", "--rewrite", entry);
        return output ? 0 : -1;
    }
    return 0;
}

/*
 * A power cut can keep the ref and lose its reflog entry. git logs only a move, so the ref then
 * takes a detour, whose entry is removed.
 */
static int add_stash(const struct git *git, const char *id, const char *message)
{
    const struct git_output *top = GIT_ASK(git, "rev-parse", "--quiet", "--verify", "refs/stash");
    if (!top)
        return -1;
    bool is_unlogged = text_after(top->bytes, id) != NULL;
    if (is_unlogged &&
        !GIT(git, "update-ref", "--create-reflog", "refs/stash", text_format("%s^", id)))
        return -1;
    if (!GIT(git, "update-ref", "--create-reflog", message, "refs/stash", id))
        return -1;
    return !is_unlogged || GIT(git, "reflog", "delete", "--rewrite", "refs/stash@{1}") ? 0 : -1;
}

static int set_stashes(const struct group *group)
{
    for (const struct git_step *step = group->first; step != group->end; step++) {
        const char *message = text_format("-m%s", *step->name ? step->name : REFLOG_MESSAGE);
        if ((*step->after ? add_stash(&group->git, step->after, message)
                          : drop_stash(&group->git, step->before)) < 0)
            return -1;
    }
    return 0;
}

void git_add_ref_to_sync(const char *directory, const char *name)
{
    const char *common = workspace_git_common(directory);
    const char *top = common && text_after(name, "refs/") ? common : directory;
    durable_add_path(top, name);
    durable_add_path(top, path_join("logs", name));
    durable_add_path(top, "reftable");
}

/* The next kind of step relies on this one, and the overlay lets go after the last. */
static int sync_group(const struct group *group)
{
    const char *directory = group->git.directory;
    for (const struct git_step *step = group->first; step != group->end; step++) {
        if (step->kind == STEP_REF || step->kind == STEP_STASH)
            git_add_ref_to_sync(directory, step->kind == STEP_REF ? step->name : "refs/stash");
        else if (step->kind == STEP_OPERATION)
            durable_add_path(directory, step->name);
    }
    if (group->first->kind <= STEP_WORKTREE) {
        durable_add_directories(directory);
        durable_add_path(path_parent(directory), path_join(path_name(directory), "config"));
    }
    if (group->first->kind != STEP_ENTRY)
        git_add_ref_to_sync(directory, "HEAD");
    return durable_sync(directory);
}

int git_steps_take(const struct git_place *place, const struct git_steps *steps,
                   enum step_kind first, enum step_kind last)
{
    static int (*const takers[STEP_KINDS])(const struct group *) = {
        create_repository, create_worktree, set_entries, set_operation,
        set_refs,          set_head,        set_stashes};
    const struct git_step *end = steps->items + steps->count;
    struct group group = {0};
    for (enum step_kind kind = first; kind <= last; kind++) {
        for (const struct git_step *step = steps->items; step != end; step = group.end) {
            group.first = step;
            for (group.end = step + 1; group.end != end && group.end->kind == step->kind &&
                                       text_equal(group.end->directory, step->directory);)
                group.end++;
            if (step->kind != kind)
                continue;
            struct git git = git_for(place, step);
            if (!group.git.settings.count || !text_equal(git.directory, group.git.directory)) {
                git = git_with_setting(&git, "core.safecrlf", "false");
                if (kind > STEP_WORKTREE && git_disable_drivers(&git) < 0)
                    return -1;
                group.git = git;
            }
            if (takers[kind](&group) < 0 || sync_group(&group) < 0)
                return -1;
        }
    }
    return 0;
}

int git_steps_store(const char *path, const struct git_steps *steps)
{
    struct strings fields = {0};
    for (const struct git_step *step = steps->items; step != steps->items + steps->count; step++) {
        const char *record[FIELDS] = {text_format("%d", step->kind),
                                      step->directory,
                                      step->work_tree,
                                      step->format,
                                      step->name,
                                      step->before,
                                      step->after};
        strings_extend(&fields, &(struct strings){record, FIELDS});
    }
    if (list_file_write(path, HEADER, &fields) < 0)
        return -1;
    durable_add_path(path_parent(path), path_name(path));
    return durable_sync(path_parent(path_parent(path)));
}

static int read_index(const struct git *git, struct git_table *entries)
{
    struct git_output *output = GIT(git, "ls-files", "-z", "--stage");
    if (!output)
        return -1;
    *entries = (struct git_table){0};
    struct strings lines = git_output_split(output, '\0');
    for (size_t i = 0; i < lines.count; i++) {
        const char *tab = strchrnul(lines.items[i], '\t');
        const char *value = text_copy(lines.items[i], tab - lines.items[i]);
        struct git_entry *last = entries->count ? &entries->items[entries->count - 1] : NULL;
        if (last && text_equal(last->name, tab + 1))
            last->value = text_format("%s,%s", last->value, value);
        else
            git_table_add(entries, tab + 1, value, "");
    }
    return 0;
}

/* What the host has now in the step's place, in the step's own form. NULL if anything will do. */
static const char *present_value(const struct git_state *host, const struct git_step *step,
                                 const struct git_table *index)
{
    for (size_t i = 0; i < host->count; i++) {
        const struct git_checkout *checkout =
            git_repository_find(&host->repositories[i], step->directory);
        const struct git_entry *entry;
        if (!checkout)
            continue;
        switch (step->kind) {
        case STEP_ENTRY:
            entry = git_table_find(index, step->name);
            return text_format("%s|%s", entry ? entry->value : GIT_NO_ENTRY,
                               git_table_value(&checkout->marks, step->name));
        case STEP_OPERATION:
            entry = git_table_find(&checkout->operation, step->name);
            return entry ? text_format("=%s", entry->value) : "";
        case STEP_REF:
            return git_table_value(&host->repositories[i].refs, step->name);
        case STEP_HEAD:
            return checkout->head;
        default:
            return NULL;
        }
    }
    return step->after;
}

/* One that was never taken, or has been taken back, is left out. */
int git_steps_load_reverse(const struct git_place *place, const char *path, struct git_steps *steps)
{
    *steps = (struct git_steps){0};
    struct strings fields;
    if (list_file_load(path, HEADER, &fields) < 0)
        return errno == ENOENT ? 0 : -1;
    struct git_state host = git_survey(place);
    if (git_describe_host(place, &host) < 0)
        return -1;
    struct git_table index = {0};
    const char *indexed = NULL;
    for (const char **at = fields.items; at + FIELDS <= fields.items + fields.count; at += FIELDS) {
        struct git_step step = {
            (*at[0] - '0') % STEP_KINDS, at[1], at[2], at[3], at[4], at[6], at[5]};
        const struct git git = git_for(place, &step);
        if (step.kind == STEP_ENTRY && !(indexed && text_equal(indexed, step.directory)) &&
            path_is_directory(git.directory) && read_index(&git, &index) < 0)
            return -1;
        indexed = step.kind == STEP_ENTRY ? step.directory : indexed;
        const char *present = present_value(&host, &step, &index);
        if (present && text_equal(present, step.after))
            continue;
        if (present && !text_equal(present, step.before)) {
            errno = ESTALE;
            return error_set("the host has changed %s%s since",
                             step.kind == STEP_ENTRY ? "what is staged of " : "", step.name);
        }
        git_steps_add(steps, step);
    }
    return git_steps_check_locks(place, steps);
}
