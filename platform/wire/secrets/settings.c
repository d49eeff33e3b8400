/*
 * See settings.h. No parser would do: the file may be of any format, or broken, and every byte
 * around a secret must stay where it is. All of these formats set a key with a sign after it.
 */
#include "settings.h"

#include <ctype.h>
#include <string.h>

#define VALUE_LENGTH_MIN 4
#define VALUE_LENGTH_MAX (16 * KIB)
#define COOKIE_LENGTH_MIN 8
#define KEY_LENGTH_MAX 80
#define BLANKS " \t"

/* What a key says of its value. */
enum suspicion {
    SUSPECT_NOTHING,
    SUSPECT_RANDOM, /* "key" has many meanings, so the value must look random */
    SUSPECT_ODD,    /* only the file's name speaks of secrets: a word with digits will do too */
    SUSPECT_MIXED,  /* "token" has a few, so the value must be more than a word */
    SUSPECT_ANY,
};

static const char certain_words[] =
    " password passwd passphrase secret apikey apitoken authtoken accesstoken secretkey accesskey "
    "privatekey presharedkey pgpassword requirepass masterauth sshpass dbpass dbpassword ";
static const char likely_words[] =
    " token auth oauth pass pwd pw pat psk credential credentials creds authorization bearer ";
static const char secret_key_kinds[] =
    " api access secret private master encryption signing client "
    "account license app auth admin service deploy ";
static const char plain_key_kinds[] =
    " public pub publishable cache primary foreign sort partition host gpg idempotency ";
static const char descriptive_words[] =
    " file path dir url uri endpoint name id ids type method ref env arn length version hash sha "
    "sha256 policy field label regex pattern header prefix user username host server format region "
    "apiversion algorithm ";
static const char plain_values[] =
    " true false null none nil undefined required optional string boolean number integer object "
    "password secret token hidden prompt default enabled disabled inherit unset todo true|false "
    "files pass passwd test pass:insta ";

static bool is_in(const char *list, struct stretch word)
{
    return secret_list_has(list, word.start, word.length);
}

static size_t count_of(int (*is_kind)(int), struct stretch text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += is_kind((unsigned char)text.start[i]) != 0;
    return count;
}

static bool holds(struct stretch text, const char *part)
{
    return memmem(text.start, text.length, part, strlen(part)) != NULL;
}

/* Names change between digits and letters, or to capitals, once in a word; random text often. */
bool stretch_looks_random(struct stretch value, size_t least)
{
    if (value.length < least || count_of(isspace, value) || !count_of(isdigit, value))
        return false;
    size_t turns = 0;
    for (size_t i = 1; i < value.length; i++) {
        unsigned char last = value.start[i - 1];
        unsigned char next = value.start[i];
        turns += isalnum(last) && isalnum(next) &&
                 (!isdigit(last) != !isdigit(next) || (islower(last) && isupper(next)));
    }
    return turns * 6 >= value.length;
}

/* Takes the first word off "apiKey", "API_KEY" or "api-key". */
static struct stretch take_part(struct stretch *key)
{
    const unsigned char *at = (const unsigned char *)key->start;
    size_t start = 0;
    while (start < key->length && !isalpha(at[start]))
        start++;
    size_t end = start;
    while (end < key->length && isalpha(at[end]) &&
           !(end > start && isupper(at[end]) &&
             (islower(at[end - 1]) || (end + 1 < key->length && islower(at[end + 1])))))
        end++;
    struct stretch part = {key->start + start, end - start};
    *key = (struct stretch){key->start + end, key->length - end};
    return part;
}

static enum suspicion suspect_part(struct stretch before, struct stretch part, bool is_variable)
{
    if (is_in(certain_words, part))
        return SUSPECT_ANY;
    if (!is_variable && is_in(" pat ", part))
        return SUSPECT_RANDOM;
    if (is_in(likely_words, part))
        return is_variable || is_in(secret_key_kinds, before) ? SUSPECT_ANY : SUSPECT_MIXED;
    if (!is_in(" key salt ", part) || !before.length || is_in(plain_key_kinds, before))
        return SUSPECT_NOTHING;
    if (is_in(secret_key_kinds, before))
        return SUSPECT_ANY;
    return is_variable ? SUSPECT_MIXED : SUSPECT_RANDOM;
}

/* Spares nearly every key the lists. Each of their words has one of these pairs of letters. */
static bool may_be_suspect(struct stretch key)
{
    static const char pairs[][2] = {{'s', 's'}, {'p', 'w'}, {'c', 'r'}, {'k', 'e'}, {'a', 'u'},
                                    {'p', 'a'}, {'p', 's'}, {'b', 'e'}, {'l', 't'}};
    for (size_t i = 1; i < key.length; i++) {
        for (size_t j = 0; j < ARRAY_SIZE(pairs); j++) {
            if ((key.start[i - 1] | ' ') == pairs[j][0] && (key.start[i] | ' ') == pairs[j][1])
                return true;
        }
    }
    return false;
}

static enum suspicion suspect(struct stretch key)
{
    if (key.length > KEY_LENGTH_MAX || !may_be_suspect(key) ||
        (key.length == 3 && holds(key, "PWD")))
        return SUSPECT_NOTHING;
    bool is_variable = !count_of(islower, key);
    enum suspicion found = SUSPECT_NOTHING;
    struct stretch before = {0};
    for (struct stretch part; (part = take_part(&key)).length; before = part) {
        enum suspicion own = suspect_part(before, part, is_variable);
        if (own || !found)
            found = own;
        else if (is_in(descriptive_words, part))
            found = SUSPECT_NOTHING;
        else if (!is_in(" data base value prod production live staging dev ", part))
            found = SUSPECT_RANDOM;
    }
    return found;
}

struct value {
    struct stretch text;
    char sign;
    bool is_quoted;
};

/* "model.Password1" or "crypt(", in a language that is not known by its ending. */
static bool is_expression(struct stretch text)
{
    size_t name = 0;
    while (name < text.length && secret_is_word_letter(text.start[name]))
        name++;
    if (name < text.length)
        return text.start[name] == '(' && !count_of(isdigit, text) && !count_of(isupper, text);
    return islower((unsigned char)text.start[0]) && holds(text, ".") &&
           secret_list_within(" password secret token ", text.start, text.length);
}

/* Something that names the secret or says where it is kept. */
static bool is_reference(const struct value *value)
{
    struct stretch text = value->text;
    char first = text.start[0];
    char last = text.start[text.length - 1];
    if (first == '`' || holds(text, "${") || holds(text, "{{") || holds(text, "$(") ||
        holds(text, "://") || (first == '$' && !count_of(isdigit, text)) ||
        (first == '$' && !count_of(islower, text)) ||
        (strchr("<[{(%@", first) && strchr(">]})%@", last)))
        return true;
    if (stretch_looks_random(text, 16))
        return false;
    if (first == '/' || holds(text, "./") || holds(text, "~/") || holds(text, "#/"))
        return true;
    if (holds(text, "_") && count_of(isupper, text) && !count_of(islower, text) &&
        !count_of(isdigit, text))
        return true;
    return !value->is_quoted &&
           ((value->sign == ':' && strchr("*&!", first)) || strchr("[{(", first) ||
            strchr(")({[", last) || is_expression(text) ||
            (holds(text, ".") && !count_of(isdigit, text)));
}

static bool is_version_or_code(struct stretch text)
{
    if (text.length <= strlen("0xffffffff") && text.start[0] == '0' && text.start[1] == 'x')
        return true;
    size_t start = strspn(text.start, "^~<>=v ");
    size_t major = strspn(text.start + start, "0123456789");
    return major && major < 4 && text.start[start + major] == '.';
}

/* "#1a2b3c", or "color.primary.500". */
static bool is_color_or_dotted_name(struct stretch text)
{
    if (text.start[0] == '#')
        return text.length <= strlen("#rrggbbaa") && count_of(isxdigit, text) == text.length - 1;
    return holds(text, ".") && !count_of(isupper, text) && !stretch_looks_random(text, 0);
}

/* A label for people, such as "Your password". */
static bool is_phrase(struct stretch text)
{
    size_t letters = count_of(isalpha, text);
    bool is_title = isupper((unsigned char)text.start[0]) && count_of(isupper, text) == 1;
    return count_of(isgraph, text) + count_of(isspace, text) < text.length
               ? !count_of(isdigit, text)
               : (is_title && letters == text.length) ||
                     (count_of(isspace, text) && isupper((unsigned char)text.start[0]));
}

static bool is_secret(const struct value *value, enum suspicion suspicion)
{
    struct stretch text = value->text;
    if (text.length < VALUE_LENGTH_MIN || is_in(plain_values, text) || is_version_or_code(text) ||
        is_reference(value) || secret_is_made_up(text.start, text.length))
        return false;
    size_t digits = count_of(isdigit, text);
    bool is_spaced = count_of(isspace, text) > 0;
    if (suspicion == SUSPECT_ANY)
        return !is_phrase(text) && (!is_spaced || value->is_quoted || value->sign == '=') &&
               (digits < text.length || value->is_quoted || digits >= 6);
    if (is_color_or_dotted_name(text))
        return false;
    if (suspicion == SUSPECT_MIXED)
        return !is_spaced && text.length >= 6 && digits < text.length &&
               (digits || text.length >= 20);
    if (suspicion == SUSPECT_ODD && text.length >= 6 && digits && digits < text.length &&
        !is_spaced && !secret_list_within(" - . _ / : ", text.start, text.length))
        return true;
    return stretch_looks_random(text, 16);
}

static size_t span_until(const char *text, const char *ends)
{
    size_t length = 0;
    while (length < VALUE_LENGTH_MAX && !strchr(ends, text[length]))
        length++;
    return length;
}

static struct stretch read_quoted(const char *at, char quote)
{
    size_t length = 0;
    while (length < VALUE_LENGTH_MAX && at[length] && at[length] != quote && at[length] != '\n')
        length += at[length] == '\\' && quote == '"' && !strchr("\n", at[length + 1]) ? 2 : 1;
    return (struct stretch){at, at[length] == quote ? length : 0};
}

static struct stretch read_line(const char *at)
{
    size_t length = span_until(at, "\r\n");
    const char *comment = memmem(at, length, " #", 2);
    length = comment ? (size_t)(comment - at) : length;
    while (length && strchr(BLANKS ",;\\", at[length - 1]))
        length--;
    return (struct stretch){at, length};
}

static struct value read_value(const char *at, char sign, bool takes_line)
{
    at += strspn(at, BLANKS);
    if (*at == '#' && strchr(BLANKS, at[-1]))
        return (struct value){0};
    size_t block = sign == ':' && (*at == '|' || *at == '>') ? strspn(at, "|>-+\r") : 0;
    if (block && at[block] == '\n')
        at += block + strspn(at + block, BLANKS "\n");
    /* JSON within a JSON string. */
    if (at[0] == '\\' && at[1] == '"')
        return (struct value){{at + 2, span_until(at + 2, "\\\"\n")}, sign, true};
    if (*at == '"' || *at == '\'')
        return (struct value){read_quoted(at + 1, *at), sign, true};
    if (sign == '>')
        return (struct value){{at, span_until(at, "<\r\n")}, sign, false};
    struct stretch word = {at, span_until(at, BLANKS "\r\n\"',;&<}\\")};
    return (struct value){takes_line ? read_line(at) : word, sign, false};
}

/* What the word is set to, if it is a key. */
static struct value value_after(const struct settings_reader *reader, struct stretch word)
{
    const char *end = word.start + word.length;
    const char *at = end + (end[0] == '\\' && end[1] == '"');
    bool is_quoted = *at == '"' || *at == '\'';
    at += is_quoted;
    /* settings['password'] and char password[] */
    at += at[0] == '[' && at[1] == ']' ? 2 : is_quoted && at[0] == ']';
    at += strspn(at, BLANKS);
    if (reader->follows_define && (*at == ',' || *at == '"'))
        return read_value(at + (*at == ','), '=', false);
    bool takes_line = reader->starts_line && !is_quoted;
    if (*at == '=' || (*at == ':' && at[1] != ':'))
        return read_value(at + 1 + (at[0] == ':' ? at[1] == '=' : at[1] == '>'), *at, takes_line);
    if (*end == '>')
        return read_value(end + 1, '>', false);
    /* An option and its argument, in a list or on a command line. */
    if (word.start[0] == '-' && word.start[1] == '-' && at != end &&
        strncmp(word.start, "--no-", 5) != 0) {
        at += *at == ',' ? 1 + strspn(at + 1, BLANKS "\r\n") : 0;
        return *at == '-' ? (struct value){0} : read_value(at, ' ', false);
    }
    /* "password hunter2", as in .netrc. In prose, more words follow. */
    if (at == end || is_quoted || !is_in(" password requirepass masterauth ", word))
        return (struct value){0};
    struct value value = read_value(at, ' ', true);
    return reader->starts_line || count_of(isdigit, value.text) ? value : (struct value){0};
}

/* The password of a URL, or a token in the place of its user. */
static struct stretch url_secret(const char *authority)
{
    const char *sign = memrchr(authority, '@', span_until(authority, BLANKS "\r\n\"'<>/"));
    if (!sign)
        return (struct stretch){0};
    const char *colon = memchr(authority, ':', sign - authority);
    if (!colon || colon + 1 == sign) {
        struct stretch user = {authority, (colon ? colon : sign) - authority};
        return stretch_looks_random(user, 20) ? user : (struct stretch){0};
    }
    struct value password = {{colon + 1, sign - colon - 1}, ':', true};
    return is_secret(&password, SUSPECT_ANY) ? password.text : (struct stretch){0};
}

/* The last field of a line of a cookie jar, given what follows the second. */
static struct stretch cookie_value(const char *at)
{
    at += 1 + span_until(at + 1, "\t\n");
    if (strncmp(at, "\tTRUE\t", strlen("\tTRUE\t")) != 0 &&
        strncmp(at, "\tFALSE\t", strlen("\tFALSE\t")) != 0)
        return (struct stretch){0};
    for (int field = 0; field < 3 && *at == '\t'; field++)
        at += 1 + span_until(at + 1, "\t\n");
    struct stretch value = {at + 1, *at == '\t' ? span_until(at + 1, "\r\n") : 0};
    return value.length >= COOKIE_LENGTH_MIN && !secret_is_made_up(value.start, value.length)
               ? value
               : (struct stretch){0};
}

/* Notes where the group ends that a key such as "github-oauth" opens, by a brace or by indenting.
 */
static void note_parent(struct settings_reader *reader, struct stretch word)
{
    const char *at = word.start + word.length;
    at += *at == '"' || *at == '\'';
    at += strspn(at, BLANKS);
    if (*at != ':' && *at != '=')
        return;
    at += 1 + strspn(at + 1, BLANKS "\r");
    if ((*at != '{' && *at != '\n') || word.start < reader->parent_end ||
        (suspect(word) < SUSPECT_MIXED && !is_in(" tokens secrets passwords ", word)))
        return;
    if (*at == '{')
        at += span_until(at, "}");
    while (*at == '\n' && strspn(at + 1, " ") > reader->indentation)
        at = strchrnul(at + 1, '\n');
    reader->parent_end = at;
}

/* Within such a group, a key often names the host that the secret is for. */
static enum suspicion suspect_child(struct stretch key)
{
    if (holds(key, "."))
        return SUSPECT_ODD;
    struct stretch last = key;
    for (struct stretch part; (part = take_part(&key)).length;)
        last = part;
    return is_in(descriptive_words, last) ||
                   is_in(" integrity shasum checksum digest commit rev tenant audience image ",
                         last)
               ? SUSPECT_NOTHING
               : SUSPECT_RANDOM;
}

/* In source, the rest are variables, and so is the likes of PASSWORD = "db_password". */
static bool is_literal(const struct value *value)
{
    return value->is_quoted && (count_of(isdigit, value->text) || !suspect(value->text));
}

struct stretch settings_secret_after(struct settings_reader *reader, struct stretch word)
{
    const char *end = word.start + word.length;
    if (strncmp(end, "://", strlen("://")) == 0)
        return url_secret(end + strlen("://"));
    if (*end == ' ' && (*word.start | ' ') == 'b' && is_in(" bearer basic ", word)) {
        struct value value = read_value(end, ' ', false);
        bool is_long = value.text.length >= 12;
        return is_long && is_secret(&value, SUSPECT_MIXED) ? value.text : (struct stretch){0};
    }
    if (end[0] == '\t' && end[1] == '/' && is_in(" true false ", word))
        return cookie_value(end);
    note_parent(reader, word);
    struct value value = value_after(reader, word);
    if (value.text.length < VALUE_LENGTH_MIN || (reader->only_literals && !is_literal(&value)))
        return (struct stretch){0};
    /* <add key="Password" value="..."/>, and the lists of variables in YAML. */
    struct stretch key = reader->subject.length && is_in(" value ", word) ? reader->subject : word;
    reader->subject = word.length <= strlen("name") && is_in(" name key ", word)
                          ? value.text
                          : (struct stretch){0};
    enum suspicion suspicion = suspect(key);
    if (!suspicion && word.start < reader->parent_end)
        suspicion = suspect_child(key);
    if (reader->suspects_all && suspicion < SUSPECT_MIXED && !is_in(descriptive_words, word))
        suspicion = SUSPECT_ODD;
    /* Sample settings are commented out, and "a:b" with no space is seldom a setting at all. */
    if ((reader->in_comment && !reader->follows_define) ||
        (*end == ':' && value.text.start == end + 1))
        suspicion = MIN(suspicion, SUSPECT_MIXED);
    /* What follows the scheme's name is found in its turn. */
    bool has_scheme = value.text.length > 6 &&
                      secret_list_within(" bearer basic ", value.text.start, 6) &&
                      memchr(value.text.start, ' ', 7);
    return suspicion && !has_scheme && is_secret(&value, suspicion) ? value.text
                                                                    : (struct stretch){0};
}
