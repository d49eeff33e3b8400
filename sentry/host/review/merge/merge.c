/* See merge.h. */
#include "merge.h"

#include "library.h"
#include "scratch.h"
#include "sentry/host/review/changes/records.h"

#include <git2.h>

/* An edit can make a file somewhat larger than a base may be. */
#define SIDE_BYTES_MAX (2 * OVERLAY_BASE_BYTES_MAX)
#define CANNOT_MERGE "%s cannot be merged: that takes two text files of at most %s, and no lock"

/*
 * git mergetool knows the user's tool and how to call it. It runs in a new repository, so only the
 * user's own settings count. $1 is the file's name.
 */
static const char TOOL_SCRIPT[] =
    "set -e; unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_COMMON_DIR\n"
    "git init -q --template= .\n"
    "for stage in 1 2 3; do\n"
    "  printf '100644 %s %s\\t%s\\0' \"$(git hash-object -w --no-filters $stage)\" $stage \"$1\"\n"
    "done | git update-index -z --index-info\n"
    "git mergetool --no-prompt >&2\n"
    "test -z \"$(git ls-files --unmerged)\"\n";

static bool can_merge(const struct change *change)
{
    return change->conflict && change->kind == CHANGE_MODIFIED && S_ISREG(change->mode) &&
           S_ISREG(change->host.mode) && !change->masked && !change->shown && !change->keys &&
           !change->locked && !change->git_directory;
}

bool merge_read(struct changes *set, const struct change *change, struct merge_inputs *inputs)
{
    if (!can_merge(change))
        return false;
    inputs->has_base = change->base && base_read(set->layer, change->base, &inputs->base);
    if (!inputs->has_base)
        buffer_free(&inputs->base);
    return tree_read(&set->host, change->path, SIDE_BYTES_MAX, &inputs->host) == 0 &&
           tree_read(&set->upper, change->path, SIDE_BYTES_MAX, &inputs->guest) == 0 &&
           buffer_is_text(&inputs->host) && buffer_is_text(&inputs->guest);
}

void merge_release(struct merge_inputs *inputs)
{
    buffer_free(&inputs->base);
    buffer_free(&inputs->host);
    buffer_free(&inputs->guest);
}

void merge_accept(struct change *change, const struct buffer *text)
{
    if (change->base && mode_permissions(change->mode) == mode_permissions(change->base->mode))
        change->mode = S_IFREG | mode_permissions(change->host.mode);
    change->content = buffer_keep(text);
    change->merged = true;
    change->conflict = NULL;
}

static git_merge_file_input input_of(const struct buffer *text)
{
    return (git_merge_file_input){GIT_MERGE_FILE_INPUT_VERSION, buffer_string(text), text->length,
                                  "file", GIT_FILEMODE_BLOB};
}

/* Returns 1 if it is clean, 0 if the result has markers, and -1 if there is no result. */
static int merge_texts(const struct merge_inputs *inputs, struct buffer *result)
{
    git_library_start();
    git_merge_file_input base = input_of(&inputs->base);
    git_merge_file_input host = input_of(&inputs->host);
    git_merge_file_input guest = input_of(&inputs->guest);
    git_merge_file_options options = {
        .version = GIT_MERGE_FILE_OPTIONS_VERSION, .our_label = "host", .their_label = "sandbox"};
    git_merge_file_result merged = {0};
    if (git_merge_file(&merged, &base, &host, &guest, &options) < 0)
        return -1;
    buffer_append(result, merged.ptr, merged.len);
    int clean = merged.automergeable != 0;
    git_merge_file_result_free(&merged);
    return clean;
}

static bool modes_conflict(const struct change *change)
{
    mode_t base = mode_permissions(change->base->mode);
    mode_t host = mode_permissions(change->host.mode);
    mode_t guest = mode_permissions(change->mode);
    return host != base && guest != base && host != guest;
}

static void accept_if_clean(struct change *change, const struct merge_inputs *inputs)
{
    BUFFER(result);
    if (merge_texts(inputs, &result) <= 0)
        return;
    merge_accept(change, &result);
    change->host_only_touched = buffers_equal(&inputs->base, &inputs->host);
    if (buffers_equal(&result, &inputs->host) &&
        mode_permissions(change->mode) == mode_permissions(change->host.mode))
        change->kind = CHANGE_NONE;
}

static void merge_if_clean(struct changes *set, struct change *change)
{
    CLEANUP(merge_release) struct merge_inputs inputs = {0};
    if (merge_read(set, change, &inputs) && inputs.has_base && !modes_conflict(change))
        accept_if_clean(change, &inputs);
}

void merge_from_base(struct changes *set, struct change *change, const struct buffer *base)
{
    if (change->locked || change->masked || change->shown)
        return;
    change->conflict = change->conflict ? change->conflict : "the host has changed it since";
    change->content = NULL;
    change->merged = false;
    CLEANUP(merge_release) struct merge_inputs inputs = {0};
    BUFFER(host);
    if (tree_read(&set->host, change->path, base->length, &host) == 0 &&
        buffers_equal(&host, base)) {
        change->conflict = NULL;
    } else if (merge_read(set, change, &inputs)) {
        buffer_free(&inputs.base);
        buffer_append(&inputs.base, buffer_string(base), base->length);
        accept_if_clean(change, &inputs);
    }
}

void changes_merge(struct changes *set, const struct strings *except)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->conflict && !strings_contain(except, change->path))
            merge_if_clean(set, change);
    }
}

static int mark_conflicts(struct changes *set, const struct change *change,
                          struct merge_inputs *inputs, struct buffer *result)
{
    if (!merge_read(set, change, inputs) || merge_texts(inputs, result) < 0)
        return error_set(CANNOT_MERGE, change->path, text_size(SIDE_BYTES_MAX));
    return 0;
}

int merge_with_markers(struct changes *set, struct change *change)
{
    CLEANUP(merge_release) struct merge_inputs inputs = {0};
    BUFFER(result);
    if (mark_conflicts(set, change, &inputs, &result) < 0)
        return -1;
    merge_accept(change, &result);
    return 0;
}

int merge_with_tool(struct changes *set, struct change *change)
{
    CLEANUP(merge_release) struct merge_inputs inputs = {0};
    BUFFER(marked);
    if (mark_conflicts(set, change, &inputs, &marked) < 0)
        return -1;
    /* The prefix keeps the name from meaning anything to git, or to the tool. */
    const char *name = text_format("merge-%.200s", path_name(change->path));
    CLEANUP(scratch_remove) struct scratch scratch;
    BUFFER(result);
    if (scratch_create(&scratch) < 0 || scratch_write(&scratch, "1", &inputs.base) < 0 ||
        scratch_write(&scratch, "2", &inputs.host) < 0 ||
        scratch_write(&scratch, "3", &inputs.guest) < 0 ||
        scratch_write(&scratch, name, &marked) < 0)
        return -1;
    if (!scratch_run(&scratch, TOOL_SCRIPT, name) ||
        tree_read(&scratch.tree, name, 2 * SIDE_BYTES_MAX, &result) < 0)
        return error_set("git mergetool did not resolve %s", change->path);
    merge_accept(change, &result);
    return 0;
}
