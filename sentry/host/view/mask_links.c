/*
 * A symlink called .env says that its target is a secret, whatever that is called. A guest may open
 * the target first, so the links are looked for beforehand, in no more entries than start-up can
 * afford. The targets of any others are still searched by content.
 */
#include "masks.h"

#include "sentry/host/git/in/tracked.h"

#include <dirent.h>
#include <string.h>

#define DIRECTORIES_MAX 32
#define ENTRIES_MAX 1000

static void judge_link(struct masks *masks, const struct view *view, const char *link)
{
    const struct mask_rule *rule = masks_find(masks, link);
    bool is_masked = rule && (rule->style == MASK_ALL || rule->style == MASK_CREDENTIALS);
    const char *target = is_masked ? path_real(link) : NULL;
    const struct mount *mount = target ? view_find(view, target) : NULL;
    if (!mount || mount->role != ROLE_DATA || path_is_directory(target))
        return;
    const struct mask_rule *own = masks_find(masks, target);
    if (own && (own->style == MASK_NONE || own->style == rule->style))
        return;
    if (!rule->reason &&
        (git_names_example(link) || git_names_example(target) || git_holds(target)))
        return;
    masks_add(masks, (struct mask_rule){"/", masks_quote(target), rule->style,
                                        text_format("the masked link %s leads to it", link)});
}

void masks_add_link_targets(struct masks *masks, const struct view *view)
{
    struct strings places = {0};
    strings_add(&places, view->workspace->path);
    size_t entries = 0;
    for (size_t i = 0; i < places.count && entries < ENTRIES_MAX; i++) {
        DIR *directory = opendir(places.items[i]);
        if (!directory)
            continue;
        for (struct dirent *entry;
             (++entries < ENTRIES_MAX || i == 0) && (entry = readdir(directory));) {
            const char *name = entry->d_name;
            if (entry->d_type == DT_LNK)
                judge_link(masks, view, path_join(places.items[i], name));
            else if (entry->d_type == DT_DIR && places.count < DIRECTORIES_MAX &&
                     name[strspn(name, ".")] &&
                     secret_scope_of(path_join(name, "file")) >= SCOPE_SETTINGS)
                strings_add(&places, path_join(places.items[i], name));
        }
        closedir(directory);
    }
}
