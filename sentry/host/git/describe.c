/* See describe.h. */
#include "describe.h"

#include "layout.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#define OPERATION_FILE_BYTES_MAX (16 * MIB)
#define SHALLOW_BYTES_MAX (64 * MIB)

/* The same in every repository of a format, and never stored. */
#define EMPTY_TREE_SHA1 "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define EMPTY_TREE_SHA256 "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"

static const char *tree_of(const char *format, const char *commit)
{
    return *commit ? commit : text_equal(format, "sha1") ? EMPTY_TREE_SHA1 : EMPTY_TREE_SHA256;
}

static const char *entry_value(const char *mode, const char *id)
{
    return text_equal(mode, "000000") ? GIT_NO_ENTRY : text_format("%s %s 0", mode, id);
}

/* A line has a colon for each parent, then their modes and its own, their ids, and a status. */
int git_differences_read(struct git_output *output, struct git_differences *found)
{
    *found = (struct git_differences){0};
    if (!output)
        return -1;
    struct strings fields = git_output_split(output, '\0');
    const char *commit = "";
    for (size_t i = 0; i < fields.count; i++) {
        size_t parents = strspn(fields.items[i], ":");
        if (!parents) {
            commit = fields.items[i];
            continue;
        }
        struct strings words = strings_split(fields.items[i] + parents, ' ');
        if (words.count != 2 * parents + 3 || ++i == fields.count)
            return error_set("git described a change in a way that interpose does not know");
        const char **ids = words.items + parents + 1;
        found->items = grow(found->items, found->count, sizeof(*found->items));
        found->items[found->count++] = (struct git_difference){
            commit, fields.items[i], entry_value(words.items[0], ids[0]),
            entry_value(words.items[parents], ids[parents]), *ids[parents + 1] == 'U'};
    }
    return 0;
}

#define RAW "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"

int git_compare_commits(const struct git *git, const char *format, const char *one,
                        const char *other, struct git_differences *found)
{
    *found = (struct git_differences){0};
    if (text_equal(one, other))
        return 0;
    return git_differences_read(
        GIT(git, "diff-tree", "-r", RAW, tree_of(format, one), tree_of(format, other)), found);
}

int git_examine_commits(const struct git *git, const struct strings *commits,
                        struct git_differences *found)
{
    *found = (struct git_differences){0};
    if (!commits->count)
        return 0;
    return git_differences_read(
        GIT_FEED(git, commits, '\n', "diff-tree", "--stdin", "-r", "-c", "--root", RAW), found);
}

struct strings git_range(const struct strings *wanted, const struct strings *unwanted)
{
    struct strings range = {0};
    strings_extend(&range, wanted);
    for (size_t i = 0; wanted->count && i < unwanted->count; i++)
        strings_add(&range, text_format("^%s", unwanted->items[i]));
    return range;
}

int git_list_commits(const struct git *git, const struct strings *range, struct strings *commits)
{
    *commits = (struct strings){0};
    if (!range->count)
        return 0;
    struct git_output *output = GIT_FEED(git, range, '\n', "rev-list", "--stdin");
    if (output)
        *commits = git_output_split(output, '\n');
    return output ? 0 : -1;
}

int git_keep_existing(const struct git *git, struct strings *ids)
{
    if (!ids->count)
        return 0;
    struct git_output *output = GIT_FEED(git, ids, '\n', "cat-file", "--batch-check=%(objectname)");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\n');
    *ids = (struct strings){0};
    for (size_t i = 0; i < lines.count; i++) {
        if (git_is_id(lines.items[i]))
            strings_add(ids, lines.items[i]);
    }
    return 0;
}

int git_read_reflog(const struct git *git, const char *which, struct git_table *entries)
{
    struct git_output *output = GIT(git, "log", "--walk-reflogs", "-z", "--no-show-signature",
                                    "--no-mailmap", "--format=%H%x00%gs", which, "--");
    if (!output)
        return -1;
    struct strings fields = git_output_split(output, '\0');
    for (size_t i = fields.count / 2; i-- > 0;)
        git_table_add(entries, fields.items[2 * i], fields.items[2 * i + 1], "");
    return 0;
}

void git_add_tips(struct strings *ids, const struct git_repository *repository)
{
    for (size_t i = 0; i < repository->refs.count; i++) {
        if (git_is_id(repository->refs.items[i].value))
            strings_add(ids, repository->refs.items[i].value);
    }
    for (size_t i = 0; i < repository->checkout_count; i++) {
        if (git_is_id(repository->checkouts[i].head))
            strings_add(ids, repository->checkouts[i].head);
    }
}

/* Where there is no work tree, git is given one that it will not look at. */
struct git git_in(const char *common, const struct git_repository *repository,
                  const struct git_checkout *checkout)
{
    bool has_files = checkout && checkout->is_inside && path_is_directory(checkout->work_tree);
    return (struct git){git_path(common, checkout ? checkout->directory : repository->directory),
                        .work_tree = has_files ? checkout->work_tree : "/"};
}

/* These belong to one work tree, and are of no use beyond its present operation. */
static bool is_transient(const char *name)
{
    return text_after(name, "refs/bisect/") || text_after(name, "refs/rewritten/") ||
           text_after(name, "refs/worktree/");
}

static int read_refs(const struct git *git, struct git_repository *repository)
{
    struct git_output *output =
        GIT(git, "for-each-ref", "--format=%(refname) %(objectname) %(symref)");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strings words = strings_split(lines.items[i], ' ');
        if (words.count < 2 || is_transient(words.items[0]))
            continue;
        if (!text_equal(words.items[0], "refs/stash"))
            git_table_add(&repository->refs, words.items[0],
                          words.count > 2 ? text_format(GIT_SYMBOLIC "%s", words.items[2])
                                          : words.items[1],
                          "");
        else if (git_read_reflog(git, "refs/stash", &repository->stashes) < 0)
            return -1;
    }
    git_table_sort(&repository->refs);
    return 0;
}

static int read_head(const struct git *git, const struct git_repository *repository,
                     struct git_checkout *checkout)
{
    const struct git_output *branch = GIT_ASK(git, "symbolic-ref", "--quiet", "HEAD");
    const struct git_output *commit =
        branch && branch->status ? GIT(git, "rev-parse", "HEAD") : NULL;
    if (!branch || (branch->status && !commit))
        return -1;
    checkout->head = commit ? text_trim(commit->bytes)
                            : text_format(GIT_SYMBOLIC "%s", text_trim(branch->bytes));
    checkout->commit = git_resolve(repository, checkout->head);
    return 0;
}

static int read_unmerged(const struct git *git, struct git_checkout *checkout)
{
    struct git_output *output = GIT(git, "ls-files", "-z", "--unmerged");
    if (!output)
        return -1;
    struct strings lines = git_output_split(output, '\0');
    for (size_t i = 0; i < lines.count; i++) {
        const char *tab = strchr(lines.items[i], '\t');
        struct git_entry *entry = tab ? git_table_find(&checkout->staged, tab + 1) : NULL;
        if (!entry)
            continue;
        const char *stage = text_copy(lines.items[i], tab - lines.items[i]);
        entry->value = text_equal(entry->value, GIT_NO_ENTRY)
                           ? stage
                           : text_format("%s,%s", entry->value, stage);
    }
    return 0;
}

static int read_marks(const struct git *git, struct git_checkout *checkout)
{
    struct git_output *output = GIT(git, "ls-files", "-z", "-v");
    if (!output)
        return -1;
    for (const char *at = output->bytes; at < output->bytes + output->length;
         at += strlen(at) + 1) {
        const char *marks = *at == 'S' ? "S" : *at == 's' ? "SA" : *at == 'h' ? "A" : NULL;
        if (marks && at[1])
            git_table_add(&checkout->marks, at + 2, marks, "");
    }
    return 0;
}

/* To diff-index a file that is only meant to be added is an empty one, unless told otherwise. */
static int read_intents(const struct git *git, const char *tree, struct git_checkout *checkout)
{
    struct git_differences real;
    if (git_differences_read(
            GIT(git, "diff-index", "--cached", "--ita-invisible-in-index", RAW, tree), &real) < 0)
        return -1;
    struct git_table paths = {0};
    for (size_t i = 0; i < real.count; i++)
        git_table_add(&paths, real.items[i].path, "", "");
    git_table_sort(&paths);
    for (size_t i = 0; i < checkout->staged.count; i++) {
        if (!git_table_find(&paths, checkout->staged.items[i].name))
            git_table_add(&checkout->marks, checkout->staged.items[i].name, "N", "");
    }
    return 0;
}

int git_describe_index(const struct git *git, const char *format, struct git_checkout *checkout)
{
    const char *tree = tree_of(format, checkout->commit);
    checkout->staged = checkout->marks = (struct git_table){0};
    struct git_differences found;
    if (git_differences_read(GIT(git, "diff-index", "--cached", RAW, tree), &found) < 0)
        return -1;
    bool has_unmerged = false;
    bool has_added = false;
    for (size_t i = 0; i < found.count; i++) {
        const struct git_difference *staged = &found.items[i];
        git_table_add(&checkout->staged, staged->path, staged->after, staged->before);
        has_unmerged |= staged->is_unmerged;
        has_added |= text_equal(staged->before, GIT_NO_ENTRY);
    }
    git_table_sort(&checkout->staged);
    if ((has_unmerged && read_unmerged(git, checkout) < 0) || read_marks(git, checkout) < 0 ||
        (has_added && read_intents(git, tree, checkout) < 0))
        return -1;
    git_table_sort(&checkout->marks);
    return 0;
}

static void add_operation_file(struct git_checkout *checkout, const char *directory,
                               const char *name)
{
    const char *text =
        file_load(AT_FDCWD, path_join(directory, name), O_NOFOLLOW, OPERATION_FILE_BYTES_MAX, NULL);
    if (text && git_names_operation(name))
        git_table_add(&checkout->operation, name, text, "");
}

static void read_operation(const char *directory, struct git_checkout *checkout)
{
    struct strings names = strings_split(GIT_OPERATION_NAMES, ' ');
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(directory, names.items[i]);
        const char *real = islower(*names.items[i]) ? path_real(path) : NULL;
        struct strings inside =
            real && text_equal(real, path) ? directory_names(path) : (struct strings){0};
        add_operation_file(checkout, directory, names.items[i]);
        for (size_t j = 0; j < inside.count; j++)
            add_operation_file(checkout, directory, path_join(names.items[i], inside.items[j]));
    }
    git_table_sort(&checkout->operation);
}

static void read_shallow(const char *directory, struct git_repository *repository)
{
    const char *text =
        file_load(AT_FDCWD, path_join(directory, "shallow"), O_NOFOLLOW, SHALLOW_BYTES_MAX, NULL);
    repository->shallow = strings_split(text ? text : "", '\n');
}

int git_describe(const char *common, struct git_repository *repository)
{
    const struct git git = git_in(common, repository, NULL);
    const struct git_output *format = GIT(&git, "rev-parse", "--show-object-format");
    if (!format || read_refs(&git, repository) < 0)
        return -1;
    repository->format = text_trim(format->bytes);
    read_shallow(git.directory, repository);
    for (size_t i = 0; i < repository->checkout_count; i++) {
        struct git_checkout *checkout = &repository->checkouts[i];
        const struct git own = git_in(common, repository, checkout);
        /* git passes over another worktree that is broken, too. */
        if (read_head(&own, repository, checkout) < 0 && checkout->is_inside)
            return -1;
        read_operation(own.directory, checkout);
        if (checkout->is_inside && git_describe_index(&own, repository->format, checkout) < 0)
            return -1;
    }
    return 0;
}
