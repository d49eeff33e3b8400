/* See journal.h. The file is JOURNAL_MAGIC, the temporary name, and the steps in the set's order.
 */
#include "journal.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define JOURNAL_MAGIC "interpose apply 1\n"
#define JOURNAL_BYTES_MAX (4 * GIB)
#define TEMPORARY_PREFIX ".interpose-"

bool journal_exists(const struct layer_place *place)
{
    return access(place->journal, F_OK) == 0;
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

static void add_step(struct journal *journal, struct step step)
{
    journal->steps = grow(journal->steps, journal->count, sizeof *journal->steps);
    journal->steps[journal->count++] = step;
}

struct journal journal_from_plan(const struct changes *set)
{
    struct journal journal = {0};
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        number = (uint64_t)getpid(); /* it need only be a name that nothing has */
    snprintf(journal.temporary, sizeof journal.temporary, TEMPORARY_PREFIX "%016lx", number);
    CHANGES_FOR_EACH(change, set) {
        struct step step = {step_for(change), change->path};
        if (change->has_work && step.record.flags)
            add_step(&journal, step);
    }
    return journal;
}

int journal_write(const struct journal *journal, const struct layer_place *place)
{
    BUFFER(content);
    buffer_add(&content, JOURNAL_MAGIC);
    buffer_append(&content, journal->temporary, sizeof journal->temporary);
    for (size_t i = 0; i < journal->count; i++) {
        const struct step *step = &journal->steps[i];
        buffer_append(&content, &step->record, sizeof step->record);
        buffer_append(&content, step->path, strlen(step->path) + 1);
    }
    if (file_store(AT_FDCWD, place->journal, content.bytes, content.length) < 0)
        return error_set_errno("write", place->journal);
    return 0;
}

int journal_parse(struct journal *journal, const char *bytes, size_t length)
{
    *journal = (struct journal){0};
    size_t at = strlen(JOURNAL_MAGIC);
    if (length < at + sizeof journal->temporary || memcmp(bytes, JOURNAL_MAGIC, at) != 0)
        return -1;
    memcpy(journal->temporary, bytes + at, sizeof journal->temporary - 1);
    if (!text_after(journal->temporary, TEMPORARY_PREFIX) || strchr(journal->temporary, '/'))
        return -1;
    for (at += sizeof journal->temporary; at < length;) {
        struct step step;
        if (length - at <= sizeof step.record)
            return -1;
        memcpy(&step.record, bytes + at, sizeof step.record);
        at += sizeof step.record;
        step.path = bytes + at;
        if (!memchr(step.path, '\0', length - at) || !path_is_plain(step.path))
            return -1;
        at += strlen(step.path) + 1;
        add_step(journal, step);
    }
    return 0;
}

int journal_read(struct journal *journal, const struct layer_place *place)
{
    size_t length;
    const char *bytes = file_load(AT_FDCWD, place->journal, O_NOFOLLOW, JOURNAL_BYTES_MAX, &length);
    if (!bytes)
        return error_set_errno("read", place->journal);
    if (journal_parse(journal, bytes, length) < 0)
        return error_set("%s is damaged, or from a newer interpose; upgrade, or delete that "
                         "file and run interpose apply again",
                         place->journal);
    return 0;
}

void journal_to_plan(const struct journal *journal, struct changes *set)
{
    for (size_t i = 0; i < journal->count; i++) {
        const struct step_record *step = &journal->steps[i].record;
        struct change *change = changes_find(set, journal->steps[i].path);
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

int journal_remove(const struct layer_place *place)
{
    return tree_remove(AT_FDCWD, place->journal) < 0 ? error_set_errno("remove", place->journal)
                                                     : 0;
}
