/* From a request's text to the bytes of its reply. Nothing here makes a host call. */
#include "parse.h"

#include <setjmp.h>
#include <string.h>

static jmp_buf abandoned;
static struct reply refusal;

static size_t record_bytes(const char *key, const char *text)
{
    return sizeof(struct parse_record) + strlen(key) + 1 + strlen(text) + 1;
}

static char *put_record(char *end, struct parse_record record, const char *key, const char *text)
{
    end = mempcpy(end, &record, sizeof(record));
    return stpcpy(stpcpy(end, key) + 1, text) + 1;
}

static size_t tree_bytes(const struct value *value)
{
    size_t bytes = record_bytes(value->key, value->text);
    VALUE_FOR_EACH(child, value) {
        bytes += tree_bytes(child);
    }
    return bytes;
}

static char *put_tree(char *end, const struct value *value, uint32_t depth)
{
    struct parse_record record = {value->kind, depth, value->line};
    end = put_record(end, record, value->key, value->text);
    VALUE_FOR_EACH(child, value) {
        end = put_tree(end, child, depth + 1);
    }
    return end;
}

struct reply reply_refusing(unsigned line, const char *reason)
{
    char *bytes = allocate(record_bytes("", reason), 1);
    char *end = put_record(bytes, (struct parse_record){PARSE_REFUSAL, 0, line}, "", reason);
    return (struct reply){bytes, end - bytes};
}

void parse_refuse(unsigned line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    refusal = reply_refusing(line, text_format_list(format, arguments));
    va_end(arguments);
    longjmp(abandoned, 1);
}

static const struct value *parse(enum parse_format format, const char *text, size_t length)
{
    size_t first = strlen(text);
    if (format == PARSE_MANIFESTS)
        return parse_manifests(text, text + first + (first < length));
    if (format == PARSE_PASSWORDS)
        return parse_passwords(text, text + first + (first < length));
    if (text_after(text, "```"))
        parse_refuse(1, "this is a Markdown fence; remove it, and the one at the end");
    return format == PARSE_TOML ? parse_toml(text) : parse_json(text);
}

struct reply reply_to(enum parse_format format, const char *text, size_t length)
{
    if (setjmp(abandoned))
        return refusal;
    const struct value *root = parse(format, text, length);
    char *bytes = allocate(tree_bytes(root), 1);
    return (struct reply){bytes, put_tree(bytes, root, 0) - bytes};
}
