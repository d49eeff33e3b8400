/* Rows as JSON. docs/review.md describes the fields, which scripts rely on: add, never rename. */
#include "rows.h"

#include "sentry/host/review/apply/plan.h"

#include <string.h>

static const char *json_or_null(const char *text)
{
    return text ? text_json(text) : "null";
}

static const char *json_array(const struct strings *list)
{
    struct strings quoted = {0};
    for (size_t i = 0; i < list->count; i++)
        strings_add(&quoted, text_json(list->items[i]));
    return text_format("[%s]", strings_join(&quoted, ", "));
}

static const char *type_name(mode_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    return S_ISLNK(mode) ? "symlink" : "special";
}

/* JSON has no way to spell bytes that are not UTF-8, so such a path is also given in hex. */
static void print_path(FILE *file, const char *path)
{
    fprintf(file, "\"path\": %s", text_json(path));
    uint32_t character;
    size_t length = 1;
    for (const char *at = path; *at && length; at += length)
        length = text_decode(at, &character);
    if (length)
        return;
    fputs(", \"path_hex\": \"", file);
    for (const char *at = path; *at; at++)
        fprintf(file, "%02x", (unsigned char)*at);
    fputc('"', file);
}

static void print_change(FILE *file, const struct changes *set, const struct change *change)
{
    static const char *const risks[] = {"none", "flagged", "held"};
    mode_t mode = change->mode ? change->mode : change->host.mode;
    const struct key_changes *keys = change->keys;
    enum verdict verdict = change->verdict;
    if (keys && verdict == VERDICT_APPROVED && plan_remaining_keys(keys) != VERDICT_DONE)
        verdict = plan_remaining_keys(keys);
    long size = change->merged ? (long)change->content->length : change->upper.size;
    fputs("    {", file);
    print_path(file, set->place.is_git ? path_join(set->place.host, change->path) : change->path);
    fprintf(file,
            ", \"change\": \"%s\", \"type\": \"%s\", \"mode\": \"%03o\", \"size\": %ld, "
            "\"status\": \"%s\", \"risk\": \"%s\", \"reason\": %s",
            change_kind_name(change->kind), type_name(mode), mode_permissions(mode),
            S_ISDIR(mode) || !change->mode ? 0 : size, verdict_name(verdict),
            risks[change->risk.level], json_or_null(change_explain(change)));
    if (change->merged)
        fputs(", \"merged\": true", file);
    if (change_renamed_from(change))
        fprintf(file, ", \"renamed_from\": %s", text_json(change->origin->path));
    if (change->renamed_to && change_renamed_from(change->renamed_to) == change)
        fprintf(file, ", \"renamed_to\": %s", text_json(change->renamed_to->path));
    if (keys)
        fprintf(file, ", \"keys\": {\"harmless\": %s, \"held\": %s, \"conflicting\": %s}",
                json_array(&keys->harmless), json_array(&keys->held),
                json_array(&keys->conflicting));
    fputc('}', file);
}

void rows_print_json(FILE *file, const struct rows *rows, const struct strings *refs)
{
    const char *separator = "\n";
    fputs("{\n  \"changes\": [", file);
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        for (size_t i = 0; i < row->count; i++) {
            fputs(separator, file);
            separator = ",\n";
            print_change(file, row->set, row->members[i]);
            const struct change *origin = change_shown_as_rename(row->members[i]);
            if (origin) {
                fputs(separator, file);
                print_change(file, row->set, origin);
            }
        }
    }
    fprintf(file, "\n  ],\n  \"refs\": [%s\n  ]\n}\n", strings_join(refs, ","));
}
