#include "network_trust.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define BUNDLE_BYTES_MAX (16 * MIB)
#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

#define GUEST_BUNDLE "/run/interpose/ca-bundle.pem"
#define GUEST_EXTRA "/run/interpose/ca-extra.pem"
#define GUEST_AUTHORITY "/run/interpose/ca.pem"

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

/* Each names a whole bundle, which its programs use in the place of their own. */
static const char *const bundle_variables[] = {
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",    "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "AWS_CA_BUNDLE", "DENO_CERT",      "CARGO_HTTP_CAINFO", "npm_config_cafile",
};

/* A PEM file may hold a private key as well, so the certificates are picked out. */
static const char *read_certificates(const char *path)
{
    size_t size = 0;
    const char *text = path ? file_load(AT_FDCWD, path, 0, BUNDLE_BYTES_MAX, &size) : NULL;
    if (!text)
        return NULL;
    char *kept = allocate(2 * size + 1, 1);
    char *out = kept;
    while ((text = strstr(text, BEGIN))) {
        const char *end = strchrnul(text + strlen(BEGIN), '-');
        if (strncmp(end, END, strlen(END)) == 0) {
            end += strlen(END);
            out = mempcpy(out, text, (size_t)(end - text));
            *out++ = '\n';
        }
        text = end;
    }
    return kept;
}

static const char *system_bundle(void)
{
    const char *path = NULL;
    for (size_t i = 0; !path && i < ARRAY_SIZE(system_bundles); i++)
        path = path_real(system_bundles[i]);
    return path;
}

/* The certificates of a file that the caller's environment names, unless it has been read before.
 */
static const char *read_once(const char *path, struct strings *seen)
{
    const char *real = path && path[0] ? path_real(path) : NULL;
    if (!real || strings_contain(seen, real))
        return "";
    strings_add(seen, real);
    const char *text = read_certificates(real);
    return text ? text : "";
}

static const char *read_ca_files(const struct settings *settings)
{
    struct strings texts = {0};
    SETTINGS_FOR_EACH(setting, settings, OPTION_CA_FILE) {
        const char *text = read_certificates(setting->text);
        if (!text)
            fail("%s: %m", setting_label(OPTION_CA_FILE, setting));
        if (!text[0])
            fail("%s: there is no certificate in it; it must be in PEM form",
                 setting_label(OPTION_CA_FILE, setting));
        strings_add(&texts, text);
    }
    return strings_join(&texts, "");
}

struct network_trust network_trust_gather(const struct settings *settings, const char *npm_ca_file)
{
    struct strings seen = {0};
    struct strings extras = {0};
    struct network_trust trust = {.system = read_once(system_bundle(), &seen), .authority = ""};
    strings_add(&extras, read_ca_files(settings));
    const char *node_file = getenv("NODE_EXTRA_CA_CERTS");
    /* These stand in for --ca-file, so they fall with it. */
    if (!settings->locks[OPTION_CA_FILE]) {
        strings_add(&extras, read_once(npm_ca_file, &seen));
        for (size_t i = 0; i < ARRAY_SIZE(bundle_variables); i++)
            strings_add(&extras, read_once(getenv(bundle_variables[i]), &seen));
        strings_add(&extras, read_once(node_file, &seen));
    }
    trust.extra = strings_join(&extras, "");

    /* Node ignores the system's bundle unless it is told, so a company's CA there needs this. */
    const char *node_real = node_file && node_file[0] ? path_real(node_file) : NULL;
    bool told = node_real && seen.count > 0 && text_equal(node_real, seen.items[0]);
    trust.for_node = told ? text_format("%s%s", trust.extra, trust.system) : trust.extra;
    return trust;
}

bool network_trust_is_needed(const struct network_trust *trust)
{
    return trust->authority[0] || trust->for_node[0];
}

void network_trust_add_variables(bool authority_suffices, struct strings *variables)
{
    /* Programs parse a bundle at every start, and npm does at every connection. */
    const char *bundle = authority_suffices ? GUEST_AUTHORITY : GUEST_BUNDLE;
    for (size_t i = 0; i < ARRAY_SIZE(bundle_variables); i++)
        strings_add(variables, text_format("%s=%s", bundle_variables[i], bundle));
    strings_add(variables, text_format("NODE_EXTRA_CA_CERTS=%s",
                                       authority_suffices ? GUEST_AUTHORITY : GUEST_EXTRA));
}

void network_trust_describe(const struct network_trust *trust, struct launch_builder *records)
{
    const char *bundle = text_format("%s%s%s", trust->authority, trust->extra, trust->system);
    LAUNCH_ADD(records, "mount", GUEST_BUNDLE, "file", "444", bundle);
    LAUNCH_ADD(records, "mount", GUEST_EXTRA, "file", "444",
               text_format("%s%s", trust->authority, trust->for_node));
    if (trust->authority[0])
        LAUNCH_ADD(records, "mount", GUEST_AUTHORITY, "file", "444", trust->authority);
    /* For programs that read none of the variables, or that run with an empty environment. */
    const char *system = system_bundle();
    if (system)
        LAUNCH_ADD(records, "mount", system, "file", "444", bundle);
}
