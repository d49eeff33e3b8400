/* devcontainer.json. Most of what it can say, runArgs can say again in the words of docker run. */
#include "docker.h"

#include <string.h>

static const struct shape SHAPES[] = {
    {"",
     "privileged? capAdd* securityOpt* runArgs* mounts* containerEnv. remoteEnv. features. "
     "remoteUser containerUser workspaceMount initializeCommand dockerComposeFile",
     "name image build dockerFile context service runServices workspaceFolder shutdownAction "
     "overrideCommand init appPort forwardPorts portsAttributes otherPortsAttributes "
     "updateRemoteUserUID userEnvProbe hostRequirements overrideFeatureInstallOrder "
     "customizations extensions settings secrets waitFor onCreateCommand updateContentCommand "
     "postCreateCommand postStartCommand postAttachCommand"},
    {"build", "", "dockerfile context target args cacheFrom options"},
    {"mounts", "", "type source target"},
    {0},
};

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
        {"build.options",
         CHECK(INSIDE, UNKNOWN, "unknown-source", "check them as those of docker build"),
         "these can give the build your SSH agent, your files and the host's network"},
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
        /* The tool joins an object's members as they are, so each can hold further fields. */
        if (mount.value->kind == VALUE_OBJECT)
            examine_mount(file, mount,
                          text_format("source=%s,target=%s,type=%s",
                                      cursor_text(cursor_at(mount, "source")),
                                      cursor_text(cursor_at(mount, "target")),
                                      cursor_text(cursor_at(mount, "type"))));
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
