/* Matching paths against mask patterns, and making stand-ins. No host calls and no recursion. */
#include "wire/mask.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

static const char *after_name(const char *path)
{
    const char *end = strchrnul(path, '/');
    return *end ? end + 1 : end;
}

static bool copy_name(char *name, size_t size, const char *path)
{
    size_t length = strcspn(path, "/");
    if (length >= size)
        return false;
    memcpy(name, path, length);
    name[length] = '\0';
    return true;
}

/* Compares the first name of each. */
static bool name_matches(const char *pattern, const char *path)
{
    /* Every file that is looked up comes here once a pattern, and most differ at once. */
    if (*pattern != *path && !strchr("*?[\\", *pattern))
        return false;
    char wanted[PATH_MAX];
    char name[NAME_MAX + 1];
    return copy_name(wanted, sizeof(wanted), pattern) && copy_name(name, sizeof(name), path) &&
           fnmatch(wanted, name, 0) == 0;
}

static bool starts_with_any_depth(const char *pattern)
{
    return pattern[0] == '*' && pattern[1] == '*' && (pattern[2] == '/' || pattern[2] == '\0');
}

bool mask_pattern_matches(const char *pattern, const char *path)
{
    if (!strchr(pattern, '/')) {
        const char *slash = strrchr(path, '/');
        return name_matches(pattern, slash ? slash + 1 : path);
    }
    pattern += *pattern == '/';
    const char *retry_pattern = NULL;
    const char *retry_path = NULL;
    while (*path) {
        if (starts_with_any_depth(pattern)) {
            pattern = retry_pattern = after_name(pattern);
            retry_path = path;
        } else if (*pattern && name_matches(pattern, path)) {
            pattern = after_name(pattern);
            path = after_name(path);
        } else if (retry_pattern) {
            pattern = retry_pattern;
            path = retry_path = after_name(retry_path);
        } else {
            return false;
        }
    }
    return *pattern == '\0';
}

const char *mask_path_below(const char *root, const char *path)
{
    const char *rest = path + strlen(root);
    return *rest ? rest + (*rest == '/') : strrchr(path, '/') + 1;
}

static bool ends_with(const char *text, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length >= size && strncasecmp(text + length - size, suffix, size) == 0;
}

/* Looks before every "=": npm's keys hold URLs, and git allows a key after a section's name. */
static bool line_sets_credential(const char *line, size_t length)
{
    static const char *const endings[] = {
        "_auth", "token", "password", "pass", "secret", ":key", "extraheader", "helper", "ident",
    };
    for (size_t equals = 0; equals < length; equals++) {
        if (line[equals] != '=')
            continue;
        size_t end = equals;
        while (end > 0 && (isspace((unsigned char)line[end - 1]) || line[end - 1] == '"'))
            end--;
        if (end == strlen("key") && ends_with(line, end, "key"))
            return true;
        for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
            if (ends_with(line, end, endings[i]))
                return true;
        }
    }
    return false;
}

/* The length of "user:password@" at the start of a URL's authority, or 0. */
static size_t user_part_length(const char *authority, size_t length)
{
    size_t found = 0;
    for (size_t i = 0; i < length && !strchr("/\" \t\n", authority[i]); i++) {
        if (authority[i] == '@')
            found = i + 1;
    }
    return found;
}

/* to may overlap line from below. Returns the length written. */
static size_t copy_without_users(char *to, const char *line, size_t length)
{
    size_t written = 0;
    for (size_t i = 0; i < length;) {
        to[written++] = line[i++];
        if (!ends_with(to, written, "://"))
            continue;
        size_t user = user_part_length(line + i, length - i);
        /* In ssh://git@host the user is no secret, and is needed. */
        if (ends_with(to, written, "http://") || ends_with(to, written, "https://") ||
            memchr(line + i, ':', user))
            i += user;
    }
    return written;
}

/* A line that ends in a backslash goes on in the next. */
static size_t line_length(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n' && !ends_with(text, i, "\\") && !ends_with(text, i, "\\\r"))
            return i + 1;
    }
    return length;
}

size_t mask_strip_credentials(char *text, size_t length)
{
    size_t kept = 0;
    for (size_t start = 0; start < length;) {
        size_t size = line_length(text + start, length - start);
        if (!line_sets_credential(text + start, size))
            kept += copy_without_users(text + kept, text + start, size);
        start += size;
    }
    return kept;
}

bool mask_holds_private_key(const char *text, size_t length)
{
    static const char marker[] = " PRIVATE KEY";
    return memmem(text, length, marker, strlen(marker)) != NULL;
}
