/* See intent_log.h. The file is the header, and the steps in the set's order. */
#include "intent_log.h"

#include "sentry/host/review/files/flush.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#define INTENT_LOG_MAGIC "interpose apply 2\n"
#define INTENT_LOG_BYTES_MAX (4 * GIB)

bool intent_log_exists(const struct layer_place *place)
{
    return faccessat(AT_FDCWD, place->intent_log, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

bool intent_log_is_discard(const struct layer_place *place)
{
    struct intent_header header;
    CLOSED int file = open(place->intent_log, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return file >= 0 && read(file, &header, sizeof header) == sizeof header &&
           memcmp(header.magic, INTENT_LOG_MAGIC, sizeof INTENT_LOG_MAGIC) == 0 &&
           header.phase == PHASE_DISCARDING;
}

bool step_swaps(const struct step *step)
{
    const struct step_record *record = &step->record;
    return (record->flags & STEP_APPLY) && !(S_ISDIR(record->mode) && S_ISDIR(record->before.mode));
}

static uint32_t approved_flags(const struct change *change)
{
    uint32_t flags = STEP_APPLY | (change->host_links > 1 ? STEP_LINKED : 0) |
                     (change->locked ? STEP_FORCED : 0);
    if (S_ISDIR(change->mode))
        return flags | (mode_shuts_owner_out(change->mode) ? STEP_SET_MODE : 0);
    if (change->partial)
        return flags | STEP_PARTIAL | (change->host_is_base ? STEP_REBASES : 0);
    bool plain = !change->content && change->upper.links == 1 &&
                 change->upper.mode == (S_IFREG | mode_permissions(change->mode)) &&
                 change->upper.mode == change->mode;
    return flags | (change->mode && !plain ? STEP_KEEP_UPPER : 0);
}

static uint32_t flags_for(const struct change *change, enum intent_phase phase)
{
    uint32_t flags = change->verdict == VERDICT_APPROVED ? approved_flags(change) : 0;
    if (change->has_work && mode_shuts_owner_out(change->host.mode) &&
        change->host.uid == geteuid())
        flags |= STEP_SET_MODE;
    if (change->verdict == VERDICT_DONE &&
        (change->kind != CHANGE_NONE || change->is_withdrawn ||
         (phase == PHASE_DISCARDING && (change->upper.mode || change->base))))
        flags |= STEP_DROP | STEP_KEEP_UPPER;
    return flags;
}

static struct step *add_step(struct intent_log *log, struct step step)
{
    log->steps = grow(log->steps, log->count, sizeof *log->steps);
    log->steps[log->count] = step;
    return &log->steps[log->count++];
}

static uint32_t top_of(const struct intent_log *log, const struct change *change)
{
    const struct change *parent = change->parent;
    const struct step *above = parent && parent->step ? &log->steps[parent->step - 1] : NULL;
    return above && step_swaps(above) ? above->record.top : change->step - 1;
}

struct intent_log intent_log_from_plan(struct changes *set, enum intent_phase phase)
{
    struct intent_log log = {.header = {INTENT_LOG_MAGIC, .phase = phase}, .file = -1};
    if (getrandom(&log.header.random, sizeof log.header.random, 0) != sizeof log.header.random)
        log.header.random = (uint64_t)getpid(); /* it need only be a name that nothing has */
    uint32_t *units = allocate(set->count, sizeof *units);
    CHANGES_FOR_EACH(change, set) {
        struct step_record record = {flags_for(change, phase), change->mode,
                                     .before = change->host};
        if (!record.flags)
            continue;
        struct step *step = add_step(&log, (struct step){.record = record, .path = change->path});
        change->step = log.count;
        step->record.top = top_of(&log, change);
        const struct change *unit = change_unit(change);
        if (unit && !units[unit->index])
            units[unit->index] = change->step;
        step->record.unit = unit ? units[unit->index] : 0;
    }
    return log;
}

void intent_log_revise(struct intent_log *log, const struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (!change->step)
            continue;
        struct step_record *record = &log->steps[change->step - 1].record;
        if (change->verdict != VERDICT_APPROVED)
            record->flags &= ~STEP_APPLY;
        record->top = top_of(log, change);
    }
}

static int write_steps(const struct intent_log *log)
{
    BUFFER(content);
    buffer_append(&content, &log->header, sizeof log->header);
    for (const struct step *step = log->steps; step < log->steps + log->count; step++) {
        buffer_append(&content, &step->record, sizeof step->record);
        buffer_append(&content, step->path, strlen(step->path) + 1);
    }
    if (lseek(log->file, 0, SEEK_SET) < 0 ||
        file_write_all(log->file, content.bytes, content.length) < 0)
        return -1;
    return fsync(log->file);
}

/* Writes a new file, whose name the template gives. */
static int write_new(struct intent_log *log, char *template)
{
    log->file = mkostemp(template, O_CLOEXEC);
    if (log->file >= 0 && write_steps(log) == 0)
        return 0;
    int error = errno;
    if (log->file >= 0)
        unlink(template);
    intent_log_close(log);
    errno = error;
    return -1;
}

static void flush_directory_of(const char *path)
{
    CLOSED int directory = open(path_parent(path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    flush_later(directory, ".");
}

/* apply and discard are how room is made, so on a full disk the store gets only a symlink. */
static int write_elsewhere(struct intent_log *log, const struct layer_place *place)
{
    static const char *const directories[] = {"/var/tmp", "/dev/shm"};
    for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
        char *path = text_format("%s/interpose-apply-XXXXXX", directories[i]);
        if (write_new(log, path) < 0)
            continue;
        flush_directory_of(path);
        if (flush_now() == 0 && symlink(path, place->intent_log) == 0)
            return 0;
        unlink(path);
        intent_log_close(log);
    }
    errno = ENOSPC;
    return -1;
}

int intent_log_create(struct intent_log *log, const struct layer_place *place)
{
    /* Whatever a kill leaves of this goes with the rest of place->kept. */
    char *path = text_format("%s/" KEPT_STEPS "-XXXXXX", place->kept);
    int result = write_new(log, path);
    if (result == 0 && (result = rename(path, place->intent_log)) < 0) {
        intent_log_close(log);
        unlink(path);
    }
    if (result < 0 && (error_is_full_disk(errno) || errno == ENOENT))
        result = write_elsewhere(log, place);
    flush_directory_of(place->intent_log);
    return result < 0 || flush_now() < 0 ? error_set_errno("write", place->intent_log) : 0;
}

int intent_log_advance(struct intent_log *log, enum intent_phase phase)
{
    bool moves = log->header.phase != phase;
    int result = flush_now() < 0 ? -1 : write_steps(log);
    log->header.phase = phase;
    if (result < 0 || (moves && (pwrite(log->file, &log->header, sizeof log->header, 0) < 0 ||
                                 fsync(log->file) < 0)))
        return error_set("cannot get the changes and their intent log onto the disk: %m");
    return 0;
}

static bool is_well_placed(const struct intent_log *log, const struct step *step)
{
    size_t number = step - log->steps;
    return step->record.top <= number && step->record.unit <= number + 1 &&
           path_below(step->path, log->steps[step->record.top].path);
}

static bool parse(struct intent_log *log, const char *bytes, size_t length)
{
    if (length < sizeof log->header ||
        memcmp(bytes, INTENT_LOG_MAGIC, sizeof INTENT_LOG_MAGIC) != 0)
        return false;
    memcpy(&log->header, bytes, sizeof log->header);
    for (size_t at = sizeof log->header; at < length;) {
        struct step step = {0};
        if (length - at <= sizeof step.record)
            return false;
        memcpy(&step.record, bytes + at, sizeof step.record);
        at += sizeof step.record;
        step.path = bytes + at;
        if (!memchr(step.path, '\0', length - at) || !path_is_plain(step.path) ||
            !is_well_placed(log, add_step(log, step)))
            return false;
        at += strlen(step.path) + 1;
    }
    return log->header.phase <= PHASE_DISCARDING;
}

int intent_log_open(struct intent_log *log, const char *path)
{
    *log = (struct intent_log){.file = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)};
    if (log->file < 0 && errno != ENOENT)
        return error_set_errno("read", path);
    struct stat status;
    size_t length;
    /* One that was written elsewhere may since have become another user's. */
    const char *bytes = fstat(log->file, &status) == 0 && status.st_uid == geteuid()
                            ? file_load_descriptor(log->file, path, INTENT_LOG_BYTES_MAX, &length)
                            : NULL;
    if (!bytes || !parse(log, bytes, length))
        return error_set("%s is damaged, or from a newer interpose; upgrade, or delete that "
                         "file and run the command again",
                         path);
    return 0;
}

void intent_log_close(struct intent_log *log)
{
    close_if_open(&log->file);
    log->file = -1;
}

int intent_log_retire(const struct layer_place *place, bool keep)
{
    char elsewhere[PATH_MAX + 1] = "";
    bool is_link = readlink(place->intent_log, elsewhere, PATH_MAX) > 0;
    const char *steps = path_join(place->kept, KEPT_STEPS);
    if ((!keep || is_link || rename(place->intent_log, steps) < 0) && unlink(place->intent_log) < 0)
        return error_set_errno("remove", place->intent_log);
    flush_directory_of(steps);
    flush_directory_of(place->intent_log);
    if (flush_now() < 0)
        return error_set_errno("remove", place->intent_log);
    if (is_link)
        unlink(elsewhere);
    return 0;
}

const char *step_number(const struct intent_log *log, const struct step *step)
{
    return text_format("%td", step - log->steps);
}

const char *step_temporary(const struct intent_log *log, const struct step *step)
{
    return text_format(INTENT_TEMPORARY_PREFIX "%016lx-%td", log->header.random, step - log->steps);
}

const char *step_slot(const struct intent_log *log, const struct step *step)
{
    const struct step *top = &log->steps[step->record.top];
    return path_child(path_child(path_directory(top->path), step_temporary(log, top)),
                      path_below(step->path, top->path));
}

bool step_left(const struct step *step, const struct statx *status)
{
    const struct step_record *record = &step->record;
    if ((record->mode ^ status->stx_mode) & S_IFMT)
        return false;
    return !record->mode || S_ISDIR(record->mode) ||
           (mode_permissions(record->mode) == mode_permissions(status->stx_mode) &&
            record->after.size == (int64_t)status->stx_size &&
            record->after.modified.seconds == status->stx_mtime.tv_sec &&
            record->after.modified.nanoseconds == status->stx_mtime.tv_nsec);
}
