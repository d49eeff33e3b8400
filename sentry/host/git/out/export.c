/* See export.h. Its directory has the state, and a quarantine for each repository, by number. */
#include "export.h"

#include "sentry/host/git/in/copy.h"
#include "sentry/host/git/overlay/durable.h"
#include "sentry/host/review/files/tree.h"
#include "sentry/host/run/machine.h"
#include "sentry/host/run/sandbox.h"
#include "sentry/host/run/sentry_process.h"
#include "wire/git_export.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SECONDS_MAX 600
#define COMPLAINT_BYTES_MAX MIB

/* Whatever a run hid could otherwise be passed to the next one as a commit's message. */
static void describe_masks(const struct store *store, struct launch_builder *records)
{
    struct mask_history history = mask_history_load(store);
    for (size_t i = 0; i < history.count; i++) {
        struct masks hiding = {history.runs[i].rules, .count = 0};
        for (size_t j = 0; j < history.runs[i].count; j++) {
            if (history.runs[i].rules[j].style != MASK_NONE)
                hiding.rules[hiding.count++] = history.runs[i].rules[j];
        }
        masks_describe(&hiding, records);
    }
}

static int describe(const struct git_place *place, const char *output)
{
    const char *helper = path_of_program("interpose-git");
    struct view view = view_build(&(struct settings){0}, place->workspace);
    view_add(&view, VIEW_GIT_CONFIG, MOUNT_FILE, "", "");
    struct launch_builder records = {0};
    const char *const words[] = {EXPORT_PROGRAM, git_program(), place->common};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        LAUNCH_ADD(&records, "argument", words[i]);
    view_show(&view, git_program(), "");
    LAUNCH_ADD(&records, "directory", "/");
    for (int stream = 0; stream < LAUNCH_STREAMS; stream++)
        LAUNCH_ADD(&records, "stream", text_format("%d", stream), "file");
    /* Where no second wall can be had, only a run that did without one can have made changes. */
    LAUNCH_ADD(&records, "option", "single-wall");
    sandbox_describe_user(&records);
    machine_describe(&records);
    view_describe_repository(&view, place->store, helper, output, &records);
    describe_masks(place->store, &records);
    int file = launch_finish(&records);
    errno = -file;
    return file < 0 ? error_set_errno("describe", "the sandbox for git") : file;
}

static int await(struct sentry_process *process, int complaints)
{
    time_t deadline = time(NULL) + SECONDS_MAX;
    for (struct control_message message;;) {
        struct pollfd ready = {process->control, POLLIN, 0};
        if (poll(&ready, 1, (int)MAX(deadline - time(NULL), 0) * 1000) == 0 ||
            time(NULL) > deadline)
            return error_set("git has not finished in %d seconds", SECONDS_MAX);
        int result = sentry_process_receive(process, &message);
        if (result < 0)
            return error_set("the sandbox for git died");
        if (message.kind == CONTROL_FAILED)
            return error_set("%s", message.text);
        if (message.kind != CONTROL_EXITED)
            continue;
        if (message.values[0] == 0)
            return 0;
        const char *said =
            lseek(complaints, 0, SEEK_SET) == 0
                ? file_load_descriptor(complaints, "git's errors", COMPLAINT_BYTES_MAX, NULL)
                : NULL;
        return error_set("%.600s", said && *said ? said : "git was killed");
    }
}

static int run_helper(const struct git_place *place, const char *output)
{
    if (!git_program())
        return -1;
    CLOSED int records = describe(place, output);
    CLOSED int streams = memfd_create("git", MFD_CLOEXEC);
    CLOSED int no_answers = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (records < 0 || streams < 0 || no_answers < 0)
        return records < 0 ? -1 : error_set_errno("prepare", "the sandbox for git");
    int descriptors[LAUNCH_FIRST_FREE] = {
        streams, streams, streams, records, [LAUNCH_PROXY] = -1, [LAUNCH_ANSWERS] = no_answers};
    struct sentry_process process = sentry_process_start(descriptors);
    int result = await(&process, streams);
    sentry_process_end(&process);
    return result;
}

static const char *objects_in(const char *top, const struct git_repository *repository)
{
    const char *path = path_join(git_path(top, repository->directory), "objects");
    return path_is_directory(path) ? text_format("%s\n", git_quote(path)) : "";
}

static int create_quarantine(const struct git_place *place, const struct git_repository *repository,
                             bool is_partial, const char *path)
{
    const char *config =
        text_format("[core]\nrepositoryformatversion = 1\nbare = true\n"
                    "[extensions]\nobjectformat = %s\n%s",
                    repository->format, is_partial ? "partialclone = origin\n" : "");
    const char *alternates = text_format("%s%s", objects_in(place->base, repository),
                                         objects_in(place->common, repository));
    if (directory_create(path_join(path, "refs")) < 0 ||
        directory_create(path_join(path, "objects/pack")) < 0 ||
        directory_create(path_join(path, "objects/info")) < 0 ||
        write_text(path_join(path, "HEAD"), GIT_SYMBOLIC "refs/heads/none\n") < 0 ||
        write_text(path_join(path, "config"), config) < 0)
        return -1;
    return write_text(path_join(path, "objects/info/alternates"), alternates);
}

struct git git_export_open(const struct git_export *export, const struct git_place *place,
                           const struct git_repository *repository)
{
    const struct git git = {.directory = text_format("%s/%td", export->directory,
                                                     repository - export->state.repositories)};
    return git_with_variable(&git, "GIT_SHALLOW_FILE",
                             path_join(git_path(place->common, repository->directory), "shallow"));
}

static int take_pack(const struct git_place *place, const struct git_state *base,
                     const struct git_export *export, size_t number, struct tree *output)
{
    const struct git_repository *repository = &export->state.repositories[number];
    const struct git_repository *known = git_state_find(base, repository->directory);
    if (known ? !text_equal(known->format, repository->format)
              : base->count || *repository->directory)
        return error_set("it is not the repository that the sandbox was given");
    for (size_t i = 0; i < repository->checkout_count; i++) {
        const struct git_checkout *checkout = &repository->checkouts[i];
        if (!*checkout->head ||
            !text_equal(checkout->commit, git_resolve(repository, checkout->head)))
            return error_set("its HEAD contradicts its refs");
    }
    const struct git git = git_export_open(export, place, repository);
    if (create_quarantine(place, repository, known && known->is_partial, git.directory) < 0)
        return -1;
    CLOSED int pack = tree_open_file(output, text_format("%zu.pack", number));
    if (pack < 0)
        return errno == ENOENT ? 0 : error_set_errno("open", "its pack");
    struct git_call call = {GIT_WORDS("index-pack", "--stdin", "--fsck-objects"),
                            .input_file = pack};
    return git_call(&git, &call) ? 0 : -1;
}

/* The state is written last, and so says that the rest is whole. */
static int make(const struct git_place *place, const struct git_state *base,
                struct git_export *export)
{
    const char *path = path_join(export->directory, "output");
    if (tree_remove(AT_FDCWD, path_parent(export->directory)) < 0 || directory_create(path) < 0 ||
        directory_create(place->lower) < 0 ||
        git_state_store(path_join(path, EXPORT_BASE), base) < 0 || run_helper(place, path) < 0 ||
        git_state_load(path_join(path, EXPORT_STATE), &export->state) < 0)
        return -1;
    CLEANUP(tree_close) struct tree output;
    tree_start(&output, open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
    for (size_t i = 0; i < export->state.count; i++) {
        if (take_pack(place, base, export, i, &output) < 0)
            return -1;
    }
    if (tree_remove(AT_FDCWD, path) < 0)
        return -1;
    durable_add_directories(export->directory);
    if (durable_sync(export->directory) < 0)
        return -1;
    return git_state_store(path_join(export->directory, EXPORT_STATE), &export->state);
}

int git_export(const struct git_place *place, const struct git_unit *unit,
               const struct git_state *base, struct git_export *export)
{
    struct stamp stamp = unit->stamp;
    for (size_t i = 0; i < base->count; i++)
        stamp_add_text(&stamp, strings_join(&base->repositories[i].complete, " "));
    /* The quarantines name these. */
    stamp_add_text(&stamp, place->base);
    stamp_add_text(&stamp, place->common);
    export->directory = text_format("%s/exports/%s", place->home, stamp_text(&stamp));
    if (git_state_load(path_join(export->directory, EXPORT_STATE), &export->state) == 0)
        return 0;
    return make(place, base, export);
}
