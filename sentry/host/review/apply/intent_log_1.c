/* See intent_log_1.h. The file is MAGIC, the one temporary name, and the steps with their paths. */
#include "intent_log_1.h"

#include "intent_log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "interpose apply 1\n"
#define TEMPORARY_BYTES 32
#define BYTES_MAX (4 * GIB)

enum {
    APPLIES = 1,
    SETS_MODE = 2,
    REPLACES = 4, /* the host's entry was removed first, so it may be found missing */
    IS_LINKED = 8,
    TAKES_HELD_KEYS = 16,
    TAKES_CONFLICTING_KEYS = 32,
};

struct step_1 {
    struct {
        uint32_t flags;
        uint32_t final_mode;
        struct overlay_record host;
    } record;
    const char *path;
};

static bool parse_steps(struct intent_log_1 *log, const char *at, const char *end)
{
    for (struct step_1 step; at < end; at = step.path + strlen(step.path) + 1) {
        if ((size_t)(end - at) <= sizeof step.record)
            return false;
        memcpy(&step.record, at, sizeof step.record);
        step.path = at + sizeof step.record;
        if (!memchr(step.path, '\0', end - step.path) || !path_is_plain(step.path))
            return false;
        log->steps = grow(log->steps, log->count, sizeof *log->steps);
        log->steps[log->count++] = step;
    }
    return true;
}

static void clear_traces(const struct intent_log_1 *log, const char *top, const char *temporary)
{
    CLEANUP(tree_close) struct tree host;
    tree_start(&host, open(top, O_PATH | O_DIRECTORY | O_CLOEXEC));
    for (const struct step_1 *step = log->steps; step < log->steps + log->count; step++) {
        unlinkat(tree_parent(&host, step->path), temporary, 0);
        if (step->record.flags & SETS_MODE)
            tree_set_directory_mode(&host, step->path, ALLPERMS, S_IRWXU);
    }
    for (size_t i = log->count; i-- > 0;) {
        const struct step_1 *step = &log->steps[i];
        if (step->record.flags & SETS_MODE)
            tree_set_directory_mode(&host, step->path, 0,
                                    mode_permissions(step->record.final_mode));
    }
}

int intent_log_1_recover(struct intent_log_1 *log, const struct layer_place *place)
{
    *log = (struct intent_log_1){0};
    size_t length;
    const char *bytes = file_load(AT_FDCWD, place->intent_log, O_NOFOLLOW, BYTES_MAX, &length);
    const char *temporary = bytes ? text_after(bytes, MAGIC) : NULL;
    if (!temporary)
        return 0;
    if (length < strlen(MAGIC) + TEMPORARY_BYTES ||
        !text_after(temporary, INTENT_TEMPORARY_PREFIX) || strchr(temporary, '/') ||
        !parse_steps(log, temporary + TEMPORARY_BYTES, bytes + length))
        return error_set("%s is damaged; delete that file and run interpose apply again",
                         place->intent_log);
    clear_traces(log, place->host, temporary);
    return 1;
}

void intent_log_1_to_plan(const struct intent_log_1 *log, struct changes *set)
{
    for (const struct step_1 *step = log->steps; step < log->steps + log->count; step++) {
        uint32_t flags = step->record.flags;
        struct change *change = changes_find(set, step->path);
        if (!change || !(flags & APPLIES) || change->masked)
            continue;
        bool expected = same_host_file(&step->record.host, &change->host, flags & IS_LINKED) ||
                        ((flags & REPLACES) && !change->host.mode);
        if (change->kind == CHANGE_NONE)
            change->verdict = VERDICT_DONE;
        else
            change->verdict = expected && !change->locked ? VERDICT_APPROVED : VERDICT_CONFLICT;
        if (change->keys) {
            change->keys->take_held = flags & TAKES_HELD_KEYS;
            change->keys->take_conflicting = flags & TAKES_CONFLICTING_KEYS;
        }
    }
}
