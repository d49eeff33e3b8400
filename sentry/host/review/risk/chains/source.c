/* The imports of Python, JavaScript and their like, and the commands that they start. */
#include "walk.h"

#include <ctype.h>
#include <string.h>

#define QUOTES "\"'`"
#define CALL_BYTES_MAX (2 * KIB)
#define STARTING_CALLS \
    "run call check_call check_output Popen popen system getoutput exec* spawn* fork run_path"
#define JAVASCRIPT_SUFFIXES ".js .mjs .cjs .ts .mts .cts .jsx .tsx .json .node"

static bool is_name_letter(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *take_name(const char **at, const char *also)
{
    const char *start = *at;
    while (is_name_letter(**at) || (**at && strchr(also, **at)))
        ++*at;
    return text_copy(start, *at - start);
}

/* The string whose quote is at hand, with UNKNOWN for what is put into it. It ends with the line.
 */
static const char *take_string(const char **at)
{
    BUFFER(text);
    char quote = *(*at)++;
    for (; **at && **at != quote && **at != '\n'; ++*at) {
        bool opens = **at == '{' || text_after(*at, "${");
        size_t length = opens ? strcspn(*at, (char[]){'}', '\n', quote, '\0'}) : 0;
        if (opens && (*at)[length] == '}') {
            buffer_add(&text, UNKNOWN);
            *at += length;
        } else {
            *at += **at == '\\' && (*at)[1];
            buffer_append(&text, *at, 1);
        }
    }
    *at += **at == quote;
    return text_format("%s", buffer_string(&text));
}

/* The strings in the parentheses at hand. The parts of a path that is put together are one. */
static struct strings call_words(const char *at)
{
    struct strings words = {0};
    const char *start = at;
    int depth = 0;
    int joining_depth = 0;
    bool goes_on = false; /* the next string is a further part of the last word */
    do {
        if (strchr(QUOTES, *at)) {
            const char *text = take_string(&at);
            if (goes_on)
                words.items[words.count - 1] =
                    text_format("%s/%s", words.items[words.count - 1], text);
            else
                strings_add(&words, text);
            goes_on = joining_depth;
        } else if (is_name_letter(*at)) {
            const char *name = take_name(&at, "");
            if (name_matches_any(name, "executable execPath"))
                strings_add(&words, text_equal(name, "execPath") ? "node" : "python");
            if (*at == '(' && !joining_depth && name_matches_any(name, "join resolve Path")) {
                joining_depth = depth + 1;
                strings_add(&words, UNKNOWN);
                goes_on = true;
            }
        } else {
            depth += (*at == '(') - (*at == ')');
            joining_depth = depth < joining_depth ? 0 : joining_depth;
            if ((*at == '/' || *at == '+') && !goes_on) {
                if (!words.count || !strchr(QUOTES, at[at[-1] == ' ' ? -2 : -1]))
                    strings_add(&words, UNKNOWN);
                goes_on = true;
            }
            goes_on &= *at != ',' || joining_depth;
            at++;
        }
    } while (*at && depth > 0 && (size_t)(at - start) < CALL_BYTES_MAX);
    return words;
}

static void follow_call(struct step *step, const char *at)
{
    struct strings words = call_words(at);
    if (words.count && strchr(words.items[0], ' '))
        follow_shell(step, words.items[0]);
    else
        follow_command(step, words);
}

static void import_below(const struct step *step, const char *directory, const char *name)
{
    struct strings parts = strings_split(name, '.');
    for (size_t i = 0; i < parts.count && i < NESTING_MAX; i++) {
        directory = path_join(directory, parts.items[i]);
        chain_module(step, directory);
    }
}

/* A project that is installed as editable is found from anywhere, at its top or in src. */
void follow_python_module(const struct step *step, const char *name)
{
    size_t dots = strspn(name, ".");
    for (size_t i = 0; dots && i < step->homes.count; i++) {
        const char *directory = step->homes.items[i];
        for (size_t up = 1; up < dots; up++)
            directory = path_parent(directory);
        import_below(step, directory, name);
    }
    if (dots)
        return;
    for (size_t i = 0; i < step->modules.count; i++)
        import_below(step, step->modules.items[i], name);
    import_below(step, chain_workspace(step), name);
    import_below(step, path_join(chain_workspace(step), "src"), name);
}

/* The list after "import". Each name may be a module, within package if there is one. */
static void import_names(const struct step *step, const char *package, const char *at)
{
    at += strspn(at, " \t");
    const char *gaps = *at == '(' ? "(" BLANKS : " \t";
    for (;; at++) {
        at += strspn(at, gaps);
        while (*at == '\\' || (*at == '#' && *gaps == '(')) {
            at = strchrnul(at, '\n');
            at += strspn(at, BLANKS);
        }
        const char *name = take_name(&at, ".");
        bool needs_dot = *package && !text_ends_with(package, ".");
        follow_python_module(step, text_format("%s%s%s", package, needs_dot ? "." : "", name));
        at += strcspn(at, ",;)#\n");
        if (*at != ',')
            return;
    }
}

static void extend_search_path(struct step *step, const char *at)
{
    struct strings words = call_words(at);
    for (size_t i = 0; i < words.count; i++) {
        struct strings places = chain_places(
            step, text_format(UNKNOWN "/%s", words.items[i] + strspn(words.items[i], UNKNOWN "/")));
        for (size_t j = 0; j < places.count; j++)
            chain_add_place(&step->modules, places.items[j]);
    }
    if (step->path)
        chain_add_place(&step->modules, path_parent(path_parent(step->path)));
}

static void skip_python_string(const char **at)
{
    const char triple[] = {**at, **at, **at, '\0'};
    const char *end = text_after(*at, triple) ? strstr(*at + 3, triple) : NULL;
    if (end)
        *at = end + 3;
    else
        take_string(at);
}

void follow_python(struct step *step, const char *text)
{
    /* A script's directory is searched, but not that of a module in a package. */
    for (size_t i = 0; i < step->homes.count; i++)
        if (!step->from || step->from->language != LANGUAGE_PYTHON ||
            !chain_load(path_join(step->homes.items[i], "__init__.py")))
            chain_add_place(&step->modules, step->homes.items[i]);
    const char *package = "";
    for (const char *at = text; *at;) {
        if (*at == '#') {
            at = strchrnul(at, '\n');
        } else if (*at == '"' || *at == '\'') {
            skip_python_string(&at);
        } else if (!is_name_letter(*at)) {
            package = *at++ == '\n' ? "" : package;
        } else {
            const char *name = take_name(&at, "");
            if (text_equal(name, "from")) {
                at += strspn(at, " \t");
                package = take_name(&at, ".");
            } else if (text_equal(name, "import")) {
                import_names(step, package, at);
                package = "";
            } else if (text_equal(name, "sys") &&
                       (text_after(at, ".path.insert(") || text_after(at, ".path.append("))) {
                extend_search_path(step, strchr(at, '('));
            } else if (*at == '(' &&
                       name_matches_any(name, "import_module __import__ run_module")) {
                struct strings words = call_words(at);
                follow_python_module(step, words.count ? words.items[0] : "");
            } else if (*at == '(' && name_matches_any(name, STARTING_CALLS)) {
                follow_call(step, at);
            }
        }
    }
}

void follow_javascript_module(const struct step *step, const char *path)
{
    if (!chain_once(step, text_format("import %s", path)))
        return;
    chain_file(step, path, LANGUAGE_JAVASCRIPT);
    bool has_suffix = name_matches_any(path, "*.js *.[cm]js");
    if (has_suffix) /* TypeScript's imports name the file that it would compile to */
        chain_file(step, text_format("%.*sts", (int)(strlen(path) - strlen("js")), path),
                   LANGUAGE_JAVASCRIPT);
    struct strings suffixes = strings_split(has_suffix ? "" : JAVASCRIPT_SUFFIXES, ' ');
    for (size_t i = 0; i < suffixes.count; i++) {
        chain_file(step, text_format("%s%s", path, suffixes.items[i]), LANGUAGE_JAVASCRIPT);
        chain_file(step, text_format("%s/index%s", path, suffixes.items[i]), LANGUAGE_JAVASCRIPT);
    }
    if (!has_suffix)
        follow_package_entry(step, path);
}

static void import_javascript(struct step *step, const char *name)
{
    struct step beside = *step;
    beside.directories = step->homes;
    bool is_path = strchr("./" UNKNOWN, *name);
    struct strings places = is_path ? chain_places(&beside, name) : (struct strings){0};
    for (size_t i = 0; i < places.count; i++)
        follow_javascript_module(step, places.items[i]);
    if (is_path)
        return;
    /* A package of the same repository is installed as a symlink to its sources. */
    const char *installed = text_format("%s/node_modules/%s", chain_workspace(step), name);
    const char *real = path_real(installed);
    if (real && !strstr(real, "/node_modules/"))
        follow_javascript_module(step, real);
}

void follow_javascript(struct step *step, const char *text)
{
    if (step->path && text_ends_with(step->path, ".json") && step->language == LANGUAGE_JAVASCRIPT)
        return;
    for (const char *at = text; *at;) {
        if (text_after(at, "//")) {
            at = strchrnul(at, '\n');
        } else if (strchr(QUOTES, *at)) {
            take_string(&at);
        } else if (!is_name_letter(*at)) {
            at++;
        } else {
            const char *name = take_name(&at, "");
            const char *next = at + strspn(at, BLANKS);
            if (*next && strchr(QUOTES, *next) && name_matches_any(name, "from import")) {
                import_javascript(step, take_string(&next));
            } else if (*next == '(' && name_matches_any(name, "require import")) {
                struct strings words = call_words(next);
                import_javascript(step, words.count ? words.items[0] : "");
            } else if (*next == '(' && name_matches_any(name, STARTING_CALLS)) {
                follow_call(step, next);
            }
        }
    }
}

void follow_other_source(struct step *step, const char *text)
{
    for (const char *at = text; *at;) {
        if (!is_name_letter(*at)) {
            at = *at == '#' ? strchrnul(at, '\n') : at + 1;
            continue;
        }
        const char *name = take_name(&at, "");
        const char *quote = at + strcspn(at, QUOTES "\n");
        if (!*quote || *quote == '\n')
            continue;
        if (name_matches_any(name,
                             "require require_* load do dofile include include_once source")) {
            /* A slash may only join it to a directory, as in __DIR__ . '/lib.php'. */
            const char *string = take_string(&quote);
            const char *file = text_format(UNKNOWN "/%s", string + strspn(string, "/"));
            chain_word(step, file, LANGUAGE_OTHER);
            chain_word(step, text_format("%s.rb", file), LANGUAGE_OTHER);
        } else if (name_matches_any(name, "system exec sh")) {
            follow_shell(step, take_string(&quote));
        }
    }
}

void follow_strings(struct step *step, const char *text)
{
    while (*(text += strcspn(text, QUOTES))) {
        const char *string = take_string(&text);
        /* A key is a pattern of the files to check. */
        if (text[strspn(text, " \t")] != ':')
            follow_shell(step, string);
    }
}

static enum language detect(const char *path, const char *text)
{
    struct strings words = strings_split(
        text_after(text, "#!") ? text_trim(text_copy(text, strcspn(text, "\n"))) : "", ' ');
    for (size_t i = 0; i < words.count; i++) {
        const char *name = path_name(words.items[i]);
        if (language_of_program(name))
            return language_of_program(name);
    }
    if (name_matches_any(path, "*.py"))
        return LANGUAGE_PYTHON;
    if (name_matches_any(path, "*.[jt]s *.[cm][jt]s *.[jt]sx"))
        return LANGUAGE_JAVASCRIPT;
    if (name_matches_any(path, "*.md *.txt *.json"))
        return LANGUAGE_DATA;
    return name_matches_any(path, "*.rb *.pl *.php *.lua") ? LANGUAGE_OTHER : LANGUAGE_SHELL;
}

void follow_text(struct step *step, enum language language, const char *text)
{
    if (language == LANGUAGE_ANY)
        language = step->language = detect(step->path, text);
    if (language == LANGUAGE_SHELL)
        follow_shell(step, text);
    else if (language == LANGUAGE_PYTHON)
        follow_python(step, text);
    else if (language == LANGUAGE_JAVASCRIPT)
        follow_javascript(step, text);
    else if (language == LANGUAGE_OTHER)
        follow_other_source(step, text);
    else if (language != LANGUAGE_DATA)
        follow_settings(step, text);
}
