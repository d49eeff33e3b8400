/*
 * Which files are searched, by name and place alone. The lists say what is spared, so a name that
 * nobody thought of is searched.
 */
#include "wire/secrets.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define WORD_BYTES_MAX 32

static const char installed_places[] =
    " node_modules bower_components jspm_packages site-packages dist-packages __pypackages__ "
    "vendor third_party .git .hg .svn .yarn .pnpm-store _cacache .tox .nox __pycache__ "
    ".mypy_cache conda-meta pods _deps gems ";
static const char installed_paths[] = " pkg/mod/ registry/src/ .m2/repository/ .gradle/caches/ "
                                      ".terraform/modules/ .terraform/providers/ .pixi/envs/ "
                                      "lib/python share/doc/ share/man/ ";
static const char fixture_places[] =
    " test tests __tests__ testdata test-data test_data testsuite fixture fixtures __fixtures__ "
    "test-fixtures __snapshots__ __mocks__ spec cassettes ";
static const char prose_places[] = " locale locales _locales i18n l10n lang translations man ";

static const char opaque_endings[] =
    " o a so d rlib rmeta pyc class jar wasm node exe dll png jpg jpeg gif webp ico svg pdf woff "
    "woff2 ttf otf mp3 mp4 gz xz bz2 zst zip tgz tar whl pack idx mo ";
static const char source_endings[] =
    " c h js ts py go rs cc cpp cxx hh hpp hxx inc s mjs cjs jsx tsx mts cts map vue svelte astro "
    "css scss sass less html htm pyi pyx rb erb php java kt kts scala groovy clj cs fs vb swift m "
    "mm dart lua pl pm t r jl ex exs erl hs ml zig nim el vim tcl awk proto graphql cmake mk m4 am "
    "ac ninja dts dtsi po pot tex pod patch diff snap lock lockb sum tsbuildinfo example sample "
    "template dist pas pp tm f90 adb sol md5sums ";
static const char source_names[] =
    " makefile kconfig kbuild cmakelists.txt configure license copying package-lock.json "
    "npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json .terraform.lock.hcl ";
static const char script_endings[] = " sh bash zsh fish ps1 bat cmd ";
static const char prose_endings[] = " md mdx markdown rst adoc ipynb ";
static const char secret_words[] =
    " secret secrets credential credentials creds password passwords passwd pass passphrase pw "
    "pwd htpasswd pgpass token key apikey apikeys accesskeys ";

bool secret_list_has(const char *list, const char *word, size_t length)
{
    char spaced[WORD_BYTES_MAX + 2] = " ";
    if (length == 0 || length > WORD_BYTES_MAX || memchr(word, ' ', length))
        return false;
    for (size_t i = 0; i < length; i++)
        spaced[i + 1] = (char)tolower((unsigned char)word[i]);
    spaced[length + 1] = ' ';
    return memmem(list, strlen(list), spaced, length + 2) != NULL;
}

bool secret_list_within(const char *list, const char *text, size_t length)
{
    for (const char *word = list + 1; *word; word = strchr(word, ' ') + 1) {
        size_t size = strcspn(word, " ");
        for (size_t i = 0; i + size <= length; i++) {
            if ((text[i] | ' ') == (*word | ' ') && strncasecmp(text + i, word, size) == 0)
                return true;
        }
    }
    return false;
}

static bool speaks_of_secrets(const char *name)
{
    while (*name) {
        size_t length = strcspn(name, "._-~# ");
        if (secret_list_has(secret_words, name, length))
            return true;
        name += length + (name[length] != '\0');
    }
    return false;
}

static enum secret_scope scope_by_name(const char *name)
{
    const char *dot = strrchr(name + 1, '.');
    const char *ending = dot ? dot + 1 : "";
    size_t length = strlen(ending);
    if (secret_list_has(source_endings, ending, length) ||
        secret_list_has(source_names, name, strlen(name)))
        return SCOPE_KNOWN;
    if (secret_list_has(opaque_endings, ending, length))
        return SCOPE_NOTHING;
    if (secret_list_has(prose_endings, ending, length))
        return SCOPE_TOKENS;
    if (speaks_of_secrets(name))
        return SCOPE_RANDOM;
    /* A script is source, unless it is there to set variables. */
    if (secret_list_has(script_endings, ending, length) && name[0] != '.' &&
        !secret_list_within(" env var local keys tokens config ", name, strlen(name)))
        return SCOPE_KNOWN;
    return SCOPE_SETTINGS;
}

enum secret_scope secret_scope_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    enum secret_scope scope = *name ? scope_by_name(name) : SCOPE_NOTHING;
    enum secret_scope most = SCOPE_RANDOM;
    for (const char *place = path; place < name; place = strchr(place, '/') + 1) {
        size_t length = strcspn(place, "/");
        if (secret_list_has(installed_places, place, length))
            return SCOPE_NOTHING;
        if (scope <= SCOPE_KNOWN)
            continue;
        if (secret_list_has(fixture_places, place, length))
            most = SCOPE_KNOWN;
        else if (secret_list_has(prose_places, place, length))
            most = MIN(most, SCOPE_TOKENS);
        else if (scope == SCOPE_SETTINGS &&
                 secret_list_has(" secrets .secrets credentials .credentials ", place, length))
            scope = SCOPE_RANDOM;
    }
    if (scope > SCOPE_KNOWN && secret_list_within(installed_paths, path, name - path))
        return SCOPE_NOTHING;
    return MIN(scope, most);
}
