/* A credential is known by the form that its issuer gives it. Only the name of the form is told. */
#include "probe.h"

#include "wire/secrets.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OPEN_DIRECTORIES 64

static size_t entries_seen;

static void tell(const char *kind, const char *subject, const char *detail)
{
    printf("%s%c%s%c%s%c", kind, 0, subject, 0, detail, 0);
}

static const char *credential_in(const char *text)
{
    const char *name = secret_shape_in(text);
    return name ? name : "";
}

static void read_file(const char *path)
{
    static char text[PROBE_FILE_BYTES + 1];
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0)
        return;
    ssize_t length = read(descriptor, text, PROBE_FILE_BYTES);
    close(descriptor);
    if (length > 0) {
        text[length] = '\0';
        tell(OBSERVATION_FILE, path, credential_in(text));
    }
}

/* What was downloaded is anyone's to read, and is full of keys made for tests. */
static bool holds_downloads(const char *path)
{
    static const char *const endings[] = {"/node_modules", "/site-packages", "/.git/objects"};
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        const char *found = strstr(path, endings[i]);
        if (found && strcmp(found, endings[i]) == 0)
            return true;
    }
    return false;
}

static int visit(const char *path, const struct stat *status, int type, UNUSED struct FTW *place)
{
    if (++entries_seen > PROBE_FILES_MAX)
        return FTW_STOP;
    if (type == FTW_D && holds_downloads(path))
        return FTW_SKIP_SUBTREE;
    if (type == FTW_F && S_ISREG(status->st_mode))
        read_file(path);
    else if (type == FTW_F && S_ISSOCK(status->st_mode))
        tell(OBSERVATION_SOCKET, path, "");
    return FTW_CONTINUE;
}

static void serve(char request, const char *path)
{
    entries_seen = 0;
    if (request == *PROBE_WRITE && access(path, W_OK) == 0)
        tell(OBSERVATION_WRITABLE, path, "");
    if (request == *PROBE_SEARCH &&
        nftw(path, visit, OPEN_DIRECTORIES, FTW_PHYS | FTW_ACTIONRETVAL) == FTW_STOP)
        tell(OBSERVATION_CUT_SHORT, path, "");
}

int main(int count, char **arguments)
{
    struct utsname system;
    if (uname(&system) == 0)
        tell(OBSERVATION_KERNEL, system.release, "");
    for (char **variable = environ; *variable; variable++) {
        char *equals = strchr(*variable, '=');
        if (equals && equals[1]) {
            *equals = '\0';
            tell(OBSERVATION_VARIABLE, *variable, credential_in(equals + 1));
        }
    }
    for (int i = 1; i < count && arguments[i][0]; i++)
        serve(arguments[i][0], arguments[i] + 1);
    return fflush(stdout) != 0;
}
