/* Versions 2 to 4 of gitformat-index(5). The bytes may be a guest's: every length is checked. */
#include "git_index.h"

#include "git_config.h"
#include "workspace.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <nettle/nettle-meta.h>
#include <string.h>

#define INDEX_BYTES_MAX (256 * MIB)
#define CONTENT_BYTES_MAX (16 * MIB)
#define HEADER_BYTES 12
#define MODE_OFFSET 24
#define ID_OFFSET 40
#define SHA1_BYTES 20
#define SHA256_BYTES 32
#define FLAG_EXTENDED 0x40 /* in the first byte of the flags */
#define MODE_SUBMODULE 0160000
#define REPOSITORIES_MAX 256

struct reader {
    git_entry_visitor *visit;
    void *context;
    int repositories;
};

struct cursor {
    const unsigned char *at;
    const unsigned char *end; /* a NUL lies here */
    uint32_t version;
    char path[PATH_MAX];
};

static uint32_t big_endian(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* Version 4 gives a path as how much of the last one to drop, and what to add. */
static size_t read_dropped_length(const unsigned char **at)
{
    size_t length = **at & 0x7f;
    while ((*(*at)++ & 0x80) && length < PATH_MAX)
        length = (length + 1) << 7 | (**at & 0x7f);
    return length;
}

static bool read_entry(struct cursor *cursor, struct git_entry *entry)
{
    const unsigned char *start = cursor->at;
    size_t fixed = ID_OFFSET + entry->id_bytes + 2;
    if (cursor->end - start < (ptrdiff_t)fixed + 2)
        return false;
    const unsigned char *name = start + fixed + (start[fixed - 2] & FLAG_EXTENDED ? 2 : 0);
    size_t kept = 0;
    if (cursor->version == 4) {
        size_t dropped = read_dropped_length(&name);
        if (name > cursor->end || dropped > strlen(cursor->path))
            return false;
        kept = strlen(cursor->path) - dropped;
    }
    size_t length = strlen((const char *)name);
    if (kept + length >= PATH_MAX)
        return false;
    memcpy(cursor->path + kept, name, length + 1);
    size_t used = name - start + length + 1;
    used = cursor->version == 4 ? used : (used + 7) & ~7UL;
    cursor->at = start + MIN(used, (size_t)(cursor->end - start));
    entry->mode = big_endian(start + MODE_OFFSET);
    entry->id = start + ID_OFFSET;
    return true;
}

static size_t id_bytes(const char *git_directory)
{
    const char *config = path_join(git_directory, "config");
    if (text_equal(path_name(path_parent(git_directory)), "worktrees"))
        config = path_join(git_directory, "../../config");
    const char *format = git_config_value(config, "extensions.objectformat");
    return format && text_equal(format, "sha256") ? SHA256_BYTES : SHA1_BYTES;
}

/* Returns whether this is a work tree. */
static bool read_work_tree(struct reader *reader, const char *work_tree)
{
    const char *git_directory = workspace_git_directory(work_tree);
    if (!git_directory || reader->repositories++ >= REPOSITORIES_MAX)
        return git_directory != NULL;
    size_t length;
    const char *path = path_join(git_directory, "index");
    const unsigned char *bytes = (void *)file_load(AT_FDCWD, path, 0, INDEX_BYTES_MAX, &length);
    if (!bytes || length < HEADER_BYTES || memcmp(bytes, "DIRC", 4) != 0)
        return true;
    struct cursor cursor = {bytes + HEADER_BYTES, bytes + length, big_endian(bytes + 4), ""};
    struct git_entry entry = {work_tree, cursor.path, .id_bytes = id_bytes(git_directory)};
    uint32_t left = cursor.version >= 2 && cursor.version <= 4 ? big_endian(bytes + 8) : 0;
    for (; left > 0 && read_entry(&cursor, &entry); left--) {
        if (entry.mode == MODE_SUBMODULE)
            read_work_tree(reader, path_absolute(path_join(work_tree, entry.path), "/"));
        else
            reader->visit(&entry, reader->context);
    }
    return true;
}

void git_index_read(const char *directory, git_entry_visitor *visit, void *context)
{
    struct reader reader = {visit, context, 0};
    while (!read_work_tree(&reader, directory) && !text_equal(directory, "/"))
        directory = path_parent(directory);
}

/* Few runs need a hash, so the library is loaded only then. */
static const struct nettle_hash *hash_load(const char *name)
{
    void *library = dlopen("libnettle.so.8", RTLD_NOW | RTLD_LOCAL);
    return library ? dlsym(library, text_format("nettle_%s", name)) : NULL;
}

bool git_entry_is_unchanged(const struct git_entry *entry)
{
    const struct nettle_hash *hash = hash_load(entry->id_bytes == SHA1_BYTES ? "sha1" : "sha256");
    size_t length;
    const char *path = path_join(entry->work_tree, entry->path);
    const char *content = file_load(AT_FDCWD, path, O_NOFOLLOW, CONTENT_BYTES_MAX, &length);
    if (!hash || !content)
        return false;
    const char *header = text_format("blob %zu", length);
    void *state = allocate(hash->context_size, 1);
    unsigned char id[SHA256_BYTES];
    hash->init(state);
    hash->update(state, strlen(header) + 1, (const uint8_t *)header);
    hash->update(state, length, (const uint8_t *)content);
    hash->digest(state, entry->id_bytes, id);
    return memcmp(id, entry->id, entry->id_bytes) == 0;
}
