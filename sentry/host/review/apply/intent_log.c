/* See intent_log.h. The file is INTENT_LOG_MAGIC, the temporary name, and the steps in the set's
 * order.
 */
#include "intent_log.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define INTENT_LOG_MAGIC "interpose apply 1\n"
#define INTENT_LOG_BYTES_MAX (4 * GIB)
#define TEMPORARY_PREFIX ".interpose-"

bool intent_log_exists(const struct layer_place *place)
{
    return access(place->intent_log, F_OK) == 0;
}

static bool shuts_owner_out(mode_t mode)
{
    return S_ISDIR(mode) && (mode & S_IRWXU) != S_IRWXU;
}

static struct step_record step_for(const struct change *change)
{
    struct step_record step = {.host = change->host, .final_mode = change->host.mode};
    bool approved = change->verdict == VERDICT_APPROVED;
    if (shuts_owner_out(change->host.mode) && change->host.uid == geteuid())
        step.flags |= STEP_SET_MODE;
    if (!approved)
        return step;
    step.flags |= STEP_APPLY | (change_replaces_type(change) ? STEP_REPLACES : 0) |
                  (change->host_links > 1 ? STEP_LINKED : 0);
    if (S_ISDIR(change->mode)) {
        step.final_mode = change->mode;
        if (shuts_owner_out(change->mode) || S_ISDIR(change->host.mode))
            step.flags |= STEP_SET_MODE;
    }
    if (change->keys)
        step.flags |= (change->keys->take_held ? STEP_HELD_KEYS : 0) |
                      (change->keys->take_conflicting ? STEP_CONFLICTING_KEYS : 0);
    return step;
}

static void add_step(struct intent_log *log, struct step step)
{
    log->steps = grow(log->steps, log->count, sizeof *log->steps);
    log->steps[log->count++] = step;
}

struct intent_log intent_log_from_plan(const struct changes *set)
{
    struct intent_log log = {0};
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        number = (uint64_t)getpid(); /* it need only be a name that nothing has */
    snprintf(log.temporary, sizeof log.temporary, TEMPORARY_PREFIX "%016lx", number);
    CHANGES_FOR_EACH(change, set) {
        struct step step = {step_for(change), change->path};
        if (change->has_work && step.record.flags)
            add_step(&log, step);
    }
    return log;
}

int intent_log_write(const struct intent_log *log, const struct layer_place *place)
{
    BUFFER(content);
    buffer_add(&content, INTENT_LOG_MAGIC);
    buffer_append(&content, log->temporary, sizeof log->temporary);
    for (size_t i = 0; i < log->count; i++) {
        const struct step *step = &log->steps[i];
        buffer_append(&content, &step->record, sizeof step->record);
        buffer_append(&content, step->path, strlen(step->path) + 1);
    }
    if (file_store(AT_FDCWD, place->intent_log, content.bytes, content.length) < 0)
        return error_set_errno("write", place->intent_log);
    return 0;
}

int intent_log_parse(struct intent_log *log, const char *bytes, size_t length)
{
    *log = (struct intent_log){0};
    size_t at = strlen(INTENT_LOG_MAGIC);
    if (length < at + sizeof log->temporary || memcmp(bytes, INTENT_LOG_MAGIC, at) != 0)
        return -1;
    memcpy(log->temporary, bytes + at, sizeof log->temporary - 1);
    if (!text_after(log->temporary, TEMPORARY_PREFIX) || strchr(log->temporary, '/'))
        return -1;
    for (at += sizeof log->temporary; at < length;) {
        struct step step;
        if (length - at <= sizeof step.record)
            return -1;
        memcpy(&step.record, bytes + at, sizeof step.record);
        at += sizeof step.record;
        step.path = bytes + at;
        if (!memchr(step.path, '\0', length - at) || !path_is_plain(step.path))
            return -1;
        at += strlen(step.path) + 1;
        add_step(log, step);
    }
    return 0;
}

int intent_log_read(struct intent_log *log, const struct layer_place *place)
{
    size_t length;
    const char *bytes =
        file_load(AT_FDCWD, place->intent_log, O_NOFOLLOW, INTENT_LOG_BYTES_MAX, &length);
    if (!bytes)
        return error_set_errno("read", place->intent_log);
    if (intent_log_parse(log, bytes, length) < 0)
        return error_set("%s is damaged, or from a newer interpose; upgrade, or delete that "
                         "file and run interpose apply again",
                         place->intent_log);
    return 0;
}

void intent_log_to_plan(const struct intent_log *log, struct changes *set)
{
    for (size_t i = 0; i < log->count; i++) {
        const struct step_record *step = &log->steps[i].record;
        struct change *change = changes_find(set, log->steps[i].path);
        if (!change || !(step->flags & STEP_APPLY) || change->masked)
            continue;
        bool expected = same_host_file(&step->host, &change->host, step->flags & STEP_LINKED) ||
                        ((step->flags & STEP_REPLACES) && !change->host.mode);
        if (change->kind == CHANGE_NONE)
            change->verdict = VERDICT_DONE;
        else
            change->verdict = expected ? VERDICT_APPROVED : VERDICT_CONFLICT;
        if (change->keys) {
            change->keys->take_held = step->flags & STEP_HELD_KEYS;
            change->keys->take_conflicting = step->flags & STEP_CONFLICTING_KEYS;
        }
    }
}

int intent_log_remove(const struct layer_place *place)
{
    return tree_remove(AT_FDCWD, place->intent_log) < 0
               ? error_set_errno("remove", place->intent_log)
               : 0;
}
