/* What an allowed host or Unix socket lets a sandbox reach. */
#include "examine.h"
#include "sentry/host/policy/uploads.h"

#include <ctype.h>
#include <libpsl.h>
#include <string.h>

/* Not public suffixes themselves, but each has one below it, or serves its customers' content. */
static const char SHARED_DOMAINS[] =
    "amazonaws.com *.amazonaws.com googleapis.com googleusercontent.com windows.net azure.com "
    "cloudflarestorage.com digitaloceanspaces.com ngrok.io ngrok-free.app trycloudflare.com";

static bool is_shared_suffix(const char *domain)
{
    static psl_ctx_t *list;
    if (!list && !(list = psl_latest(NULL)))
        fail("cannot read the public suffix list; install the package publicsuffix");
    return word_is_among(domain, SHARED_DOMAINS) ||
           psl_is_public_suffix2(list, domain, PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE);
}

/* In lower case, and without a URL's other parts, which can hold a password. */
static const char *host_of(const char *written)
{
    const char *scheme_end = strstr(written, "://");
    char *host = text_trim(scheme_end ? scheme_end + strlen("://") : written);
    char *at = strrchr(host, '@');
    host = at ? at + 1 : host;
    host[strcspn(host, "/?#")] = '\0';
    char *colon = strrchr(host, ':');
    if (colon && (colon == strchr(host, ':') || colon[-1] == ']'))
        *colon = '\0';
    size_t length = strlen(host);
    if (length && host[length - 1] == '.')
        host[length - 1] = '\0';
    for (char *letter = host; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return text_after(host, "**.") ? host + 1 : host;
}

void examine_host(struct examination *file, struct cursor cursor, const char *written)
{
    const char *host = host_of(written);
    const char *domain = text_after(host, "*.");
    const char *uploads = host_takes_uploads(host);
    const char *narrow = "name only the hosts that are needed";
    if (strchr(written, '/'))
        note(file, CHECK(ENFORCES, WARNING, "url-for-host", text_format("write %s", host)), cursor,
             "a URL stands where a host belongs, so it cannot mean what it says");
    if (*host && !host[strspn(host, "*.")])
        note(file, CHECK(ENFORCES, SERIOUS, "open-network", narrow), cursor, "* allows every host");
    else if (domain && is_shared_suffix(domain))
        note(file, CHECK(INSIDE, SERIOUS, "shared-suffix", narrow), cursor,
             "anyone can get a name that %s matches, and receive data there", host);
    else if (uploads)
        note(file,
             CHECK(INSIDE, WARNING, "upload-host",
                   "keep secrets unreadable, or use a proxy that checks methods and paths"),
             cursor, "%s takes uploads from anyone with an account: %s", host, uploads);
    else if (host_serves_metadata(host))
        note(file, CHECK(INSIDE, SERIOUS, "metadata-service", "remove it"), cursor,
             "%s hands out the machine's cloud credentials", host);
    else if (word_is_among(host, "localhost 127.* ::1 \\[::1] 0.0.0.0 host.docker.internal"))
        note(file, CHECK(INSIDE, WARNING, "host-services", "allow it only on the ports needed"),
             cursor, "%s reaches this machine's own services, which often ask for no password",
             host);
}

void examine_socket(struct examination *file, struct cursor cursor, const char *written)
{
    const char *path = path_normal(written);
    if (word_is_among(path, "*docker*.sock *podman*.sock *containerd.sock *crio.sock "
                            "*docker_engine / /run /var/run /var"))
        note(file, CHECK(INSIDE, SERIOUS, "docker-socket", "remove it"), cursor,
             "%s gives the container engine, which can mount any of the host's files as root",
             written);
    else if (word_is_among(path, "*ssh_auth_sock* *ssh*agent* *ssh-auth* */ssh-*/agent* "
                                 "*/keyring/ssh *gpg-agent* *1password* */listeners"))
        note(file, CHECK(INSIDE, SERIOUS, "ssh-agent", "remove it, and push or sign from outside"),
             cursor, "%s lets anything inside use your keys", written);
    else
        note(file, CHECK(INSIDE, WARNING, "host-socket", "check what its server does on request"),
             cursor, "%s reaches a program outside the sandbox", written);
}
