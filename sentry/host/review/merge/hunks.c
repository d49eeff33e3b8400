/* See hunks.h. libgit2 finds the edits, as hunks with no context. */
#include "hunks.h"

#include "library.h"
#include "scratch.h"

#include <git2.h>
#include <string.h>

#define CONTEXT_LINES ((size_t)3)
#define TEXT_BYTES_MAX (16 * MIB)
#define NO_NEWLINE "\\ No newline at end of file\n"
#define EDITED_NAME "hunk.diff"
#define EDITOR_SCRIPT "eval \"${GIT_EDITOR:-${VISUAL:-${EDITOR:-vi}}}\" '\"$PWD/$1\"'"

static const char EDITING_HELP[] =
    "# To keep a '-' line, make it a ' ' line. To leave out a '+' line, "
    "delete it.\n# Lines that start with # are ignored.\n";

static size_t line_end(const struct buffer *text, size_t start)
{
    const char *newline = memchr(text->bytes + start, '\n', text->length - start);
    return newline ? (size_t)(newline + 1 - text->bytes) : text->length;
}

static bool read_lines(struct lines *lines, struct changes *set, enum side side, const char *path)
{
    if (changes_read(set, side, path, TEXT_BYTES_MAX, &lines->text) < 0)
        return false;
    for (size_t at = 0;; at = line_end(&lines->text, at), lines->count++) {
        lines->starts = grow(lines->starts, lines->count, sizeof *lines->starts);
        lines->starts[lines->count] = at;
        if (at == lines->text.length)
            return buffer_is_text(&lines->text);
    }
}

static int add_edit(UNUSED const git_diff_delta *delta, const git_diff_hunk *found, void *context)
{
    struct hunks *hunks = context;
    /* An empty range is given by the line before it. */
    size_t old = found->old_start - (found->old_lines > 0);
    size_t new = found->new_start - (found->new_lines > 0);
    bool is_near =
        hunks->edit_count && old - hunks->edits[hunks->edit_count - 1].old_end <= 2 * CONTEXT_LINES;
    if (!is_near) {
        hunks->items = grow(hunks->items, hunks->count, sizeof *hunks->items);
        hunks->items[hunks->count++] = (struct hunk){.first = hunks->edit_count};
    }
    hunks->edits = grow(hunks->edits, hunks->edit_count, sizeof *hunks->edits);
    hunks->edits[hunks->edit_count++] =
        (struct edit){old, old + found->old_lines, new, new + found->new_lines};
    hunks->items[hunks->count - 1].end = hunks->edit_count;
    return 0;
}

bool hunks_read(struct hunks *hunks, struct changes *set, const struct change *change)
{
    *hunks = (struct hunks){0};
    if (!S_ISREG(change->mode) || !S_ISREG(change->host.mode) || change->unit || change->keys ||
        change->masked || change->shown || change->git_directory ||
        !read_lines(&hunks->old, set, SIDE_HOST, change->path) ||
        !read_lines(&hunks->new, set, SIDE_GUEST, change->path))
        return false;
    git_library_start();
    git_diff_options options;
    git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
    options.flags = GIT_DIFF_FORCE_TEXT;
    options.context_lines = 0;
    const struct buffer *old = &hunks->old.text;
    const struct buffer *new = &hunks->new.text;
    return git_diff_buffers(buffer_string(old), old->length, "f", buffer_string(new), new->length,
                            "f", &options, NULL, NULL, add_edit, NULL, hunks) == 0 &&
           hunks->count;
}

void hunks_release(struct hunks *hunks)
{
    buffer_free(&hunks->old.text);
    buffer_free(&hunks->new.text);
}

static void append_lines(struct buffer *text, const struct lines *lines, size_t start, size_t end)
{
    buffer_append(text, buffer_string(&lines->text) + lines->starts[start],
                  lines->starts[end] - lines->starts[start]);
}

static void append_marked(struct buffer *text, char mark, const struct lines *lines, size_t start,
                          size_t end)
{
    for (size_t i = start; i < end; i++) {
        buffer_append(text, &mark, 1);
        append_lines(text, lines, i, i + 1);
        if (text->bytes[text->length - 1] != '\n')
            buffer_add(text, "\n" NO_NEWLINE);
    }
}

/* The hunk's lines with context. With exclusive, it has only its half of what a neighbour shares.
 */
static struct edit span_of(const struct hunks *hunks, const struct hunk *hunk, bool exclusive)
{
    const struct edit *first = &hunks->edits[hunk->first];
    const struct edit *last = &hunks->edits[hunk->end - 1];
    size_t before = first->old_start;
    size_t after = hunks->old.count - last->old_end;
    if (hunk->first)
        before = (first->old_start - first[-1].old_end) / (exclusive ? 2 : 1);
    if (hunk->end < hunks->edit_count)
        after = (last[1].old_start - last->old_end) / (exclusive ? 2 : 1);
    before = MIN(before, CONTEXT_LINES);
    after = MIN(after, CONTEXT_LINES);
    return (struct edit){first->old_start - before, last->old_end + after,
                         first->new_start - before, last->new_end + after};
}

static void format_span(const struct hunks *hunks, const struct hunk *hunk, struct edit span,
                        struct buffer *text)
{
    size_t old_count = span.old_end - span.old_start;
    size_t new_count = span.new_end - span.new_start;
    buffer_printf(text, "@@ -%zu,%zu +%zu,%zu @@\n", span.old_start + (old_count > 0), old_count,
                  span.new_start + (new_count > 0), new_count);
    size_t at = span.old_start;
    for (const struct edit *edit = hunks->edits + hunk->first; edit < hunks->edits + hunk->end;
         edit++) {
        append_marked(text, ' ', &hunks->old, at, edit->old_start);
        append_marked(text, '-', &hunks->old, edit->old_start, edit->old_end);
        append_marked(text, '+', &hunks->new, edit->new_start, edit->new_end);
        at = edit->old_end;
    }
    append_marked(text, ' ', &hunks->old, at, span.old_end);
}

void hunk_format(const struct hunks *hunks, const struct hunk *hunk, struct buffer *text)
{
    format_span(hunks, hunk, span_of(hunks, hunk, false), text);
}

bool hunk_can_split(const struct hunk *hunk)
{
    return hunk->end - hunk->first > 1;
}

void hunk_split(struct hunks *hunks, size_t index)
{
    const struct hunk *whole = hunks->items;
    size_t count = hunks->count;
    hunks->items = allocate(hunks->edit_count, sizeof *hunks->items);
    hunks->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i != index)
            hunks->items[hunks->count++] = whole[i];
        for (size_t edit = whole[i].first; i == index && edit < whole[i].end; edit++)
            hunks->items[hunks->count++] = (struct hunk){.first = edit, .end = edit + 1};
    }
}

/* One side of an edited hunk: the lines that are context, or have this mark. */
static bool read_side(const struct buffer *patch, char mark, struct buffer *side)
{
    bool taken = false;
    for (size_t at = 0, end; at < patch->length; at = end) {
        end = line_end(patch, at);
        char first = patch->bytes[at];
        if (!strchr(" +-\\#@\n", first))
            return false;
        if (first == '\\' && taken && side->length && side->bytes[side->length - 1] == '\n')
            side->length--;
        /* Editors strip the space from an empty line of context. */
        taken = first == ' ' || first == mark || first == '\n';
        size_t start = at + (first != '\n');
        if (taken)
            buffer_append(side, patch->bytes + start, end - start);
    }
    return true;
}

int hunk_edit(const struct hunks *hunks, struct hunk *hunk)
{
    struct edit span = span_of(hunks, hunk, true);
    BUFFER(offered);
    format_span(hunks, hunk, span, &offered);
    buffer_add(&offered, EDITING_HELP);
    CLEANUP(scratch_remove) struct scratch scratch;
    BUFFER(patch);
    if (scratch_create(&scratch) < 0 || scratch_write(&scratch, EDITED_NAME, &offered) < 0)
        return -1;
    if (!scratch_run(&scratch, EDITOR_SCRIPT, EDITED_NAME) ||
        tree_read(&scratch.tree, EDITED_NAME, 2 * TEXT_BYTES_MAX, &patch) < 0)
        return error_set("the editor failed; set EDITOR to one that works");
    BUFFER(expected);
    BUFFER(old);
    BUFFER(new);
    append_lines(&expected, &hunks->old, span.old_start, span.old_end);
    if (!read_side(&patch, '-', &old) || !read_side(&patch, '+', &new) ||
        !buffers_equal(&old, &expected))
        return error_set(
            "the edited hunk does not apply: its ' ' and '-' lines must stay as they were");
    hunk->edited = buffer_keep(&new);
    hunk->choice = HUNK_TAKEN;
    return 0;
}

void hunks_result(const struct hunks *hunks, struct buffer *text)
{
    size_t at = 0;
    for (const struct hunk *hunk = hunks->items; hunk < hunks->items + hunks->count; hunk++) {
        if (hunk->choice != HUNK_TAKEN)
            continue;
        if (hunk->edited) {
            struct edit span = span_of(hunks, hunk, true);
            append_lines(text, &hunks->old, at, span.old_start);
            buffer_append(text, hunk->edited->bytes, hunk->edited->length);
            at = span.old_end;
            continue;
        }
        for (const struct edit *edit = hunks->edits + hunk->first; edit < hunks->edits + hunk->end;
             edit++) {
            append_lines(text, &hunks->old, at, edit->old_start);
            append_lines(text, &hunks->new, edit->new_start, edit->new_end);
            at = edit->old_end;
        }
    }
    append_lines(text, &hunks->old, at, hunks->old.count);
}
