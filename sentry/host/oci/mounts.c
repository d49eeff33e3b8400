/* From the mounts, masked paths and read-only paths of config.json to one list. */
#include "mounts.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* Every mount is nosuid and nodev, and mounts made on the host show up inside. */
#define WITHOUT_EFFECT \
    "async atime defaults dev diratime dirsync lazytime noatime nodev nodiratime nolazytime " \
    "norelatime nostrictatime nosuid notmpcopyup private relatime rnodev rnosuid rprivate " \
    "rshared " \
    "rslave runbindable shared slave strictatime suid sync unbindable"

const char mounts_known_options[] =
    "bind rbind ro rro rw exec noexec rnoexec tmpcopyup " WITHOUT_EFFECT;

static bool is_among(const char *word, const char *words)
{
    struct strings list = strings_split(words, ' ');
    return strings_contain(&list, word);
}

static void add(struct oci_mounts *mounts, struct oci_mount mount)
{
    mounts->items = grow(mounts->items, mounts->count, sizeof(*mounts->items));
    mounts->items[mounts->count++] = mount;
}

static const char *parse_target(struct field field)
{
    const char *text = field_text(field, NULL);
    const char *target = path_absolute(text_format("/%s", text), "/");
    if (text_equal(target, "/"))
        field_fail(field, "is the root; use root.path for that");
    return target;
}

bool mounts_is_the_sentrys(const char *target)
{
    return path_is_within(target, "/proc") || path_is_within(target, "/sys");
}

/* Returns whether an option makes it a bind. */
static bool parse_options(struct field field, struct oci_mount *mount)
{
    struct strings options = field_texts(field);
    struct strings others = {0};
    bool bind = false;
    for (size_t i = 0; i < options.count; i++) {
        const char *option = options.items[i];
        if (is_among(option, "ro rro rw"))
            mount->read_only = !text_equal(option, "rw");
        else if (is_among(option, "noexec rnoexec exec"))
            mount->no_exec = !text_equal(option, "exec");
        else if (is_among(option, "idmap ridmap nosymfollow rnosymfollow"))
            field_fail(field, "has %s, which interpose-oci cannot honour; leave it out", option);
        else if (!is_among(option, mounts_known_options))
            strings_add(&others, option);
        bind |= is_among(option, "bind rbind");
        mount->recursive |= text_equal(option, "rbind");
        mount->copy_up |= text_equal(option, "tmpcopyup");
    }
    mount->options = strings_join(&others, ",");
    return bind;
}

static void add_bind(struct oci_mounts *mounts, struct oci_mount mount, struct field source,
                     const char *bundle)
{
    const char *path = field_text(source, NULL);
    mount.source = path[0] == '/' ? path : path_join(bundle, path);
    struct stat status;
    struct statfs system;
    if (stat(mount.source, &status) < 0 || statfs(mount.source, &system) < 0)
        field_fail(source, "%s cannot be mounted: %m", mount.source);
    if (system.f_type == PROC_SUPER_MAGIC)
        field_fail(source, "%s is the host's /proc, which would show the guest its own kernel",
                   mount.source);
    bool in_dev = path_is_within(mount.target, "/dev");
    if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
        add(mounts, mount);
    else if (!in_dev)
        add(mounts, (struct oci_mount){.type = TYPE_MASK, .target = mount.target});
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode) && major(status.st_rdev) != 1 &&
        !text_equal(mount.target, "/dev/tty"))
        notice("ignoring the mount on %s: the host's sockets and devices are out of reach",
               mount.target);
}

static void add_mount(struct oci_mounts *mounts, struct field field, const char *bundle)
{
    struct oci_mount mount = {.target = parse_target(field_at(field, "destination"))};
    const char *type = field_text(field_at(field, "type"), "");
    bool bind = parse_options(field_at(field, "options"), &mount) || text_equal(type, "bind");
    if (field_is_set(field_at(field, "uidMappings")) ||
        field_is_set(field_at(field, "gidMappings")))
        field_fail(field, "maps ids, which interpose-oci cannot do");

    /* The sentry has its own of each of these, in the usual place, whatever is asked for. */
    if (is_among(mount.target, "/proc /sys /dev /dev/pts /dev/mqueue /sys/fs/cgroup"))
        return;
    mount.type = bind ? TYPE_BIND : TYPE_TMPFS;
    if (mounts_is_the_sentrys(mount.target))
        notice("ignoring the mount on %s: /proc and /sys are the sentry's", mount.target);
    else if (bind)
        add_bind(mounts, mount, field_at(field, "source"), bundle);
    else if (text_equal(type, "tmpfs"))
        add(mounts, mount);
    else if (is_among(type, "proc sysfs devpts mqueue cgroup cgroup2"))
        notice("ignoring the mount on %s: %s is only in its usual place", mount.target, type);
    else
        field_fail(field_at(field, "type"), "is %s; mount it on the host, and bind that",
                   text_quote(type));
}

struct oci_mounts mounts_plan(const struct container *container)
{
    struct field config = container->config;
    struct oci_mounts mounts = {0};
    const char *root = path_real(container_rootfs(container));
    if (!root || !path_is_directory(root))
        field_fail(field_at(config, "root.path"), "must name a directory");
    add(&mounts, (struct oci_mount){.target = "/",
                                    .source = root,
                                    .read_only = field_flag(field_at(config, "root.readonly")),
                                    .recursive = true});
    static const char *const own[] = {"/proc", "/sys", "/dev"};
    for (size_t i = 0; i < ARRAY_SIZE(own); i++)
        add(&mounts, (struct oci_mount){TYPE_SENTRY, own[i], .source = own[i] + 1});

    FIELD_FOR_EACH(field, field_at(config, "mounts"))
        add_mount(&mounts, field, container->bundle);
    for (size_t i = 1; i < mounts.count; i++)
        mounts_check_target(&mounts, mounts.items[i].target);

    FIELD_FOR_EACH(field, field_at(config, "linux.readonlyPaths")) {
        if (text_equal(parse_target(field), "/dev"))
            field_fail(field, "has /dev, which is the sentry's own; leave it out");
        /* What can be written there is only a process's own. */
        if (!mounts_is_the_sentrys(parse_target(field)))
            add(&mounts,
                (struct oci_mount){TYPE_READ_ONLY, parse_target(field), .read_only = true});
    }
    FIELD_FOR_EACH(field, field_at(config, "linux.maskedPaths"))
        add(&mounts, (struct oci_mount){.type = TYPE_MASK, .target = parse_target(field)});
    return mounts;
}
