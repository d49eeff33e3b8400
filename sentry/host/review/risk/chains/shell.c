/* Splits a shell script into commands and words. Every branch is taken, and no error stops it. */
#include "walk.h"

#include <ctype.h>
#include <string.h>

#define CHOICE "\003"
#define WORD_ENDS BLANKS ";&|()<>"

struct scanner {
    struct step *step;
    const char *at;
    struct strings words;
    const char *document_end; /* the word that ends a here-document which starts on the next line */
    enum language document_language;
    enum language output_language; /* of what runs the output of these commands, if anything */
    const char *choices;           /* the values for which CHOICE stands in the current word */
};

static void scan_commands(struct scanner *scanner, char closer);

const char *variable_find(const struct variable *list, const char *name)
{
    while (list && !text_equal(list->name, name))
        list = list->next;
    return list ? list->value : NULL;
}

void variable_set(const struct variable **list, const char *name, const char *value)
{
    struct variable *variable = allocate(1, sizeof *variable);
    *variable = (struct variable){name, strlen(value) < WORD_BYTES_MAX ? value : UNKNOWN, *list};
    *list = variable;
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static void skip_past(struct scanner *scanner, const char *end)
{
    const char *found = strstr(scanner->at, end);
    scanner->at = found ? found + strlen(end) : strchr(scanner->at, '\0');
}

static enum language interpreter_among(const struct strings *words)
{
    enum language language = LANGUAGE_ANY;
    for (size_t i = 0; i < words->count && !language; i++)
        language = language_of_program(path_name(words->items[i]));
    return language;
}

static void scan_substitution(struct scanner *scanner, char closer, struct buffer *word)
{
    struct scanner inner = {.step = scanner->step, .at = scanner->at};
    const struct strings *words = &scanner->words;
    if (words->count && name_matches_any(words->items[words->count - 1], "eval -c -e"))
        inner.output_language =
            strings_contain(words, "eval") ? LANGUAGE_SHELL : interpreter_among(words);
    if (chain_enter(scanner->step)) {
        scan_commands(&inner, closer);
        chain_leave(scanner->step);
    }
    scanner->at = inner.at;
    buffer_add(word, UNKNOWN);
}

static void scan_variable(struct scanner *scanner, struct buffer *word)
{
    bool braced = *scanner->at == '{';
    scanner->at += braced;
    size_t length = name_length(scanner->at);
    const char *name = text_copy(scanner->at, length);
    const char *value = variable_find(scanner->step->variables, name);
    if (!value && text_equal(name, "HOME"))
        value = path_home();
    scanner->at += length + (!braced && !length && *scanner->at && strchr("@*#?$!", *scanner->at));
    const char *operation = scanner->at;
    for (int open = braced; open && *scanner->at; scanner->at++)
        open += (*scanner->at == '{') - (*scanner->at == '}');
    if (braced && !value && text_after(operation, ":-") && !strchr("$\"`", operation[2]))
        value = text_copy(operation + 2, strcspn(operation + 2, "}"));
    else if (braced && !strchr("}:[", *operation))
        value = NULL;
    if (value && strchr(value, *EITHER)) {
        bool is_first = !scanner->choices;
        scanner->choices = is_first ? value : scanner->choices;
        value = is_first ? CHOICE : NULL;
    }
    buffer_add(word, value && word->length < WORD_BYTES_MAX ? value : UNKNOWN);
}

/* The whole word, once for each value of its loop variable. */
static const char *spell_out(const char *word, const char *choices)
{
    const char *mark = strchr(word, *CHOICE);
    if (!choices || !mark)
        return text_format("%s", word);
    struct strings values = strings_split(choices, *EITHER);
    for (size_t i = 0; i < values.count; i++)
        values.items[i] =
            text_format("%.*s%s%s", (int)(mark - word), word, values.items[i], mark + 1);
    return strings_join(&values, EITHER);
}

static const char *scan_word(struct scanner *scanner, char closer)
{
    scanner->choices = NULL;
    BUFFER(word);
    char quote = '\0';
    while (*scanner->at &&
           (quote || (!strchr(WORD_ENDS, *scanner->at) && *scanner->at != closer))) {
        char letter = *scanner->at++;
        if (quote ? letter == quote : letter == '"' || letter == '\'') {
            quote = (char)(quote ? '\0' : letter);
        } else if (quote == '\'' || !strchr("\\`$", letter) || !*scanner->at) {
            buffer_append(&word, &letter, 1);
        } else if (letter == '\\') {
            buffer_append(&word, scanner->at, *scanner->at != '\n');
            scanner->at++;
        } else if (letter == '`' || *scanner->at == '(') {
            scanner->at += letter == '$';
            scan_substitution(scanner, letter == '`' ? '`' : ')', &word);
        } else {
            scan_variable(scanner, &word);
        }
    }
    return spell_out(buffer_string(&word), scanner->choices);
}

/* The elements of name=(...), as the values that the name may have. */
static const char *scan_array(struct scanner *scanner)
{
    struct strings elements = {0};
    for (scanner->at++; *scanner->at && *scanner->at != ')';) {
        if (*scanner->at == '#')
            skip_past(scanner, "\n");
        else if (strchr(WORD_ENDS, *scanner->at))
            scanner->at++;
        else
            strings_add(&elements, scan_word(scanner, '\0'));
    }
    scanner->at += *scanner->at == ')';
    return strings_join(&elements, EITHER);
}

static void scan_redirection(struct scanner *scanner, char closer)
{
    size_t length = strspn(scanner->at, "<>&");
    bool is_input = length == 1 && *scanner->at == '<';
    bool is_document = length == 2 && text_after(scanner->at, "<<");
    scanner->at += length;
    scanner->at += strspn(scanner->at, is_document ? "- \t" : " \t");
    const char *word = scan_word(scanner, closer);
    enum language language = interpreter_among(&scanner->words);
    if (is_document && (isalpha((unsigned char)*word) || *word == '_')) {
        scanner->document_end = word;
        scanner->document_language = language;
    } else if (is_input && language && scanner->words.count == 1) {
        chain_word(scanner->step, word, language);
    }
}

static void scan_document(struct scanner *scanner)
{
    const char *start = scanner->at;
    const char *line = start;
    for (bool ended = false; *scanner->at && !ended;) {
        line = scanner->at;
        skip_past(scanner, "\n");
        ended = text_equal(text_trim(text_copy(line, scanner->at - line)), scanner->document_end);
    }
    scanner->document_end = NULL;
    if (scanner->document_language)
        follow_text(scanner->step, scanner->document_language, text_copy(start, line - start));
}

/* A pattern of a case statement looks like a command. */
static void skip_pattern(struct scanner *scanner)
{
    for (scanner->at += strspn(scanner->at, BLANKS ";&"); *scanner->at == '#';
         scanner->at += strspn(scanner->at, BLANKS))
        skip_past(scanner, "\n");
    if (!text_after(scanner->at, "esac"))
        skip_past(scanner, ")");
}

/* What cat prints is code if an interpreter or eval is waiting for it. */
static void follow_printed(const struct scanner *scanner, enum language language)
{
    const struct strings *words = &scanner->words;
    for (size_t i = 1; language && i < words->count && text_equal(words->items[0], "cat"); i++)
        chain_word(scanner->step, words->items[i], language);
}

/* The language of the command after a pipe, if that has no script but its input. */
static enum language language_after_pipe(const char *text)
{
    struct strings words = strings_split(text_copy(text, strcspn(text, "\n;&|)")), ' ');
    for (size_t i = 1; i < words.count; i++) {
        if (*words.items[i] != '-' || name_matches_any(words.items[i], "-c -e -m"))
            return LANGUAGE_ANY;
    }
    return words.count ? language_of_program(path_name(words.items[0])) : LANGUAGE_ANY;
}

static void end_command(struct scanner *scanner)
{
    follow_printed(scanner, scanner->output_language);
    follow_command(scanner->step, scanner->words);
    scanner->words = (struct strings){0};
}

static void add_word(struct scanner *scanner, char closer)
{
    const char *word = scan_word(scanner, closer);
    const struct strings *words = &scanner->words;
    if (*scanner->at == '(' && text_ends_with(word, "="))
        word = text_format("%s%s", word, scan_array(scanner));
    if (text_after(scanner->at + strspn(scanner->at, " "), "()") ||
        (words->count == 1 && text_equal(words->items[0], "function")))
        variable_set(&scanner->step->variables, text_format("%s()", word), "");
    if (text_equal(word, "in") && words->count >= 2 &&
        text_equal(words->items[words->count - 2], "case")) {
        scanner->words = (struct strings){0};
        skip_pattern(scanner);
    } else if (!(isdigit((unsigned char)*word) && !word[1] && *scanner->at == '>')) {
        strings_add(&scanner->words, word);
    }
}

static void scan_commands(struct scanner *scanner, char closer)
{
    int open = 0;
    while (*scanner->at) {
        char letter = *scanner->at;
        if (letter == closer && (!open || closer != ')')) {
            scanner->at++;
            break;
        }
        if (strchr(" \t\r", letter) || text_after(scanner->at, "\\\n")) {
            scanner->at += 1 + (letter == '\\');
        } else if (letter == '#') {
            scanner->at = strchrnul(scanner->at, '\n');
        } else if (letter == '<' || letter == '>') {
            scan_redirection(scanner, closer);
        } else if (text_after(scanner->at, ";;")) {
            end_command(scanner);
            skip_pattern(scanner);
        } else if (strchr(WORD_ENDS, letter)) {
            open += (letter == '(') - (letter == ')' && open);
            scanner->at++;
            if (letter == '|')
                follow_printed(scanner, language_after_pipe(scanner->at));
            end_command(scanner);
            if (letter == '\n' && scanner->document_end)
                scan_document(scanner);
        } else {
            add_word(scanner, closer);
        }
    }
    end_command(scanner);
}

void follow_shell(struct step *step, const char *text)
{
    if (!chain_enter(step))
        return;
    scan_commands(&(struct scanner){.step = step, .at = text}, '\0');
    chain_leave(step);
}
