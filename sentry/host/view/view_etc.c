/*
 * A harmless /etc. Nothing of the host's is shown unless it is listed here and anyone may read it,
 * so root gets no more than others do. Files that describe the host are written anew.
 */
#include "view.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REASON "a harmless part of /etc"
#define WRITTEN "written for the sandbox"
#define COPIED_BYTES_MAX (16 * KIB)
#define ACCOUNTS_BYTES_MAX (4 * MIB)
#define FIRST_PERSON_ID 1000
#define NOBODY_ID 65534

/* What programs and libraries in /usr need in order to work. Only the first name may be a glob. */
static const char shown[] =
    "alternatives bash.bashrc debian_version fonts gai.conf groff inputrc ld.so.cache ld.so.conf "
    "ld.so.conf.d ld-musl-*.path locale.alias localtime lsb-release magic manpath.config "
    "mime.types networks os-release protocols services shells terminfo timezone vim "
    /* Certificates, without the private keys that are kept beside them. */
    "ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted pki/tls/certs "
    "pki/tls/cert.pem pki/tls/openssl.cnf pki/ca-trust crypto-policies "
    /* Programs whose Debian packages keep a part of themselves here. */
    "fpc*.cfg gnucobol java-* maven/m2.conf maven/logging perl php R python3* texmf "
    "ImageMagick-* chromium.d";

/* A small file goes as a copy, which costs the sentry less than one more mount and rule. */
static void add_content(struct view *view, const char *path, const struct stat *status)
{
    if (!(status->st_mode & S_IROTH))
        return;
    size_t length = 0;
    const char *text = NULL;
    if (S_ISREG(status->st_mode) && status->st_size <= (off_t)COPIED_BYTES_MAX)
        text = file_load(AT_FDCWD, path, O_NOFOLLOW, COPIED_BYTES_MAX, &length);
    if (text && strlen(text) == length)
        view_add(view, path, MOUNT_FILE, text, REASON);
    else if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))
        view_add(view, path, MOUNT_READ_ONLY, NULL, REASON);
}

static void add_entry(struct view *view, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return;
    char text[PATH_MAX];
    ssize_t length = S_ISLNK(status.st_mode) ? readlink(path, text, sizeof(text)) : 0;
    if (length > 0)
        view_add(view, path, MOUNT_SYMLINK, text_copy(text, length), REASON);
    else
        add_content(view, path, &status);
}

static void add_shown(struct view *view)
{
    struct strings names = directory_names("/etc");
    struct strings entries = strings_split(shown, ' ');
    for (size_t i = 0; i < entries.count; i++) {
        const char *rest = strchrnul(entries.items[i], '/');
        const char *pattern = text_copy(entries.items[i], rest - entries.items[i]);
        for (size_t j = 0; j < names.count; j++) {
            if (names.items[j][0] == pattern[0] && fnmatch(pattern, names.items[j], 0) == 0)
                add_entry(view, text_format("/etc/%s%s", names.items[j], rest));
        }
    }
}

struct account {
    const char *name;
    unsigned long id;
    const char *rest; /* what follows the id, from its colon */
};

static bool parse_account(const char *line, struct account *account)
{
    const char *password = strchr(line, ':');
    const char *id = password ? strchr(password + 1, ':') : NULL;
    if (!id)
        return false;
    char *end;
    account->name = text_copy(line, password - line);
    account->id = strtoul(id + 1, &end, 10);
    account->rest = end;
    return end > id + 1 && *end == ':';
}

static struct strings read_accounts(const char *path)
{
    const char *text = file_load(AT_FDCWD, path, 0, ACCOUNTS_BYTES_MAX, NULL);
    return strings_split(text ? text : "", '\n');
}

static bool is_system_account(const struct account *account)
{
    return account->id < FIRST_PERSON_ID || account->id == NOBODY_ID;
}

/* The system's accounts and the user's own; no other person's, and no password. */
static void add_users(struct view *view)
{
    struct strings lines = read_accounts("/etc/passwd");
    struct strings kept = {0};
    uid_t own = geteuid();
    for (size_t i = 0; i < lines.count; i++) {
        struct account account;
        if (!parse_account(lines.items[i], &account))
            continue;
        if (account.id == own)
            view->user = view->user ? view->user : account.name;
        else if (is_system_account(&account))
            strings_add(&kept, text_format("%s:x:%lu%s\n", account.name, account.id, account.rest));
    }
    if (!view->user) {
        /* Only now, as this may load modules and ask a directory server. */
        const struct passwd *user = getpwuid(own);
        view->user = text_format("%s", user ? user->pw_name : "user");
    }
    const char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    const char *text = text_format("%s:x:%u:%u::%s:%s\n%s", view->user, own, getegid(), view->home,
                                   shell, strings_join(&kept, ""));
    view_add(view, "/etc/passwd", MOUNT_FILE, text, WRITTEN);
}

static void add_groups(struct view *view)
{
    struct strings lines = read_accounts("/etc/group");
    struct strings kept = {0};
    gid_t own = getegid();
    bool own_is_named = false;
    for (size_t i = 0; i < lines.count; i++) {
        struct account account;
        if (!parse_account(lines.items[i], &account))
            continue;
        own_is_named |= account.id == own;
        if (is_system_account(&account) || account.id == own || group_member(account.id))
            strings_add(&kept, text_format("%s:x:%lu:\n", account.name, account.id));
    }
    if (!own_is_named)
        strings_add(&kept, text_format("%s:x:%u:\n", view->user, own));
    view_add(view, "/etc/group", MOUNT_FILE, strings_join(&kept, ""), WRITTEN);
}

void view_add_etc(struct view *view)
{
    static const char *const written[][2] = {
        {"/etc/hostname", VIEW_HOSTNAME "\n"},
        {"/etc/hosts", "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
                       "127.0.1.1 " VIEW_HOSTNAME "\n"},
        {"/etc/host.conf", "multi on\n"},
        {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\n"
                               "protocols: files\nservices: files\n"},
        /* Agents run "bash -lc". Debian's profile resets PATH, and no ~/.profile here mends it. */
        {"/etc/profile", "if [ \"${PS1-}\" ] && [ \"${BASH-}\" ] && [ -r /etc/bash.bashrc ]; then\n"
                         "    . /etc/bash.bashrc\nfi\n"},
        {"/etc/resolv.conf", "nameserver 198.19.0.1\n"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(written); i++)
        view_add(view, written[i][0], MOUNT_FILE, written[i][1], WRITTEN);
    view_add(view, "/etc/mtab", MOUNT_SYMLINK, "../proc/self/mounts", WRITTEN);
    add_shown(view);
    add_users(view);
    add_groups(view);
}
