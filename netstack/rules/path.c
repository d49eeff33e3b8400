/* The proxy forwards the normal form that it matched, so the server has nothing left to resolve. */
#include "path.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int path_unescape(const char *text, size_t length)
{
    if (length < 3 || text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
        !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((const char[]){text[1], text[2], '\0'}, NULL, 16);
}

/* Decodes the escapes that mean nothing, and writes the rest in upper case. */
static int respell(const char *path, size_t length, char *out)
{
    char *end = out + PROXY_PATH_MAX - sizeof("%00");
    for (size_t i = 0; i < length; i++) {
        int byte = (unsigned char)path[i];
        bool escaped = byte == '%';
        if (escaped) {
            byte = path_unescape(path + i, length - i);
            i += 2;
        }
        if (byte <= 0 || out >= end || (!escaped && (byte <= ' ' || strchr("\\?#\x7f", byte))))
            return -1;
        if (byte >= 0x80 || (escaped && !isalnum(byte) && !strchr("-._~", byte)))
            out += snprintf(out, sizeof("%00"), "%%%02X", (unsigned char)byte);
        else
            *out++ = (char)byte;
    }
    *out = '\0';
    return 0;
}

/* RFC 3986, 5.2.4, in place. */
static void remove_dot_segments(char *path)
{
    char *out = path;
    for (const char *segment = path; *segment;) {
        size_t length = 1 + strcspn(segment + 1, "/");
        bool last = segment[length] == '\0';
        bool up = length == 3 && strncmp(segment, "/..", 3) == 0;
        if (up || (length == 2 && segment[1] == '.')) {
            while (up && out > path && *--out != '/')
                continue;
            if (last)
                *out++ = '/';
        } else {
            memmove(out, segment, length);
            out += length;
        }
        segment += length;
    }
    *out = '\0';
}

/* Decodes until no escape is left, those that decoding makes included. Returns the length. */
static size_t decode_fully(const char *path, char *out)
{
    size_t length = 0;
    for (; *path; path++) {
        out[length++] = *path;
        for (int byte; length >= 3 && (byte = path_unescape(out + length - 3, 3)) >= 0;) {
            length -= 2;
            out[length - 1] = (char)byte;
        }
    }
    return length;
}

/* The most that a server might make of the path. It ends in one slash. */
static void loosen(const char *path, char loose[PROXY_PATH_MAX + 1])
{
    size_t decoded = decode_fully(path, loose);
    size_t length = 0;
    bool in_parameters = false;
    for (size_t i = 0; i < decoded; i++) {
        bool slash = loose[i] == '/' || loose[i] == '\\';
        in_parameters = !slash && (in_parameters || loose[i] == ';' || loose[i] == '\0');
        if (slash && (length == 0 || loose[length - 1] != '/'))
            loose[length++] = '/';
        else if (!slash && !in_parameters)
            loose[length++] = loose[i];
    }
    if (length == 0 || loose[length - 1] != '/')
        loose[length++] = '/';
    loose[length] = '\0';
}

int proxy_path_normalize(const char *path, size_t length, char normal[PROXY_PATH_MAX])
{
    if (length == 0 || path[0] != '/' || respell(path, length, normal) < 0)
        return error_set("the path is malformed or too long");
    remove_dot_segments(normal);
    char loose[PROXY_PATH_MAX + 1];
    loosen(normal, loose);
    if (strstr(loose, "/../") || strstr(loose, "/./"))
        return error_set("a server could find a dot segment in the path");
    return 0;
}

bool path_matches(const char *pattern, const char *path, bool fold_case)
{
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*path) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = path;
        } else if (*pattern == *path || (fold_case && tolower((unsigned char)*pattern) ==
                                                          tolower((unsigned char)*path))) {
            pattern++;
            path++;
        } else if (after_star) {
            pattern = after_star;
            path = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool path_may_match(const char *pattern, const char *path)
{
    if (path_matches(pattern, path, true))
        return true;
    char loose_pattern[PROXY_PATH_MAX + 1];
    char loose_path[PROXY_PATH_MAX + 1];
    loosen(pattern, loose_pattern);
    loosen(path, loose_path);
    /* A final star may match nothing, and then there is no slash after it. */
    size_t length = strlen(loose_pattern);
    if (length > 1 && loose_pattern[length - 2] == '*')
        loose_pattern[length - 1] = '\0';
    return path_matches(loose_pattern, loose_path, true);
}
