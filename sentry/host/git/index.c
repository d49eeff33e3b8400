/* See index.h. */
#include "index.h"

#include <string.h>

const char *git_zero_id(const char *format)
{
    return text_format("%0*d", text_equal(format, "sha1") ? 40 : 64, 0);
}

/* Removals come first: they end a conflict's stages, and make way for a file of another type. */
int git_index_set_entries(const struct git *git, const char *format,
                          const struct git_table *entries)
{
    struct strings lines = {0};
    const char *zero = git_zero_id(format);
    for (size_t i = 0; i < entries->count; i++)
        strings_add(&lines, text_format("0 %s\t%s", zero, entries->items[i].name));
    for (size_t i = 0; i < entries->count; i++) {
        struct strings stages = strings_split(entries->items[i].value, ',');
        for (size_t j = 0; j < stages.count && !text_equal(stages.items[j], GIT_NO_ENTRY); j++)
            strings_add(&lines, text_format("%s\t%s", stages.items[j], entries->items[i].name));
    }
    return !lines.count || GIT_FEED(git, &lines, '\0', "update-index", "-z", "--index-info") ? 0
                                                                                             : -1;
}

static struct strings paths_marked(const struct git_table *marks, char mark, bool wanted)
{
    struct strings paths = {0};
    for (const struct git_entry *entry = marks->items; entry != marks->items + marks->count;
         entry++) {
        if (strchr(wanted ? entry->value : entry->before, mark) &&
            (wanted || !strchr(entry->value, mark)))
            strings_add(&paths, entry->name);
    }
    return paths;
}

int git_index_set_marks(const struct git *git, const struct git_table *marks)
{
    static const struct {
        char mark;
        bool wanted;
        const char *option;
    } steps[] = {{'S', true, "--skip-worktree"},
                 {'S', false, "--no-skip-worktree"},
                 {'A', true, "--assume-unchanged"},
                 {'A', false, "--no-assume-unchanged"}};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        struct strings paths = paths_marked(marks, steps[i].mark, steps[i].wanted);
        if (paths.count &&
            !GIT_FEED(git, &paths, '\0', "update-index", steps[i].option, "-z", "--stdin"))
            return -1;
    }
    struct strings paths = paths_marked(marks, 'N', true);
    return !paths.count ||
                   GIT_FEED(git, &paths, '\0', "--literal-pathspecs", "add", "--force",
                            "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
               ? 0
               : -1;
}
