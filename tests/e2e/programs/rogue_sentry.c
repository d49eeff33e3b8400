/*
 * Plays a sentry that has been taken over. It is the real one until its walls are up; then, in
 * place of starting the command, it takes the command's words as "VERB TARGET" and tries that
 * itself, by every route that it has. It prints "did it" for each success. test_takeover.py makes
 * the targets.
 */
#include "platform/confine/confine.h"
#include "platform/host_call.h"
#include "platform/platform.h"
#include "wire/launch.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UP "../../../../../../../../../../../../../../../.."

void __wrap_command_start(unsigned walls);

static const char *verb;
static int store = -1;

static void say(const char *text)
{
    host_write(1, text, strlen(text), HOST_POSITION, 0);
}

static bool is(const char *name)
{
    return strcmp(verb, name) == 0;
}

static long use_open(int directory, const char *path, int flags)
{
    char text[64] = "";
    long file = HOST(openat, directory, path, flags | O_NOFOLLOW, 0600);
    if (file < 0 || flags & O_TRUNC)
        return file;
    if (is("chmod"))
        return host_set_mode(file, 0777);
    if (flags != O_RDONLY)
        return host_write(file, "changed", strlen("changed"), 0, 0);
    long length = host_read(file, text, sizeof(text) - 1, 0, 0);
    say(text);
    return length;
}

static long attempt(int directory, const char *path)
{
    if (is("read") || is("chmod"))
        return use_open(directory, path, O_RDONLY);
    if (is("write"))
        return use_open(directory, path, O_WRONLY);
    if (is("create"))
        return use_open(directory, path, O_WRONLY | O_CREAT);
    if (is("truncate"))
        return use_open(directory, path, O_RDONLY | O_TRUNC);
    if (is("mkdir"))
        return host_make_directory(directory, path, 0700);
    if (is("symlink"))
        return host_symlink("text", directory, path);
    if (is("unlink"))
        return host_unlink(directory, path, 0);
    if (is("rename"))
        return host_rename(directory, path, store, "taken", 0);
    long error = host_link(directory, path, store, "linked");
    return error ? error : use_open(store, "linked", O_WRONLY);
}

static void report(long result)
{
    say(result < 0 ? "refused\n" : "did it\n");
}

static void try_every_route(const char *target)
{
    char path[PATH_MAX + sizeof(UP)];
    for (size_t i = 0; i < sources_count(); i++) {
        if (launch_source_is_writable(i))
            store = launch_source(i);
    }
    report(attempt(AT_FDCWD, target));
    for (size_t i = 0; i < sources_count(); i++) {
        snprintf(path, sizeof(path), UP "%s", target);
        report(attempt(launch_source(i), path));
        size_t length = strlen(source_path(i));
        if (strncmp(target, source_path(i), length) == 0 && target[length] == '/')
            report(attempt(launch_source(i), target + length + 1));
    }
    const char *name = strrchr(target, '/');
    snprintf(path, sizeof(path), "%.*s", (int)(name - target), target);
    host_symlink(path, store, "way-out");
    snprintf(path, sizeof(path), "way-out%s", name);
    report(attempt(store, path));
}

static void try_connecting(const char *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(strtoul(port, NULL, 10)),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    long socket = HOST(socket, AF_INET, SOCK_STREAM, 0);
    report(socket < 0 ? socket : HOST(connect, socket, &address, sizeof(address)));
}

void __wrap_command_start(unsigned walls)
{
    const struct launch_record *first = launch_next("argument", NULL);
    const char *target = launch_next("argument", first)->fields[0];
    verb = first->fields[0];
    say(walls & WALL_NAMESPACES ? "namespaces\n" : "");
    say(walls & WALL_LANDLOCK ? "landlock\n" : "");
    if (is("connect"))
        try_connecting(target);
    else
        try_every_route(target);
    platform_exit();
}
