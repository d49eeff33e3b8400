/*
 * Hosts where anyone can open an account and receive data, so that allowing one lets a sandbox send
 * what it reads to a stranger. No such list is complete.
 */
#include "findings.h"

#include <fnmatch.h>

/* Package registries are matched by shape: each mirror and company has a name of its own. */
static const struct {
    const char *what;
    const char *patterns;
} HOSTS[] = {
    {"repositories, gists and issues",
     "github.com api.github.com gist.github.com uploads.github.com gitlab.com bitbucket.org "
     "api.bitbucket.org codeberg.org dev.azure.com huggingface.co"},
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

const char *host_takes_uploads(const char *host)
{
    for (size_t i = 0; i < ARRAY_SIZE(HOSTS); i++) {
        struct strings patterns = strings_split(HOSTS[i].patterns, ' ');
        for (size_t j = 0; j < patterns.count; j++) {
            if (fnmatch(patterns.items[j], host, FNM_CASEFOLD) == 0 ||
                (text_after(host, "*.") && fnmatch(host, patterns.items[j], FNM_CASEFOLD) == 0))
                return HOSTS[i].what;
        }
    }
    return NULL;
}
