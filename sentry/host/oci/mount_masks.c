/*
 * The administrator's masks, for a container. They speak of the host's paths and the sentry judges
 * by the guest's, so each is cut down to what is left of it below a mount's source.
 */
#include "mounts.h"
#include "wire/mask.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#define GLOB_LETTERS "*?[\\"

/* A source is known by its real path, so the pattern is taken with its symlinks resolved too. */
static void add_absolute(struct strings *patterns, const char *written)
{
    const char *pattern = path_absolute(written, "/");
    strings_add(patterns, pattern);
    for (const char *start = pattern; !text_equal(start, "/"); start = path_parent(start)) {
        char *real = strpbrk(start, GLOB_LETTERS) ? NULL : (char *)path_real(start);
        if (!real)
            continue;
        for (char *letter = real; (letter = strpbrk(letter, GLOB_LETTERS)); letter++)
            *letter = '?';
        if (!text_equal(real, start))
            strings_add(patterns, text_format("%s%s", real, pattern + strlen(start)));
        return;
    }
}

/* An engine runs as root for every user, so ~ is anyone's home. */
static void add_homes(struct strings *patterns, const char *below)
{
    const struct passwd *caller = getpwuid(geteuid());
    if (caller && caller->pw_dir[0] == '/')
        add_absolute(patterns, text_format("%s%s", caller->pw_dir, below));
    add_absolute(patterns, text_format("/home/*%s", below));
}

/* Absolute patterns. A relative one is meant for a user's files, not for an image's programs. */
static struct strings host_patterns(const char *glob, bool for_root)
{
    struct strings patterns = {0};
    if (text_equal(glob, "~") || text_after(glob, "~/"))
        add_homes(&patterns, glob + 1);
    else if (glob[0] == '/')
        add_absolute(&patterns, glob);
    else if (!for_root)
        strings_add(&patterns, text_format("/**%s", path_absolute(text_format("/%s", glob), "/")));
    return patterns;
}

/* The sentry's patterns do not match at the top of a tree, so both get one more name in front. */
static bool matches_path(const char *pattern, const char *path)
{
    const char *below = text_format("top%s", text_equal(path, "/") ? "" : path);
    return mask_pattern_matches(text_format("/top%s", pattern), below);
}

static bool covers(const char *pattern, const char *source, bool from_above)
{
    for (; !matches_path(pattern, source); source = path_parent(source)) {
        if (!from_above || text_equal(source, "/"))
            return false;
    }
    return true;
}

/* Adds each end of the pattern whose beginning the source matches. */
static void add_remainders(struct strings *masks, const char *pattern, const char *source)
{
    for (const char *rest = pattern; (rest = strchr(rest, '/')); rest++) {
        const char *start = text_copy(pattern, rest - pattern);
        bool spans = text_after(rest, "/**/") || text_equal(rest, "/**");
        if (!covers(start, source, spans) || strings_contain(masks, rest))
            continue;
        strings_add(masks, rest);
        strings_add(masks, text_format("%s/**", rest));
    }
}

static void mask_bind(struct oci_mount *mount, const char *glob, bool is_root)
{
    const char *source = path_real(mount->source);
    if (!source)
        fail("cannot find the source of %s: %m", mount->target);
    /* "secret*" is meant for what a project holds, not for a directory that projects lie in. */
    bool from_above = strchr(glob, '/') || !strpbrk(glob, GLOB_LETTERS);
    bool directory = path_is_directory(source);
    struct strings patterns = host_patterns(glob, is_root);
    for (size_t i = 0; i < patterns.count; i++) {
        bool whole = (from_above || !directory) && covers(patterns.items[i], source, from_above);
        /* An engine may keep its images below a masked directory, and they are not its secrets. */
        if (whole && !is_root)
            strings_add(&mount->masks, "/**");
        else if (!whole && directory)
            add_remainders(&mount->masks, patterns.items[i], source);
    }
}

void mounts_apply_masks(struct oci_mounts *mounts, const struct settings *settings)
{
    for (size_t i = 0; i < mounts->count; i++) {
        SETTINGS_FOR_EACH(mask, settings, OPTION_MASK) {
            if (mounts->items[i].type == TYPE_BIND)
                mask_bind(&mounts->items[i], mask->text, i == 0);
        }
    }
}
