/* See patch.h. libgit2 supplies the hunks, from two buffers; the headers are written here. */
#include "patch.h"

#include "sentry/host/review/merge/library.h"
#include "sentry/host/review/risk/rules.h"

#include <errno.h>

#include <git2.h>
#include <string.h>

#define MEASURED_BYTES_MAX (4 * MIB)
/* A risky file this small is shown as text whatever it holds, so that a NUL hides no script. */
#define FORCED_TEXT_BYTES_MAX (64 * KIB)

/* Text may have one byte in this many that is not. */
#define STRAY_BYTE_RATIO 10

/* One side of a patch; mode is git's, or 0 if there is no file. */
struct version {
    unsigned mode;
    struct buffer content;
};

struct printer {
    const struct output *output;
    const char *margin;
    bool for_person;
    bool risky;
    const char *paths[2]; /* by enum side; they differ for a rename */
};

static void print_escaped(const struct output *output, enum colour colour, const char *margin,
                          const char *bytes, size_t length)
{
    BUFFER(line);
    bool coloured = output->colour && colour != COLOUR_NONE;
    if (coloured)
        buffer_printf(&line, "\033[%dm", colour);
    buffer_add(&line, margin);
    buffer_append_escaped(&line, bytes, length);
    buffer_add(&line, coloured ? "\033[m\n" : "\n");
    fwrite(line.bytes, 1, line.length, output->file);
}

void output_line(const struct output *output, enum colour colour, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *line = text_format_list(format, arguments);
    va_end(arguments);
    print_escaped(output, colour, "", line, strlen(line));
}

static unsigned git_mode(mode_t mode)
{
    if (S_ISREG(mode))
        return mode & S_IXUSR ? GIT_FILEMODE_BLOB_EXECUTABLE : GIT_FILEMODE_BLOB;
    return S_ISLNK(mode) ? GIT_FILEMODE_LINK : 0;
}

bool patch_can_carry(const struct change *change)
{
    if (change->git_directory)
        return false;
    for (const struct change *above = change; above; above = above->parent) {
        const char *name = path_name(above->path);
        char folded[FOLDED_NAME_MAX];
        classify_fold(name, strlen(name), folded);
        /* git reads a backslash or a colon as Windows would. */
        if (name_matches_any(folded, ".git .git[\\\\:]* *\\\\.git *\\\\.git\\\\*") ||
            (S_ISLNK(above->mode) && text_equal(folded, ".gitmodules")))
            return false;
    }
    return true;
}

struct change *change_shown_as_rename(const struct change *change)
{
    struct change *origin = change_renamed_from(change);
    if (!origin || !change_is_listed(origin) || !change_is_listed(change) || origin->masked ||
        change->masked || !patch_can_carry(origin) || !patch_can_carry(change) ||
        (change->ignored && !origin->ignored) || origin->risk.level > change->risk.level)
        return NULL;
    bool waits = origin->verdict == VERDICT_WAITING && change->verdict != VERDICT_UNSELECTED &&
                 change->verdict != VERDICT_DONE;
    return waits || origin->verdict == change->verdict ? origin : NULL;
}

/* The node whose host entry the patch starts from. A risky file is shown whole under its new name.
 */
static const struct change *old_side(const struct change *change)
{
    const struct change *origin = change_shown_as_rename(change);
    bool is_plain = origin && change->kind == CHANGE_ADDED && git_mode(change->mode) &&
                    git_mode(origin->host.mode) && !((origin->host.mode ^ change->mode) & S_IFMT) &&
                    change->risk.level != RISK_HELD && change->risk.reason == origin->risk.reason;
    return is_plain ? origin : change;
}

const char *patch_leaves_out(const struct change *change)
{
    mode_t mode = change->mode ? change->mode : change->host.mode;
    if (S_ISDIR(mode) && change->kind != CHANGE_MODIFIED)
        return "an empty directory";
    if (!S_ISDIR(mode) && !git_mode(mode))
        return "a special file";
    bool permissions_differ = mode_permissions(change->mode) != mode_permissions(change->host.mode);
    if (change->kind == CHANGE_MODIFIED && !change_replaces_type(change) && permissions_differ &&
        git_mode(change->mode) == git_mode(change->host.mode))
        return text_format("mode %o to %o", mode_permissions(change->host.mode),
                           mode_permissions(change->mode));
    return NULL;
}

static void versions_free(struct version (*versions)[2])
{
    buffer_free(&(*versions)[SIDE_HOST].content);
    buffer_free(&(*versions)[SIDE_GUEST].content);
}

/* If only the mode differs, both contents are left empty, however large the file. */
static int read_versions(struct changes *set, const struct change *change, size_t limit,
                         struct version versions[2])
{
    const struct change *old = old_side(change);
    versions[SIDE_HOST].mode = git_mode(old->host.mode);
    versions[SIDE_GUEST].mode = git_mode(change->mode);
    if (S_ISREG(change->mode) && S_ISREG(old->host.mode) && !change->content &&
        change->upper.size == old->host.size) {
        CLOSED int host = tree_open_file(&set->host, old->path);
        CLOSED int guest = tree_open_file(&set->upper, change->path);
        if (host >= 0 && guest >= 0 && file_equal(host, guest) == 1)
            return 0;
    }
    for (enum side side = SIDE_HOST; side <= SIDE_GUEST; side++) {
        if (versions[side].mode && changes_read(set, side, (side == SIDE_HOST ? old : change)->path,
                                                limit, &versions[side].content) < 0)
            return -1;
    }
    return 0;
}

static git_patch *make_patch(const struct version *old, const struct version *new, uint32_t flags)
{
    git_library_start();
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = flags;
    git_patch *patch = NULL;
    git_patch_from_buffers(&patch, buffer_string(&old->content), old->content.length, "f",
                           buffer_string(&new->content), new->content.length, "f", &options);
    return patch;
}

/* The hunks, or the binary patch, without libgit2's header. */
static int make_body(const struct version *old, const struct version *new, uint32_t flags,
                     struct buffer *body)
{
    git_patch *patch = make_patch(old, new, flags);
    git_buf text = {0};
    int result = patch ? git_patch_to_buf(&text, patch) : -1;
    const char *marker = flags & GIT_DIFF_FORCE_BINARY ? "\nGIT binary patch\n" : "\n@@ ";
    const char *start = result == 0 ? memmem(text.ptr, text.size, marker, strlen(marker)) : NULL;
    body->length = 0;
    if (start)
        buffer_append(body, start + 1, text.ptr + text.size - start - 1);
    git_buf_dispose(&text);
    git_patch_free(patch);
    errno = ENOMEM;
    return result < 0 ? -1 : 0;
}

static bool has_nul(const struct version *version)
{
    return memchr(buffer_string(&version->content), '\0', version->content.length) != NULL;
}

/* Interpreters take any bytes in a comment, so no share of those makes a script binary. */
static bool is_mostly_text(const struct version *version, const char *path)
{
    const char *bytes = buffer_string(&version->content);
    size_t length = version->content.length;
    if (!has_nul(version) || text_after(bytes, "#!") ||
        name_matches_any(path_name(path), SCRIPT_NAMES))
        return true;
    size_t strays = 0;
    for (size_t at = 0; at < length && strays <= length / STRAY_BYTE_RATIO;) {
        uint32_t character;
        size_t size = bytes[at] ? text_decode(bytes + at, &character) : 0;
        strays += !size || (character < ' ' && (character < '\t' || character > '\r'));
        at += MAX(size, 1);
    }
    return strays <= length / STRAY_BYTE_RATIO;
}

static const char *blob_id(const struct version *version)
{
    git_oid id = {0};
    git_library_start();
    if (version->mode)
        git_odb_hash(&id, buffer_string(&version->content), version->content.length,
                     GIT_OBJECT_BLOB);
    return text_format("%s", git_oid_tostr_s(&id));
}

static const char *side_name(const struct printer *printer, enum side side)
{
    const char *path = printer->paths[side];
    return path_quote(text_format("%s/%s", side == SIDE_HOST ? "a" : "b", path + (*path == '/')));
}

static bool is_rename(const struct printer *printer)
{
    return !text_equal(printer->paths[SIDE_HOST], printer->paths[SIDE_GUEST]);
}

static void print_header(const struct printer *printer, const struct version *old,
                         const struct version *new)
{
    const struct output *output = printer->output;
    const char *margin = printer->margin;
    output_line(output, COLOUR_BOLD, "%sdiff --git %s %s", margin, side_name(printer, SIDE_HOST),
                side_name(printer, SIDE_GUEST));
    if (!old->mode || !new->mode) {
        output_line(output, COLOUR_BOLD, "%s%s file mode %06o", margin,
                    new->mode ? "new" : "deleted", old->mode | new->mode);
    } else if (old->mode != new->mode) {
        output_line(output, COLOUR_BOLD, "%sold mode %06o", margin, old->mode);
        output_line(output, COLOUR_BOLD, "%snew mode %06o", margin, new->mode);
    }
    for (enum side side = SIDE_HOST; side <= SIDE_GUEST && is_rename(printer); side++)
        output_line(output, COLOUR_BOLD, "%srename %s %s", margin,
                    side == SIDE_HOST ? "from" : "to", path_quote(printer->paths[side]));
}

static void print_file_names(const struct printer *printer, const struct version *old,
                             const struct version *new)
{
    /* The tab tells where a name with spaces ends. */
    const char *old_end = old->mode && strchr(printer->paths[SIDE_HOST], ' ') ? "\t" : "";
    const char *new_end = new->mode &&strchr(printer->paths[SIDE_GUEST], ' ') ? "\t" : "";
    output_line(printer->output, COLOUR_BOLD, "%s--- %s%s", printer->margin,
                old->mode ? side_name(printer, SIDE_HOST) : "/dev/null", old_end);
    output_line(printer->output, COLOUR_BOLD, "%s+++ %s%s", printer->margin,
                new->mode ? side_name(printer, SIDE_GUEST) : "/dev/null", new_end);
}

void patch_print_hunks(const struct output *output, const char *margin, const struct buffer *hunks)
{
    for (const char *line = hunks->bytes, *end = line + hunks->length; line < end;) {
        const char *newline = memchr(line, '\n', end - line);
        size_t length = (newline ? newline : end) - line;
        enum colour colour = *line == '+'   ? COLOUR_GREEN
                             : *line == '-' ? COLOUR_RED
                             : *line == '@' ? COLOUR_CYAN
                                            : COLOUR_NONE;
        print_escaped(output, colour, margin, line, length);
        line += length + 1;
    }
}

static int print_versions(const struct printer *printer, const struct version *old,
                          const struct version *new)
{
    bool same = old->mode && new->mode &&buffers_equal(&old->content, &new->content);
    size_t larger = same ? 0 : MAX(old->content.length, new->content.length);
    if (!larger && old->mode == new->mode && !is_rename(printer))
        return 0;
    bool forced = printer->for_person && printer->risky && larger <= FORCED_TEXT_BYTES_MAX;
    const char *path = printer->paths[SIDE_GUEST];
    bool binary = larger && !forced && !(is_mostly_text(old, path) && is_mostly_text(new, path));
    BUFFER(body);
    if (larger && !binary && make_body(old, new, GIT_DIFF_FORCE_TEXT, &body) < 0)
        return -1;
    if (body.length && !printer->for_person &&
        (has_nul(old) || has_nul(new) ||
         bytes_control_terminal(buffer_string(&body), body.length))) {
        /* git needs the very bytes, and the reader needs the text. */
        output_line(printer->output, COLOUR_NONE,
                    "# The binary patch of %s, as escaped text:", path_quote(path));
        patch_print_hunks(printer->output, "#   ", &body);
        binary = true;
    }
    if (binary && !printer->for_person &&
        make_body(old, new, GIT_DIFF_FORCE_BINARY | GIT_DIFF_SHOW_BINARY, &body) < 0)
        return -1;

    print_header(printer, old, new);
    if (larger && !printer->for_person)
        fprintf(printer->output->file,
                old->mode == new->mode ? "index %s..%s %06o\n" : "index %s..%s\n", blob_id(old),
                blob_id(new), new->mode);
    if (binary && printer->for_person)
        output_line(printer->output, COLOUR_NONE, "%sBinary file, %zu to %zu bytes",
                    printer->margin, old->content.length, new->content.length);
    if (body.length && !binary)
        print_file_names(printer, old, new);
    if (body.length && printer->for_person)
        patch_print_hunks(printer->output, printer->margin, &body);
    else if (body.length)
        fwrite(body.bytes, 1, body.length, printer->output->file);
    return 0;
}

int patch_print(const struct output *output, struct changes *set, const struct change *change,
                bool as_comment)
{
    if (change->masked || change->keys)
        return 0;
    const struct change *origin = change_shown_as_rename(change);
    if (origin && origin != old_side(change) && patch_print(output, set, origin, as_comment) < 0)
        return -1;
    const char *path = set->place.is_git ? path_join(set->place.host, change->path) : change->path;
    struct printer printer = {
        .output = output,
        .margin = as_comment ? "#   " : "",
        .for_person = as_comment || output->for_person,
        .risky = change->risk.level != RISK_NONE,
        .paths = {old_side(change) == change ? path : old_side(change)->path, path},
    };
    CLEANUP(versions_free) struct version versions[2] = {0};
    const struct version none = {0};
    const struct version *old = &versions[SIDE_HOST];
    const struct version *new = &versions[SIDE_GUEST];
    int result = read_versions(set, change, PATCH_FILE_BYTES_MAX, versions);
    if (result == 0 && old->mode && new->mode && change_replaces_type(change)) {
        result = print_versions(&printer, old, &none);
        old = &none;
    }
    if (result == 0 && print_versions(&printer, old, new) == 0)
        return 0;
    if (errno == EFBIG)
        return error_set("%s is left out of the patch, being over %s; apply takes it all the same",
                         path, text_size(PATCH_FILE_BYTES_MAX));
    return error_set("%s is left out of the patch: %m", path);
}

const char *patch_measure(struct changes *set, const struct change *change)
{
    if (change->masked || change->keys)
        return "";
    CLEANUP(versions_free) struct version versions[2] = {0};
    const struct version *old = &versions[SIDE_HOST];
    const struct version *new = &versions[SIDE_GUEST];
    if (read_versions(set, change, MEASURED_BYTES_MAX, versions) < 0 ||
        !is_mostly_text(old, change->path) || !is_mostly_text(new, change->path))
        return text_size(change->mode ? change->upper.size : change->host.size);
    if (S_ISLNK(change->mode))
        return text_format("-> %s", path_quote(text_format("%s", buffer_string(&new->content))));
    if (!old->content.length && !new->content.length)
        return change->kind == CHANGE_MODIFIED
                   ? text_format("mode %o", mode_permissions(change->mode))
                   : "";
    size_t added = 0;
    size_t deleted = 0;
    git_patch *patch = make_patch(old, new, GIT_DIFF_FORCE_TEXT);
    if (patch)
        git_patch_line_stats(NULL, &added, &deleted, patch);
    git_patch_free(patch);
    return text_format("+%zu -%zu", added, deleted);
}
