/*
 * Deciding whether a node is a change, and whether the host has changed it too. There are three
 * versions: the base, of which only the status is known; the host's; and the guest's.
 */
#include "changes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static bool inode_has(const struct change *change, enum overlay_flag flag)
{
    return change->upper.entry && (change->upper.entry->record.flags & flag);
}

bool changes_masks_host_file(struct changes *set, const char *path)
{
    struct stat status;
    enum mask_style style = set->place.judge_mask(set->place.mask_context, path);
    if (style == MASK_NONE || lstat(path, &status) < 0 || S_ISDIR(status.st_mode))
        return false;
    size_t length;
    char *text = style == MASK_CREDENTIALS
                     ? file_load(AT_FDCWD, path, O_NOFOLLOW, MASK_FILTER_BYTES_MAX, &length)
                     : NULL;
    return !text || mask_strip_credentials(text, length) != length;
}

/* The rules also cover a secret that the host wrote after the guest had taken its name. */
static bool host_is_masked(struct changes *set, const struct change *change)
{
    if (change->base && (change->base->flags & OVERLAY_MASKED))
        return true;
    return (S_ISREG(change->host.mode) || S_ISLNK(change->host.mode)) &&
           changes_masks_host_file(set, path_join(set->place.host, change->path));
}

static bool same_kind_and_permissions(mode_t one, mode_t other)
{
    return !((one ^ other) & S_IFMT) && mode_permissions(one) == mode_permissions(other);
}

static bool upper_resembles(const struct change *change, const struct overlay_record *file)
{
    return change->upper.size == file->size &&
           change->upper.modified.tv_sec == file->modified.seconds &&
           change->upper.modified.tv_nsec == file->modified.nanoseconds;
}

/* The guest opened the file for writing and left it as it was. */
static bool is_untouched_copy(const struct change *change)
{
    return change->base && inode_has(change, OVERLAY_NUMBER | OVERLAY_FORMER_NUMBER) &&
           change->upper.entry->record.number == change->base->inode &&
           same_kind_and_permissions(change->mode, change->base->mode) &&
           upper_resembles(change, change->base);
}

/* With stripped, the host's file counts as the guest was shown it. */
static bool small_contents_equal(struct changes *set, const char *path, bool stripped)
{
    BUFFER(host);
    BUFFER(guest);
    if (tree_read(&set->host, path, MASK_FILTER_BYTES_MAX, &host) < 0 ||
        tree_read(&set->upper, path, MASK_FILTER_BYTES_MAX, &guest) < 0)
        return false;
    if (stripped && host.length)
        host.length = mask_strip_credentials(host.bytes, host.length);
    return buffers_equal(&host, &guest);
}

static bool equals_host(struct changes *set, const struct change *change)
{
    if (!same_kind_and_permissions(change->mode, change->host.mode))
        return false;
    if (S_ISLNK(change->mode))
        return small_contents_equal(set, change->path, false);
    if (!S_ISREG(change->mode) || change->upper.size != change->host.size)
        return S_ISFIFO(change->mode);
    CLOSED int guest = tree_open_file(&set->upper, change->path);
    CLOSED int host = tree_open_file(&set->host, change->path);
    if (host < 0 && errno == EACCES)
        return upper_resembles(change, &change->host);
    return guest >= 0 && host >= 0 && file_equal(host, guest) == 1;
}

/* Tools such as git stash put back the stand-in that they found. */
static bool is_unchanged_stand_in(struct changes *set, const struct change *change)
{
    if (!S_ISREG(change->mode))
        return false;
    if (change->upper.size == 0)
        return true;
    return text_equal(path_name(change->path), ".npmrc") &&
           small_contents_equal(set, change->path, true);
}

static bool directory_is_changed(const struct change *change)
{
    if (change->unreadable)
        return true;
    bool was_directory = change->base && S_ISDIR(change->base->mode);
    bool mode_changed =
        was_directory && !same_kind_and_permissions(change->mode, change->base->mode);
    if (S_ISDIR(change->host.mode))
        return mode_changed && !same_kind_and_permissions(change->mode, change->host.mode);
    /* The host removed a directory that the guest only passed through. */
    return !was_directory || mode_changed || change->changed_below || change->unread;
}

static bool is_changed(struct changes *set, struct change *change, bool host_changed, bool masked)
{
    if (!change->mode)
        return change->host.mode != 0;
    if (!change->upper.mode)
        return false;
    if (S_ISDIR(change->mode))
        return directory_is_changed(change);
    if (masked)
        return !is_unchanged_stand_in(set, change);
    /* Where the host still has the base, bytes are better evidence than a time. */
    if (host_changed && is_untouched_copy(change))
        return false;
    change->same_as_host = equals_host(set, change);
    return !change->same_as_host;
}

static const char *describe_conflict(const struct change *change)
{
    if (!change->base)
        return change->mode ? "the host has created it too" : "the host added it afterwards";
    if (change->host.mode)
        return "the host has changed it since";
    return S_ISDIR(change->mode) ? NULL : "the host has deleted it since";
}

void change_compare(struct changes *set, struct change *change)
{
    bool host_changed =
        change->base ? !same_host_file(change->base, &change->host, false) : change->host.mode != 0;
    if (set->depth == SCAN_HIDDEN_EDITS && !host_changed)
        return;
    /* A summary counts a deleted file alike, masked or not. */
    bool masked = (change->mode || set->depth > SCAN_QUICK) && host_is_masked(set, change);
    bool changed = is_changed(set, change, host_changed, masked);
    if (changed && change->base && S_ISDIR(change->mode) && S_ISDIR(change->host.mode))
        host_changed = !same_kind_and_permissions(change->base->mode, change->host.mode);
    /* This is kept for an unchanged copy too, which hides the host's edit all the same. */
    bool hides = changed || (change->upper.mode && !S_ISDIR(change->mode) && !change->same_as_host);
    change->conflict = host_changed && hides ? describe_conflict(change) : NULL;
    if (!changed)
        return;
    if (S_ISREG(change->mode) && change->upper.size == 0 && inode_has(change, OVERLAY_FILLED)) {
        change->conflict = "the sandbox's copy lost its content in a crash of the machine";
        change->locked = true;
    }
    if (!change->mode)
        change->kind = CHANGE_DELETED;
    else
        change->kind = change->host.mode ? CHANGE_MODIFIED : CHANGE_ADDED;
    change->masked =
        (masked && change->host.mode) || (inode_has(change, OVERLAY_MASKED) && change->mode);
    if (change->masked)
        change_restore_values(set, change);
}

bool change_host_differs(const struct change *change)
{
    return change->conflict || (change->merged && !change->host_only_touched);
}

void change_withdraw(struct change *change)
{
    change->kind = CHANGE_NONE;
    change->conflict = NULL;
    change->content = change->shown = NULL;
    change->is_withdrawn = true;
}

static void sort_key(struct key_changes *keys, const struct git_settings *shown, const char *key)
{
    bool on_host = git_settings_value(shown, key) != NULL;
    if (keys->host_changed && on_host) {
        /* With no base to ask, a key that only the host has is taken for the host's new one. */
        if (git_settings_value(&keys->guest, key))
            strings_add(&keys->conflicting, key);
    } else if (git_settings_is_harmless(shown, &keys->guest, key) ||
               (!keys->host.count && git_settings_gives_format(&keys->guest, key))) {
        strings_add(&keys->harmless, key);
    } else {
        strings_add(&keys->held, key);
    }
}

static bool read_settings(struct tree *tree, const char *path, struct buffer *content,
                          struct git_settings *settings)
{
    return (tree_read(tree, path, GIT_SETTINGS_BYTES_MAX, content) == 0 || errno == ENOENT) &&
           git_settings_parse(settings, buffer_string(content), content->length) == 0;
}

/* A file that does not parse stays an ordinary held file. */
void change_compare_keys(struct changes *set, struct change *change)
{
    if (!S_ISREG(change->mode) || (change->host.mode && !S_ISREG(change->host.mode)))
        return;
    struct key_changes *keys = allocate(1, sizeof *keys);
    BUFFER(host);
    BUFFER(guest);
    if (!read_settings(&set->host, change->path, &host, &keys->host) ||
        !read_settings(&set->upper, change->path, &guest, &keys->guest))
        return;
    struct git_settings shown = keys->host;
    if (change->masked && host.length &&
        git_settings_parse(&shown, host.bytes, mask_strip_credentials(host.bytes, host.length)) !=
            0)
        return;

    keys->host_changed = change->conflict != NULL;
    struct strings differing = {0};
    git_settings_compare(&shown, &keys->guest, &differing);
    for (size_t i = 0; i < differing.count; i++)
        sort_key(keys, &shown, differing.items[i]);
    change->keys = keys;
    change->masked = false;
    if (keys->held.count == 0)
        change->risk = (struct risk){RISK_NONE, NULL};
    if (keys->harmless.count + keys->held.count + keys->conflicting.count == 0)
        change->kind = CHANGE_NONE;
    else if (keys->conflicting.count == 0 && set->depth != SCAN_HIDDEN_EDITS)
        change->conflict = NULL;
}
