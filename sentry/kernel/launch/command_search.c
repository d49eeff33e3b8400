/* Finding the user's command, and saying why it cannot run. */
#include "control.h"
#include "kernel/vfs.h"
#include "sentry/kernel/task/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static const char *search_path(const struct string_block *variables)
{
    for (size_t at = 0; at < variables->length; at += strlen(variables->bytes + at) + 1) {
        if (strncmp(variables->bytes + at, "PATH=", strlen("PATH=")) == 0)
            return variables->bytes + at + strlen("PATH=");
    }
    return DEFAULT_PATH;
}

/* Returns false if there is no such program. */
static bool read_start(const char *path, unsigned char start[EI_NIDENT])
{
    SCOPED_FILE *file = NULL;
    struct io io;
    memset(start, 0, EI_NIDENT);
    io_from_local(&io, start, EI_NIDENT);
    return vfs_open_program(AT_FDCWD, path, 0, &file) == 0 && file_read(file, &io, NULL) >= 0;
}

static int execute(const char *path, struct string_block *arguments,
                   const struct string_block *variables)
{
    struct file *file;
    int error = vfs_open_program(AT_FDCWD, path, 0, &file);
    return error ? error : exec_program(file, AT_FDCWD, path, arguments, variables);
}

/* Sets *reason if the error needs more than its usual text. */
static int try_path(const char *path, struct string_block *arguments,
                    const struct string_block *variables, const char **reason)
{
    unsigned char start[EI_NIDENT];
    int error = execute(path, arguments, variables);
    if ((error != -ENOEXEC && error != -ENOENT) || !read_start(path, start))
        return error;
    if (error == -ENOENT) {
        *reason = "its interpreter is missing, or outside the sandbox's view";
    } else if (memcmp(start, ELFMAG, SELFMAG) != 0) {
        string_block_drop_first(arguments);
        if (string_block_prepend(arguments, path) < 0 ||
            string_block_prepend(arguments, "/bin/sh") < 0)
            return -ENOMEM;
        return execute("/bin/sh", arguments, variables);
    } else if (start[EI_CLASS] == ELFCLASS32) {
        *reason = "it is a 32-bit program, and only x86-64 ones run here; use a 64-bit build";
    }
    return error;
}

static int search(const char *name, struct string_block *arguments,
                  const struct string_block *variables, const char **reason)
{
    if (strchr(name, '/') || !name[0])
        return try_path(name, arguments, variables, reason);
    int worst = -ENOENT;
    for (const char *next = search_path(variables);; next++) {
        char path[2 * PATH_MAX];
        int length = (int)strcspn(next, ":");
        snprintf(path, sizeof(path), "%.*s%s%s", MIN(length, PATH_MAX - 1), next, length ? "/" : "",
                 name);
        int error = try_path(path, arguments, variables, reason);
        if (*reason || (error != -ENOENT && error != -ENOTDIR && error != -EACCES &&
                        error != -ENAMETOOLONG && error != -ELOOP))
            return error;
        worst = error == -EACCES ? error : worst;
        next += length;
        if (!*next)
            return worst;
    }
}

int command_execute(int channel, struct string_block *arguments,
                    const struct string_block *variables)
{
    char name[PATH_MAX];
    const char *reason = NULL;
    snprintf(name, sizeof(name), "%s", arguments->count ? arguments->bytes : "");
    int error = search(name, arguments, variables, &reason);
    if (!error)
        return 0;
    if (!reason)
        reason = error == -ENOENT ? "command not found" : strerrordesc_np(-error);
    return control_refuse(channel, error == -ENOENT ? 127 : 126, "%.1024s: %s", name, reason);
}
