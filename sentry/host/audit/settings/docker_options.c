/* runArgs, read as Docker 28 and podman 4.3 read the options of run. */
#include "docker.h"

#include <string.h>

/* Each of these is a known way out of a container. */
static const char ESCAPING_CAPABILITIES[] =
    "ALL SYS_ADMIN SYS_MODULE SYS_RAWIO SYS_BOOT DAC_READ_SEARCH BPF MAC_ADMIN MAC_OVERRIDE";

void note_privileged(struct examination *file, struct cursor cursor)
{
    note(file, CHECK(ENFORCES, SERIOUS, "privileged", "remove it"), cursor,
         "the container is privileged: root inside has the host's devices, and so the host");
}

void examine_capability(struct examination *file, struct cursor cursor, const char *written)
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

void examine_security_option(struct examination *file, struct cursor cursor, const char *option)
{
    if (word_is_among(option, "*[=:]unconfined label[=:]disable label[=:]type[=:]spc_t "
                              "disable unmask=*"))
        note(file, CHECK(ENFORCES, SERIOUS, "unconfined", "remove it"), cursor,
             "%s takes away one of the container's walls", option);
    else if (word_is_among(option, "seccomp[=:]* apparmor[=:]*"))
        note(file, CHECK(ENFORCES, UNKNOWN, "own-profile", "read that profile"), cursor,
             "another profile takes the place of the engine's");
    else if (!word_is_among(option, "no-new-privileges* mask=* label[=:]level[=:]*"))
        note_unknown_option(file, cursor, text_copy(option, strcspn(option, "=:")));
}

void note_variable(struct examination *file, struct cursor cursor, const char *name)
{
    struct check check = CHECK(INSIDE, WARNING, "host-variable", "pass in nothing that is secret");
    bool secret = name_suggests_secret(name) || text_equal(name, "*");
    check.severity = secret ? SEVERITY_SERIOUS : SEVERITY_WARNING;
    if (!word_is_among(name, "HOME USERPROFILE USER USERNAME TZ LANG TERM SSH_AUTH_SOCK"))
        note(file, check, cursor, "the host's $%s%s is passed in", name,
             secret ? ", which looks like a secret," : "");
}

void note_unknown_option(struct examination *file, struct cursor cursor, const char *name)
{
    note(file,
         CHECK(ENFORCES, UNKNOWN, "unknown-option",
               "look it up in the documentation of your engine"),
         cursor, "this audit does not know what %.100s allows", name);
}

/* One option of the list. value is "" for a switch. */
struct option {
    struct container *container;
    struct examination *file;
    struct cursor cursor;
    const char *name;
    const char *value;
};

static void on_privileged(const struct option *option)
{
    note_privileged(option->file, option->cursor);
}

static void on_api_socket(const struct option *option)
{
    note(option->file, CHECK(INSIDE, SERIOUS, "docker-socket", "remove it"), option->cursor,
         "%s gives your registry logins, and the container engine, which can mount any of the "
         "host's files as root",
         option->name);
}

static void on_all_variables(const struct option *option)
{
    note(option->file,
         CHECK(INSIDE, SERIOUS, "host-variable", "name the variables that are needed"),
         option->cursor, "%s passes in all of the host's variables, the secret ones too",
         option->name);
}

static void on_variable(const struct option *option)
{
    const char *name = text_copy(option->value, strcspn(option->value, "="));
    const char *rest = option->value + strlen(name);
    if (!*rest)
        note_variable(option->file, option->cursor, name);
    else if (name_suggests_secret(name))
        examine_secret(option->file, option->cursor, rest + 1);
}

static void on_capabilities(const struct option *option)
{
    struct strings names = strings_split(option->value, ',');
    for (size_t i = 0; i < names.count; i++)
        examine_capability(option->file, option->cursor, names.items[i]);
}

static void on_security_option(const struct option *option)
{
    examine_security_option(option->file, option->cursor, option->value);
}

static void on_network(const struct option *option)
{
    option->container->network = option->cursor;
    option->container->network_name =
        word_is_among(option->value, "name=host name=host,* *,name=host *,name=host,*")
            ? "host"
            : option->value;
}

static void on_namespace(const struct option *option)
{
    bool host = text_equal(option->value, "host");
    struct check check = CHECK(ENFORCES, WARNING, "host-namespace", "remove it");
    if (host && text_equal(option->name, "--pid"))
        check.severity = SEVERITY_SERIOUS;
    if (host || word_is_among(option->value, "container:* ns:*"))
        note(option->file, check, option->cursor, "%s=%s shares that namespace with %s",
             option->name, option->value, host ? "the host" : "others");
}

static void on_volume(const struct option *option)
{
    examine_volume(option->file, option->cursor, option->value);
}

static void on_mount(const struct option *option)
{
    examine_mount(option->file, option->cursor, option->value);
}

static void on_device(const struct option *option)
{
    struct check check = CHECK(INSIDE, WARNING, "device", "remove it unless it is needed");
    if (device_holds_the_host(option->value) ||
        word_is_among(option->value, "/dev /dev/ /dev:* /dev/:*"))
        check.severity = SEVERITY_SERIOUS;
    note(option->file, check, option->cursor, "the host's %s is inside",
         text_equal(option->name, "--gpus") ? "GPU" : option->value);
}

/* "b 8:* rwm". The character devices of major number 1 include the host's memory. */
static void on_device_rule(const struct option *option)
{
    struct check check = CHECK(INSIDE, WARNING, "device", "name the one device, with --device");
    if (word_is_among(option->value, "a* b* c?\\*:* c?1:*"))
        check.severity = SEVERITY_SERIOUS;
    note(option->file, check, option->cursor,
         "%s lets root inside make and open the host's devices %s", option->name, option->value);
}

static void on_publish(const struct option *option)
{
    if (!word_is_among(option->value, "127.* \\[::1]:*"))
        note(option->file, CHECK(INSIDE, WARNING, "published-port", "publish it on 127.0.0.1 only"),
             option->cursor, "%s lets other machines connect to the container", option->name);
}

static void on_added_host(const struct option *option)
{
    if (text_ends_with(option->value, "host-gateway"))
        note(option->file, CHECK(INSIDE, WARNING, "host-services", "remove it unless it is needed"),
             option->cursor, "%s reaches this machine's own services", option->value);
}

static void on_user(const struct option *option)
{
    option->container->user = option->value;
}

static void on_unseen_source(const struct option *option)
{
    note(option->file, CHECK(INSIDE, UNKNOWN, "unknown-source", "check that it holds no secret"),
         option->cursor, "the file does not show what %s brings in", option->name);
}

static void on_unseen_effect(const struct option *option)
{
    note(option->file, CHECK(ENFORCES, UNKNOWN, "unknown-effect", "check it on each machine"),
         option->cursor, "what %s allows depends on how the host is set up", option->name);
}

static const struct row {
    bool takes_value;
    void (*examine)(const struct option *option); /* NULL if they open nothing */
    const char *names;
} ROWS[] = {
    {false, on_privileged, "--privileged"},
    {false, on_api_socket, "--use-api-socket"},
    {false, on_all_variables, "--env-host"},
    {false, on_publish, "-P --publish-all"},
    {false, on_unseen_source, "--http-proxy --rootfs"},
    {false, NULL,
     "-d --detach -i --interactive -t --tty -q --quiet --rm --rmi --init --read-only "
     "--read-only-tmpfs --no-healthcheck --no-hosts --oom-kill-disable --sig-proxy --passwd "
     "--replace --unsetenv-all --disable-content-trust --tls-verify"},
    {true, on_variable, "-e --env"},
    {true, on_capabilities, "--cap-add"},
    {true, on_security_option, "--security-opt"},
    {true, on_network, "--network --net"},
    {true, on_namespace, "--pid --ipc --uts --userns --cgroupns"},
    {true, on_volume, "-v --volume"},
    {true, on_mount, "--mount"},
    {true, on_device, "--device --gpus"},
    {true, on_device_rule, "--device-cgroup-rule"},
    {true, on_publish, "-p --publish"},
    {true, on_added_host, "--add-host"},
    {true, on_user, "-u --user"},
    {true, on_unseen_source,
     "--env-file --label-file --volumes-from --volume-driver --secret --init-path"},
    {true, on_unseen_effect,
     "--runtime --annotation --group-add --link --pod --pod-id-file --cgroup-parent --cgroups "
     "--cgroup-conf --sysctl --isolation --log-driver --log-opt --cidfile --pidfile "
     "--conmon-pidfile --preserve-fds --seccomp-policy --uidmap --gidmap --subuidname "
     "--subgidname --systemd"},
    {true, NULL,
     "-a --attach -c --cpu-shares -h --hostname -l --label -m --memory -w --workdir --name "
     "--cap-drop --domainname --entrypoint --expose --tmpfs --shm-size --ulimit --umask --tz "
     "--unsetenv --env-merge --pids-limit --platform --arch --os --variant --pull --restart "
     "--requires --timeout --stop-signal --stop-timeout --detach-keys --storage-opt "
     "--image-volume --hostuser --passwd-entry --personality --sdnotify --dns --dns-opt "
     "--dns-option --dns-search --ip --ip6 --link-local-ip --mac-address --network-alias "
     "--net-alias --cpus --cpu-count --cpu-percent --cpu-period --cpu-quota --cpu-rt-period "
     "--cpu-rt-runtime --cpuset-cpus --cpuset-mems --kernel-memory --memory-reservation "
     "--memory-swap --memory-swappiness --oom-score-adj --blkio-weight --blkio-weight-device "
     "--device-read-bps --device-read-iops --device-write-bps --device-write-iops "
     "--io-maxbandwidth --io-maxiops --health-cmd --health-interval --health-retries "
     "--health-start-interval --health-start-period --health-timeout --health-on-failure"},
};

static const struct row *find_row(const char *name)
{
    for (const struct row *row = ROWS; row < ROWS + ARRAY_SIZE(ROWS); row++) {
        if (strstr(text_format(" %s ", row->names), text_format(" %s ", name)))
            return row;
    }
    return NULL;
}

/*
 * rest is what follows the name in its word, and next is the word after it, or NULL. Returns
 * whether next was the value. An option that is not known is taken to have one unless next is an
 * option.
 */
static bool examine_option(struct option *option, const char *rest, const char *next)
{
    const struct row *row = find_row(option->name);
    if (!row) {
        note_unknown_option(option->file, option->cursor, option->name);
        return !*rest && next && *next != '-';
    }
    bool takes_next = row->takes_value && !*rest && next;
    option->value = text_trim(takes_next ? next : rest + strspn(rest, "= "));
    if (row->examine && (row->takes_value || !word_is_among(option->value, "false f 0")))
        row->examine(option);
    return takes_next;
}

/* "-itv" is -i, -t and -v: the first letter that takes a value ends them. */
static bool examine_letters(struct option *option, const char *letters, const char *next)
{
    for (;; letters++) {
        option->name = text_format("-%c", *letters);
        const struct row *row = find_row(option->name);
        if ((row && row->takes_value) || strchr("= ", letters[1]))
            return examine_option(option, letters + 1, next);
        examine_option(option, "", NULL);
    }
}

void examine_arguments(struct container *container, struct cursor list)
{
    struct cursors words = cursor_items(list);
    for (size_t i = 0; i < words.count; i++) {
        struct option option = {container, container->file, words.items[i], "", ""};
        const char *word = text_trim(cursor_text(option.cursor));
        const char *next = i + 1 < words.count ? cursor_text(words.items[i + 1]) : NULL;
        option.name = text_copy(word, strcspn(word, "= "));
        if (text_after(word, "--"))
            i += examine_option(&option, word + strlen(option.name), next);
        else if (word[0] == '-' && word[1])
            i += examine_letters(&option, word + 1, next);
        else if (*word)
            note_unknown_option(option.file, option.cursor, "a word that is no option");
    }
}
