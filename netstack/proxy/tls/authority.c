#include "authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define DAY_SECONDS (24L * 60 * 60)
#define VALID_DAYS 365
#define CACHE_SIZE 64

struct extension {
    int identifier;
    const char *value;
};

static EVP_PKEY *authority_key;
static EVP_PKEY *server_key;
static X509 *authority;

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    struct proxy_host host;
    X509 *certificate;
} cache[CACHE_SIZE];      /* cache_lock */
static size_t cache_next; /* cache_lock */

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (; added && extensions->value; extensions++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions->identifier, extensions->value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

/* Signed by the CA; the first one made is the CA's own. */
static X509 *issue(const char *common_name, EVP_PKEY *key, const struct extension *extensions)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority ? authority : certificate;
    uint64_t serial;
    if (certificate && RAND_bytes((unsigned char *)&serial, sizeof(serial)) == 1 &&
        X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial >> 1 | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_SECONDS) &&
        X509_gmtime_adj(X509_getm_notAfter(certificate), VALID_DAYS * DAY_SECONDS) &&
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                   (const unsigned char *)common_name,
                                   (int)strnlen(common_name, ub_common_name), -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, key) && add_extensions(certificate, issuer, extensions) &&
        X509_sign(certificate, authority_key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

bool authority_create(struct buffer *certificate)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    authority_key = EVP_EC_gen("P-256");
    server_key = EVP_EC_gen("P-256");
    if (authority_key && server_key)
        authority = issue("interpose CA for one run", authority_key, extensions);
    BIO *text = BIO_new(BIO_s_mem());
    bool written = authority && text && PEM_write_bio_X509(text, authority);
    if (written) {
        char *bytes;
        long length = BIO_get_mem_data(text, &bytes);
        buffer_append(certificate, bytes, (size_t)length);
        buffer_append(certificate, "", 1);
    }
    BIO_free(text);
    return written;
}

static X509 *issue_for(const struct proxy_host *host)
{
    char names[PROXY_HOST_MAX + 64];
    snprintf(names, sizeof(names), "%s:%s%s", host->is_address ? "IP" : "DNS", host->text,
             proxy_host_is_local(host) ? ",IP:127.0.0.1,IP:::1" : "");
    const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:FALSE"},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_subject_key_identifier, "hash"},
        {NID_authority_key_identifier, "keyid"},
        {NID_subject_alt_name, names},
        {0},
    };
    return issue(host->text, server_key, extensions);
}

bool authority_certify(SSL *session, const struct proxy_host *host)
{
    if (!authority)
        return false;
    pthread_mutex_lock(&cache_lock);
    size_t i = 0;
    while (i < CACHE_SIZE && !(cache[i].certificate && strcmp(cache[i].host.text, host->text) == 0))
        i++;
    if (i == CACHE_SIZE) {
        i = cache_next++ % CACHE_SIZE;
        X509_free(cache[i].certificate);
        cache[i].host = *host;
        cache[i].certificate = issue_for(host);
    }
    bool done = cache[i].certificate && SSL_use_certificate(session, cache[i].certificate) == 1;
    pthread_mutex_unlock(&cache_lock);
    return done && SSL_use_PrivateKey(session, server_key) == 1;
}
