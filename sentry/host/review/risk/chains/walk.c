/* The queue of files to read, and the table of those that are held. See chains.h and walk.h. */
#include "walk.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define BUCKETS 4096
#define FILE_BYTES_MAX (4 * MIB)
#define FILES_MAX 10000
/* A run's summary is only advice, and every run pays for it. */
#define QUICK_FILES_MAX 64
#define NAMES_MAX 500000
#define PATTERNS_MAX 2000
#define PLACES_MAX 32
#define LINK_HOPS_MAX 40
#define STEPS_SHOWN_MAX 8
#define WILDCARDS "*?["

enum mark_kind {
    MARK_SEEN,
    MARK_PLAIN, /* an absolute path that is no symlink */
    MARK_FILE,
    MARK_WAY, /* a directory above something held */
    MARK_MODULE,
    MARK_MANIFEST,
};

struct mark {
    enum mark_kind kind;
    const char *key; /* relative to the workspace, if it is a path */
    const struct step *step;
    const struct chain_member *members;
    struct mark *next;
};

struct chains {
    const char *workspace;
    struct mark *buckets[BUCKETS];
    struct mark *patterns;
    struct strings search_path;
    struct step *first;
    struct step *last;
    size_t names;
    size_t pattern_count;
    size_t marks; /* of what is held */
    int nesting;
    bool is_quick;
    bool overflowed;
};

static struct mark *find_mark(const struct chains *chains, enum mark_kind kind, const char *key)
{
    struct mark *mark = chains->buckets[text_hash(key) % BUCKETS];
    while (mark && (mark->kind != kind || !text_equal(mark->key, key)))
        mark = mark->next;
    return mark;
}

static struct mark *push_mark(struct mark **list, const struct step *step, enum mark_kind kind,
                              const char *key)
{
    struct mark *mark = allocate(1, sizeof *mark);
    *mark = (struct mark){.kind = kind, .key = key, .step = step, .next = *list};
    step->chains->marks += kind >= MARK_FILE;
    return *list = mark;
}

static struct mark *add_mark(const struct step *step, enum mark_kind kind, const char *key)
{
    struct mark *mark = find_mark(step->chains, kind, key);
    return mark ? mark
                : push_mark(&step->chains->buckets[text_hash(key) % BUCKETS], step, kind, key);
}

static bool may_go_on(struct chains *chains)
{
    chains->overflowed |= ++chains->names > NAMES_MAX || chains->pattern_count > PATTERNS_MAX;
    return !chains->overflowed;
}

bool chain_once(const struct step *step, const char *key)
{
    if (find_mark(step->chains, MARK_SEEN, key) || !may_go_on(step->chains))
        return false;
    add_mark(step, MARK_SEEN, key);
    return true;
}

bool chain_enter(const struct step *step)
{
    if (step->chains->nesting == NESTING_MAX || !may_go_on(step->chains))
        return false;
    step->chains->nesting++;
    return true;
}

void chain_leave(const struct step *step)
{
    step->chains->nesting--;
}

const char *chain_workspace(const struct step *step)
{
    return step->chains->workspace;
}

static bool is_installed(const char *path)
{
    return name_matches_any(text_format("/%s/", path),
                            "*/node_modules/* */site-packages/* */.venv/* */venv/*");
}

/* The path within the workspace, if a change there is for this walk to hold. */
static const char *holdable(const struct step *step, const char *path)
{
    const char *within = path_below(path, chain_workspace(step));
    if (!within || !*within || is_installed(within))
        return NULL;
    for (const char *way = path_directory(within); *way && !find_mark(step->chains, MARK_WAY, way);
         way = path_directory(way))
        add_mark(step, MARK_WAY, way);
    return within;
}

static void hold(const struct step *step, enum mark_kind kind, const char *path)
{
    const char *within = holdable(step, path);
    if (within)
        add_mark(step, kind, within);
}

/* As realpath, but it holds the symlinks that it passes, and the end need not exist. */
static const char *resolve(const struct step *step, const char *path)
{
    for (int hops = 0; hops < LINK_HOPS_MAX; hops++) {
        const char *within = path_below(path, chain_workspace(step));
        char target[PATH_MAX];
        ssize_t length = -1;
        const char *end = within ? within : path + 1;
        const char *link = NULL;
        for (; *end && length < 0; end += *end == '/') {
            end = strchrnul(end, '/');
            link = text_copy(path, end - path);
            if (find_mark(step->chains, MARK_PLAIN, link))
                continue;
            length = readlink(link, target, sizeof target);
            if (length < 0)
                add_mark(step, MARK_PLAIN, link);
        }
        if (length < 0)
            break;
        hold(step, MARK_FILE, link);
        path = path_absolute(
            text_format("%s%.*s/%s", *target == '/' ? "" : "./", (int)length, target, end),
            path_parent(link));
    }
    return path;
}

void chain_add_place(struct strings *list, const char *path)
{
    if (list->count < PLACES_MAX && !strings_contain(list, path))
        strings_add(list, path);
}

struct step *chain_start(struct chains *chains, const char *directory)
{
    struct step *step = allocate(1, sizeof *step);
    step->chains = chains;
    strings_add(&step->directories, directory);
    return step;
}

struct step *chain_step(const struct step *from, const char *path, const char *detail)
{
    struct step *step = allocate(1, sizeof *step);
    *step = (struct step){.chains = from->chains,
                          .from = from->label ? from : NULL,
                          .path = path,
                          .label = detail,
                          .variables = from->variables};
    strings_extend(&step->directories, &from->directories);
    strings_extend(&step->modules, &from->modules);
    if (path) {
        const char *within = path_below(path, chain_workspace(from));
        const char *label = within ? within : path;
        step->label = detail ? text_format("%s (%s)", label, detail) : label;
        strings_add(&step->homes, path_parent(path));
    }
    return step;
}

static void add_places(const struct step *step, const char *word, struct strings *places)
{
    const char *rest = text_after(word, UNKNOWN "/");
    char *name = text_format("%s", rest ? rest : word);
    /* A name that is all unknown could be anything, and to hold everything would help nobody. */
    if (!*name || (strchr(name, *UNKNOWN) && !name[strspn(name, UNKNOWN "/.")]) ||
        strlen(name) >= PATH_MAX)
        return;
    for (char *unknown = name; (unknown = strchr(unknown, *UNKNOWN));)
        *unknown = '*';
    struct strings bases = {0};
    strings_extend(&bases, &step->directories);
    if (rest) {
        strings_extend(&bases, &step->homes);
        strings_add(&bases, chain_workspace(step));
    }
    bool is_home = text_after(name, "~/") && path_home();
    const char *relative = *name == '/' || is_home ? name : text_format("./%s", name);
    for (size_t i = 0; i < bases.count; i++)
        chain_add_place(places, path_absolute(relative, bases.items[i]));
}

struct strings chain_places(const struct step *step, const char *word)
{
    struct strings places = {0};
    struct strings words = strings_split(word, *EITHER);
    for (size_t i = 0; i < words.count; i++)
        add_places(step, words.items[i], &places);
    return places;
}

/* The system's programs and the user's toolchains know nothing of this workspace. */
static bool is_worth_reading(const struct step *step, const char *path)
{
    const char *within = path_below(path, chain_workspace(step));
    struct stat status;
    if (is_installed(within ? within : path) ||
        (!within && name_matches_any(
                        path, "/usr/bin/* /usr/lib* /bin/* /nix/* /proc/* /sys/* /dev/* */.nvm/*")))
        return false;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void enqueue(const struct step *from, const char *named, const char *path,
                    enum language language)
{
    if (language == LANGUAGE_DATA || !is_worth_reading(from, path) ||
        !chain_once(from, text_format("read %d %s %s", language, path,
                                      strings_join(&from->directories, " "))))
        return;
    struct chains *chains = from->chains;
    struct step *step = chain_step(from, named, NULL);
    step->language = language;
    chain_add_place(&step->homes, path_parent(path));
    *(chains->first ? &chains->last->next : &chains->first) = step;
    chains->last = step;
}

/* The workspace's own path may have such characters, and is no pattern. */
static bool is_pattern(const struct step *step, const char *path)
{
    const char *within = path_below(path, chain_workspace(step));
    return within && strpbrk(within, WILDCARDS);
}

struct strings chain_expand(const struct step *step, const char *pattern)
{
    if (!is_pattern(step, pattern))
        return (struct strings){0};
    BUFFER(escaped);
    for (const char *at = chain_workspace(step); *at; at++)
        buffer_printf(&escaped, "%s%c", strchr(WILDCARDS "\\", *at) ? "\\" : "", *at);
    buffer_add(&escaped, pattern + strlen(chain_workspace(step)));
    struct strings paths = {0};
    glob_t found = {0};
    if (glob(escaped.bytes, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strings_add(&paths, text_format("%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

static void visit(const struct step *step, const char *path, enum language language, bool holds)
{
    struct strings paths = chain_expand(step, path);
    strings_add(&paths, path);
    for (size_t i = 0; i < paths.count && may_go_on(step->chains); i++) {
        if (!holds && access(paths.items[i], F_OK) < 0)
            continue;
        const char *real = holds ? resolve(step, paths.items[i]) : path_real(paths.items[i]);
        if (holds)
            hold(step, MARK_FILE, real);
        if (real)
            enqueue(step, paths.items[i], real, language);
    }
}

void chain_read(const struct step *step, const char *path, enum language language)
{
    visit(step, path, language, false);
}

void chain_file(const struct step *step, const char *path, enum language language)
{
    const char *pattern = is_pattern(step, path) ? holdable(step, path) : NULL;
    if (pattern && chain_once(step, text_format("pattern %s", pattern))) {
        push_mark(&step->chains->patterns, step, MARK_FILE, pattern);
        step->chains->pattern_count++;
    }
    visit(step, path, language, true);
}

void chain_word(const struct step *step, const char *word, enum language language)
{
    struct strings places = chain_places(step, word);
    for (size_t i = 0; i < places.count; i++)
        chain_file(step, places.items[i], language);
}

void chain_module(const struct step *step, const char *stem)
{
    if (!chain_once(step, text_format("module %s", stem)))
        return;
    const char *const forms[] = {stem, path_join(stem, "__init__")};
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        const char *source = text_format("%s.py", forms[i]);
        hold(step, MARK_MODULE, forms[i]);
        if (access(source, F_OK) == 0)
            chain_file(step, source, LANGUAGE_PYTHON);
    }
}

void chain_member(const struct step *step, const char *section, const char *name)
{
    const char *within = holdable(step, resolve(step, step->path));
    if (!within)
        return;
    struct mark *mark = add_mark(step, MARK_MANIFEST, within);
    struct chain_member *member = allocate(1, sizeof *member);
    *member = (struct chain_member){section, name, step, mark->members};
    mark->members = member;
}

void chain_search_path(const struct step *step, const char *value)
{
    struct strings words = strings_split(value, ':');
    for (size_t i = 0; i < words.count; i++) {
        struct strings places = chain_places(step, words.items[i]);
        for (size_t j = 0; j < places.count; j++) {
            if (!path_below(places.items[j], chain_workspace(step)))
                continue;
            chain_add_place(&step->chains->search_path, places.items[j]);
            chain_file(step, path_join(places.items[j], "*"), LANGUAGE_DATA);
        }
    }
}

void chain_program(const struct step *step, const char *name)
{
    const struct strings *directories = &step->chains->search_path;
    for (size_t i = 0; i < directories->count && !strpbrk(name, WILDCARDS); i++)
        chain_read(step, path_join(directories->items[i], name), LANGUAGE_ANY);
}

const char *chain_load(const char *path)
{
    size_t length;
    char *text = file_load(AT_FDCWD, path, 0, FILE_BYTES_MAX, &length);
    if (!text || text_after(text, "\177ELF"))
        return NULL;
    for (char *nul = text; (nul = memchr(nul, '\0', text + length - nul));)
        *nul = ' ';
    return text_skip_mark(text);
}

struct chains *chain_begin(struct changes *set)
{
    struct chains *chains = allocate(1, sizeof *chains);
    chains->workspace = set->place.host;
    chains->is_quick = set->depth == SCAN_QUICK;
    return chains;
}

void chain_finish(struct chains *chains)
{
    size_t count = 0;
    for (struct step *step = chains->first; step && !chains->overflowed; step = step->next) {
        if (++count > QUICK_FILES_MAX && chains->is_quick)
            break;
        chains->overflowed = count > FILES_MAX;
        const char *text = chain_load(step->path);
        if (text)
            follow_text(step, step->language, text);
    }
}

static const char *describe(const struct step *last, const char *end)
{
    const char *text = end;
    size_t count = 0;
    for (const struct step *step = last; step && step->label; step = step->from) {
        if (++count > STEPS_SHOWN_MAX + 1 && step->from)
            continue;
        const char *label = count > STEPS_SHOWN_MAX && step->from ? "..." : step->label;
        text = text ? text_format("%s -> %s", label, text) : label;
    }
    return text_format("it runs outside: %s", text);
}

/* Python takes a module from its source, its bytecode or an extension. */
static const struct mark *find_module(const struct chains *chains, const char *path)
{
    const char *name = path_name(path);
    if (!name_matches_any(name, "*.py *.pyc *.so"))
        return NULL;
    const char *directory = path_directory(path);
    if (text_equal(path_name(directory), "__pycache__"))
        directory = path_directory(directory);
    const char *stem = text_copy(name, strcspn(name, "."));
    if (text_ends_with(name, ".py") && strlen(stem) + strlen(".py") != strlen(name))
        return NULL;
    return find_mark(chains, MARK_MODULE, path_child(directory, stem));
}

const char *chains_reason(const struct chains *chains, const char *path, bool is_link)
{
    if (chains->overflowed && !is_installed(path))
        return "the host's hooks and settings name too many files to follow, so it may run outside";
    if (!chains->marks)
        return NULL;
    const struct mark *mark = find_mark(chains, MARK_FILE, path);
    if (!mark)
        mark = find_module(chains, path);
    if (!mark && is_link)
        mark = find_mark(chains, MARK_WAY, path);
    for (const struct mark *pattern = chains->patterns; pattern && !mark; pattern = pattern->next)
        if (fnmatch(pattern->key, path, FNM_PATHNAME) == 0 && !is_installed(path))
            mark = pattern;
    return mark ? describe(mark->step, path) : NULL;
}

const struct chain_member *chains_members(const struct chains *chains, const char *path)
{
    const struct mark *mark = find_mark(chains, MARK_MANIFEST, path);
    return mark ? mark->members : NULL;
}

const char *chains_member_reason(const struct chain_member *member)
{
    return describe(member->step, NULL);
}
