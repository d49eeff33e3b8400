/* See recovery.h. */
#include "recovery.h"

#include "review_git.h"
#include "sentry/host/git/overlay/drop.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/*
 * The lock is on the directory itself, so it binds every overlay and state directory. Where a file
 * system has no such locks, the check at each swap still keeps one apply from undoing another.
 */
void review_lock(struct review *review)
{
    store_lock(&review->store);
    const char *path = review->workspace.path;
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC); /* held until exit */
    if (flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        notice("waiting for another apply, discard or undo in %s", path);
        TEMP_FAILURE_RETRY(flock(directory, LOCK_EX));
    }
}

static int finish_layers(const struct review *review, apply_progress *progress)
{
    for (size_t i = 0; i < review->count; i++) {
        if (intent_log_exists(&review->places[i]) && apply_resume(&review->places[i], progress) < 0)
            return -1;
    }
    return 0;
}

bool review_finish_interrupted(struct review *review, apply_progress *progress)
{
    struct undo_record marked = undo_store_marked(&review->store);
    if (marked.path) {
        CLEANUP(reversal_close) struct reversal reversal;
        reversal_open(&reversal, review, marked);
        if (reversal.git_refusal && errno == EBUSY)
            fail("%s; the next undo goes on from here", reversal.git_refusal);
        if (reversal.git_refusal)
            notice("git's state stays as it is: %s", reversal.git_refusal);
        reversal_perform(&reversal, review);
        notice("finished an undo that was interrupted");
    }
    if (finish_layers(review, progress) < 0)
        fail("%s; nothing is lost, and the next apply goes on from here", error_message());
    review_git_recover(review);
    return undo_store_commit(&review->store);
}

void review_tidy(struct review *review)
{
    store_remove_abandoned(path_parent(review->store.path));
    bool discarding = false;
    for (size_t i = 0; i < review->count; i++)
        discarding |= intent_log_is_discard(&review->places[i]);
    bool was_locked = review->store.lock >= 0;
    if (!discarding || (!was_locked && !store_try_lock(&review->store)))
        return;
    /* list, and a discard of the whole, must work all the same. */
    if (finish_layers(review, NULL) < 0)
        notice("cannot finish a discard that was interrupted: %s", error_message());
    else
        undo_store_commit(&review->store);
    if (!was_locked)
        store_unlock(&review->store);
}

void reversal_open(struct reversal *reversal, const struct review *review,
                   struct undo_record record)
{
    *reversal = (struct reversal){.record = record};
    for (; reversal->count < review->count; reversal->count++) {
        struct layer_place place = review->places[reversal->count];
        place.kept = path_join(record.path, path_name(place.kept));
        if (undo_open(&reversal->layers[reversal->count], &place) < 0)
            fail("%s; nothing was undone", error_message());
    }
    const char *kept = review_git_kept(record.path);
    if (review->git &&
        (git_unit_check_restore(review->git, kept) < 0 ||
         git_steps_load_reverse(review->git, path_join(kept, GIT_KEPT_STEPS), &reversal->git) < 0))
        reversal->git_refusal = error_message();
}

/* The sandbox has its commits back before the host lets go of them. */
static int reverse_git(const struct reversal *reversal, const struct review *review)
{
    const char *kept = review_git_kept(reversal->record.path);
    if (!review->git || reversal->git_refusal)
        return 0;
    if (git_unit_restore(review->git, kept) < 0 ||
        git_steps_take(review->git, &reversal->git, STEP_ENTRY, STEP_STASH) < 0)
        return -1;
    return tree_remove(AT_FDCWD, kept);
}

void reversal_check(struct reversal *reversal)
{
    for (size_t i = 0; i < reversal->count; i++)
        undo_check(&reversal->layers[i], reversal->record.time);
}

bool reversal_perform(struct reversal *reversal, const struct review *review)
{
    bool is_resumed = undo_store_marked(&review->store).path;
    for (size_t i = 0; i < reversal->count && !is_resumed; i++) {
        if (undo_begin(&reversal->layers[i]) < 0)
            fail("%s; nothing was undone", error_message());
    }
    if (!is_resumed && undo_store_mark(&review->store, &reversal->record) < 0)
        fail("%s; nothing was undone", error_message());
    bool is_spent = true;
    for (struct undo *undo = reversal->layers; undo < reversal->layers + reversal->count; undo++) {
        if (undo_perform(undo) < 0)
            fail("%s; nothing is lost, and the next undo goes on from here", error_message());
        for (size_t i = 0; i < undo->log.count; i++)
            is_spent &= !undo_is_open(&undo->log.steps[i]);
    }
    if (reverse_git(reversal, review) < 0)
        fail("%s; nothing is lost, and the next undo goes on from here", error_message());
    if (undo_store_unmark(&review->store, &reversal->record, is_spent) < 0)
        fail("%s", error_message());
    return is_spent;
}

void reversal_close(struct reversal *reversal)
{
    while (reversal->count)
        undo_close(&reversal->layers[--reversal->count]);
}
