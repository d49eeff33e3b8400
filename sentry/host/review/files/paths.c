/* See paths.h. */
#include "paths.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PATTERN_MAX 64

const char *path_child(const char *directory, const char *name)
{
    char *path = allocate(strlen(directory) + strlen(name) + 2, 1);
    stpcpy(stpcpy(stpcpy(path, directory), *directory && *name ? "/" : ""), name);
    return path;
}

const char *path_directory(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? text_copy(path, slash - path) : "";
}

const char *path_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    if (length == 0)
        return path;
    if (strncmp(path, directory, length) != 0)
        return NULL;
    if (path[length] == '/')
        return path + length + 1;
    return path[length] ? NULL : path + length;
}

static int path_rank(char byte)
{
    if (byte == '\0' || byte == '/')
        return byte == '/';
    return (unsigned char)byte + 1;
}

int path_compare(const char *left, const char *right)
{
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return path_rank(*left) - path_rank(*right);
}

bool name_is_plain(const char *name, size_t length)
{
    if (length == 0 || length > NAME_MAX || memchr(name, '/', length))
        return false;
    return length > 2 || memcmp(name, "..", length) != 0;
}

bool path_is_plain(const char *path)
{
    if (!*path)
        return true;
    for (;;) {
        size_t length = strcspn(path, "/");
        if (!name_is_plain(path, length))
            return false;
        if (!path[length])
            return true;
        path += length + 1;
    }
}

bool name_matches_any(const char *word, const char *patterns)
{
    while (*patterns) {
        size_t length = strchrnul(patterns, ' ') - patterns;
        /* The first letter settles nearly every case, and this runs for each changed file. */
        if (length < PATTERN_MAX && (*patterns == *word || *patterns == '*' || *patterns == '[')) {
            char pattern[PATTERN_MAX];
            *(char *)mempcpy(pattern, patterns, length) = '\0';
            if (fnmatch(pattern, word, 0) == 0)
                return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

static int compare_items(const void *left, const void *right)
{
    return path_compare(*(const char *const *)left, *(const char *const *)right);
}

void paths_sort(struct strings *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare_items);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++) {
        if (strcmp(list->items[i], list->items[kept - 1]) != 0)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    list->items[kept] = NULL;
}

bool paths_contain(const struct strings *sorted, const char *string)
{
    return sorted->count &&
           bsearch(&string, sorted->items, sorted->count, sizeof *sorted->items, compare_items);
}
