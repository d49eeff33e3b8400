/* Strings: building them, and making untrusted ones safe for a terminal, a shell or JSON. */
#include "host/support.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define SUGGESTION_LENGTH_MAX 63

char *text_format_list(const char *format, va_list arguments)
{
    int error = errno; /* for %m, and for callers that report it afterwards */
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *text = allocate(length < 0 ? SIZE_MAX : (size_t)length + 1, 1);
    errno = error;
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

char *text_copy(const char *text, size_t length)
{
    return memcpy(allocate(length + 1, 1), text, length);
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && text_equal(text + length - strlen(suffix), suffix);
}

bool text_equal(const char *one, const char *other)
{
    return strcmp(one, other) == 0;
}

const char *text_skip_mark(const char *text)
{
    const char *rest = text_after(text, "\xef\xbb\xbf");
    return rest ? rest : text;
}

char *text_trim(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return text_copy(text, length);
}

size_t text_decode(const char *text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

/* C0 and C1 controls, and the characters that reorder or break a line. */
static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) || character == 0x61c ||
           character == 0x200e || character == 0x200f ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

const char *text_escape(const char *text)
{
    char *escaped = allocate(strlen(text) + 1, strlen("\\xNN"));
    for (char *end = escaped; *text;) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        if (length > 0 && !is_control(character)) {
            end = mempcpy(end, text, length);
            text += length;
        } else if (*text == '\n' || *text == '\t') {
            end = stpcpy(end, *text++ == '\n' ? "\\n" : "\\t");
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)*text++);
        }
    }
    return escaped;
}

const char *text_json(const char *text)
{
    char *quoted = allocate(strlen(text) + 1, strlen("\\uNNNN"));
    char *end = stpcpy(quoted, "\"");
    while (*text) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        if (length == 0 || is_control(character))
            end += sprintf(end, "\\u%04x", length ? character : 0xfffd);
        else if (character == '"' || character == '\\')
            end += sprintf(end, "\\%c", *text);
        else
            end = mempcpy(end, text, length);
        text += length ? length : 1;
    }
    *end = '"';
    return quoted;
}

const char *text_quote(const char *text)
{
    const char *at = text;
    while (isalnum((unsigned char)*at) || (*at && strchr("%+,-./:=@_", *at)))
        at++;
    if (at > text && !*at)
        return text;
    char *quoted = allocate(strlen(text) + 1, strlen("'\\''"));
    char *end = stpcpy(quoted, "'");
    for (at = text; *at; at++)
        end = *at == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, at, 1);
    *end = '\'';
    return quoted;
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

const char *text_size(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < KIB)
        return text_format("%u B", (unsigned)bytes);
    double amount = (double)bytes / KIB;
    size_t unit = 0;
    for (; amount >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
        amount /= KIB;
    return text_format("%.1f %s", amount, units[unit]);
}

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

/* Insertions, deletions, replacements and swaps of neighbours each count as one. */
static size_t edit_distance(const char *one, const char *other)
{
    size_t rows = strlen(one);
    size_t columns = strlen(other);
    if (rows > SUGGESTION_LENGTH_MAX || columns > SUGGESTION_LENGTH_MAX)
        return SIZE_MAX;
    unsigned char cost[SUGGESTION_LENGTH_MAX + 1][SUGGESTION_LENGTH_MAX + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int best = cost[i - 1][j - 1] + (fold(one[i - 1]) != fold(other[j - 1]));
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && one[i - 1] == other[j - 2] && one[i - 2] == other[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

const char *text_suggest(const char *text, const struct strings *candidates)
{
    const char *best = NULL;
    size_t best_distance = MIN(strlen(text) / 4, 2) + 2;
    for (size_t i = 0; i < candidates->count; i++) {
        const char *candidate = candidates->items[i];
        size_t distance = edit_distance(text, candidate);
        bool shares_start = strlen(text) >= 3 && strlen(candidate) >= 3 &&
                            (text_after(candidate, text) || text_after(text, candidate));
        if (distance < best_distance) {
            best = candidate;
            best_distance = distance;
        } else if (!best && shares_start) {
            best = candidate;
        }
    }
    return best;
}
