/*
 * Each spelling of a secret is a pattern, and what is hidden is every run of text that equals a
 * long enough part of one. Such a run holds one of the samples that are taken every few bytes, so
 * text with no secret in it costs one lookup in a table for each sample.
 */
#include "scrub.h"

#include "list.h"

#include <ctype.h>
#include <string.h>

/* Shorter runs than this turn up by chance. */
#define TELLING_LENGTH 6
/* The shortest part that is hidden. Long keys start with more that is public: "sk-ant-api03-". */
#define PART_LENGTH 12
#define LONG_SECRET_PART_LENGTH 16
#define LONG_SECRET_LENGTH 48
#define WHOLE UINT32_MAX
#define SAMPLE_BYTES sizeof(uint64_t)
#define SAMPLE_STRIDE (PART_LENGTH - SAMPLE_BYTES + 1)
#define TABLE_BITS 14
/* More than any spelling of the longest secret. Only runs that overlap without end come to it. */
#define HELD_BYTES_MAX (32 * KIB)

struct pattern {
    struct list_link link;
    size_t least; /* the shortest run of it that is hidden */
    size_t length;
    char bytes[];
};

/* Where a sample could lie in a pattern. */
struct place {
    struct place *next;
    const struct pattern *pattern;
    size_t offset;
};

struct run {
    size_t start;
    size_t end;
};

static struct list patterns;
static struct place *places[1 << TABLE_BITS];

static struct place **places_of(const char *sample)
{
    uint64_t word;
    memcpy(&word, sample, sizeof(word));
    return &places[word * 0x9e3779b97f4a7c15UL >> (64 - TABLE_BITS)];
}

static bool is_sampled(const struct pattern *pattern)
{
    return pattern->least >= PART_LENGTH;
}

static void add_pattern(const char *bytes, size_t length, size_t least)
{
    least = MIN(least, length);
    LIST_FOR_EACH(struct pattern, known, &patterns, link) {
        if (known->length == length && known->least <= least &&
            memcmp(known->bytes, bytes, length) == 0)
            return;
    }
    struct pattern *pattern = proxy_allocate(1, sizeof(*pattern) + length);
    pattern->least = least;
    pattern->length = length;
    memcpy(pattern->bytes, bytes, length);
    list_insert(&patterns, NULL, &pattern->link);
    for (size_t offset = 0; is_sampled(pattern) && offset + SAMPLE_BYTES <= length; offset++) {
        struct place **first = places_of(bytes + offset);
        struct place *place = proxy_allocate(1, sizeof(*place));
        *place = (struct place){*first, pattern, offset};
        *first = place;
    }
}

/* The characters that depend on the secret alone, when it starts `shift` bytes into a group. */
static void add_base64(const char *secret, size_t least, size_t shift, const char last_digits[2])
{
    struct buffer plain = {0};
    struct buffer encoded = {0};
    buffer_append(&plain, "  ", shift);
    buffer_append(&plain, secret, strlen(secret));
    buffer_append_base64(&encoded, buffer_data(&plain), buffer_length(&plain));
    char *digits = buffer_data(&encoded);
    size_t first = (shift * 8 + 5) / 6;
    size_t end = buffer_length(&plain) * 8 / 6;
    for (size_t i = first; i < end; i++) {
        if (digits[i] == '+' || digits[i] == '/')
            digits[i] = last_digits[digits[i] == '/'];
    }
    if (end >= first + TELLING_LENGTH)
        add_pattern(digits + first, end - first, least * 8 / 6 - 1);
    buffer_free(&plain);
    buffer_free(&encoded);
}

static void add_json(const char *secret, size_t least, const char *special)
{
    struct buffer escaped = {0};
    for (; *secret; secret++)
        buffer_printf(&escaped, "%s%c", strchr(special, *secret) ? "\\" : "", *secret);
    add_pattern(buffer_data(&escaped), buffer_length(&escaped), least);
    buffer_free(&escaped);
}

/* Hexadecimal, and as in a URL. */
static void add_hexadecimal(const char *secret, size_t least, const char digits[16])
{
    struct buffer all = {0};
    struct buffer url = {0};
    for (; *secret; secret++) {
        unsigned char byte = (unsigned char)*secret;
        const char escape[] = {'%', digits[byte / 16], digits[byte % 16]};
        bool plain = isalnum(byte) || strchr("-._~", byte);
        buffer_append(&all, escape + 1, 2);
        buffer_append(&url, plain ? secret : escape, plain ? 1 : sizeof(escape));
    }
    if (buffer_length(&all) >= 2UL * TELLING_LENGTH)
        add_pattern(buffer_data(&all), buffer_length(&all), 2 * least);
    add_pattern(buffer_data(&url), buffer_length(&url), least);
    buffer_free(&all);
    buffer_free(&url);
}

static void add_spellings(const char *secret, size_t least)
{
    add_pattern(secret, strlen(secret), least);
    for (size_t shift = 0; shift < 3; shift++) {
        add_base64(secret, least, shift, "+/");
        add_base64(secret, least, shift, "-_");
    }
    add_json(secret, least, "\"\\");
    add_json(secret, least, "\"\\/");
    add_hexadecimal(secret, least, "0123456789ABCDEF");
    add_hexadecimal(secret, least, "0123456789abcdef");
}

void scrub_register(const char *secret, size_t public_length)
{
    size_t length = strlen(secret);
    size_t private_length = length - public_length;
    if (private_length >= PART_LENGTH)
        add_spellings(secret + public_length,
                      private_length < LONG_SECRET_LENGTH ? PART_LENGTH : LONG_SECRET_PART_LENGTH);
    if (length > 0)
        add_spellings(secret, WHOLE);
}

/* How many bytes before text + at equal those before this offset of the pattern. */
static size_t equal_before(const char *text, size_t at, const struct pattern *pattern,
                           size_t offset)
{
    size_t count = 0;
    while (count < MIN(at, offset) && text[at - count - 1] == pattern->bytes[offset - count - 1])
        count++;
    return count;
}

static void note_run_around(const char *text, size_t length, size_t at, const struct place *place,
                            struct buffer *runs)
{
    const struct pattern *pattern = place->pattern;
    size_t before = equal_before(text, at, pattern, place->offset);
    if (before >= SAMPLE_STRIDE)
        return; /* the sample before this one found it */
    size_t after = 0;
    while (after < MIN(length - at, pattern->length - place->offset) &&
           text[at + after] == pattern->bytes[place->offset + after])
        after++;
    if (before + after >= pattern->least)
        buffer_append(runs, &(struct run){at - before, at + after}, sizeof(struct run));
}

/* All are found before any is overwritten: they may overlap, as when one secret holds another. */
static struct buffer find_runs(const char *text, size_t length)
{
    struct buffer runs = {0};
    for (size_t at = 0; at + SAMPLE_BYTES <= length; at += SAMPLE_STRIDE) {
        for (const struct place *place = *places_of(text + at); place; place = place->next) {
            if (memcmp(text + at, place->pattern->bytes + place->offset, SAMPLE_BYTES) == 0)
                note_run_around(text, length, at, place, &runs);
        }
    }
    LIST_FOR_EACH(struct pattern, pattern, &patterns, link) {
        for (const char *at = text;
             !is_sampled(pattern) &&
             (at = memmem(at, length - (size_t)(at - text), pattern->bytes, pattern->length));
             at++) {
            size_t start = (size_t)(at - text);
            buffer_append(&runs, &(struct run){start, start + pattern->length}, sizeof(struct run));
        }
    }
    return runs;
}

/* Moves the end back until no run lies across it. */
static size_t end_between_runs(const struct run *runs, size_t count, size_t end)
{
    for (size_t previous = SIZE_MAX; previous != end;) {
        previous = end;
        for (size_t i = count; i-- > 0;) {
            if (runs[i].start < end && runs[i].end > end)
                end = runs[i].start;
        }
    }
    return end;
}

/* Leaves the text from `end` on for a later search, with any run across it. Returns where that is.
 */
static size_t overwrite(char *text, size_t length, size_t end)
{
    struct buffer found = find_runs(text, length);
    const struct run *runs = (const void *)found.bytes;
    size_t count = buffer_length(&found) / sizeof(*runs);
    size_t between = end_between_runs(runs, count, end);
    end = length - between > HELD_BYTES_MAX ? end : between;
    for (size_t i = 0; i < count; i++) {
        if (runs[i].start < end)
            memset(text + runs[i].start, '*', MIN(runs[i].end, end) - runs[i].start);
    }
    buffer_free(&found);
    return end;
}

void scrub_text(char *text, size_t length)
{
    overwrite(text, length, length);
}

/* The longest end of the text that more text could make into a run, or into a longer one. */
static size_t unfinished_length(const char *text, size_t length)
{
    size_t longest = 0;
    LIST_FOR_EACH(struct pattern, pattern, &patterns, link) {
        for (size_t offset = 1; offset < pattern->length; offset++) {
            size_t equal = equal_before(text, length, pattern, offset);
            if (offset - equal + pattern->least <= pattern->length)
                longest = MAX(longest, equal);
        }
    }
    return longest;
}

size_t scrub_pending(struct buffer *pending)
{
    char *text = buffer_data(pending);
    size_t length = buffer_length(pending);
    return overwrite(text, length, length - unfinished_length(text, length));
}

size_t scrub_finish(struct buffer *pending)
{
    scrub_text(buffer_data(pending), buffer_length(pending));
    return buffer_length(pending);
}

size_t scrub_cut_short(struct buffer *pending)
{
    if (buffer_length(pending) >= TELLING_LENGTH)
        memset(buffer_data(pending), '*', buffer_length(pending));
    return scrub_finish(pending);
}
