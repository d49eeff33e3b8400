/* The syntax of git-config(1). The text may be hostile; nothing in it is followed or run here. */
#include "config.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#define CONFIG_BYTES_MAX MIB

static const char *read_name(const char **at)
{
    size_t length = 0;
    while (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '-' || (*at)[length] == '.')
        length++;
    char *name = text_copy(*at, length);
    for (size_t i = 0; i < length; i++)
        name[i] = tolower((unsigned char)name[i]);
    *at += length;
    *at += strspn(*at, " \t\r");
    return name;
}

/* Reads what follows "[". Returns NULL if it is malformed. */
static const char *read_section(const char **at, char *scratch)
{
    const char *section = read_name(at);
    if (**at == '"') {
        size_t length = 0;
        for (++*at; **at != '"'; ++*at) {
            *at += **at == '\\';
            if (!**at || **at == '\n')
                return NULL;
            scratch[length++] = **at;
        }
        ++*at;
        section = text_format("%s.%.*s", section, (int)length, scratch);
    }
    return *(*at)++ == ']' ? section : NULL;
}

/* Reads what follows "=". */
static const char *read_value(const char **at, char *scratch)
{
    size_t length = 0;
    size_t kept = 0; /* the length without unquoted space at the end */
    bool quoted = false;
    for (*at += strspn(*at, " \t"); **at && **at != '\n'; ++*at) {
        char letter = **at;
        if (!quoted && (letter == '#' || letter == ';'))
            break;
        if (letter == '"') {
            quoted = !quoted;
        } else if (letter == '\\' && (*at)[1]) {
            *at += text_after(*at, "\\\r\n") ? 2 : 1;
            if (**at != '\n')
                scratch[length++] = **at == 'n' ? '\n' : **at == 't' ? '\t' : **at;
        } else {
            scratch[length++] = letter;
        }
        if (quoted || !isspace((unsigned char)letter))
            kept = length;
    }
    return text_copy(scratch, kept);
}

void git_config_read(const char *path, git_config_visitor *visit, void *context)
{
    const char *at = file_load(AT_FDCWD, path, 0, CONFIG_BYTES_MAX, NULL);
    if (!at)
        return;
    at = text_skip_mark(at);
    char *scratch = allocate(strlen(at) + 1, 1);
    /* The bound keeps a long section name over many keys from multiplying the memory used. */
    for (const char *section = ""; section && strlen(section) < KIB && *at;) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (*at == '#' || *at == ';') {
            at = strchrnul(at, '\n');
        } else if (*at == '[') {
            at++;
            section = read_section(&at, scratch);
        } else if (isalpha((unsigned char)*at)) {
            const char *key = text_format("%s.%s", section, read_name(&at));
            const char *value = "true";
            if (*at == '=') {
                at++;
                value = read_value(&at, scratch);
            }
            visit(key, value, context);
        } else {
            return;
        }
    }
}

struct search {
    const char *key;
    const char *value;
};

static void keep_value(const char *key, const char *value, void *context)
{
    struct search *search = context;
    if (text_equal(key, search->key))
        search->value = value;
}

const char *git_config_value(const char *path, const char *key)
{
    struct search search = {key, NULL};
    git_config_read(path, keep_value, &search);
    return search.value;
}
