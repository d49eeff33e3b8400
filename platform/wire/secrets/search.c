/* See secrets.h. One pass over the words of a text. */
#include "settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASH_FACTOR 0x9e3779b97f4a7c15
/* Enough bits that no file matches by chance, and too few to give a token away. */
#define HASH_DROPPED_BITS 16
#define SHAPE_LENGTH_MIN 7
#define RANDOM_LENGTH_MIN 16
#define AWS_SECRET_LENGTH 40
#define LONE_LENGTH_MIN 6
#define LINES_SAMPLED 1000
#define STATEMENTS_MIN 3
#define LINES_PER_STATEMENT_MAX 30
#define SPACES " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct marking {
    const char *text;
    bool *marks;
    bool any;
};

static void mark(struct marking *marking, struct stretch secret)
{
    if (!secret.length)
        return;
    memset(marking->marks + (secret.start - marking->text), true, secret.length);
    marking->any = true;
}

/* The indentation and the ends of lines stay, so that the file around a key still parses. */
static void mark_lines(struct marking *marking, struct stretch secret)
{
    for (const char *at = secret.start, *end = at + secret.length; at < end;) {
        at += strspn(at, SPACES);
        size_t length = at < end ? MIN(strcspn(at, "\r\n"), (size_t)(end - at)) : 0;
        mark(marking, (struct stretch){at, length});
        at += length;
    }
}

static uint64_t hash_of(const char *bytes, size_t length)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = (hash + (unsigned char)bytes[i]) * HASH_FACTOR;
    return hash;
}

struct secret_fingerprint secret_fingerprint_of(const char *value)
{
    return (struct secret_fingerprint){strlen(value),
                                       hash_of(value, strlen(value)) >> HASH_DROPPED_BITS};
}

void secret_search_add_known(struct secret_search *search, struct secret_fingerprint known)
{
    for (size_t i = 0; i < search->known_count; i++) {
        if (search->known[i].hash == known.hash)
            return;
    }
    if (search->known_count < SECRET_FINGERPRINTS_MAX)
        search->known[search->known_count++] = known;
}

void secret_search_add(struct secret_search *search, const char *fingerprint)
{
    char *end;
    size_t length = strtoul(fingerprint, &end, 10);
    if (*end == ':' && length)
        secret_search_add_known(search,
                                (struct secret_fingerprint){length, strtoul(end + 1, NULL, 16)});
}

bool secret_search_is_idle(const struct secret_search *search)
{
    return search->scope == SCOPE_NOTHING || (search->scope == SCOPE_KNOWN && !search->known_count);
}

/* Rabin and Karp's search. */
static void mark_known(struct marking *marking, size_t length, struct secret_fingerprint known)
{
    if (known.length > length)
        return;
    const unsigned char *bytes = (const unsigned char *)marking->text;
    uint64_t first_weight = 1;
    for (size_t i = 0; i < known.length; i++)
        first_weight *= HASH_FACTOR;
    uint64_t hash = hash_of(marking->text, known.length);
    for (size_t i = 0; i + known.length <= length; i++) {
        if (hash >> HASH_DROPPED_BITS == known.hash)
            mark(marking, (struct stretch){marking->text + i, known.length});
        hash = (hash - bytes[i] * first_weight + bytes[i + known.length]) * HASH_FACTOR;
    }
}

static struct stretch random_word(const char *at)
{
    size_t length = 0;
    while (secret_is_word_letter(at[length]) || at[length] == '+' || at[length] == '/')
        length++;
    return (struct stretch){at, length};
}

/* The secret half of an AWS key has no shape, but in a table it stands next to the half that has.
 */
static struct stretch aws_secret_after(struct stretch token)
{
    const char *end = token.start + token.length;
    bool is_aws = strncmp(token.start, "AKIA", 4) == 0 || strncmp(token.start, "ASIA", 4) == 0;
    struct stretch next = random_word(end + strspn(end, ",;:\"' \t"));
    return is_aws && next.length == AWS_SECRET_LENGTH ? next : (struct stretch){0};
}

/* Marks what this word is or introduces. Returns where the next may start. */
static const char *mark_word(struct marking *marking, struct settings_reader *reader,
                             struct stretch word)
{
    struct stretch secret;
    if (word.length >= SHAPE_LENGTH_MIN &&
        secret_shape_at(word.start, &secret.start, &secret.length)) {
        mark_lines(marking, secret);
        mark(marking, aws_secret_after(secret));
        return MAX(secret.start + secret.length, word.start + word.length);
    }
    if (!reader)
        return word.start + word.length;
    secret = settings_secret_after(reader, word);
    if (!secret.length && reader->suspects_all &&
        (word.start == marking->text || !strchr("+/", word.start[-1]))) {
        secret = random_word(word.start);
        if (!stretch_looks_random(secret, RANDOM_LENGTH_MIN) ||
            secret_is_made_up(secret.start, secret.length))
            secret.length = 0;
    }
    mark(marking, secret);
    reader->follows_define =
        word.length == strlen("define") && !strncmp(word.start, "define", word.length);
    reader->starts_line =
        reader->starts_line && secret_list_has(" export set - ", word.start, word.length);
    return secret.length ? secret.start + secret.length : word.start + word.length;
}

static void mark_words(struct marking *marking, struct settings_reader *reader)
{
    for (const char *at = marking->text; *at;) {
        size_t length = 0;
        while (secret_is_word_letter(at[length]))
            length++;
        if (length) {
            at = mark_word(marking, reader, (struct stretch){at, length});
            continue;
        }
        if (reader && *at == '\n')
            reader->indentation = strspn(at + 1, " ");
        if (reader && (*at == '\n' || (*at == '#' && reader->starts_line)))
            reader->in_comment = *at == '#';
        if (reader && (*at == '\n' || *at == '"' || *at == '\'' || *at == '{'))
            reader->starts_line = *at == '\n';
        /* The letter of an escape is no part of the next word. */
        at += at[0] == '\\' && at[1] == 'n' ? 2 : 1;
    }
}

/* A file that holds a password and nothing else. */
static void mark_lone_word(struct marking *marking)
{
    const char *start = marking->text;
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    start += strspn(start, SPACES);
    size_t length = strcspn(start, SPACES);
    if (length >= LONE_LENGTH_MIN && !start[length + strspn(start + length, SPACES)] &&
        !strchr("{[<", *start) && !secret_is_made_up(start, length))
        mark(marking, (struct stretch){start, length});
}

static bool is_statement(const char *line)
{
    size_t length = strcspn(line, SPACES ";");
    const char *rest = line + length + strspn(line + length, " \t");
    size_t end = strcspn(line, "\r\n");
    return (end >= 2 && line[end - 2] == ')' && line[end - 1] == ';') ||
           (*rest != '=' && secret_list_has(" function procedure proc def fn func sub import uses "
                                            "begin end #include #define ",
                                            line, length));
}

/* No list has the ending of every language, and in source a "password" is a variable. */
static enum secret_scope scope_by_content(const char *text)
{
    bool is_script = text[0] == '#' && text[1] == '!';
    if (strstr(text, "\nexport "))
        return is_script ? SCOPE_SETTINGS : SCOPE_RANDOM;
    if (is_script)
        return SCOPE_LITERALS;
    size_t statements = 0;
    size_t lines = 0;
    for (const char *line = text; *line && lines < LINES_SAMPLED; line = strchrnul(line, '\n')) {
        line += strspn(line, SPACES);
        statements += is_statement(line);
        lines++;
    }
    return statements >= STATEMENTS_MIN && statements * LINES_PER_STATEMENT_MAX >= lines
               ? SCOPE_LITERALS
               : SCOPE_RANDOM;
}

enum secret_finding secrets_mark(const struct secret_search *search, const char *text,
                                 size_t length, bool *marks)
{
    struct marking marking = {text, marks, false};
    if (secret_search_is_idle(search) || memchr(text, '\0', length))
        return FOUND_NOTHING;
    enum secret_scope scope = MIN(search->scope, scope_by_content(text));
    struct settings_reader reader = {
        .suspects_all =
            scope == SCOPE_RANDOM || (scope == SCOPE_SETTINGS && strstr(text, "\nkind: Secret")),
        .only_literals = scope == SCOPE_LITERALS,
        .starts_line = true,
        .parent_end = text,
    };
    if (scope >= SCOPE_TOKENS)
        mark_words(&marking, scope >= SCOPE_LITERALS ? &reader : NULL);
    if (scope == SCOPE_RANDOM && !marking.any)
        mark_lone_word(&marking);
    enum secret_finding found = marking.any ? FOUND_LIKELY : FOUND_NOTHING;
    marking.any = false;
    for (size_t i = 0; i < search->known_count; i++)
        mark_known(&marking, length, search->known[i]);
    return marking.any ? FOUND_KNOWN : found;
}

size_t secrets_next(const bool *marks, size_t length, size_t *start)
{
    while (*start < length && !marks[*start])
        ++*start;
    size_t end = *start;
    while (end < length && marks[end])
        end++;
    return end - *start;
}

void secrets_replace(char *text, size_t length, const bool *marks)
{
    size_t number = 0;
    for (size_t start = 0, size; (size = secrets_next(marks, length, &start)); start += size) {
        char name[sizeof("masked18446744073709551615")];
        size_t used = snprintf(name, sizeof(name), "masked%zu", ++number);
        if (used >= size)
            used = snprintf(name, sizeof(name), "m%zu", number);
        memset(text + start, 'x', size);
        memcpy(text + start, name, MIN(used, size));
    }
}
