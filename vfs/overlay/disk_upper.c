/*
 * Bringing entries into the upper layer: new ones, and copies of lower ones.
 *
 * An entry that needs more than one host call is put together in the work directory and renamed
 * into place, so a killed sentry leaves all of it or none.
 */
#include "disk.h"
#include "kernel/host.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define ONLY_RECORDED_MODES (S_ISUID | S_ISGID)

bool disk_copying;

/* An entry under construction. Unless it is kept, it is removed at the end of its scope. */
struct draft {
    struct disk *disk;
    struct place place;
    uint64_t scratch;
    bool nameless;    /* made with O_TMPFILE */
    mode_t host_mode; /* 0 until it exists */
    int descriptor;
    int64_t charged;
    struct statx status;
    uint16_t recorded;
};

static void discard_draft(struct draft *draft)
{
    if (draft->descriptor >= 0)
        host_close(draft->descriptor);
    if (draft->host_mode && !draft->nameless)
        host_unlink(draft->place.directory, draft->place.name,
                    S_ISDIR(draft->host_mode) ? AT_REMOVEDIR : 0);
    disk_charge(draft->disk, -draft->charged);
}

mode_t disk_host_mode(mode_t mode)
{
    /* Set-id bits follow once the owner is right. */
    if (disk_is_exact() && !S_ISCHR(mode) && !S_ISBLK(mode))
        return mode & ~ONLY_RECORDED_MODES;
    if (S_ISDIR(mode))
        return (mode & ~ONLY_RECORDED_MODES) | S_IRWXU;
    if (S_ISREG(mode))
        return (mode & ~ONLY_RECORDED_MODES) | S_IRUSR;
    return S_ISLNK(mode) ? mode : S_IFREG | S_IRUSR | S_IWUSR;
}

static int make_entry(struct draft *draft, mode_t mode, const char *text, int64_t size)
{
    int result = disk_reserve_check_entry(draft->disk);
    if (!result)
        result = disk_charge(draft->disk, DISK_ENTRY_BYTES + size);
    if (result)
        return result;
    draft->charged = DISK_ENTRY_BYTES + size;
    const struct place *place = &draft->place;
    mode_t host_mode = disk_host_mode(mode);
    int flags = O_RDWR | (draft->nameless ? O_TMPFILE : O_CREAT | O_EXCL);
    if (S_ISDIR(mode))
        result = host_make_directory(place->directory, place->name, host_mode & ALLPERMS);
    else if (S_ISLNK(mode))
        result = host_symlink(text, place->directory, place->name);
    else if (!S_ISREG(host_mode))
        result = host_make_node(place->directory, place->name, host_mode);
    else
        result = draft->descriptor =
            handle_open_host(place->directory, place->name, flags, host_mode & ALLPERMS);
    if (result == -EEXIST)
        vfs_epoch++;
    if (result >= 0)
        draft->host_mode = host_mode;
    return MIN(result, 0);
}

static void use_scratch(struct draft *draft)
{
    draft->scratch = ++draft->disk->last_scratch;
    disk_scratch_place(draft->disk, draft->scratch, &draft->place);
}

static int use_no_name(struct draft *draft, struct dentry *directory)
{
    draft->nameless = true;
    draft->place = (struct place){.directory = disk_directory(directory, UPPER), .name = "."};
    return MIN(draft->place.directory, 0);
}

/* Reads the entry's status, once it is as near to the guest's as the host can make it. */
static int settle_draft(struct draft *draft, const struct attributes *attributes)
{
    const struct statx *status = &draft->status;
    int directory = draft->descriptor >= 0 ? draft->descriptor : draft->place.directory;
    const char *name = draft->descriptor >= 0 ? "" : draft->place.name;
    int error = host_stat(directory, name, &draft->status);
    if (error || !disk_is_exact())
        return error;
    bool same_owner = status->stx_uid == attributes->uid && status->stx_gid == attributes->gid;
    bool same_type = ((status->stx_mode ^ attributes->mode) & S_IFMT) == 0;
    /* If the host has no such owner, the journal keeps it. */
    if (!same_type || (same_owner && status->stx_mode == attributes->mode) ||
        disk_change_exactly(directory, name, attributes, CHANGE_OWNER | CHANGE_MODE) < 0)
        return 0;
    return host_stat(directory, name, &draft->status);
}

/* Records whatever the host's entry does not say as the guest should see it. */
static int record_draft(struct draft *draft, struct disk_node *node,
                        const struct attributes *attributes)
{
    const struct statx *status = &draft->status;
    int error = settle_draft(draft, attributes);
    if (error)
        return error;
    if (status->stx_mode != attributes->mode)
        draft->recorded |= OVERLAY_MODE;
    if (status->stx_uid != attributes->uid || status->stx_gid != attributes->gid)
        draft->recorded |= OVERLAY_OWNER;
    struct host_identity identity = disk_identity_of(status);
    if (!draft->recorded)
        return journal_forget_inode(draft->disk, &identity);
    return journal_record_inode(node, &identity, attributes, draft->recorded);
}

static int publish(struct draft *draft, struct dentry *dentry)
{
    struct place place;
    int error = disk_locate(dentry, UPPER, &place);
    if (error)
        return error;
    return host_rename(draft->place.directory, draft->place.name, place.directory, place.name, 0);
}

/* The node takes the draft over. */
static void keep_draft(struct draft *draft, struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    bool is_directory = S_ISDIR(draft->host_mode);
    node->recorded = draft->recorded;
    node->scratch = dentry->deleted ? draft->scratch : 0;
    node->stand_in = node->masked = false;
    node->in[LOWER] &= is_directory;
    disk_node_absorb(node, UPPER, &draft->status);
    if (draft->scratch)
        node->epoch = 0;
    if (draft->descriptor >= 0)
        handle_set(is_directory ? &node->readers[UPPER] : &node->writer, draft->descriptor);
    if (!node->readers[LOWER].holds && !is_directory)
        handle_close(&node->readers[LOWER]);
    disk_node_share(node);
    dentry->complete = is_directory && draft->disk->overlay;
    *draft = (struct draft){.disk = draft->disk, .descriptor = -1};
}

static int build_new(struct draft *draft, struct dentry *dentry, struct disk_node *node,
                     const char *text)
{
    const struct disk *disk = draft->disk;
    const struct attributes *attributes = &node->node.attributes;
    bool plain = disk_host_mode(attributes->mode) == attributes->mode &&
                 attributes->uid == disk->uid && attributes->gid == disk->gid;
    int error = 0;
    if (disk->overlay && (dentry->deleted || !plain))
        use_scratch(draft);
    else if (dentry->deleted)
        error = use_no_name(draft, dentry->parent);
    else
        error = disk_locate(dentry, UPPER, &draft->place);
    if (!error)
        error = make_entry(draft, attributes->mode, text, 0);
    if (!error)
        error = record_draft(draft, node, attributes);
    return error || !draft->scratch || dentry->deleted ? error : publish(draft, dentry);
}

int disk_make_upper(struct dentry *dentry, const struct attributes *attributes, const char *text)
{
    CLEANUP(discard_draft)
    struct draft draft = {.disk = disk_of(dentry->parent->node), .descriptor = -1};
    struct disk_node *node = disk_node_create(draft.disk, attributes->mode);
    if (!node)
        return -ENOMEM;
    node->node.attributes = *attributes;
    int error = build_new(&draft, dentry, node, text);
    if (error) {
        node_put(&node->node);
        return error;
    }
    dentry->node = &node->node;
    keep_draft(&draft, dentry);
    return 0;
}

/* Reads the lower entry's status afresh: that of the very file that is copied, if it is open. */
static int examine_original(struct dentry *dentry, int source, struct statx *lower)
{
    struct disk_node *node = disk_node_of(dentry);
    int error = source >= 0 && !node->stand_in ? host_stat(source, "", lower)
                                               : disk_stat_name(dentry, LOWER, lower);
    if (error || node->stand_in)
        return error;
    if ((lower->stx_mode & S_IFMT) != node->identity[LOWER].type) {
        vfs_epoch++;
        return -ENOENT;
    }
    disk_node_absorb(node, LOWER, lower);
    return 0;
}

/* With no source there are only the times. */
static int copy_contents_and_times(const struct draft *draft, int source,
                                   const struct attributes *attributes)
{
    if (source >= 0 && disk_reserve_check_copy(draft->disk, attributes) < 0)
        return -ENOSPC;
    disk_copying = true;
    int error = source < 0 ? 0 : disk_copy_contents(source, draft->descriptor, attributes->size);
    disk_copying = false;
    const struct timespec times[2] = {attributes->accessed, attributes->modified};
    return error ? error : host_set_times(draft->descriptor, times);
}

static int fill_copy(struct draft *draft, struct dentry *dentry, int source)
{
    struct disk_node *node = disk_node_of(dentry);
    struct attributes attributes = node->node.attributes;
    char text[PATH_MAX + 1];
    ssize_t length = S_ISLNK(attributes.mode) ? disk_read_link(dentry, text) : 0;
    if (length < 0)
        return length;
    text[length] = '\0';
    int error = make_entry(draft, attributes.mode, text, source >= 0 ? attributes.size : 0);
    if (error)
        return error;
    if (S_ISLNK(attributes.mode)) {
        draft->recorded |= OVERLAY_TIMES;
        return 0;
    }
    if (S_ISDIR(attributes.mode))
        draft->descriptor =
            handle_open_host(draft->place.directory, draft->place.name, O_RDONLY | O_DIRECTORY, 0);
    return draft->descriptor < 0 ? draft->descriptor
                                 : copy_contents_and_times(draft, source, &attributes);
}

/* To the guest nothing has been added to the directory, so its times are put back. */
static int publish_copy(struct draft *draft, struct dentry *dentry)
{
    if (dentry_is_mount(dentry))
        return publish(draft, dentry);
    struct dentry *parent = dentry->parent;
    int error = disk_refresh(parent);
    if (!error)
        error = publish(draft, dentry);
    if (error)
        return error;
    const struct attributes *attributes = &parent->node->attributes;
    const struct timespec times[2] = {attributes->accessed, attributes->modified};
    host_set_times(disk_directory(parent, UPPER), times);
    return 0;
}

static int copy_one(struct dentry *dentry, bool with_contents)
{
    struct disk_node *node = disk_node_of(dentry);
    const struct attributes *attributes = &node->node.attributes;
    CLEANUP(discard_draft) struct draft draft = {.disk = disk_of(dentry->node), .descriptor = -1};
    int source = -1;
    int error = masks_search(dentry);
    if (error)
        return error;
    if (S_ISREG(attributes->mode) && with_contents && (source = disk_reader(dentry)) < 0)
        return source;
    struct statx lower;
    handle_hold(&node->readers[LOWER]);
    error = node->in[LOWER] ? examine_original(dentry, source, &lower) : 0;
    use_scratch(&draft);
    if (!error)
        error = fill_copy(&draft, dentry, source);
    handle_release(&node->readers[LOWER]);
    /* Its other lower names stay behind, and two different files must not share a number. */
    if (S_ISDIR(attributes->mode) || attributes->links <= 1)
        draft.recorded |= OVERLAY_NUMBER;
    if (node->masked)
        draft.recorded |= OVERLAY_MASKED;
    /* The copy is not synced, so the reviewer must be able to tell if a crash emptied it. */
    if (source >= 0 && attributes->size > 0)
        draft.recorded |= OVERLAY_FILLED;
    if (!error)
        error = record_draft(&draft, node, attributes);
    if (!error && !dentry->deleted && node->in[LOWER])
        error = journal_record_lower(dentry, &lower, 0);
    if (!error && !dentry->deleted)
        error = publish_copy(&draft, dentry);
    if (!error)
        keep_draft(&draft, dentry);
    return error;
}

/* On a mount that is written through, only an imagined directory is not there already. */
static int make_real(struct dentry *directory)
{
    CLEANUP(discard_draft)
    struct draft draft = {.disk = disk_of(directory->node), .descriptor = -1};
    int error = build_new(&draft, directory, disk_node_of(directory), NULL);
    if (!error)
        keep_draft(&draft, directory);
    return error;
}

static int copy_to_name(struct draft *draft, struct disk_node *node, const char *name)
{
    struct attributes attributes = node->node.attributes;
    struct place *place = &draft->place;
    uint32_t random;
    host_random(&random, sizeof(random));
    snprintf(place->scratch_name, sizeof(place->scratch_name), ".interpose-%08x", random);
    place->name = place->scratch_name;
    int error = make_entry(draft, attributes.mode, NULL, 0);
    if (!error)
        error = copy_contents_and_times(draft, node->writer.descriptor, &attributes);
    draft->recorded = OVERLAY_NUMBER;
    if (!error)
        error = record_draft(draft, node, &attributes);
    return error ? error
                 : host_rename(place->directory, place->name, place->directory, name,
                               RENAME_NOREPLACE);
}

/* The host links a file that has no name only through /proc, or with a flag that we forgo. */
int disk_name_nameless(struct dentry *from, struct dentry *to)
{
    struct disk_node *node = disk_node_of(from);
    struct handle *directory = &disk_node_of(to->parent)->readers[UPPER];
    CLEANUP(discard_draft) struct draft draft = {.disk = disk_of(from->node), .descriptor = -1};
    handle_hold(&node->writer);
    int error = node->writer.open ? disk_refresh(from) : -ENOENT;
    if (!error)
        error = disk_locate(to, UPPER, &draft.place);
    handle_hold(directory);
    if (!error)
        error = copy_to_name(&draft, node, to->name);
    if (!error) {
        /* A read that runs without the kernel lock may still be using the old descriptor. */
        node->writer.open = false;
        handle_set(&node->readers[LOWER], node->writer.descriptor);
        disk_node_unshare(node);
        keep_draft(&draft, from);
        node->epoch = 0;
    }
    handle_release(directory);
    handle_release(&node->writer);
    return error;
}

int disk_copy_up(struct dentry *dentry, bool with_contents)
{
    const struct disk *disk = disk_of(dentry->node);
    if (!disk->overlay && disk_node_of(dentry)->stand_in)
        return -EACCES;
    if (!disk_node_of(dentry)->in[UPPER] && dentry->deleted)
        return disk->overlay && !dentry_is_directory(dentry) ? copy_one(dentry, with_contents)
                                                             : -ENOENT;
    while (!disk_node_of(dentry)->in[UPPER]) {
        struct dentry *top = dentry;
        while (!dentry_is_mount(top) && !disk_node_of(top->parent)->in[UPPER])
            top = top->parent;
        if (top->deleted)
            return -ENOENT;
        int error = disk->overlay ? copy_one(top, with_contents) : make_real(top);
        if (error)
            return error;
    }
    return 0;
}

int disk_make_writable(struct dentry *dentry, bool with_contents)
{
    if (disk_node_of(dentry)->in[UPPER] && !disk_node_of(dentry)->stand_in)
        return 0;
    LOCK_TREE_FOR_SCOPE();
    int error = disk_copy_up(dentry, with_contents);
    if (!error && S_ISREG(dentry->node->attributes.mode))
        disk_keep_base(dentry);
    return error;
}
