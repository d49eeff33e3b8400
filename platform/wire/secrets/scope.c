/*
 * Which files are searched, by name and place alone. The lists say what is spared, so a name that
 * nobody thought of is searched. Source is the exception: there is much of it, and a search reads
 * the file once more.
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
static const char test_places[] = " test tests __tests__ spec ";
static const char fixture_places[] =
    " testdata test-data test_data testsuite fixture fixtures __fixtures__ test-fixtures "
    "__snapshots__ __mocks__ cassettes ";
static const char prose_places[] = " locale locales _locales i18n l10n lang translations man ";

static const char opaque_endings[] =
    " o a so d rlib rmeta pyc class jar wasm node exe dll png jpg jpeg gif webp ico svg pdf woff "
    "woff2 ttf otf mp3 mp4 gz xz bz2 zst zip tgz tar whl pack idx mo ";
static const char interpreted_endings[] = " js ts py mjs cjs mts cts rb php pl lua r jl exs ";
static const char source_endings[] =
    " c h go rs cc cpp cxx hh hpp hxx inc s jsx tsx vue svelte astro pyi pyx java kt kts scala "
    "groovy clj cs fs vb swift m mm dart pm t ex erl hs ml zig nim el vim tcl awk cmake mk pas pp "
    "tm f90 adb sol ";
static const char spared_endings[] =
    " map css scss sass less html htm erb twig razor cshtml jsp ejs hbs liquid proto graphql m4 am "
    "ac ninja dts dtsi po pot tex pod patch diff snap lock lockb sum tsbuildinfo md5sums ";
static const char template_endings[] = " example sample template dist ";
/* Languages in which a password is as often written out as it is computed. */
static const char declarative_endings[] = " tf sql nix bicep jsonnet ";
static const char source_names[] =
    " makefile kconfig kbuild cmakelists.txt configure license copying package-lock.json "
    "npm-shrinkwrap.json pnpm-lock.yaml packages.lock.json .terraform.lock.hcl ";
static const char script_endings[] = " sh bash zsh fish ps1 bat cmd ";
static const char prose_endings[] = " md mdx markdown rst adoc ipynb ";
static const char secret_words[] =
    " secret secrets credential credentials creds password passwords passwd pass passphrase pw "
    "pwd htpasswd pgpass token key apikey apikeys accesskeys ";
/* Beside these, "key" and "token" mean something else. */
static const char harmless_words[] =
    " design theme color colors binding bindings map maps mapping mappings layout codes shortcuts "
    "public ";
static const char settings_words[] =
    " secret secrets credential credentials creds keys local private config configuration conf "
    "settings env environment ";
/* A file with one of these is more likely the user's own than test data. */
static const char personal_words[] = " secret secrets credentials creds env envrc vars tfvars ";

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

static bool has_word(const char *list, const char *name)
{
    while (*name) {
        size_t length = strcspn(name, "._-~# ");
        if (secret_list_has(list, name, length))
            return true;
        name += length + (name[length] != '\0');
    }
    return false;
}

static bool has_ending(const char *list, const char *name)
{
    const char *dot = strrchr(name + 1, '.');
    return dot && secret_list_has(list, dot + 1, strlen(dot + 1));
}

static bool speaks_of_secrets(const char *name)
{
    return has_word(secret_words, name) &&
           (!has_word(harmless_words, name) || has_word(personal_words, name));
}

enum secret_scope secret_scope_of_name(const char *name, bool is_at_top)
{
    bool is_interpreted = has_ending(interpreted_endings, name);
    if (is_interpreted || has_ending(source_endings, name)) {
        if (has_word(settings_words, name))
            return SCOPE_LITERALS;
        /* That is where people leave the scripts that they try things with. */
        return is_interpreted && is_at_top ? SCOPE_TOKENS : SCOPE_KNOWN;
    }
    if (has_ending(opaque_endings, name))
        return SCOPE_NOTHING;
    if (has_ending(spared_endings, name) || secret_list_has(source_names, name, strlen(name)))
        return SCOPE_KNOWN;
    if (has_ending(template_endings, name))
        return has_word(" env ", name) ? SCOPE_SETTINGS : SCOPE_TOKENS;
    if (has_ending(prose_endings, name))
        return SCOPE_TOKENS;
    if (has_ending(declarative_endings, name))
        return SCOPE_LITERALS;
    if (speaks_of_secrets(name))
        return SCOPE_RANDOM;
    /* A script is source, unless it is there to set variables. */
    if (has_ending(script_endings, name) && name[0] != '.' &&
        !secret_list_within(" env var local keys tokens config ", name, strlen(name)))
        return SCOPE_TOKENS;
    return SCOPE_SETTINGS;
}

enum secret_scope secret_scope_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    enum secret_scope scope = *name ? secret_scope_of_name(name, !slash) : SCOPE_NOTHING;
    bool is_personal = scope >= SCOPE_SETTINGS && has_word(personal_words, name);
    enum secret_scope most = SCOPE_RANDOM;
    for (const char *place = path; place < name; place = strchr(place, '/') + 1) {
        size_t length = strcspn(place, "/");
        /* What a package manager installs lies in a folder of its own. */
        if (secret_list_has(installed_places, place, length) &&
            !(is_personal && place + length == slash))
            return SCOPE_NOTHING;
        if (scope <= SCOPE_KNOWN)
            continue;
        if (secret_list_has(fixture_places, place, length) ||
            (!is_personal && secret_list_has(test_places, place, length)))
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
