/* The form in which the sandbox's git state arrives, and what each path of a git directory is. */
#include "host/support.h"
#include "tests/unit/unit.h"

#include "sentry/host/git/layout.h"
#include "sentry/host/git/state.h"

#define ID "0123456789abcdef0123456789abcdef01234567"
#define START "interpose git 1||||repository||sha1||checkout||/work|inside|"

/* A "|" stands for each NUL. */
static int decode(struct git_state *state, const char *text)
{
    size_t length = strlen(text);
    char *bytes = text_copy(text, length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = bytes[i] == '|' ? '\0' : bytes[i];
    return git_state_decode(state, bytes, length);
}

TEST(refs_come_out_sorted_and_head_leads_through_them)
{
    struct git_state state;
    ck_assert_int_eq(decode(&state, START "ref|refs/z|" ID "||ref|refs/a|ref: refs/z||"), 0);
    ck_assert_str_eq(state.repositories->refs.items[0].name, "refs/a");
    ck_assert_str_eq(git_resolve(state.repositories, "ref: refs/a"), ID);
    ck_assert_str_eq(git_resolve(state.repositories, "ref: refs/unborn"), "");
}

TEST(symbolic_refs_that_loop_lead_nowhere)
{
    struct git_state state;
    ck_assert_int_eq(decode(&state, START "ref|refs/a|ref: refs/a||"), 0);
    ck_assert_str_eq(git_resolve(state.repositories, "ref: refs/a"), "");
}

static const char *const refused[] = {
    "ref|HEAD|" ID "||",
    "ref|refs/../config|" ID "||",
    "ref|refs/a\nb|" ID "||",
    "ref|refs/a|--all||",
    "ref|refs/a|" ID "||ref|refs/a|" ID "||",
    "stash|HEAD|message||",
    "head|ref: config|||",
    "staged|../a|100644 " ID " 0|0|",
    "staged|a|040000 " ID " 0|0|",
    "staged|a|100644 " ID " 0\t|0|",
    "mark|a|X||",
    "operation|config|text||",
    "operation|rebase-merge/../config|text||",
    "operation|MERGE_HEAD/a|text||",
    "checkout|../other|||",
    "checkout|worktrees/a|/work/../etc||",
    "repository|/etc|sha1||",
    "repository|modules/a|md5||",
    "unknown||||",
    "ref|refs/a|" ID "|",
};

LOOP_TEST(what_could_mislead_git_is_refused, ARRAY_SIZE(refused))
{
    struct git_state state;
    ck_assert_int_eq(decode(&state, text_format(START "%s", refused[_i])), -1);
}

TEST(a_submodules_commit_is_not_among_the_objects_of_an_index)
{
    struct strings ids = {0};
    git_add_staged_ids(&ids, "160000 " ID " 0");
    git_add_staged_ids(&ids, GIT_NO_ENTRY);
    ck_assert_uint_eq(ids.count, 0);
    git_add_staged_ids(&ids, "100644 " ID " 2,120000 " ID " 3");
    ck_assert_uint_eq(ids.count, 2);
}

static const struct {
    const char *path;
    enum git_part part;
} parts[] = {
    {"config", GIT_PART_PLAIN},
    {"hooks/HEAD", GIT_PART_PLAIN},
    {"hooks/pre_HEAD", GIT_PART_PLAIN},
    {"objects/info/alternates", GIT_PART_PLAIN},
    {"info/grafts", GIT_PART_PLAIN},
    {"refsx", GIT_PART_PLAIN},
    {"modules/new/HEAD", GIT_PART_PLAIN},
    {"objects/pack/pack-1.pack", GIT_PART_OBJECTS},
    {"refs/heads/deep/name.lock", GIT_PART_LOCK},
    {"refs/heads/index", GIT_PART_REFS},
    {"worktrees/new/config.worktree", GIT_PART_REFS},
    {"sharedindex." ID, GIT_PART_INDEX},
    {"FETCH_HEAD", GIT_PART_SCRATCH},
};

LOOP_TEST(only_plain_files_are_reviewed_one_by_one, ARRAY_SIZE(parts))
{
    ck_assert_int_eq(git_part_of("/nonexistent", parts[_i].path), parts[_i].part);
}
