/*
 * Hosts where anyone can open an account and receive data, so that allowing one lets a sandbox send
 * what it reads to a stranger. No such list is complete.
 */
#include "uploads.h"

#include <fnmatch.h>

#define GIT_HOSTS "github.com gitlab.com bitbucket.org codeberg.org dev.azure.com huggingface.co"
#define METADATA_HOSTS \
    "169.254.* 100.100.100.200 168.63.129.16 fd00:ec2::* fd20:ce::254 metadata.google.internal"

/* Package registries are matched by shape: each mirror and company has a name of its own. */
static const struct {
    const char *what;
    const char *patterns;
} HOSTS[] = {
    {"repositories, gists and issues",
     GIT_HOSTS " api.github.com gist.github.com uploads.github.com api.bitbucket.org"},
    {"published packages and images", "registry.* registry-1.* upload.* *.pkg.github.com"},
    {"files, under the uploader's own key",
     "api.anthropic.com api.openai.com generativelanguage.googleapis.com"},
    {"storage buckets", "s3.amazonaws.com s3.*.amazonaws.com storage.googleapis.com "
                        "www.googleapis.com drive.google.com content.dropboxapi.com"},
    {"messages and webhooks",
     "slack.com hooks.slack.com discord.com api.telegram.org webhook.site script.google.com "
     "docs.google.com sentry.io *.ingest.sentry.io"},
    {"pastes", "pastebin.com transfer.sh paste.rs 0x0.st"},
};

static bool is_among(const char *host, const char *list)
{
    struct strings patterns = strings_split(list, ' ');
    for (size_t i = 0; i < patterns.count; i++) {
        if (fnmatch(patterns.items[i], host, FNM_CASEFOLD) == 0 ||
            (text_after(host, "*.") && fnmatch(host, patterns.items[i], FNM_CASEFOLD) == 0))
            return true;
    }
    return false;
}

const char *host_takes_uploads(const char *host)
{
    for (size_t i = 0; i < ARRAY_SIZE(HOSTS); i++) {
        if (is_among(host, HOSTS[i].patterns))
            return HOSTS[i].what;
    }
    return NULL;
}

bool host_serves_git(const char *host)
{
    return is_among(host, GIT_HOSTS);
}

bool host_serves_metadata(const char *host)
{
    return *host != '*' && is_among(host, METADATA_HOSTS);
}
