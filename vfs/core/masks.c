/*
 * Enforces the mask records of mask.h.
 *
 * A file is judged when its node is made, by the path at which the host has it. Every route to the
 * file, be it a link, a rename, /proc or mmap, ends at that node, and a stand-in's node has no
 * descriptor of the host's file.
 */
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/file/regular.h"
#include "vfs/overlay/disk.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct mask {
    struct pairs needed;
    const char *root;
    size_t root_length; /* without a trailing slash */
    const char *pattern;
    enum mask_style style;
    bool spares_tracked;
};

static struct mask *masks;
static size_t mask_count;

static enum mask_style parse_style(const char *name)
{
    if (strcmp(name, "credentials") == 0)
        return MASK_CREDENTIALS;
    return strcmp(name, "private-key") == 0 ? MASK_PRIVATE_KEY : MASK_ALL;
}

static void add_pair(struct pairs *pairs, const char *text)
{
    uint8_t bit = text[0] * 37 + text[1];
    pairs->bits[bit / 64] |= 1UL << bit % 64;
}

static struct pairs pairs_needed_by(const char *pattern)
{
    struct pairs pairs = {0};
    /* What follows a bracket or a quote is not looked at, which only lets more through. */
    size_t length = strcspn(pattern, "[\\");
    for (size_t i = 0; i + 1 < length; i++) {
        if (strcspn(pattern + i, "*?/") >= 2)
            add_pair(&pairs, pattern + i);
    }
    return pairs;
}

static bool has_all(const struct pairs *present, const struct pairs *needed)
{
    uint64_t missing = 0;
    for (size_t i = 0; i < ARRAY_SIZE(needed->bits); i++)
        missing |= needed->bits[i] & ~present->bits[i];
    return !missing;
}

static int add_mask(const struct launch_record *record, enum mask_style style)
{
    struct mask *larger = realloc(masks, (mask_count + 1) * sizeof(*masks));
    if (!larger)
        return -ENOMEM;
    masks = larger;
    const char *root = record->fields[0];
    const char *pattern = record->fields[1];
    size_t length = strlen(root);
    while (length && root[length - 1] == '/')
        length--;
    masks[mask_count++] = (struct mask){pairs_needed_by(pattern),
                                        root,
                                        length,
                                        pattern,
                                        style,
                                        strcmp(record->fields[3], "unless-tracked") == 0};
    return 0;
}

int masks_load(void)
{
    const struct launch_record *hide = launch_next("mask", NULL);
    const struct launch_record *show = launch_next("unmask", NULL);
    int error = 0;
    /* The records lie in one array, so their addresses give their order. */
    while (!error && (hide || show)) {
        if (hide && (!show || hide < show)) {
            error = add_mask(hide, parse_style(hide->fields[2]));
            hide = launch_next("mask", hide);
        } else {
            error = add_mask(show, MASK_NONE);
            show = launch_next("unmask", show);
        }
    }
    return error;
}

void masks_release(void)
{
    free(masks);
    masks = NULL;
    mask_count = 0;
}

bool masks_exist(void)
{
    return mask_count > 0;
}

static void add_pairs(struct pairs *pairs, const char *text)
{
    for (; *text; text++)
        add_pair(pairs, text);
}

void masks_enter(struct mask_place *place, const struct dentry *directory)
{
    *place = (struct mask_place){.path = mask_count ? disk_guest_path(directory, "") : NULL};
    if (!place->path)
        return;
    place->name = strchr(place->path, '\0');
    add_pairs(&place->pairs, place->path);
}

static const struct mask *find_mask(const struct mask_place *place, const char *name)
{
    static const struct mask none = {.style = MASK_NONE};
    static const struct mask all = {.style = MASK_ALL};
    if (!mask_count)
        return &none;
    const char *path = place->path;
    if (!path)
        return &all;
    memcpy(place->name, name, strlen(name) + 1);
    struct pairs present = place->pairs;
    add_pairs(&present, name);
    for (const struct mask *mask = masks + mask_count; mask-- != masks;) {
        if (has_all(&present, &mask->needed) && strncmp(path, mask->root, mask->root_length) == 0 &&
            path[mask->root_length] == '/' &&
            mask_pattern_matches(mask->pattern, path + mask->root_length + 1))
            return mask;
    }
    return &none;
}

enum mask_style masks_style_at(const struct mask_place *place, const char *name)
{
    return find_mask(place, name)->style;
}

enum mask_style masks_style(const struct dentry *directory, const char *name)
{
    struct mask_place place;
    masks_enter(&place, directory);
    return masks_style_at(&place, name);
}

/* Leaves the node's text empty if the file cannot be read whole. */
static int read_text(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    const struct attributes *attributes = &node->node.attributes;
    if (!S_ISREG(attributes->mode) || attributes->size > (int64_t)MASK_FILTER_BYTES_MAX)
        return -EFBIG;
    int descriptor = disk_reader(dentry);
    if (descriptor < 0)
        return descriptor;
    node->text = malloc(attributes->size + 1);
    if (!node->text)
        return -ENOMEM;
    ssize_t length = host_read(descriptor, node->text, attributes->size + 1, 0, 0);
    if (length != attributes->size)
        return -EIO;
    node->text_length = length;
    return 0;
}

/* Returns whether anything had to be left out. */
static bool filter_text(struct disk_node *node, enum mask_style style)
{
    size_t length = node->text_length;
    if (style == MASK_CREDENTIALS)
        node->text_length = mask_strip_credentials(node->text, length);
    else if (mask_holds_private_key(node->text, length))
        node->text_length = 0;
    return node->text_length != length;
}

/* The node that other names of a written-through file share must stay as it is. */
static int make_private(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    if (node->node.references == 1) {
        disk_node_unshare(node);
        return 0;
    }
    struct disk_node *own = disk_node_create(disk_of(&node->node), 0);
    if (!own)
        return -ENOMEM;
    own->node.attributes = node->node.attributes;
    own->in[UPPER] = true;
    own->identity[UPPER] = node->identity[UPPER];
    node_put(&node->node);
    dentry->node = &own->node;
    return 0;
}

static bool is_tracked(const struct dentry *dentry)
{
    const char *path = disk_guest_path(dentry->parent, dentry->name);
    return path && !disk_is_followed(dentry) && report_ask(CONTROL_TRACKED_QUERY, path);
}

int masks_apply(struct dentry *dentry)
{
    mode_t mode = dentry->node->attributes.mode;
    if (!dentry->parent || (!S_ISREG(mode) && !S_ISLNK(mode)))
        return 0;
    struct mask_place place;
    masks_enter(&place, dentry->parent);
    const struct mask *mask = find_mask(&place, dentry->name);
    enum mask_style style = mask->style;
    /* Many a certificate is a link called *.pem. What a link leads to is judged by its own name. */
    if (style == MASK_NONE || (style == MASK_PRIVATE_KEY && S_ISLNK(mode)))
        return 0;
    int error = make_private(dentry);
    if (error)
        return error;
    struct disk_node *node = disk_node_of(dentry);
    node->masked = style == MASK_ALL || read_text(dentry) < 0 || filter_text(node, style);
    if (node->masked && mask->spares_tracked && is_tracked(dentry)) {
        free(node->text);
        node->text = NULL;
        node->text_length = 0;
        node->masked = false;
        node->is_tracked = true;
        return 0;
    }
    /* Below, even a harmless file is a snapshot, lest the host add a secret while it is open. */
    if (!node->masked && node->in[UPPER]) {
        disk_node_share(node);
        return 0;
    }
    node->stand_in = true;
    handle_close(&node->readers[LOWER]);
    handle_close(&node->readers[UPPER]);
    handle_close(&node->writer);
    struct attributes *attributes = &node->node.attributes;
    if (S_ISLNK(mode))
        attributes->mode = S_IFREG | S_IRUSR | S_IWUSR;
    attributes->size = node->text_length;
    attributes->blocks = page_up(node->text_length) / S_BLKSIZE;
    return 0;
}

int masks_open_stand_in(const struct disk_node *node)
{
    int descriptor = regular_memory_file(node->text, node->text_length);
    int error = descriptor < 0 ? 0 : regular_freeze(descriptor);
    if (error)
        host_close(descriptor);
    return error ? error : descriptor;
}
