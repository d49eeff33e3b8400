/* Judging a host file by its content, as the sentry does when a guest opens it. */
#include "masks.h"

#include "sentry/host/git/in/tracked.h"
#include "sentry/host/network/network_options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool masks_plan_search(const struct masks *masks, const char *path, struct secret_search *search)
{
    search->scope = SCOPE_NOTHING;
    search->known_count = 0;
    for (const struct mask_rule *rule = masks->rules; rule != masks->rules + masks->count; rule++) {
        if (rule->style == MASK_KNOWN_VALUE)
            secret_search_add(search, rule->pattern);
        else if (rule->style == MASK_VALUES && path_is_within(path, rule->root))
            search->scope = secret_scope_of(mask_path_below(rule->root, path));
    }
    if (secret_search_is_idle(search))
        return false;
    const struct mask_rule *named = masks_find(masks, path);
    return !named || named->style != MASK_NONE;
}

static enum secret_finding search_text(const struct secret_search *search, const char *text,
                                       size_t length)
{
    static bool marks[MASK_FILTER_BYTES_MAX];
    if (length > MASK_FILTER_BYTES_MAX)
        return FOUND_NOTHING;
    memset(marks, false, length);
    return secrets_mark(search, text, length, marks);
}

enum secret_finding masks_find_values(const struct masks *masks, const char *path)
{
    struct secret_search search;
    struct stat status;
    if (!masks_plan_search(masks, path, &search) || lstat(path, &status) < 0 ||
        !S_ISREG(status.st_mode) || status.st_size > (off_t)MASK_FILTER_BYTES_MAX)
        return FOUND_NOTHING;
    /* Thousands may be judged, and what file_load gives lasts until exit. */
    static char text[MASK_FILTER_BYTES_MAX + 1];
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return FOUND_NOTHING;
    ssize_t length = read(file, text, MASK_FILTER_BYTES_MAX);
    close(file);
    if (length <= 0)
        return FOUND_NOTHING;
    text[length] = '\0';
    return search_text(&search, text, length);
}

bool masks_hide_values(const struct masks *masks, const char *path)
{
    enum secret_finding found = masks_find_values(masks, path);
    bool may_be_tracked = masks->workspace && path_is_within(path, masks->workspace);
    return found == FOUND_KNOWN || (found == FOUND_LIKELY && !(may_be_tracked && git_shows(path)));
}

void masks_add_known(struct masks *masks, const struct settings *settings)
{
    SETTINGS_FOR_EACH(setting, settings, OPTION_SECRET) {
        const char *value = getenv(network_secret_parse(setting).name);
        if (!value || strlen(value) < SECRET_KNOWN_LENGTH_MIN)
            continue;
        struct secret_fingerprint known = secret_fingerprint_of(value);
        const char *text = text_format(SECRET_FINGERPRINT_FORMAT, known.length, known.hash);
        masks_add(masks, (struct mask_rule){"/", text, MASK_KNOWN_VALUE, NULL});
    }
}

bool mask_history_plan_search(const struct mask_history *history, const char *path,
                              struct secret_search *search)
{
    *search = (struct secret_search){0};
    for (const struct masks *run = history->runs; run != history->runs + history->count; run++) {
        struct secret_search own;
        enum mask_style style = masks_judge(run, path);
        if (style != MASK_VALUES && style != MASK_NONE)
            return false;
        if (!masks_plan_search(run, path, &own))
            continue;
        search->scope = MAX(search->scope, own.scope);
        for (size_t i = 0; i < own.known_count; i++)
            secret_search_add_known(search, own.known[i]);
    }
    return !secret_search_is_idle(search);
}
