/* See git_history.h. Whatever cannot be read is left as a plain change of files. */
#include "git_history.h"

#include <git2.h>
#include <git2/odb_backend.h>
#include <stdlib.h>
#include <string.h>

#define REF_BYTES_MAX 4096
#define PACKED_REFS_BYTES_MAX (64 * MIB)
#define INDEX_BYTES_MAX (256 * MIB)
#define REFS_WITH_COMMITS_MAX 100
/* How far the host may have moved on since the guest last refreshed its index. */
#define INDEX_COMMITS_MAX 50

struct history {
    struct changes *set;
    const struct change *common;
    struct strings packed[SIDE_GUEST + 1]; /* "NAME ID", sorted */
    git_repository *objects;               /* NULL if they cannot be read */
};

static void stop_library(void)
{
    git_libgit2_shutdown();
}

void git_library_start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    if (git_libgit2_init() < 0 || atexit(stop_library) != 0)
        fail("cannot start libgit2");
}

static const char *side_path(const struct changes *set, enum side side, const char *path)
{
    const char *root =
        side == SIDE_HOST ? set->place.host : path_join(set->place.directory, OVERLAY_UPPER);
    return path_join(root, path);
}

/* libgit2 opens objects by path, and would follow a symlink among them. */
static bool upper_objects_are_plain(const struct changes *set, const char *path)
{
    const struct change *objects = changes_find(set, path);
    if (!objects || !S_ISDIR(objects->upper.mode))
        return false;
    CHANGES_FOR_RANGE(change, set, objects->index, objects->end) {
        if (change->upper.mode && !S_ISREG(change->upper.mode) && !S_ISDIR(change->upper.mode))
            return false;
    }
    return true;
}

static void add_objects(git_odb *database, const char *directory, int priority)
{
    git_odb_backend *backend;
    if (git_odb_backend_loose(&backend, directory, -1, 0, 0, 0) == 0)
        git_odb_add_backend(database, backend, priority);
    if (git_odb_backend_pack(&backend, directory) == 0)
        git_odb_add_backend(database, backend, priority);
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct strings read_packed_refs(struct history *history, enum side side)
{
    BUFFER(content);
    changes_read(history->set, side, path_child(history->common->path, "packed-refs"),
                 PACKED_REFS_BYTES_MAX, &content);
    struct strings lines = strings_split(buffer_string(&content), '\n');
    struct strings refs = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const char *space = strchr(line, ' ');
        if (space && *line != '#')
            strings_add(&refs, text_format("%s %.*s", space + 1, (int)(space - line), line));
    }
    if (refs.count)
        qsort(refs.items, refs.count, sizeof *refs.items, compare_lines);
    return refs;
}

static struct history history_open(struct changes *set, const struct change *common)
{
    struct history history = {.set = set, .common = common};
    history.packed[SIDE_HOST] = read_packed_refs(&history, SIDE_HOST);
    history.packed[SIDE_GUEST] = read_packed_refs(&history, SIDE_GUEST);
    git_library_start();
    git_odb *database;
    if (git_odb_new(&database) < 0)
        return history;
    const char *objects = path_child(common->path, "objects");
    if (S_ISDIR(tree_type(&set->host, objects)))
        add_objects(database, side_path(set, SIDE_HOST, objects), 2);
    if (upper_objects_are_plain(set, objects))
        add_objects(database, side_path(set, SIDE_GUEST, objects), 1);
    git_repository_wrap_odb(&history.objects, database);
    git_odb_free(database);
    return history;
}

static void history_close(struct history *history)
{
    git_repository_free(history->objects);
}

static int compare_with_line(const void *prefix, const void *line)
{
    return strncmp(prefix, *(const char *const *)line, strlen(prefix));
}

/* name is a path within the common directory. */
static const char *read_ref(struct history *history, enum side side, const char *name)
{
    const char *path = path_child(history->common->path, name);
    BUFFER(content);
    if (S_ISREG(changes_type(history->set, side, path)) &&
        changes_read(history->set, side, path, REF_BYTES_MAX, &content) == 0)
        return text_trim(buffer_string(&content));
    const struct strings *packed = &history->packed[side];
    const char *prefix = text_format("%s ", name);
    const char *const *line = packed->count ? bsearch(prefix, packed->items, packed->count,
                                                      sizeof *packed->items, compare_with_line)
                                            : NULL;
    return line ? *line + strlen(prefix) : NULL;
}

static bool parse_id(const char *text, git_oid *id)
{
    return text && strlen(text) == GIT_OID_HEXSZ && git_oid_fromstr(id, text) == 0;
}

static bool read_head(struct history *history, enum side side, const struct change *directory,
                      git_oid *id)
{
    const char *name = path_child(path_below(directory->path, history->common->path), "HEAD");
    const char *value = read_ref(history, side, name);
    const char *branch = value ? text_after(value, "ref: ") : NULL;
    return parse_id(branch ? read_ref(history, side, branch) : value, id);
}

static void add_commit(struct history *history, const git_oid *id, struct strings *commits)
{
    git_commit *commit;
    if (git_commit_lookup(&commit, history->objects, id) < 0)
        return;
    const char *subject = git_commit_summary(commit);
    strings_add(commits, text_format("%s %.200s", git_oid_tostr_s(id), subject ? subject : ""));
    git_commit_free(commit);
}

static void list_commits(struct history *history, struct ref_change *ref)
{
    git_oid after;
    git_oid before;
    git_oid id;
    git_revwalk *walk;
    if (!history->objects || !parse_id(ref->after, &after) ||
        git_revwalk_new(&walk, history->objects) < 0)
        return;
    if (parse_id(ref->before, &before)) {
        ref->rewinds = git_graph_descendant_of(history->objects, &after, &before) == 0;
        git_revwalk_hide(walk, &before);
    } else if (read_head(history, SIDE_HOST, history->common, &before)) {
        git_revwalk_hide(walk, &before);
    }
    if (git_revwalk_push(walk, &after) == 0) {
        for (size_t i = 0; i < GIT_COMMITS_MAX && git_revwalk_next(&id, walk) == 0; i++)
            add_commit(history, &id, &ref->commits);
    }
    git_revwalk_free(walk);
}

static struct strings touched_refs(struct history *history)
{
    struct strings names = {0};
    const struct change *common = history->common;
    CHANGES_FOR_RANGE(change, history->set, common->index, common->end) {
        if (change->git_common != common || change->kind == CHANGE_NONE)
            continue;
        if (name_matches_any(change_git_path(change), "HEAD refs/*"))
            strings_add(&names, path_below(change->path, common->path));
        if (!text_equal(change_git_path(change), "packed-refs"))
            continue;
        for (enum side side = SIDE_HOST; side <= SIDE_GUEST; side++) {
            for (size_t i = 0; i < history->packed[side].count; i++) {
                const char *line = history->packed[side].items[i];
                strings_add(&names, text_copy(line, strcspn(line, " ")));
            }
        }
    }
    paths_sort(&names);
    return names;
}

static struct ref_change read_both(struct history *history, const char *name)
{
    return (struct ref_change){.name = name,
                               .before = read_ref(history, SIDE_HOST, name),
                               .after = read_ref(history, SIDE_GUEST, name)};
}

static bool ref_moves(const struct ref_change *ref)
{
    return !text_equal(ref->before ? ref->before : "", ref->after ? ref->after : "");
}

struct ref_changes git_history_refs(struct changes *set, const struct change *common)
{
    CLEANUP(history_close) struct history history = history_open(set, common);
    struct strings names = touched_refs(&history);
    struct ref_changes refs = {0};
    for (size_t i = 0; i < names.count; i++) {
        struct ref_change ref = read_both(&history, names.items[i]);
        if (!ref_moves(&ref))
            continue;
        if (refs.count < REFS_WITH_COMMITS_MAX)
            list_commits(&history, &ref);
        refs.items = grow(refs.items, refs.count, sizeof *refs.items);
        refs.items[refs.count++] = ref;
    }
    return refs;
}

static bool host_packed_after(struct changes *set, const struct change *ref)
{
    struct statx packed;
    if (tree_stat(&set->host, path_child(ref->git_common->path, "packed-refs"), &packed) < 0)
        return false;
    struct timespec written = ref->upper.changed;
    return packed.stx_ctime.tv_sec != written.tv_sec ? packed.stx_ctime.tv_sec > written.tv_sec
                                                     : packed.stx_ctime.tv_nsec >= written.tv_nsec;
}

void git_history_judge_new_ref(struct changes *set, struct change *change)
{
    if (!host_packed_after(set, change))
        return;
    CLEANUP(history_close) struct history history = history_open(set, change->git_common);
    struct ref_change ref = read_both(&history, path_below(change->path, change->git_common->path));
    if (ref_moves(&ref))
        list_commits(&history, &ref);
    if (ref.rewinds)
        change->conflict = "the host has moved it since";
}

static void index_free(git_index **index)
{
    git_index_free(*index);
}

static bool same_entries(git_index *one, git_index *other)
{
    size_t count = git_index_entrycount(one);
    for (size_t i = 0; i < count && count == git_index_entrycount(other); i++) {
        const git_index_entry *left = git_index_get_byindex(one, i);
        const git_index_entry *right = git_index_get_byindex(other, i);
        if (!text_equal(left->path, right->path) || left->mode != right->mode ||
            !git_oid_equal(&left->id, &right->id) ||
            GIT_INDEX_ENTRY_STAGE(left) != GIT_INDEX_ENTRY_STAGE(right) ||
            ((left->flags_extended ^ right->flags_extended) & GIT_INDEX_ENTRY_EXTENDED_FLAGS))
            return false;
    }
    return count == git_index_entrycount(other);
}

static bool index_is_commit(git_index *index, const git_commit *commit)
{
    git_tree *tree = NULL;
    CLEANUP(index_free) git_index *clean = NULL;
    bool same = git_commit_tree(&tree, commit) == 0 && git_index_new(&clean) == 0 &&
                git_index_read_tree(clean, tree) == 0 && same_entries(index, clean);
    git_tree_free(tree);
    return same;
}

/* Whether the index holds just the tree of one of the last commits. */
static bool stages_nothing(struct history *history, git_index *index, git_oid id, size_t commits)
{
    git_commit *commit;
    for (; commits && git_commit_lookup(&commit, history->objects, &id) == 0; commits--) {
        bool same = index_is_commit(index, commit);
        const git_oid *parent = git_commit_parent_id(commit, 0);
        if (parent)
            id = *parent;
        git_commit_free(commit);
        if (same || !parent)
            return same;
    }
    return false;
}

static void judge_index_conflict(struct changes *set, struct change *change, git_index *host,
                                 git_index *guest)
{
    CLEANUP(history_close) struct history history = history_open(set, change->git_common);
    git_oid host_head;
    git_oid guest_head;
    if (!history.objects || !read_head(&history, SIDE_HOST, change->git_directory, &host_head) ||
        !read_head(&history, SIDE_GUEST, change->git_directory, &guest_head))
        return;
    /* If the host moved its branch too, that ref is in conflict, and keeps the index out. */
    if (!git_oid_equal(&host_head, &guest_head)) {
        if (stages_nothing(&history, host, host_head, 1))
            change->conflict = NULL;
    } else if (stages_nothing(&history, guest, host_head, INDEX_COMMITS_MAX)) {
        change->kind = CHANGE_NONE;
    }
}

void git_history_judge_index(struct changes *set, struct change *index)
{
    if (!S_ISREG(index->mode) || !S_ISREG(index->host.mode) ||
        index->upper.size > (int64_t)INDEX_BYTES_MAX)
        return;
    git_library_start();
    CLEANUP(index_free) git_index *host = NULL;
    CLEANUP(index_free) git_index *guest = NULL;
    if (git_index_open(&host, side_path(set, SIDE_HOST, index->path)) < 0 ||
        git_index_open(&guest, side_path(set, SIDE_GUEST, index->path)) < 0)
        return;
    if (same_entries(host, guest))
        index->kind = CHANGE_NONE;
    else if (index->conflict)
        judge_index_conflict(set, index, host, guest);
}
