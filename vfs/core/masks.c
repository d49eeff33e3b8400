/*
 * Enforces the mask records of mask.h.
 *
 * A file is judged when its node is made, by the path at which the host has it. Every route to the
 * file, be it a link, a rename, /proc or mmap, ends at that node, and a stand-in's node has no
 * descriptor of the host's file. In a lower layer, where nothing moves, the search of its content
 * waits until it is opened or copied.
 */
#include "kernel/host.h"
#include "kernel/report.h"
#include "vfs/file/regular.h"
#include "vfs/overlay/disk.h"
#include "wire/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_LOOK_BYTES (16 * KIB)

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
static struct secret_search search;
static const char **searched_roots;
static size_t searched_count;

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

static int load_search(void)
{
    const struct launch_record *record = NULL;
    while ((record = launch_next("mask-known", record)))
        secret_search_add(&search, record->fields[0]);
    while ((record = launch_next("mask-values", record))) {
        const char **larger = realloc(searched_roots, (searched_count + 1) * sizeof(*larger));
        if (!larger)
            return -ENOMEM;
        searched_roots = larger;
        searched_roots[searched_count++] = record->fields[0];
    }
    return 0;
}

int masks_load(void)
{
    const struct launch_record *hide = launch_next("mask", NULL);
    const struct launch_record *show = launch_next("unmask", NULL);
    int error = load_search();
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
    free(searched_roots);
    searched_roots = NULL;
    mask_count = searched_count = search.known_count = 0;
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

static const struct mask none = {.style = MASK_NONE};

static const struct mask *find_mask(const struct mask_place *place, const char *name)
{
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
    if (node->node.references == 1 || !node->in[UPPER]) {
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

static void become_stand_in(struct disk_node *node)
{
    node->stand_in = true;
    handle_close(&node->readers[LOWER]);
    handle_close(&node->readers[UPPER]);
    handle_close(&node->writer);
    struct attributes *attributes = &node->node.attributes;
    if (S_ISLNK(attributes->mode))
        attributes->mode = S_IFREG | S_IRUSR | S_IWUSR;
    attributes->size = node->text_length;
    attributes->blocks = page_up(node->text_length) / S_BLKSIZE;
}

/* Sets the scope of the search for this file. Returns whether there is anything to look for. */
static bool plan_search(const struct dentry *dentry)
{
    const char *path = disk_guest_path(dentry, NULL);
    search.scope = path ? SCOPE_NOTHING : SCOPE_SETTINGS;
    for (size_t i = 0; path && i < searched_count; i++) {
        size_t length = strlen(searched_roots[i]);
        if (strncmp(path, searched_roots[i], length) == 0 && (!path[length] || path[length] == '/'))
            search.scope = secret_scope_of(mask_path_below(searched_roots[i], path));
    }
    if (secret_search_is_idle(&search))
        return false;
    struct mask_place place;
    masks_enter(&place, dentry->parent);
    const struct mask *mask = find_mask(&place, dentry->name);
    return mask == &none || mask->style != MASK_NONE;
}

/* Gives the length read. Most of what is not text shows that at once, and is read no further. */
static ssize_t read_for_search(struct dentry *dentry, char *text, size_t size)
{
    int descriptor = disk_reader(dentry);
    if (descriptor < 0)
        return descriptor;
    ssize_t first = host_read(descriptor, text, MIN(size, FIRST_LOOK_BYTES), 0, 0);
    if (first < (ssize_t)FIRST_LOOK_BYTES || memchr(text, '\0', first))
        return first;
    ssize_t rest = host_read(descriptor, text + first, size - first, first, 0);
    return rest < 0 ? rest : first + rest;
}

static int hide_values(struct dentry *dentry, const char *text, size_t length, const bool *marks)
{
    char *shown = strndup(text, length);
    int error = shown ? make_private(dentry) : -ENOMEM;
    if (error) {
        free(shown);
        return error;
    }
    secrets_replace(shown, length, marks);
    struct disk_node *node = disk_node_of(dentry);
    free(node->text);
    node->text = shown;
    node->text_length = length;
    node->masked = true;
    become_stand_in(node);
    return 0;
}

static int search_content(struct dentry *dentry)
{
    size_t size = dentry->node->attributes.size;
    if (!size || size > MASK_FILTER_BYTES_MAX || !plan_search(dentry))
        return 0;
    char *text = malloc(2 * size + 1);
    ssize_t length = text ? read_for_search(dentry, text, size) : -ENOMEM;
    int error = MIN(length, 0);
    if (length > 0) {
        text[length] = '\0';
        bool *marks = memset(text + size + 1, false, length);
        enum secret_finding found = secrets_mark(&search, text, length, marks);
        if (found == FOUND_KNOWN || (found == FOUND_LIKELY && !is_tracked(dentry)))
            error = hide_values(dentry, text, length, marks);
    }
    free(text);
    return error;
}

int masks_search(struct dentry *dentry)
{
    struct disk_node *node = disk_node_of(dentry);
    const struct attributes *attributes = &node->node.attributes;
    /* Whoever has it open reads the host's file already. */
    if (!searched_count || !S_ISREG(attributes->mode) || !node->in[LOWER] || node->masked ||
        node->is_tracked || node->opens || !dentry->parent ||
        memcmp(&node->searched, &attributes->changed, sizeof(node->searched)) == 0)
        return 0;
    int error = search_content(dentry);
    if (!error)
        node->searched = attributes->changed;
    return error;
}

static int mask_by_name(struct dentry *dentry)
{
    mode_t mode = dentry->node->attributes.mode;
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
    become_stand_in(node);
    return 0;
}

int masks_apply(struct dentry *dentry)
{
    mode_t mode = dentry->node->attributes.mode;
    if (!dentry->parent || (!S_ISREG(mode) && !S_ISLNK(mode)))
        return 0;
    int error = mask_by_name(dentry);
    const struct disk_node *node = disk_node_of(dentry);
    if (error || !searched_count || !S_ISREG(mode) || !node->in[UPPER] || node->masked ||
        node->is_tracked)
        return error;
    /* Where writes go through, the guest could give it a name that is not searched. */
    error = search_content(dentry);
    return error == -EACCES ? 0 : error;
}

int masks_open_stand_in(const struct disk_node *node)
{
    int descriptor = regular_memory_file(node->text, node->text_length);
    int error = descriptor < 0 ? 0 : regular_freeze(descriptor);
    if (error)
        host_close(descriptor);
    return error ? error : descriptor;
}
