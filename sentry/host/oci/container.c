#include "container.h"

#include "cgroups.h"
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define STATE_HEADER "interpose-oci state 1"
#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-."
#define START_TIME_FIELD 19 /* of /proc/PID/stat, counting from the state */

enum {
    RECORD_BUNDLE,
    RECORD_CREATED,
    RECORD_READY,
    RECORD_PID,
    RECORD_START,
    RECORD_CGROUPS
};

/* Rootless podman runs us as root of a user namespace, and says so only by this variable. */
const char *container_root(const struct invocation *invocation)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    bool rootless = geteuid() != 0 || access("/run", W_OK) < 0;
    const char *base = rootless && runtime && runtime[0] == '/' ? runtime : "/run";
    return path_absolute(flag_text(invocation, FLAG_ROOT, path_join(base, "interpose-oci")), NULL);
}

bool container_id_is_valid(const char *id)
{
    return !id[strspn(id, ID_CHARACTERS)] && id[strspn(id, ".")] && strlen(id) <= NAME_MAX;
}

static struct container locate(const char *root, const char *id)
{
    if (!container_id_is_valid(id))
        fail("invalid container id %s: use up to %d letters, digits and _+-.", text_quote(id),
             NAME_MAX);
    return (struct container){.id = id,
                              .directory = path_join(root, id),
                              .bundle = "",
                              .created = "1970-01-01T00:00:00Z",
                              .config = {.file = "config.json", .name = ""}};
}

const char *container_path(const struct container *container, const char *name)
{
    return path_join(container->directory, name);
}

const char *container_rootfs(const struct container *container)
{
    const char *path = field_text(field_at(container->config, "root.path"), "");
    return !path[0] || path[0] == '/' ? path : path_join(container->bundle, path);
}

static const char *present_time(void)
{
    struct timespec now;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &(struct tm){0}));
    return text_format("%s.%09ldZ", seconds, now.tv_nsec);
}

struct container container_make(const struct invocation *invocation, const char *bundle,
                                const char *config_text)
{
    const char *root = container_root(invocation);
    struct container container = locate(root, invocation->id);
    container.bundle = bundle;
    container.created = present_time();
    if (directory_create(root) < 0)
        fail("%s; choose another directory with --root", error_message());
    if (mkdir(container.directory, S_IRWXU) < 0)
        fail("cannot create the container %s: %s", container.id,
             errno == EEXIST ? "it already exists; delete it, or choose another id"
                             : strerror(errno));
    if (file_replace(container_path(&container, "config.json"), config_text) < 0 ||
        mknod(container_path(&container, "held"), S_IFREG | S_IRUSR, 0) < 0) {
        const char *cause = strerror(errno);
        fail("cannot write in %s: %s%s", container.directory, cause,
             tree_remove(AT_FDCWD, container.directory) < 0 ? "; remove it" : "");
    }
    log_default_to(container_path(&container, "log"));
    return container;
}

void container_save(const struct container *container)
{
    struct strings record = {0};
    strings_add(&record, container->bundle);
    strings_add(&record, container->created);
    strings_add(&record, container->ready ? "ready" : "creating");
    strings_add(&record, text_format("%d", container->pid));
    strings_add(&record, text_format("%lu", container->start_time));
    for (size_t i = 0; i < container->cgroups.count; i++)
        strings_add(&record, container->cgroups.items[i]);
    if (list_file_write(container_path(container, "state"), STATE_HEADER, &record) < 0)
        fail("%s", error_message());
}

void container_reload(struct container *container)
{
    struct strings record = {0};
    if (list_file_load(container_path(container, "state"), STATE_HEADER, &record) < 0 &&
        errno != ENOENT)
        fail("%s", error_message());
    if (record.count < RECORD_CGROUPS)
        return;
    container->bundle = record.items[RECORD_BUNDLE];
    container->created = record.items[RECORD_CREATED];
    container->ready = text_equal(record.items[RECORD_READY], "ready");
    container->pid = (pid_t)strtol(record.items[RECORD_PID], NULL, 10);
    container->start_time = strtoull(record.items[RECORD_START], NULL, 10);
    container->cgroups =
        (struct strings){record.items + RECORD_CGROUPS, record.count - RECORD_CGROUPS};
}

bool container_find(const char *root, const char *id, struct container *container)
{
    *container = locate(root, id);
    if (access(container->directory, X_OK) < 0) {
        if (errno != ENOENT)
            fail("cannot look at %s: %m", container->directory);
        return false;
    }
    container_reload(container);
    const char *path = container_path(container, "config.json");
    const char *text =
        container->pid ? file_load(AT_FDCWD, path, 0, DOCUMENT_BYTES_MAX, NULL) : NULL;
    if (text)
        container->config = field_parse(text, path);
    return true;
}

/* containerd and podman look for "does not exist" and "container not running". */
struct container container_open(const struct invocation *invocation, const char *verb,
                                unsigned statuses)
{
    struct container container;
    if (!container_find(container_root(invocation), invocation->id, &container))
        fail("container %s does not exist", invocation->id);
    enum status status = container_status(&container);
    if (!(status & statuses))
        fail("cannot %s %s: %s", verb, container.id,
             status == STATUS_STOPPED ? "container not running: it has stopped"
                                      : text_format("it is %s", status_name(status)));
    return container;
}

uint64_t process_start_time(pid_t pid)
{
    const char *name_end = strrchr(kernel_file_read(text_format("/proc/%d", pid), "stat"), ')');
    struct strings fields = strings_split(name_end ? name_end + 1 : "", ' ');
    if (fields.count <= START_TIME_FIELD || strchr("ZX", fields.items[0][0]))
        return 0;
    return strtoull(fields.items[START_TIME_FIELD], NULL, 10);
}

static bool is_alive(const struct container *container)
{
    return container->start_time && process_start_time(container->pid) == container->start_time;
}

int container_monitor(const struct container *container)
{
    int monitor = (int)syscall(SYS_pidfd_open, container->pid, 0);
    if (monitor < 0)
        return error_set("cannot watch the process of %s: %m", container->id);
    if (is_alive(container))
        return monitor;
    close(monitor);
    return error_set("%s has stopped", container->id);
}

enum status container_status(const struct container *container)
{
    if (!is_alive(container))
        return STATUS_STOPPED;
    if (!container->ready)
        return STATUS_CREATING;
    if (cgroups_are_frozen(&container->cgroups))
        return STATUS_PAUSED;
    return access(container_path(container, "held"), F_OK) == 0 ? STATUS_CREATED : STATUS_RUNNING;
}

const char *status_name(enum status status)
{
    static const char *const names[] = {"creating", "created", "running", "paused", "stopped"};
    return names[__builtin_ctz(status)];
}

const char *container_json(const struct container *container, enum status status)
{
    struct strings annotations = {0};
    FIELD_FOR_EACH_MEMBER(member, field_at(container->config, "annotations")) {
        strings_add(&annotations, text_format("%s:%s", text_json(member.value->key),
                                              text_json(field_text(member, NULL))));
    }
    return text_format(
        "{\"ociVersion\":\"" OCI_VERSION "\",\"id\":\"%s\",\"pid\":%d,\"status\":\"%s\","
        "\"bundle\":%s,\"rootfs\":%s,\"created\":%s,\"annotations\":{%s},\"owner\":\"\"}",
        container->id, status == STATUS_STOPPED ? 0 : container->pid, status_name(status),
        text_json(container->bundle), text_json(container_rootfs(container)),
        text_json(container->created), strings_join(&annotations, ","));
}
