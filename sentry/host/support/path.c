/* Host paths as text. An absolute path here has no ".", "..", doubled or trailing slash. */
#include "host/support.h"

#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_home(void)
{
    const char *home = getenv("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    if (home[0] != '/')
        return NULL;
    const char *real = path_real(home);
    return real ? real : text_copy(home, strlen(home));
}

const char *path_base_directory(const char *variable, const char *fallback)
{
    const char *value = getenv(variable);
    if (value && value[0] == '/')
        return path_absolute(value, "/");
    const char *home = path_home();
    return home ? path_join(home, fallback) : NULL;
}

static const char *start_of(const char **path, const char *base)
{
    if (text_equal(*path, "~") || text_after(*path, "~/")) {
        const char *home = path_home();
        if (!home)
            fail("cannot expand %s: set HOME", *path);
        ++*path;
        return home;
    }
    if (**path == '/')
        return "";
    const char *start = base ? base : path_real(".");
    if (!start)
        fail("cannot find the current directory: %m");
    return start;
}

const char *path_absolute(const char *path, const char *base)
{
    const char *start = start_of(&path, base);
    struct strings names = strings_split(text_format("%s/%s", start, path), '/');
    size_t kept = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (text_equal(names.items[i], ".."))
            kept -= kept > 0;
        else if (!text_equal(names.items[i], "."))
            names.items[kept++] = names.items[i];
    }
    names.count = kept;
    return text_format("/%s", strings_join(&names, "/"));
}

const char *path_real(const char *path)
{
    char real[PATH_MAX];
    if (realpath(path, real))
        return text_copy(real, strlen(real));
    error_set_errno("find", path);
    return NULL;
}

const char *path_join(const char *directory, const char *name)
{
    return text_format("%s/%s", text_equal(directory, "/") ? "" : directory, name);
}

const char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : text_copy(path, slash - path);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *directory)
{
    const char *rest = text_after(path, directory);
    return rest && (*rest == '\0' || *rest == '/' || text_equal(directory, "/"));
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *path_of_program(const char *name)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        fail("cannot read /proc/self/exe: %m; mount /proc");
    const char *directory = path_parent(self);
    if (!text_ends_with(directory, "/libexec/interpose"))
        directory = path_join(path_parent(directory), "libexec/interpose");
    const char *path = path_join(directory, name);
    if (access(path, X_OK) < 0)
        fail("cannot use %s: %m; build or install interpose again", path);
    return path;
}
