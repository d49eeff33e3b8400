/* What a container's mounts bring in from the host. */
#include "docker.h"

#include <string.h>

/* Fields of --mount that lead to nothing more of the host's. */
static const char PLAIN_FIELDS[] =
    "type target dst dest destination consistency readonly ro rw bind-* volume-nocopy "
    "volume-label volume-subpath image-subpath subpath tmpfs-* tmpcopyup notmpcopyup relabel U "
    "chown idmap";

bool device_holds_the_host(const char *path)
{
    return word_is_among(path,
                         "/dev/sd* /dev/nvme* /dev/[vx]*d[a-z]* /dev/mmcblk* /dev/md[0-9]* "
                         "/dev/dm-* /dev/disk/* /dev/mapper/* /dev/mem* /dev/kmem* /dev/port*");
}

static void examine_source(struct examination *file, struct cursor cursor, const char *source,
                           bool read_only)
{
    static const struct strings nothing_denied;
    const char *path = path_normal(source);
    const char *stores = path_credentials(path);
    if (word_is_among(path, "*.sock *sock} *socket */ssh-*/agent* */keyring/ssh *gpg-agent* /run "
                            "/var/run *docker_engine")) {
        examine_socket(file, cursor, source);
    } else if (stores) {
        note(file, CHECK(INSIDE, SERIOUS, "credentials-mounted", "remove the mount"), cursor,
             "%s brings in %s%s", source, stores, read_only ? "; reading them is enough" : "");
    } else if (word_is_among(
                   path, "/proc /proc/* /sys /sys/* /dev /var/lib/docker* /var/lib/containers*") ||
               device_holds_the_host(path)) {
        note(file, CHECK(INSIDE, SERIOUS, "system-mounted", "remove the mount"), cursor,
             "%s brings in the host's processes, devices or containers", source);
    } else if (*path == '/' && !read_only) {
        examine_writable(file, cursor, source, &nothing_denied);
    } else if (word_is_among(path, "${localEnv:* ${env:* .. ../* */..*")) {
        note(file, CHECK(INSIDE, UNKNOWN, "unknown-mount", "check what it is on each machine"),
             cursor, "the file does not show what %s holds", source);
    }
}

/* Commas part the fields, but not within double quotes. */
static struct strings split_fields(const char *text)
{
    struct strings fields = {0};
    while (*(text += strspn(text, ", "))) {
        bool quoted = *text == '"';
        size_t length = strcspn(text += quoted, quoted ? "\"" : ",");
        strings_add(&fields, text_trim(text_copy(text, length)));
        text += length + (text[length] != '\0');
    }
    return fields;
}

/* The local driver hands these to mount(2), so a volume can be a bind, a disk or an overlay. */
static void examine_driver_option(struct examination *file, struct cursor cursor,
                                  const char *option, bool read_only)
{
    const char *device = text_after(option, "device=");
    if (device && (*path_normal(device) == '/' || *device == '$'))
        examine_source(file, cursor, device, read_only);
    else if (device && !text_equal(device, "tmpfs"))
        note(file, CHECK(INSIDE, UNKNOWN, "unknown-mount", "check what it is on each machine"),
             cursor, "the file does not show what this volume's device holds");
    struct strings flags = split_fields(text_after(option, "o=") ? option + strlen("o=") : "");
    for (size_t i = 0; i < flags.count; i++) {
        if (!word_is_among(flags.items[i], "lowerdir=* upperdir=*"))
            continue;
        struct strings layers = strings_split(strchr(flags.items[i], '=') + 1, ':');
        for (size_t j = 0; j < layers.count; j++)
            examine_source(file, cursor, layers.items[j], read_only || flags.items[i][0] == 'l');
    }
}

void examine_mount(struct examination *file, struct cursor cursor, const char *text)
{
    struct strings fields = split_fields(text);
    bool read_only = false;
    for (size_t i = 0; i < fields.count; i++) {
        if (word_is_among(fields.items[i], "readonly ro readonly=* ro=*"))
            read_only = !word_is_among(fields.items[i], "*=false *=f *=0");
    }
    for (size_t i = 0; i < fields.count; i++) {
        const char *field = fields.items[i];
        const char *name = text_copy(field, strcspn(field, "="));
        const char *value = field + strlen(name) + (field[strlen(name)] == '=');
        if (word_is_among(name, "source src"))
            examine_source(file, cursor, value, read_only);
        else if (word_is_among(name, "volume-opt"))
            examine_driver_option(file, cursor, value, read_only);
        else if (!word_is_among(name, PLAIN_FIELDS) && !word_is_among(field, "volume-driver=local"))
            note_unknown_option(file, cursor, name);
    }
}

void examine_volume(struct examination *file, struct cursor cursor, const char *text)
{
    const char *end = text;
    while (*end && *end != ':')
        end = text_after(end, "${") ? strchrnul(end, '}') : end + 1;
    if (*end)
        examine_source(file, cursor, text_copy(text, end - text),
                       word_is_among(end, "*:ro *[:,]ro,* *,ro"));
}
