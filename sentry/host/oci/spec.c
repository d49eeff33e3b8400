/* interpose-oci spec and features. */
#include "mounts.h"
#include "process.h"

#include <errno.h>
#include <unistd.h>

#define CAPABILITIES "[\"CAP_AUDIT_WRITE\", \"CAP_KILL\", \"CAP_NET_BIND_SERVICE\"]"
#define MAPPING "[{\"containerID\": 0, \"hostID\": %u, \"size\": 1}]"

/* The last two parts are for an ordinary user. */
#define EXAMPLE \
    "{\n" \
    "  \"ociVersion\": \"" OCI_VERSION "\",\n" \
    "  \"root\": {\"path\": \"rootfs\", \"readonly\": true},\n" \
    "  \"hostname\": \"interpose\",\n" \
    "  \"annotations\": {\"interpose.allow\": \"\"},\n" \
    "  \"process\": {\n" \
    "    \"terminal\": true,\n" \
    "    \"user\": {\"uid\": 0, \"gid\": 0},\n" \
    "    \"args\": [\"sh\"],\n" \
    "    \"env\": [\"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\", " \
    "\"TERM=xterm\"],\n" \
    "    \"cwd\": \"/\",\n" \
    "    \"capabilities\": {\n" \
    "      \"bounding\": " CAPABILITIES ",\n" \
    "      \"effective\": " CAPABILITIES ",\n" \
    "      \"permitted\": " CAPABILITIES "\n" \
    "    },\n" \
    "    \"rlimits\": [{\"type\": \"RLIMIT_NOFILE\", \"soft\": 1024, \"hard\": 1024}],\n" \
    "    \"noNewPrivileges\": true\n" \
    "  },\n" \
    "  \"mounts\": [\n" \
    "    {\"destination\": \"/proc\", \"type\": \"proc\", \"source\": \"proc\"},\n" \
    "    {\"destination\": \"/dev\", \"type\": \"tmpfs\", \"source\": \"tmpfs\"},\n" \
    "    {\"destination\": \"/dev/pts\", \"type\": \"devpts\", \"source\": \"devpts\",\n" \
    "     \"options\": [\"newinstance\", \"ptmxmode=0666\"]},\n" \
    "    {\"destination\": \"/sys\", \"type\": \"sysfs\", \"source\": \"sysfs\", " \
    "\"options\": [\"ro\"]},\n" \
    "    {\"destination\": \"/tmp\", \"type\": \"tmpfs\", \"source\": \"tmpfs\", " \
    "\"options\": [\"mode=1777\"]}\n" \
    "  ],\n" \
    "  \"linux\": {\n" \
    "    \"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"network\"}, {\"type\": \"ipc\"}, " \
    "{\"type\": \"uts\"},\n" \
    "                   {\"type\": \"mount\"}%s]%s\n" \
    "  }\n" \
    "}\n"

int oci_spec(const struct invocation *invocation)
{
    const char *path = path_join(flag_text(invocation, FLAG_BUNDLE, "."), "config.json");
    bool rootless = flag_is_set(invocation, FLAG_ROOTLESS);
    const char *mappings =
        text_format(",\n    \"uidMappings\": " MAPPING ",\n    \"gidMappings\": " MAPPING,
                    geteuid(), getegid());
    FILE *file = fopen(path, "wxe");
    if (!file)
        fail("cannot create %s: %m%s", path, errno == EEXIST ? "; remove it first" : "");
    fprintf(file, EXAMPLE, rootless ? ", {\"type\": \"user\"}" : "", rootless ? mappings : "");
    if (fclose(file) != 0)
        fail("cannot write %s: %m", path);
    return 0;
}

static const char *json_list(const char *prefix, const char *words)
{
    struct strings list = strings_split(words, ' ');
    return text_format("[\"%s%s\"]", prefix, strings_join(&list, text_format("\",\"%s", prefix)));
}

int oci_features(UNUSED const struct invocation *invocation)
{
    printf(
        "{\"ociVersionMin\":\"1.0.0\",\"ociVersionMax\":\"" OCI_VERSION "\",\n"
        "\"hooks\":%s,\n\"mountOptions\":%s,\n"
        "\"linux\":{\"namespaces\":%s,\n\"capabilities\":%s,\n"
        "\"cgroup\":{\"v1\":true,\"v2\":true,\"systemd\":true,\"systemdUser\":true},\n"
        "\"seccomp\":{\"enabled\":false},\"apparmor\":{\"enabled\":false},"
        "\"selinux\":{\"enabled\":false}},\n"
        "\"annotations\":{\"interpose.version\":\"" INTERPOSE_VERSION "\"}}\n",
        json_list("", "prestart createRuntime createContainer startContainer poststart poststop"),
        json_list("", mounts_known_options), json_list("", "cgroup ipc mount network pid uts"),
        json_list("CAP_", capability_names));
    return 0;
}
