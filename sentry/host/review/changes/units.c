/*
 * Units: changes that go in together or not at all, because a part would lose a file or leave
 * something broken. They are a rename, a tree that a tool installed, and a database with its logs.
 */
#include "changes.h"

#include "sentry/host/review/files/entry.h"

#include <string.h>
#include <unistd.h>

#define SQLITE_MAGIC "SQLite format 3"
#define HOST_HAS_OPEN "a program on the host has the database open"
#define HOST_HAS_LOCKED "a program on the host has it locked"

static const char *const LOG_SUFFIXES[] = {"-wal", "-journal", "-shm"};

struct change *change_unit(const struct change *change)
{
    struct change *leader = change->unit;
    while (leader && leader->unit != leader)
        leader = leader->unit = leader->unit->unit;
    return leader;
}

void change_join(struct change *one, struct change *other)
{
    struct change *leader = one->unit ? change_unit(one) : one;
    leader->unit = leader;
    (other->unit ? change_unit(other) : other)->unit = leader;
}

const char *database_of(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(LOG_SUFFIXES); i++) {
        if (text_ends_with(name, LOG_SUFFIXES[i]) && !text_equal(path_name(name), LOG_SUFFIXES[i]))
            return text_copy(name, strlen(name) - strlen(LOG_SUFFIXES[i]));
    }
    return NULL;
}

void database_list_host_files(struct changes *set, const char *directory,
                              struct tree_listing *listing)
{
    int handle = tree_directory(&set->host, directory);
    for (size_t i = 0, count = listing->count; i < count; i++) {
        if (listing->items[i].type && !S_ISREG(listing->items[i].type))
            continue;
        const char *name = database_of(listing->items[i].name);
        if (name && entry_exists((struct entry){handle, name}))
            tree_listing_add(listing, name, 0);
        for (size_t j = 0; j < ARRAY_SIZE(LOG_SUFFIXES); j++) {
            const char *log =
                text_format("%s%s", name ? name : listing->items[i].name, LOG_SUFFIXES[j]);
            if (name_is_plain(log, strlen(log)) && entry_exists((struct entry){handle, log}))
                tree_listing_add(listing, log, 0);
        }
    }
}

static bool is_sqlite(struct tree *tree, const char *path)
{
    char start[sizeof SQLITE_MAGIC];
    CLOSED int file = tree_open_file(tree, path);
    return file >= 0 && read(file, start, sizeof start) == sizeof start &&
           memcmp(start, SQLITE_MAGIC, sizeof start) == 0;
}

static bool only_host_has(const struct change *change)
{
    return change->host.mode && change->mode && !change->upper.mode && !change->base;
}

static void find_database(struct changes *set, struct change *log)
{
    const char *path =
        S_ISDIR(log->mode) || S_ISDIR(log->host.mode) ? NULL : database_of(log->path);
    struct change *database = path ? changes_find(set, path) : NULL;
    if (!database || S_ISDIR(database->mode) || S_ISDIR(database->host.mode) || database->database)
        return;
    /* People name other files so too. */
    if (text_ends_with(log->path, "-journal") && only_host_has(log) && !is_sqlite(&set->host, path))
        return;
    log->database = database;
}

static const char *database_conflict(struct changes *set, const struct change *member)
{
    if (S_ISREG(member->host.mode) && file_is_locked(&set->host, member->path))
        return HOST_HAS_OPEN;
    bool unseen_log = member != member->database && only_host_has(member) && member->host.size;
    if ((member->conflict || unseen_log) && !text_ends_with(member->path, "-shm"))
        return "the host has written to the database since";
    return NULL;
}

/* The sandbox's database is whole only with exactly the sandbox's files. */
static void put_in_conflict(struct change *member, const char *conflict)
{
    if (member != member->database && only_host_has(member)) {
        member->mode = 0;
        member->kind = CHANGE_DELETED;
    } else if (member->kind == CHANGE_NONE && member->upper.mode && !member->same_as_host &&
               member->conflict) {
        member->kind = member->host.mode ? CHANGE_MODIFIED : CHANGE_ADDED;
    }
    member->conflict = conflict;
    member->locked = true;
    member->in_use = text_equal(conflict, HOST_HAS_OPEN);
}

static void judge_database(struct changes *set, struct change *database)
{
    struct change *members[1 + ARRAY_SIZE(LOG_SUFFIXES)] = {database};
    size_t count = 1;
    bool changed = database->kind != CHANGE_NONE;
    database->database = database;
    for (size_t i = 0; i < ARRAY_SIZE(LOG_SUFFIXES); i++) {
        struct change *log =
            changes_find(set, text_format("%s%s", database->path, LOG_SUFFIXES[i]));
        if (!log || log->database != database)
            continue;
        members[count++] = log;
        changed |= log->kind != CHANGE_NONE;
    }
    const char *conflict = NULL;
    for (size_t i = 0; i < count && changed; i++) {
        change_join(database, members[i]);
        conflict = conflict ? conflict : database_conflict(set, members[i]);
    }
    for (size_t i = 0; i < count && changed; i++) {
        if (conflict)
            put_in_conflict(members[i], conflict);
        else
            members[i]->conflict = NULL; /* the -shm is scratch */
    }
}

static bool is_tools_tree(const struct changes *set, const struct change *change)
{
    if (!change->parent || !change->changed_below)
        return false;
    const char *name = path_name(change->path);
    return (classify_is_dependency_tree(name) && !text_equal(name, "__pycache__")) ||
           changes_find(set, path_child(change->path, "pyvenv.cfg"));
}

void changes_find_units(struct changes *set)
{
    CHANGES_FOR_EACH(change, set)
        find_database(set, change);
    CHANGES_FOR_EACH(change, set) {
        if (change->database && !change->database->database)
            judge_database(set, change->database);
        if (change->kind != CHANGE_NONE && S_ISREG(change->host.mode) && !change->locked &&
            file_is_locked(&set->host, change->path)) {
            change->conflict = HOST_HAS_LOCKED;
            change->locked = change->in_use = true;
        }
    }
    for (size_t i = 0; i < set->count; i++) {
        struct change *top = set->items[i];
        if (!is_tools_tree(set, top))
            continue;
        CHANGES_FOR_RANGE(below, set, top->index, top->end)
            change_join(top, below);
        i = top->end - 1;
    }
}
