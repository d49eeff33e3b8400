/* See scratch.h. */
#include "scratch.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int scratch_create(struct scratch *scratch)
{
    const char *top = getenv("TMPDIR");
    char *path = text_format("%s/interpose-XXXXXX", top && *top == '/' ? top : "/tmp");
    scratch->path = mkdtemp(path);
    tree_start(&scratch->tree, scratch->path ? open(path, O_PATH | O_CLOEXEC) : -1);
    return scratch->tree.root < 0 ? error_set_errno("create", path) : 0;
}

void scratch_remove(struct scratch *scratch)
{
    tree_close(&scratch->tree);
    if (scratch->path && tree_remove(AT_FDCWD, scratch->path) < 0)
        notice("%s", error_message());
}

int scratch_write(struct scratch *scratch, const char *name, const struct buffer *content)
{
    CLOSED int file = openat(scratch->tree.root, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                             S_IRUSR | S_IWUSR);
    if (file < 0 || file_write_all(file, buffer_string(content), content->length) < 0)
        return error_set_errno("write", path_join(scratch->path, name));
    return 0;
}

bool scratch_run(const struct scratch *scratch, const char *script, const char *name)
{
    const char *arguments[] = {"sh", "-c", script, "interpose", name, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, scratch->path);
    fflush(stdout);
    pid_t pid;
    int error = posix_spawn(&pid, "/bin/sh", &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    int status;
    return !error && waitpid(pid, &status, 0) == pid && status == 0;
}
