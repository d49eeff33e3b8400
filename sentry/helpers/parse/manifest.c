/* What differs between two versions of a package.json, of the parts that get run. */
#include "parse.h"

#include <jansson.h>

static bool member_differs(const json_t *one, const json_t *other, const char *key)
{
    const json_t *left = json_object_get(one, key);
    const json_t *right = json_object_get(other, key);
    return left != right && !json_equal(left, right);
}

static void add_answer(struct value *root, const char *key, bool answer)
{
    value_add(root, key, VALUE_BOOLEAN, 1)->text = answer ? "true" : "false";
}

/* npm takes a byte-order mark, and of a repeated key the last, as Jansson does. */
const struct value *parse_manifests(const char *before, const char *after)
{
    static const char *const hook_keys[] = {"husky", "simple-git-hooks", "lint-staged", "gitHooks"};
    json_t *old = json_loads(text_skip_mark(before), 0, NULL);
    json_t *new = json_loads(text_skip_mark(after), 0, NULL);
    bool hooks = false;
    for (size_t i = 0; i < ARRAY_SIZE(hook_keys); i++)
        hooks |= member_differs(old, new, hook_keys[i]);
    struct value *root = value_add(NULL, "", VALUE_OBJECT, 1);
    add_answer(root, "scripts", !new || member_differs(old, new, "scripts"));
    add_answer(root, "hooks", hooks);
    json_decref(old);
    json_decref(new);
    return root;
}
