/* Reading settings files as people's editors save them, and finding things in the tree. */
#include "document.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

/* As Windows Notepad and PowerShell write it. */
static char *from_utf16(char *bytes, size_t *length, const char *path)
{
    size_t room = 2 * *length;
    char *text = allocate(room + 1, 1);
    char *end = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1 || iconv(converter, &bytes, length, &end, &room) == (size_t)-1)
        fail("%s: cannot read it as UTF-16; save it as UTF-8", path);
    iconv_close(converter);
    *length = end - text;
    return text;
}

const char *document_read(int descriptor, const char *path)
{
    size_t length = 0;
    char *text = file_load_descriptor(descriptor, DOCUMENT_BYTES_MAX, &length);
    if (!text && errno == EFBIG)
        fail("%s is larger than the limit of %s", path, text_size(DOCUMENT_BYTES_MAX));
    if (!text && errno == EINVAL)
        fail("%s is not a regular file", path);
    if (!text)
        fail("cannot read %s: %m", path);
    close(descriptor);
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff"))
        text = from_utf16(text, &length, path);
    if (strlen(text) != length)
        fail("%s holds NUL bytes; save it as UTF-8 text", path);
    /* Old Macs end lines with CR alone, which would let a comment swallow the rest. */
    for (char *at = text; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? '\r' : '\n';
    const char *unmarked = text_after(text, "\xef\xbb\xbf");
    if (text_after(unmarked ? unmarked : text, "```"))
        fail("%s:1: this is a Markdown fence; remove it, and the one at the end", path);
    return unmarked ? unmarked : text;
}

const char *document_read_path(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        fail("cannot read %s: %m", path);
    return document_read(descriptor, path);
}

struct value *value_add(struct value *parent, const char *key, enum value_kind kind, unsigned line)
{
    struct value *value = allocate(1, sizeof(*value));
    *value = (struct value){.kind = kind, .key = key, .text = "", .line = line};
    if (parent) {
        *(parent->last ? &parent->last->next : &parent->first) = value;
        parent->last = value;
    }
    return value;
}

const struct value *value_first(const struct value *parent)
{
    return parent ? parent->first : NULL;
}

const struct value *value_member(const struct value *object, const char *key)
{
    VALUE_FOR_EACH(member, object) {
        if (object->kind == VALUE_OBJECT && text_equal(member->key, key))
            return member;
    }
    return NULL;
}

const struct value *value_at(const struct value *object, const char *keys)
{
    struct strings names = strings_split(keys, '.');
    for (size_t i = 0; i < names.count; i++)
        object = value_member(object, names.items[i]);
    return object;
}

bool value_is_true(const struct value *value)
{
    return value && value->kind == VALUE_BOOLEAN && text_equal(value->text, "true");
}

bool value_is_false(const struct value *value)
{
    return value && value->kind == VALUE_BOOLEAN && !value_is_true(value);
}

bool value_is_text(const struct value *value, const char *text)
{
    return value && value->kind == VALUE_STRING && text_equal(value->text, text);
}
