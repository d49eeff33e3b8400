/* devcontainer.json. Most of what it can say, runArgs can say again in the words of docker run. */
#include "examine.h"

#include <string.h>

static const struct shape SHAPES[] = {
    {"",
     "privileged? capAdd* securityOpt* runArgs* mounts* containerEnv. remoteEnv. features. "
     "remoteUser containerUser workspaceMount",
     true},
    {0},
};

/* Each of these is a known way out of a container. */
static const char ESCAPING_CAPABILITIES[] =
    "ALL SYS_ADMIN SYS_MODULE SYS_RAWIO SYS_BOOT DAC_READ_SEARCH BPF MAC_ADMIN MAC_OVERRIDE";
static const char OPTIONS_WITH_VALUES[] =
    "--cap-add --cap-drop --security-opt --network --net --pid --ipc --uts --userns --cgroupns "
    "--volume -v --mount --volumes-from --device --env -e --env-file --user -u --runtime";

struct container {
    struct examination *file;
    struct cursor network; /* the argument that chose one */
    const char *network_name;
    const char *user;
};

static void note_privileged(struct examination *file, struct cursor cursor)
{
    note(file, CHECK(ENFORCES, SERIOUS, "privileged", "remove it"), cursor,
         "the container is privileged: root inside has the host's devices, and so the host");
}

static void examine_capability(struct examination *file, struct cursor cursor, const char *written)
{
    const char *name = word_is_among(written, "CAP_*") ? written + strlen("CAP_") : written;
    if (word_is_among(name, ESCAPING_CAPABILITIES))
        note(file, CHECK(ENFORCES, SERIOUS, "capability", "remove it"), cursor,
             "%s is enough for root inside to leave the container", name);
    else
        note(file, CHECK(ENFORCES, WARNING, "capability", "remove it, or keep the user from root"),
             cursor, "%s %s", name,
             word_is_among(name, "NET_ADMIN") ? "lets root inside undo the container's firewall"
                                              : "gives root inside more of the host's kernel");
}

static void examine_security_option(struct examination *file, struct cursor cursor,
                                    const char *option)
{
    if (word_is_among(option, "*[=:]unconfined label[=:]disable label[=:]type[=:]spc_t"))
        note(file, CHECK(ENFORCES, SERIOUS, "unconfined", "remove it"), cursor,
             "%s takes away one of the container's walls", option);
    else if (word_is_among(option, "seccomp[=:]* apparmor[=:]*"))
        note(file, CHECK(ENFORCES, UNKNOWN, "own-profile", "read that profile"), cursor,
             "another profile takes the place of the engine's");
}

static void examine_source(struct examination *file, struct cursor cursor, const char *source,
                           bool read_only)
{
    static const struct strings nothing_denied;
    const char *path = path_normal(source);
    const char *stores = path_credentials(path);
    if (word_is_among(path, "*.sock *sock} *socket */ssh-*/agent* */keyring/ssh *gpg-agent* /run "
                            "/var/run *docker_engine")) {
        examine_socket(file, cursor, source);
    } else if (stores) {
        note(file, CHECK(INSIDE, SERIOUS, "credentials-mounted", "remove the mount"), cursor,
             "%s brings in %s%s", source, stores, read_only ? "; reading them is enough" : "");
    } else if (word_is_among(path, "/proc /sys /sys/* /dev /var/lib/docker*")) {
        note(file, CHECK(INSIDE, SERIOUS, "system-mounted", "remove the mount"), cursor,
             "%s brings in the host's processes, devices or containers", source);
    } else if (*path == '/' && !read_only) {
        examine_writable(file, cursor, source, &nothing_denied);
    } else if (text_after(path, "${localEnv:") || strstr(path, "/..")) {
        note(file, CHECK(INSIDE, UNKNOWN, "unknown-mount", "check what it is on each machine"),
             cursor, "the file does not show what %s holds", source);
    }
}

/* "source=A,target=B,type=bind,readonly" */
static void examine_mount(struct examination *file, struct cursor cursor, const char *text)
{
    struct strings fields = strings_split(text, ',');
    const char *source = "";
    bool read_only = false;
    for (size_t i = 0; i < fields.count; i++) {
        const char *field = text_trim(fields.items[i]);
        if (word_is_among(field, "source=* src=*"))
            source = strchr(field, '=') + 1;
        read_only |= word_is_among(field, "readonly ro readonly=true ro=true readonly=1 ro=1");
    }
    examine_source(file, cursor, source, read_only);
}

/* "A:B:ro", where A may hold a ${variable:with:colons}. */
static void examine_volume(struct examination *file, struct cursor cursor, const char *text)
{
    const char *end = text;
    while (*end && *end != ':')
        end = text_after(end, "${") ? strchrnul(end, '}') : end + 1;
    if (*end)
        examine_source(file, cursor, text_copy(text, end - text),
                       word_is_among(end, "*:ro *[:,]ro,* *,ro"));
}

static void note_variable(struct examination *file, struct cursor cursor, const char *name)
{
    struct check check = CHECK(INSIDE, WARNING, "host-variable", "pass in nothing that is secret");
    bool secret = name_suggests_secret(name);
    check.severity = secret ? SEVERITY_SERIOUS : SEVERITY_WARNING;
    if (!word_is_among(name, "HOME USERPROFILE USER USERNAME TZ LANG TERM SSH_AUTH_SOCK"))
        note(file, check, cursor, "the host's $%s%s is passed in", name,
             secret ? ", which looks like a secret," : "");
}

static void examine_option(struct container *container, struct cursor cursor, const char *option,
                           const char *value)
{
    struct examination *file = container->file;
    if (text_equal(option, "--privileged") && !text_equal(value, "false")) {
        note_privileged(file, cursor);
    } else if (text_equal(option, "--cap-add")) {
        struct strings names = strings_split(value, ',');
        for (size_t i = 0; i < names.count; i++)
            examine_capability(file, cursor, names.items[i]);
    } else if (text_equal(option, "--security-opt")) {
        examine_security_option(file, cursor, value);
    } else if (word_is_among(option, "--network --net")) {
        container->network = cursor;
        container->network_name = value;
    } else if (word_is_among(option, "--pid --ipc --uts --userns --cgroupns") &&
               text_equal(value, "host")) {
        struct check check = CHECK(ENFORCES, WARNING, "host-namespace", "remove it");
        check.severity = text_equal(option, "--pid") ? SEVERITY_SERIOUS : SEVERITY_WARNING;
        note(file, check, cursor, "%s=host shares that namespace with the host", option);
    } else if (text_equal(option, "-v") || text_equal(option, "--volume")) {
        examine_volume(file, cursor, value);
    } else if (text_equal(option, "--mount")) {
        examine_mount(file, cursor, value);
    } else if (text_equal(option, "--device")) {
        struct check check = CHECK(INSIDE, WARNING, "device", "remove it unless it is needed");
        if (word_is_among(value, "/dev/sd* /dev/nvme* /dev/[vx]*d[a-z]* /dev/mem* /dev/mapper/*"))
            check.severity = SEVERITY_SERIOUS;
        note(file, check, cursor, "the host's %s is inside", value);
    } else if ((text_equal(option, "-e") || text_equal(option, "--env")) && !strchr(value, '=')) {
        note_variable(file, cursor, value);
    } else if (word_is_among(option, "--env-file --volumes-from")) {
        note(file, CHECK(INSIDE, UNKNOWN, "unknown-source", "check that it holds no secret"),
             cursor, "the file does not show what %s brings in", option);
    } else if (text_equal(option, "-u") || text_equal(option, "--user")) {
        container->user = value;
    }
}

static void examine_arguments(struct container *container, struct cursor list)
{
    struct cursors words = cursor_items(list);
    for (size_t i = 0; i < words.count; i++) {
        struct cursor cursor = words.items[i];
        const char *word = text_trim(cursor_text(cursor));
        size_t length = text_after(word, "--") ? strcspn(word, "= ") : strnlen(word, 2);
        const char *option = text_copy(word, length);
        const char *value = word + length + strspn(word + length, "= ");
        if (!word[length] && word_is_among(option, OPTIONS_WITH_VALUES) && i + 1 < words.count)
            value = cursor_text(words.items[++i]);
        examine_option(container, cursor, option, value);
    }
}

/* A default after the name is left out: it may be a secret. */
static void examine_substitutions(struct examination *file, struct cursor cursor)
{
    for (const char *at = cursor_text(cursor); (at = strstr(at, "${")); at++) {
        const char *name = text_after(at, "${localEnv:");
        name = name ? name : text_after(at, "${env:");
        if (name)
            note_variable(file, cursor, text_copy(name, MIN(strcspn(name, ":}"), 100)));
    }
    VALUE_FOR_EACH(child, cursor.value)
        examine_substitutions(file, cursor_child(cursor, child));
}

static void examine_features(struct examination *file, struct cursor features)
{
    CURSOR_FOR_EACH(feature, features) {
        const char *name = feature.value->key;
        if (value_is_false(feature.value))
            continue;
        if (word_is_among(name, "*docker-in-docker*"))
            note_privileged(file, feature);
        else if (word_is_among(name, "*docker-outside-of-docker* *docker-from-docker*"))
            examine_socket(file, feature, "/var/run/docker.sock");
    }
}

static void examine_network(const struct container *container, struct cursor top)
{
    struct examination *file = container->file;
    const char *name = container->network_name;
    const char *remedy = "use --network=none, or an internal network whose one way out is a proxy";
    struct cursor start = cursor_at(top, "postStartCommand");
    if (text_equal(name, "none"))
        note(file, CHECK(ENFORCES, OK, "no-network", NULL), container->network,
             "the container has no network");
    else if (text_equal(name, "host"))
        note(file, CHECK(ENFORCES, SERIOUS, "host-network", remedy), container->network,
             "the container has the host's network, with every service on its loopback");
    else if (!word_is_among(name, "bridge default") || cursor_at(top, "dockerComposeFile").value)
        note(file, CHECK(ENFORCES, UNKNOWN, "own-network", "check that it is an internal one"),
             container->network, "egress is open unless the network, defined elsewhere, closes it");
    else if (word_is_among(cursor_text(start), "*firewall* *iptables* *nft*"))
        note(file, CHECK(ENFORCES, UNKNOWN, "own-firewall", "read it, and check who can sudo"),
             start, "egress is open until this has run, and then it depends on the script");
    else
        note(file, CHECK(ENFORCES, WARNING, "open-network", remedy), container->network,
             "egress is open: nothing in this file keeps what is inside from being sent anywhere");
}

static void examine_unseen(const struct container *container, struct cursor top)
{
    struct examination *file = container->file;
    const struct cursor nowhere = {0};
    const struct weakening rows[] = {
        {"initializeCommand",
         CHECK(ENFORCES, SERIOUS, "host-command", "move it to onCreateCommand, which runs inside"),
         "this runs on the host, each time that the container starts"},
        {"dockerComposeFile", CHECK(ENFORCES, UNKNOWN, "compose", "check the Compose files"),
         "privileges, mounts and networks can be set there too"},
        {0},
    };
    examine_weakenings(file, top, rows);
    struct cursor remote = cursor_at(top, "remoteUser");
    const char *user = remote.value ? cursor_text(remote) : container->user;
    if (word_is_among(user, "root 0 root:* 0:*"))
        note(file, CHECK(ENFORCES, WARNING, "root-user", "name an ordinary user"), remote,
             "commands run as root, which can use every capability that the container has");
    note(file, CHECK(ENFORCES, UNKNOWN, "image", "look at docker inspect of the running container"),
         nowhere,
         "the image and its features can add privileges and mounts, and let the user sudo");
    note(file,
         CHECK(INSIDE, UNKNOWN, "editor-forwarding", "check ssh-add -l and git's helpers inside"),
         nowhere, "an editor may forward your SSH agent and git credentials on its own");
    note(file,
         CHECK(CHANGES, WARNING, "settings-writable",
               "mount .devcontainer and .git read-only, and read their changes before a rebuild"),
         nowhere, "the workspace is writable inside, and with it this file and git's hooks");
}

void examine_devcontainer(struct examination *file, struct cursor top)
{
    struct container container = {.file = file,
                                  .network_name = "default",
                                  .user = cursor_text(cursor_at(top, "containerUser"))};
    note(file, CHECK(ENFORCES, OK, "mechanism", NULL), (struct cursor){0},
         "a container: the engine's namespaces and filters, on a kernel that it shares");
    examine_keys(file, top, SHAPES);
    if (cursor_is_set(cursor_at(top, "privileged")))
        note_privileged(file, cursor_at(top, "privileged"));
    CURSOR_FOR_EACH(capability, cursor_at(top, "capAdd"))
        examine_capability(file, capability, cursor_text(capability));
    CURSOR_FOR_EACH(option, cursor_at(top, "securityOpt"))
        examine_security_option(file, option, cursor_text(option));
    CURSOR_FOR_EACH(mount, cursor_at(top, "mounts")) {
        if (mount.value->kind == VALUE_OBJECT)
            examine_source(file, mount, cursor_text(cursor_at(mount, "source")), false);
        else
            examine_mount(file, mount, cursor_text(mount));
    }
    examine_mount(file, cursor_at(top, "workspaceMount"),
                  cursor_text(cursor_at(top, "workspaceMount")));
    examine_arguments(&container, cursor_at(top, "runArgs"));
    examine_features(file, cursor_at(top, "features"));
    examine_substitutions(file, top);
    examine_variables(file, cursor_at(top, "containerEnv"));
    examine_variables(file, cursor_at(top, "remoteEnv"));
    examine_network(&container, top);
    examine_unseen(&container, top);
}
