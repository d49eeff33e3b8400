/* See report.h. docs/review.md describes the JSON, which scripts rely on: add, never rename. */
#include "report.h"

#include "sentry/host/review/changes/summary.h"
#include "staging.h"

#include <string.h>

#define COMMITS_SHOWN_MAX 10
#define FILES_SHOWN_MAX 10
#define ITEMS_SHOWN_MAX 20 /* of those that simply go in */
#define PATCHES_MAX 1000
#define JSON_COMMITS_MAX 1000

bool incoming_has_news(const struct incoming *incoming)
{
    bool any = incoming->failure || incoming->keeps_files;
    ITEMS_FOR_EACH(item, incoming)
        any |= item->verdict != VERDICT_DONE;
    return any;
}

static bool is_unseen(const struct arrival *arrival)
{
    bool is_new = *arrival->difference.commit || arrival->is_staged;
    return arrival->danger || (is_new && !arrival->is_in_patch);
}

static const char *label_of(const struct item *item)
{
    const char *directory = item->repository->guest->directory;
    return *directory && !item->checkout ? text_format("%s in %s", item->name, directory)
                                         : item->name;
}

static const char *describe_move(const struct item *item)
{
    if (item->kind == ITEM_STASH)
        return item->message;
    if (item->kind == ITEM_INDEX)
        return item->arrival_count ? "what is staged changes" : "it changes";
    if (item->kind == ITEM_WORKTREE)
        return "";
    if (item->kind == ITEM_HEAD && !*item->before)
        return text_format("a new worktree, on %s", git_short_name(item->after));
    if (item->kind == ITEM_HEAD)
        return text_format("the checked-out branch changes from %s to %s",
                           git_short_name(item->before), git_short_name(item->after));
    if (!*item->after)
        return "deleted";
    if (item_is_aside(item))
        return text_format("%s as %s",
                           item->verdict == VERDICT_DONE ? "has arrived"
                                                         : "cannot move here, so it arrives",
                           git_short_name(item->target));
    return text_format(
        "%s %s", *item->before ? text_format("%s ->", git_short_name(item->before)) : "new at",
        git_short_name(item->after));
}

static const char *describe_verdict(const struct item *item)
{
    switch (item->verdict) {
    case VERDICT_HELD:
        return text_format("  (held: %s; apply --allow-risky .git takes it)", item->reason);
    case VERDICT_CONFLICT:
        return text_format("  (in conflict: %s; apply --overwrite .git takes it)", item->reason);
    case VERDICT_FAILED:
        return text_format("  (failed, and still in the overlay: %s)", item->reason);
    case VERDICT_WAITING:
        return text_format("  (%s)", item->reason);
    default:
        return "";
    }
}

/* Each path once, and the held ones first. */
static struct strings unseen_files(const struct item *item)
{
    struct strings lines[2] = {0};
    for (size_t i = 0; i < item->arrival_count; i++) {
        const struct arrival *arrival = &item->arrivals[i];
        const char *path = path_quote(arrival->difference.path);
        if (is_unseen(arrival))
            strings_add(&lines[!arrival->danger],
                        arrival->danger ? text_format("%s  (%s)", path, arrival->danger) : path);
    }
    paths_sort(&lines[0]);
    paths_sort(&lines[1]);
    strings_extend(&lines[0], &lines[1]);
    return lines[0];
}

void item_print(const struct output *output, const char *margin, const struct item *item)
{
    size_t count = item->kind == ITEM_STASH ? 0 : item->commits.count;
    bool goes_in = item->verdict == VERDICT_APPROVED || item->verdict == VERDICT_DONE;
    output_line(output, goes_in ? COLOUR_CYAN : COLOUR_RED, "%s  %s  %s%s%s%s", margin,
                label_of(item), describe_move(item),
                count ? text_format(", %s", count_of(count, "commit")) : "",
                item->rewinds ? ", dropping earlier ones" : "", describe_verdict(item));
    for (size_t i = 0; i < MIN(count, COMMITS_SHOWN_MAX); i++) {
        const char *subject = strchr(item->commits.items[i], ' ');
        output_line(
            output, COLOUR_NONE, "%s      %s%s", margin,
            git_short_name(text_copy(item->commits.items[i], subject - item->commits.items[i])),
            subject);
    }
    struct strings files = unseen_files(item);
    for (size_t i = 0; i < MIN(files.count, FILES_SHOWN_MAX); i++)
        output_line(output, COLOUR_YELLOW, "%s      brings %s", margin, files.items[i]);
    if (files.count > FILES_SHOWN_MAX)
        output_line(output, COLOUR_YELLOW, "%s      and %s more", margin,
                    count_of(files.count - FILES_SHOWN_MAX, "file"));
}

void incoming_print(const struct output *output, const char *margin,
                    const struct incoming *incoming, bool remaining)
{
    bool any = incoming->failure;
    ITEMS_FOR_EACH(item, incoming)
        any |= !remaining || item->verdict != VERDICT_DONE;
    if (!any)
        return;
    output_line(output, COLOUR_BOLD, "%sGit:", margin);
    if (incoming->failure)
        output_line(output, COLOUR_RED, "%s  It stays in the overlay (discard .git drops it): %s",
                    margin, incoming->failure);
    size_t plain = 0;
    ITEMS_FOR_EACH(item, incoming) {
        if (remaining && item->verdict == VERDICT_DONE)
            continue;
        bool is_plain = item->kind == ITEM_REF && item->verdict == VERDICT_APPROVED &&
                        *item->after && !item->rewinds && !item->commits.count &&
                        !item_is_aside(item);
        if (!is_plain || ++plain <= ITEMS_SHOWN_MAX)
            item_print(output, margin, item);
    }
    if (plain > ITEMS_SHOWN_MAX)
        output_line(output, COLOUR_NONE, "%s  and %zu more refs, with no new commits", margin,
                    plain - ITEMS_SHOWN_MAX);
}

/* One NUL must not hide a file, so git is told that all are text, and they are judged here. */
static bool is_binary(const char *start, const char *end)
{
    size_t odd = 0;
    uint32_t character;
    for (const char *at = start; at < end;) {
        size_t size = text_decode(at, &character);
        odd += !size || (character < ' ' && !strchr("\t\n\r", *at)) || !*at;
        at += MAX(size, 1);
    }
    return odd > (size_t)(end - start) / 4;
}

static void print_file_patch(const struct output *output, const char *start, const char *end)
{
    const char *hunks = memmem(start, end - start, "\n@@", 3);
    bool omits = hunks && is_binary(hunks, end);
    for (const char *stop = omits ? hunks : end; start < stop;) {
        const char *newline = memchr(start, '\n', stop - start);
        size_t length = (newline ? newline : stop) - start;
        BUFFER(line);
        buffer_append_escaped(&line, start, length);
        output_line(output,
                    *start == '+'   ? COLOUR_GREEN
                    : *start == '-' ? COLOUR_RED
                                    : COLOUR_NONE,
                    "# %s", buffer_string(&line));
        start += length + 1;
    }
    if (omits)
        output_line(output, COLOUR_NONE, "# (binary)");
}

static int print_patch(const struct output *output, const struct item *item,
                       const struct git_table sides[2])
{
    const char *before = staging_write_tree(item->repository, &sides[0]);
    const char *after = before ? staging_write_tree(item->repository, &sides[1]) : NULL;
    const struct git_output *patch =
        after ? GIT(&item->repository->objects, "diff-tree", "-r", "-p", "--text", "--no-ext-diff",
                    "--no-textconv", before, after)
              : NULL;
    if (!patch)
        return -1;
    static const char header[] = "\ndiff --git ";
    for (const char *at = patch->bytes, *end = at + patch->length; at < end;) {
        const char *next = memmem(at, end - at, header, strlen(header));
        print_file_patch(output, at, next ? next : end);
        at = next ? next + 1 : end;
    }
    return 0;
}

int item_print_files(const struct output *output, const struct item *item)
{
    size_t patches = 0;
    int result = 0;
    for (size_t i = 0; result == 0 && i < item->arrival_count;) {
        const char *commit = item->arrivals[i].difference.commit;
        struct git_table sides[2] = {0};
        for (; i < item->arrival_count && text_equal(item->arrivals[i].difference.commit, commit);
             i++) {
            const struct git_difference *difference = &item->arrivals[i].difference;
            if (!is_unseen(&item->arrivals[i]) || item->arrivals[i].is_in_patch)
                continue;
            git_table_add(&sides[0], difference->path, difference->before, "");
            git_table_add(&sides[1], difference->path, difference->after, "");
        }
        if (!sides[0].count)
            continue;
        output_line(output, COLOUR_BOLD, "# Only in git: %s%s", label_of(item),
                    *commit ? text_format(", commit %s", git_short_name(commit)) : "");
        result =
            ++patches > PATCHES_MAX
                ? error_set("the files of its older commits are left out, after %d", PATCHES_MAX)
                : print_patch(output, item, sides);
    }
    if (result < 0)
        output_line(output, COLOUR_RED, "# %s: %s", label_of(item), error_message());
    return result;
}

static const char *json_value(const char *text)
{
    return text && *text ? text_json(text) : "null";
}

static const char *json_list(const struct strings *list, size_t limit)
{
    struct strings quoted = {0};
    for (size_t i = 0; i < MIN(list->count, limit); i++)
        strings_add(&quoted, text_json(list->items[i]));
    return text_format("[%s]", strings_join(&quoted, ", "));
}

static const char *json_of(const struct git_place *place, const char *directory,
                           const struct item *item)
{
    struct strings files = {0};
    for (size_t i = 0; i < item->arrival_count; i++) {
        if (is_unseen(&item->arrivals[i]))
            strings_add(&files, item->arrivals[i].difference.path);
    }
    paths_sort(&files);
    const char *name = item->kind == ITEM_HEAD    ? "HEAD"
                       : item->kind == ITEM_INDEX ? "index"
                                                  : item->name;
    return text_format(
        "\n    {\"repository\": %s, \"name\": %s, \"before\": %s, \"after\": %s, \"rewinds\": %s, "
        "\"commits\": %s, \"status\": \"%s\", \"reason\": %s, \"arrives_as\": %s, \"files\": %s}",
        text_json(text_format("%s/",
                              git_path(*place->within ? place->within : place->common, directory))),
        text_json(name), json_value(item->before), json_value(item->after),
        item->rewinds ? "true" : "false", json_list(&item->commits, JSON_COMMITS_MAX),
        verdict_name(item->verdict), json_value(item->reason),
        json_value(item_is_aside(item) ? item->target : NULL), json_list(&files, SIZE_MAX));
}

struct strings incoming_json(const struct incoming *incoming)
{
    struct strings members = {0};
    const struct item failure = {ITEM_HEAD, .verdict = VERDICT_FAILED, .reason = incoming->failure};
    if (incoming->failure)
        strings_add(&members, json_of(incoming->place, "", &failure));
    ITEMS_FOR_EACH(item, incoming) {
        const char *directory =
            item->checkout ? item->checkout->guest->directory : item->repository->guest->directory;
        if (item->verdict != VERDICT_UNSELECTED &&
            (item->verdict != VERDICT_DONE || item_is_aside(item)))
            strings_add(&members, json_of(incoming->place, directory, item));
    }
    return members;
}

static const char *git_command(const struct incoming_checkout *checkout)
{
    const char *here = path_real(".");
    bool is_here = here && !*checkout->prefix && path_is_within(here, checkout->work_tree);
    return is_here ? "git" : text_format("git -C %s", text_quote(checkout->work_tree));
}

/* git refuses a merge over a staged change, or over an edited or untracked file that it brings. */
static const char *merge_command(const struct incoming_repository *repository,
                                 const struct incoming_checkout *checkout, const struct item *item,
                                 const char *branch)
{
    struct strings brought = {0};
    for (size_t i = 0; item && i < item->arrival_count; i++)
        strings_add(&brought, item->arrivals[i].difference.path);
    paths_sort(&brought);
    struct git git = git_in(repository->incoming->place->common, repository->host, checkout->host);
    struct git_output *output =
        git_disable_drivers(&git) < 0
            ? NULL
            : GIT(&git, "ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard");
    struct strings lines = output ? git_output_split(output, '\0') : (struct strings){0};
    struct strings untracked = {0};
    bool stashes = checkout->host->staged.count > 0;
    for (size_t i = 0; i < lines.count; i++) {
        if (strlen(lines.items[i]) <= 2 || !paths_contain(&brought, lines.items[i] + 2))
            continue;
        stashes = true;
        if (*lines.items[i] == '?')
            strings_add(&untracked, text_quote(text_format(":/%s", lines.items[i] + 2)));
    }
    const char *git_word = git_command(checkout);
    return text_format("%s%s merge %s%s",
                       untracked.count
                           ? text_format("%s add %s && ", git_word, strings_join(&untracked, " "))
                           : "",
                       git_word, text_quote(branch), stashes ? " --autostash" : "");
}

static void advise_aside(const struct item *item)
{
    const struct incoming_repository *repository = item->repository;
    const char *aside = git_short_name(item->target);
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct incoming_checkout *checkout = &repository->checkouts[i];
        if (text_equal(checkout_head_after(checkout), text_format(GIT_SYMBOLIC "%s", item->name))) {
            notice("%s cannot simply move to the sandbox's commits, so they are on %s; merge them "
                   "with: %s",
                   git_short_name(item->name), aside,
                   merge_command(repository, checkout, item, aside));
            return;
        }
    }
    notice("the sandbox's %s has arrived as %s", git_short_name(item->name), aside);
}

void incoming_advise(const struct incoming *incoming)
{
    ITEMS_FOR_EACH(item, incoming) {
        if (item->verdict == VERDICT_DONE && item_is_aside(item))
            advise_aside(item);
        if (item->verdict == VERDICT_DONE && item->kind == ITEM_HEAD && *item->before)
            notice("the checked-out branch%s has changed from %s to %s",
                   item->name + strlen("HEAD"), git_short_name(item->before),
                   git_short_name(item->after));
    }
    for (size_t i = 0; i < incoming->repository_count; i++) {
        const struct incoming_repository *repository = &incoming->repositories[i];
        if (repository->overruled.count)
            notice("the sandbox rewound or deleted %s, which you have moved since; yours stays",
                   summary_name_some(&repository->overruled));
        for (size_t j = 0; j < repository->checkout_count; j++) {
            const struct incoming_checkout *checkout = &repository->checkouts[j];
            const char *branch = text_after(checkout->guest->head, GIT_SYMBOLIC);
            const struct item *item = branch ? item_of_ref(repository, branch) : NULL;
            if (checkout->relation == RELATION_APART && branch && *checkout->host->head &&
                !text_equal(checkout->host->head, checkout->guest->head) &&
                (!item || (item->verdict == VERDICT_DONE && !item_is_aside(item))))
                notice("this checkout has moved on, and stays on %s; the sandbox's work is on %s: "
                       "%s",
                       git_short_name(checkout->host->head), git_short_name(branch),
                       merge_command(repository, checkout, item, git_short_name(branch)));
        }
    }
}
