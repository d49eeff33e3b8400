/*
 * Tells of a mount target whose symlinks are aimed out of the root. Safety does not rest on this:
 * the mounts are made under chroot, where no link can lead out. But the mount would land in a place
 * that nobody meant.
 */
#include "mounts.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define LINKS_MAX 40

struct search {
    const struct oci_mounts *mounts;
    const char *target;
    int links;
};

static bool is_mounted(const struct oci_mounts *mounts, const char *path)
{
    for (size_t i = 1; i < mounts->count; i++) {
        if (path_is_within(path, mounts->items[i].target))
            return true;
    }
    return false;
}

static _Noreturn void refuse(const struct search *search, const char *link, const char *text)
{
    fail("cannot mount on %s: %s is a symlink to %s, which is outside the container's root; "
         "remove it from the image, or mount elsewhere",
         search->target, link, text);
}

/* Returns where path leads from `place`, both inside the root; or NULL if it climbs out. */
static const char *follow(struct search *search, const char *place, const char *path)
{
    const char *root = search->mounts->items[0].source;
    struct strings names = strings_split(path, '/');
    for (size_t i = 0; i < names.count; i++) {
        if (text_equal(names.items[i], "..") && text_equal(place, "/"))
            return NULL;
        const char *next = path_absolute(text_format("./%s", names.items[i]), place);
        char text[PATH_MAX] = "";
        if (readlink(text_format("%s%s", root, next), text, sizeof(text) - 1) < 0) {
            place = next;
            continue;
        }
        if (++search->links > LINKS_MAX)
            fail("cannot mount on %s: its symlinks go round in a circle", search->target);
        place = follow(search, text[0] == '/' ? "/" : place, text);
        /* An absolute link to something that only the host has. */
        if (!place || (text[0] == '/' && !is_mounted(search->mounts, place) &&
                       access(text_format("%s%s", root, place), F_OK) < 0))
            refuse(search, next, text);
    }
    return place;
}

void mounts_check_target(const struct oci_mounts *mounts, const char *target)
{
    /* Images often link this to a resolver's file that does not exist until the system boots. */
    if (text_equal(target, "/etc/resolv.conf"))
        target = "/etc";
    follow(&(struct search){mounts, target, 0}, "/", target);
}
