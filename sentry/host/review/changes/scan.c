/*
 * Building the tree of changes: what the guest sees at each path, by the table in
 * docs/overlay-format.md. A host directory is listed only where the guest removed or replaced it.
 */
#include "changes.h"

#include <stdlib.h>
#include <string.h>

struct scan {
    struct changes *set;
    struct strings hidden; /* the paths of the HIDDEN records, sorted */
};

static void collect_hidden(struct scan *scan)
{
    LIST_FOR_EACH(struct overlay_entry, entry, &scan->set->records.entries, link) {
        if (entry->record.kind == OVERLAY_LOWER && (entry->record.flags & OVERLAY_HIDDEN))
            strings_add(&scan->hidden, entry->tail);
    }
    paths_sort(&scan->hidden);
}

/* Adds the first name below directory of each hidden path there. */
static void list_hidden(const struct scan *scan, const char *directory,
                        struct tree_listing *listing)
{
    size_t low = 0;
    for (size_t high = scan->hidden.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (path_compare(scan->hidden.items[middle], directory) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const char *previous = "";
    for (const char *rest;
         low < scan->hidden.count && (rest = path_below(scan->hidden.items[low], directory));
         low++) {
        if (*previous && path_below(rest, previous))
            continue;
        previous = text_copy(rest, strcspn(rest, "/"));
        tree_listing_add(listing, previous, 0);
    }
}

static int read_host(struct changes *set, struct change *change)
{
    struct statx status;
    if (tree_stat(&set->host, change->path, &status) < 0)
        return error_set_errno("examine", path_child(set->place.host, change->path));
    if (status.stx_mode) {
        change->host = overlay_record_for_lower(&status, strlen(change->path));
        change->host.uid = status.stx_uid;
        change->host.gid = status.stx_gid;
        change->host_links = status.stx_nlink;
    }
    return 0;
}

static int read_upper(struct changes *set, struct change *change)
{
    struct statx status;
    if (tree_stat(&set->upper, change->path, &status) < 0)
        return error_set_errno("examine the sandbox's", change->path);
    if (status.stx_mode)
        change->upper = (struct upper_file){
            .mode = status.stx_mode,
            .links = status.stx_nlink,
            .uid = status.stx_uid,
            .gid = status.stx_gid,
            .inode = status.stx_ino,
            .size = (int64_t)status.stx_size,
            .modified = {status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec},
            .changed = {status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec},
            .entry = overlay_journal_find_inode(&set->records, &status),
        };
    return 0;
}

/* A record can make a regular file stand for a special one, and change no other type. */
static mode_t guest_mode(const struct upper_file *upper)
{
    mode_t mode = upper->mode;
    if (upper->entry && (upper->entry->record.flags & OVERLAY_MODE)) {
        mode_t claimed = upper->entry->record.mode;
        bool special =
            S_ISFIFO(claimed) || S_ISSOCK(claimed) || S_ISCHR(claimed) || S_ISBLK(claimed);
        mode = ((special && S_ISREG(mode) ? claimed : mode) & S_IFMT) | (claimed & ALLPERMS);
    }
    /* A socket is a name for something that ended with the sandbox. */
    return S_ISSOCK(mode) ? 0 : mode;
}

static struct change *add_node(struct changes *set, struct change *parent, const char *name)
{
    struct change *change = allocate(1, sizeof *change);
    change->path = parent ? path_child(parent->path, name) : "";
    change->parent = parent;
    change->index = set->count;
    set->items = grow(set->items, set->count, sizeof *set->items);
    set->items[set->count++] = change;
    const struct overlay_entry *base = overlay_journal_find_lower(&set->records, change->path);
    change->base = base ? &base->record : NULL;
    return change;
}

static int read_sides(struct changes *set, struct change *change, mode_t listed_type)
{
    if (!change->parent || S_ISDIR(change->parent->host.mode)) {
        if (read_host(set, change) < 0)
            return -1;
    } else if (set->depth == SCAN_QUICK && !change->base) {
        change->upper.mode = listed_type;
        return 0;
    }
    return !change->parent || S_ISDIR(change->parent->upper.mode) ? read_upper(set, change) : 0;
}

/* In the git directory the guest had a copy of the host's file, with the same mode and time. */
static void see_through_copy(struct change *change)
{
    const struct overlay_record *base = change->base;
    if (!base || base->mode != change->host.mode ||
        memcmp(&base->modified, &change->host.modified, sizeof base->modified) != 0)
        return;
    struct overlay_record *original = allocate(1, sizeof *original);
    *original = change->host;
    original->flags = base->flags;
    change->base = original;
}

static bool is_worth_entering(const struct changes *set, const struct change *change)
{
    if (set->depth == SCAN_HIDDEN_EDITS && !S_ISDIR(change->host.mode) && !change->base)
        return false;
    return set->depth > SCAN_QUICK || !classify_is_dependency_tree(path_name(change->path));
}

static int compare_listed(const void *left, const void *right)
{
    return strcmp(((const struct listed *)left)->name, ((const struct listed *)right)->name);
}

static int list_upper(struct changes *set, const char *path, struct tree_listing *listing)
{
    struct statx status;
    if (tree_list(&set->upper, path, listing) < 0)
        return -1;
    /* A directory can be readable and not searchable. */
    return listing->count
               ? tree_stat(&set->upper, path_child(path, listing->items[0].name), &status)
               : 0;
}

static int list_children(struct scan *scan, struct change *change, bool hidden,
                         struct tree_listing *listing)
{
    struct changes *set = scan->set;
    if (S_ISDIR(change->upper.mode) && list_upper(set, change->path, listing) < 0) {
        change->unreadable = text_format("the sandbox's directory cannot be read: %m");
        listing->count = 0;
        return 0;
    }
    if (S_ISDIR(change->host.mode) && !hidden)
        list_hidden(scan, change->path, listing);
    else if (S_ISDIR(change->host.mode) && tree_list(&set->host, change->path, listing) < 0)
        return error_set_errno("list", path_child(set->place.host, change->path));
    if (S_ISDIR(change->host.mode) && !hidden && set->depth >= SCAN_WHOLE)
        database_list_host_files(set, change->path, listing);
    if (listing->count > 1)
        qsort(listing->items, listing->count, sizeof *listing->items, compare_listed);
    return 0;
}

static int visit(struct scan *scan, struct change *parent, struct listed entry, bool hidden,
                 size_t depth)
{
    struct changes *set = scan->set;
    if (depth > CHANGES_DEPTH_MAX)
        return error_set("the changes under %.200s... are over %d directories deep; remove them "
                         "in the sandbox, or run interpose discard",
                         parent->path, CHANGES_DEPTH_MAX);
    struct change *change = add_node(set, parent, entry.name);
    if (read_sides(set, change, entry.type) < 0)
        return -1;
    hidden |= parent && change->base && (change->base->flags & OVERLAY_HIDDEN);
    const char *in_git = set->place.git ? path_below(change->path, set->place.git) : NULL;
    if (in_git)
        see_through_copy(change);
    if (change->upper.mode)
        change->mode = guest_mode(&change->upper);
    else if (!hidden)
        change->mode = change->host.mode;
    hidden |= !S_ISDIR(change->mode);

    struct tree_listing children = {0};
    if (S_ISDIR(change->upper.mode) || S_ISDIR(change->host.mode)) {
        change->unread = !is_worth_entering(set, change);
        if (!change->unread && list_children(scan, change, hidden, &children) < 0)
            return -1;
    }
    for (size_t i = 0; i < children.count; i++) {
        bool repeated = i > 0 && text_equal(children.items[i].name, children.items[i - 1].name);
        if (set->place.git && path_below(change->path, set->place.git) &&
            changes_leave_to_git(set, path_child(change->path, children.items[i].name)))
            change->holds_git_state = true;
        else if (!repeated && visit(scan, change, children.items[i], hidden, depth + 1) < 0)
            return -1;
    }
    change->end = set->count;
    if (in_git && !*in_git && hidden && change->base)
        change->holds_git_state = true;
    else
        change_compare(set, change);
    if (parent)
        parent->changed_below |= change->kind != CHANGE_NONE || change->changed_below;
    return 0;
}

int changes_scan(struct changes *set)
{
    struct scan scan = {.set = set};
    collect_hidden(&scan);
    return visit(&scan, NULL, (struct listed){"", S_IFDIR}, false, 0);
}
