/*
 * Lower entries that come from another source than their directory, and trees that interpose keeps
 * up to date on request. The guest's git directory is both: see the records in wire/launch.h.
 */
#include "disk.h"
#include "kernel/host.h"
#include "kernel/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define REDIRECTS_MAX 4

static const struct launch_record *redirects[REDIRECTS_MAX];
static const char *redirected_names[REDIRECTS_MAX];
static size_t redirect_count;
static const char *followed;
static uint64_t followed_in; /* the epoch */

void disk_redirects_load(void)
{
    redirect_count = 0;
    LAUNCH_FOR_EACH(record, "redirect") {
        if (redirect_count == REDIRECTS_MAX || record->fields[0][0] != '/')
            report_fatal("cannot redirect %s", record->fields[0]);
        redirected_names[redirect_count] = strrchr(record->fields[0], '/') + 1;
        redirects[redirect_count++] = record;
    }
    const struct launch_record *record = launch_next("follow", NULL);
    followed = record ? record->fields[0] : NULL;
}

/* Whether the dentry is at the absolute path that ends before end. */
static bool has_path(const struct dentry *dentry, const char *path, const char *end)
{
    for (; dentry->parent; dentry = dentry->parent) {
        if ((size_t)(end - path) <= dentry->name_length)
            return false;
        end -= dentry->name_length + 1;
        if (*end != '/' || memcmp(end + 1, dentry->name, dentry->name_length) != 0)
            return false;
    }
    return end == path;
}

int disk_redirect(const struct dentry *directory, const char *name)
{
    for (size_t i = 0; i < redirect_count; i++) {
        if (strcmp(name, redirected_names[i]) == 0 &&
            has_path(directory, redirects[i]->fields[0], redirected_names[i] - 1))
            return launch_source(strtoul(redirects[i]->fields[1], NULL, 10));
    }
    return 0;
}

bool disk_is_followed(const struct dentry *dentry)
{
    const char *end = followed ? strchr(followed, '\0') : NULL;
    for (; end && dentry; dentry = dentry->parent) {
        if (has_path(dentry, followed, end))
            return true;
    }
    return false;
}

/* While a copy has parked nothing is revalidated, so old and new files would be mixed. */
void disk_follow(const struct dentry *dentry)
{
    if (followed_in == vfs_epoch || disk_copying || !disk_is_followed(dentry))
        return;
    vfs_epoch += report_ask(CONTROL_FOLLOW_QUERY, "");
    followed_in = vfs_epoch;
}

bool disk_upper_was_taken(struct dentry *dentry)
{
    struct statx status;
    return disk_is_followed(dentry) && disk_stat_name(dentry, UPPER, &status) == -ENOENT;
}
