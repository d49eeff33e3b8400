/* Asking git for a repository's state. The same code asks on the host and inside the sandbox. */
#pragma once

#include "process.h"
#include "state.h"

/* One path of git diff's raw output. Values have the form of git_checkout's staged ones. */
struct git_difference {
    const char *commit; /* that made it, if git was given commits to look at */
    const char *path;
    const char *before; /* in the first parent */
    const char *after;
    bool is_unmerged;
};

struct git_differences {
    struct git_difference *items;
    size_t count;
};

/* From output made with -z --raw. Fails if output is NULL. */
MUST_CHECK int git_differences_read(struct git_output *output, struct git_differences *found);
/* Between two commits, either of which may be "". */
MUST_CHECK int git_compare_commits(const struct git *git, const char *format, const char *one,
                                   const char *other, struct git_differences *found);
/* What each of the commits changes; for a merge, what it has from none of its parents. */
MUST_CHECK int git_examine_commits(const struct git *git, const struct strings *commits,
                                   struct git_differences *found);
/* Revisions for git's input: the wanted ones, and the others each behind a "^". */
struct strings git_range(const struct strings *wanted, const struct strings *unwanted);
/* The commits in such a range, newest first. */
MUST_CHECK int git_list_commits(const struct git *git, const struct strings *range,
                                struct strings *commits);
/* Drops those of the objects that git does not have. */
MUST_CHECK int git_keep_existing(const struct git *git, struct strings *ids);
/* Adds the entries of the reflogs that the words name, oldest first. */
MUST_CHECK int git_read_reflog(const struct git *git, const char *which, struct git_table *entries);
/* Adds the objects of the refs and the commits of the checkouts. */
void git_add_tips(struct strings *ids, const struct git_repository *repository);

/* For running git in one of the repository's directories, which is below common. */
struct git git_in(const char *common, const struct git_repository *repository,
                  const struct git_checkout *checkout);
MUST_CHECK int git_describe_index(const struct git *git, const char *format,
                                  struct git_checkout *checkout);
/* Fills in all but the log. The checkouts must be listed, with their work trees. */
MUST_CHECK int git_describe(const char *common, struct git_repository *repository);
