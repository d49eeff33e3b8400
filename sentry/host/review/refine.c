/* See refine.h. */
#include "refine.h"

#include "git_history.h"

#include <jansson.h>

#define MANIFEST_BYTES_MAX (4 * MIB)

/* npm takes a byte-order mark, and of a repeated key the last, as jansson does. */
static json_t *read_manifest(struct changes *set, enum side side, const char *path)
{
    BUFFER(content);
    if (!changes_type(set, side, path))
        return json_object();
    if (changes_read(set, side, path, MANIFEST_BYTES_MAX, &content) < 0)
        return NULL;
    size_t skipped = text_after(buffer_string(&content), "\xef\xbb\xbf") ? 3 : 0;
    return json_loadb(buffer_string(&content) + skipped, content.length - skipped, 0, NULL);
}

static bool same_member(const json_t *one, const json_t *other, const char *key)
{
    const json_t *left = json_object_get(one, key);
    const json_t *right = json_object_get(other, key);
    return left == right || json_equal(left, right);
}

static void judge_manifest(struct changes *set, struct change *change)
{
    static const char *const hook_keys[] = {"husky", "simple-git-hooks", "lint-staged", "gitHooks"};
    json_t *host = read_manifest(set, SIDE_HOST, change->path);
    json_t *guest = read_manifest(set, SIDE_GUEST, change->path);
    if (!guest || !same_member(host, guest, "scripts"))
        change->risk = (struct risk){RISK_FLAGGED, "its scripts changed, and npm runs them"};
    for (size_t i = 0; i < ARRAY_SIZE(hook_keys); i++) {
        if (!same_member(host, guest, hook_keys[i]))
            change->risk = (struct risk){RISK_FLAGGED, "a hook manager takes commands from it"};
    }
    json_decref(host);
    json_decref(guest);
}

void changes_refine(struct changes *set)
{
    CHANGES_FOR_EACH(change, set) {
        if (change->kind == CHANGE_NONE || !change->mode || change->masked ||
            change->risk.level != RISK_NONE)
            continue;
        const char *git_path = change_git_path(change);
        if (git_path && text_equal(git_path, "index"))
            git_history_judge_index(set, change);
        else if (git_path && text_after(git_path, "refs/") && change->kind == CHANGE_ADDED &&
                 S_ISREG(change->mode))
            git_history_judge_new_ref(set, change);
        else if (!git_path && text_equal(path_name(change->path), "package.json"))
            judge_manifest(set, change);
    }
}
