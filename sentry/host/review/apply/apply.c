/*
 * See apply.h. Steps are ordered so that the host makes sense wherever they stop: git's objects
 * come before the refs that name them, and files are deleted only after all that may replace them
 * exist. Each step first checks that both sides are still what was planned.
 */
#include "apply.h"

#include "place.h"
#include "plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct application {
    struct changes *set;
    struct placer placer;
    apply_progress *progress;
    size_t done;
    size_t total;
};

static void conclude(struct change *change, enum verdict verdict, const char *reason)
{
    change->verdict = verdict;
    if (verdict == VERDICT_CONFLICT)
        change->conflict = reason;
    else
        change->reason = reason;
    if (verdict != VERDICT_DONE && change->git_common && !change->keys)
        change->git_common->git_blocked = true;
}

static void conclude_with_errno(struct change *change)
{
    if (errno == EEXIST)
        conclude(change, VERDICT_CONFLICT, "the host has created it too");
    else if (errno == ENOTEMPTY)
        conclude(change, VERDICT_WAITING, "the host's directory keeps some files");
    else
        conclude(change, VERDICT_FAILED, strerror(errno));
}

static bool host_is_as_planned(struct changes *set, const struct change *change)
{
    struct statx status;
    if (tree_stat(&set->host, change->path, &status) < 0)
        return false;
    struct overlay_record now = overlay_record_for_lower(&status, 0);
    return same_host_file(&change->host, &now, change->host_links > 1);
}

static bool upper_is_as_planned(struct changes *set, const struct change *change)
{
    struct statx status;
    return tree_stat(&set->upper, change->path, &status) == 0 &&
           status.stx_ino == change->upper.inode &&
           (int64_t)status.stx_size == change->upper.size &&
           status.stx_ctime.tv_sec == change->upper.changed.tv_sec &&
           status.stx_ctime.tv_nsec == change->upper.changed.tv_nsec;
}

/* Returns whether to go on with the change. */
static bool check(struct changes *set, struct change *change)
{
    plan_wait_for_git(change);
    if (change->verdict != VERDICT_APPROVED)
        return false;
    if (change->host.mode && !change->base_is_stale && !host_is_as_planned(set, change))
        conclude(change, VERDICT_CONFLICT, "the host has changed it since");
    else if (change->mode && !S_ISDIR(change->mode) && !upper_is_as_planned(set, change))
        conclude(change, VERDICT_FAILED, "it changed in the overlay while apply was running");
    return change->verdict == VERDICT_APPROVED;
}

static void remove_from_host(struct application *application, struct change *change)
{
    struct changes *set = application->set;
    if (!check(set, change))
        return;
    int parent = tree_parent(&set->host, change->path);
    int flags = S_ISDIR(change->host.mode) ? AT_REMOVEDIR : 0;
    if (parent < 0 || unlinkat(parent, path_name(change->path), flags) < 0)
        conclude_with_errno(change);
    else if (change->mode)
        change->base_is_stale = true;
    else
        conclude(change, VERDICT_DONE, NULL);
    if (!change->mode)
        application->progress(++application->done, application->total);
}

static int make_directory(struct changes *set, const struct change *change)
{
    int parent = tree_parent(&set->host, change->path);
    mode_t mode = mode_permissions(change->mode) | S_IRWXU;
    return parent < 0 ? -1 : mkdirat(parent, path_name(change->path), mode);
}

static void merge_keys(struct application *application, struct change *change)
{
    const struct key_changes *keys = change->keys;
    struct strings taken = plan_keys(keys);
    BUFFER(merged);
    git_settings_merge(&keys->host, &keys->guest, &taken, &merged);
    if (place_content(&application->placer, change, &merged) < 0) {
        conclude_with_errno(change);
        return;
    }
    change->verdict = plan_remaining_keys(keys);
    change->base_is_stale = !keys->host_changed;
}

static void put_on_host(struct application *application, struct change *change)
{
    struct changes *set = application->set;
    application->progress(++application->done, application->total);
    if (!check(set, change))
        return;
    bool replacing = change->host.mode && !change->base_is_stale;
    if (change->keys) {
        merge_keys(application, change);
    } else if (S_ISDIR(change->mode) && replacing) {
        return; /* only its mode changes, at the end */
    } else if ((S_ISDIR(change->mode) ? make_directory(set, change)
                                      : place_entry(&application->placer, change, replacing)) < 0) {
        conclude_with_errno(change);
    } else {
        conclude(change, VERDICT_DONE, NULL);
    }
}

/* A file can take another's place in one step, but not a directory's, nor the other way round. */
static bool is_in_the_way(const struct change *change)
{
    return change_replaces_type(change) && (S_ISDIR(change->mode) || S_ISDIR(change->host.mode));
}

static void clear_the_way(struct application *application)
{
    struct changes *set = application->set;
    CHANGES_FOR_EACH(change, set) {
        if (change->verdict != VERDICT_APPROVED || !is_in_the_way(change))
            continue;
        for (size_t i = change->end; i-- > change->index;) {
            if (set->items[i]->verdict == VERDICT_APPROVED && set->items[i]->host.mode)
                remove_from_host(application, set->items[i]);
        }
    }
}

static bool goes_in_late(const struct change *change)
{
    return change->git_directory && !S_ISDIR(change->mode) && !change_is_git_object(change);
}

static void take_steps(struct application *application)
{
    struct changes *set = application->set;
    clear_the_way(application);
    for (int late = 0; late <= 1; late++) {
        CHANGES_FOR_EACH(change, set) {
            if (change->verdict == VERDICT_APPROVED && change->mode && goes_in_late(change) == late)
                put_on_host(application, change);
        }
    }
    CHANGES_FOR_EACH_REVERSED(change, set) {
        if (change->verdict == VERDICT_APPROVED && !change->mode)
            remove_from_host(application, change);
    }
}

/* Leaves the set-group-id bit as the host has it. A directory that is gone needs nothing. */
static int set_directory_mode(struct tree *host, const char *path, mode_t keep, mode_t add)
{
    struct statx status;
    if (tree_stat(host, path, &status) < 0)
        return -1;
    mode_t mode = (status.stx_mode & (keep | S_ISGID)) | add;
    if (!S_ISDIR(status.stx_mode) || mode == (status.stx_mode & ALLPERMS))
        return 0;
    return entry_set_mode(tree_parent(host, path), *path ? path_name(path) : ".", mode);
}

/* A directory that cannot be opened up shows itself in the steps that then fail. */
static void open_directories(struct tree *host, const struct intent_log *log)
{
    for (size_t i = 0; i < log->count; i++) {
        if (log->steps[i].record.flags & STEP_SET_MODE)
            set_directory_mode(host, log->steps[i].path, ALLPERMS, S_IRWXU);
    }
}

/* set may be NULL. */
static void close_directories(struct tree *host, const struct intent_log *log, struct changes *set)
{
    for (size_t i = log->count; i-- > 0;) {
        const struct step *step = &log->steps[i];
        if (!(step->record.flags & STEP_SET_MODE))
            continue;
        int result =
            set_directory_mode(host, step->path, 0, mode_permissions(step->record.final_mode));
        struct change *change = set ? changes_find(set, step->path) : NULL;
        if (change && result < 0)
            conclude_with_errno(change);
        else if (change && change->verdict == VERDICT_APPROVED)
            conclude(change, VERDICT_DONE, NULL);
    }
}

/* Removing one name of a host file moves the ctime of its others, which is no edit. */
static void excuse_linked_files(struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->verdict != VERDICT_DONE && change->base && change->host_links > 1 &&
            !S_ISDIR(change->host.mode) && same_host_file(change->base, &change->host, false))
            change->base_is_stale |= host_is_as_planned(set, change);
    }
}

int apply_intents(struct changes *set, const struct intent_log *log, apply_progress *progress)
{
    struct application application = {set, placer_start(set, log->temporary), progress, 0, 0};
    CHANGES_FOR_EACH(change, set)
        application.total += change->verdict == VERDICT_APPROVED;
    mode_t previous = umask(0);
    open_directories(&set->host, log);
    take_steps(&application);
    close_directories(&set->host, log, set);
    umask(previous);
    excuse_linked_files(set);
    if (placer_finish(&application.placer) < 0)
        return error_set_errno("write out", set->place.host);
    return changes_prune(set) < 0 ? -1 : intent_log_remove(&set->place);
}

/* Opens host, and undoes what a kill can leave there: closed directories, and a temporary file. */
static int recover(const struct layer_place *place, struct intent_log *log, struct tree *host)
{
    tree_start(host, open(place->host, O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (intent_log_read(log, place) < 0)
        return -1;
    open_directories(host, log);
    for (size_t i = 0; i < log->count; i++) {
        int parent = tree_parent(host, log->steps[i].path);
        if (parent >= 0)
            unlinkat(parent, log->temporary, 0);
    }
    return 0;
}

int apply_resume(const struct layer_place *place, apply_progress *progress)
{
    struct intent_log log;
    CLEANUP(tree_close) struct tree host;
    if (recover(place, &log, &host) < 0)
        return -1;
    CLEANUP(changes_close) struct changes set;
    if (changes_open(&set, place, SCAN_WHOLE) < 0)
        return -1;
    intent_log_to_plan(&log, &set);
    plan_settle(&set);
    return apply_intents(&set, &log, progress);
}

int apply_abandon(const struct layer_place *place)
{
    struct intent_log log;
    CLEANUP(tree_close) struct tree host;
    if (recover(place, &log, &host) < 0)
        return -1;
    close_directories(&host, &log, NULL);
    return 0;
}
