#include "tls.h"

#include "authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>
#include <string.h>

#define HELLO_MAX (64 * KIB)
#define HELLO_SECONDS 30

static const unsigned char http_1_1[] = "\x08http/1.1";

/* Each is made when it is first needed: reading the trusted CAs takes tens of milliseconds. */
static pthread_once_t guest_once = PTHREAD_ONCE_INIT;
static pthread_once_t server_once = PTHREAD_ONCE_INIT;
static SSL_CTX *guest_context;
static SSL_CTX *server_context;

struct hello_check {
    struct route *route;
    struct problem *problem;
    bool passes_through;
    bool seen;
    bool agreed;
};

static bool check_name(const char *name, struct route *route, struct problem *problem)
{
    const struct proxy_host *expected = &route->subject.host;
    struct proxy_host host;
    route->named = name != NULL;
    if (!name)
        return true;
    if (proxy_host_parse(name, strlen(name), &host) < 0)
        return problem_refuse(problem, "the TLS hello names a malformed host");
    return strcmp(host.text, expected->text) == 0 ||
           problem_refuse(problem, "the TLS hello names another host, %s", host.text);
}

static int on_server_name(SSL *session, int *alert, UNUSED void *argument)
{
    struct hello_check *check = SSL_get_app_data(session);
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    if (!check)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    check->seen = true;
    check->agreed = check_name(SSL_get_servername(session, TLSEXT_NAMETYPE_host_name), check->route,
                               check->problem);
    return check->agreed && !check->passes_through ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int on_protocols(UNUSED SSL *session, const unsigned char **chosen, unsigned char *length,
                        const unsigned char *offered, unsigned offered_length,
                        UNUSED void *argument)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, length, http_1_1,
                                       sizeof(http_1_1) - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers close without close_notify. HTTP's own framing shows whether anything is missing.
     */
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, 64 * KIB);
    return context;
}

static void make_guest_context(void)
{
    guest_context = new_context(TLS_server_method());
    if (!guest_context)
        return;
    SSL_CTX_set_tlsext_servername_callback(guest_context, on_server_name);
    SSL_CTX_set_alpn_select_cb(guest_context, on_protocols, NULL);
}

/* One malformed certificate in a bundle does not cost the others their trust. */
static void load_trusted(X509_STORE *store, const char *text)
{
    for (const char *at = text; (at = strstr(at, "-----BEGIN ")); at++) {
        const char *next = strstr(at + 1, "-----BEGIN ");
        BIO *block = BIO_new_mem_buf(at, next ? (int)(next - at) : -1);
        X509 *certificate = block ? PEM_read_bio_X509(block, NULL, NULL, NULL) : NULL;
        if (certificate)
            X509_STORE_add_cert(store, certificate);
        X509_free(certificate);
        BIO_free(block);
    }
}

static void make_server_context(void)
{
    server_context = new_context(TLS_client_method());
    if (!server_context)
        return;
    SSL_CTX_set_verify(server_context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_alpn_protos(server_context, http_1_1, sizeof(http_1_1) - 1);
    X509_STORE *store = SSL_CTX_get_cert_store(server_context);
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    LAUNCH_FOR_EACH(record, "trusted")
        load_trusted(store, record->fields[0]);
}

static const char *last_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : "it was cut short";
}

static SSL *new_guest_session(struct hello_check *check)
{
    pthread_once(&guest_once, make_guest_context);
    SSL *session = guest_context ? SSL_new(guest_context) : NULL;
    if (session) {
        SSL_set_app_data(session, check);
        SSL_set_accept_state(session);
    }
    return session;
}

bool tls_accept(struct route *route, struct peer *guest, struct problem *problem)
{
    struct hello_check check = {.route = route, .problem = problem};
    guest->tls = new_guest_session(&check);
    if (!guest->tls || !authority_certify(guest->tls, &route->subject.host) ||
        !SSL_set_fd(guest->tls, guest->descriptor))
        return problem_fail(problem, EPROTO, "cannot set up TLS: %s", last_error());
    route->tls = peer_handshake(guest);
    SSL_set_app_data(guest->tls, NULL);
    if (route->tls || (check.seen && !check.agreed))
        return route->tls;
    if (!check.seen)
        return problem_refuse(problem, "the TLS hello is malformed: %s", last_error());
    return problem_fail(problem, EPROTO,
                        "the program broke off TLS (%s); it must trust the CAs in $SSL_CERT_FILE",
                        last_error());
}

static bool expect_name(SSL *session, const struct route *route)
{
    const struct proxy_host *host = &route->subject.host;
    bool loopback_address = proxy_host_is_local(host) && !route->named;
    if (host->is_address || loopback_address)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session),
                                             loopback_address ? "127.0.0.1" : host->text);
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(session, host->text) && SSL_set1_host(session, host->text);
}

bool tls_connect(const struct route *route, struct peer *server, struct problem *problem)
{
    /* Bytes from before the handshake would pass for part of the verified server's response. */
    if (buffer_length(&server->input) > 0)
        return problem_fail(problem, EPROTO, "the server spoke before the TLS handshake");
    pthread_once(&server_once, make_server_context);
    server->tls = server_context ? SSL_new(server_context) : NULL;
    if (!server->tls || !expect_name(server->tls, route) ||
        !SSL_set_fd(server->tls, server->descriptor))
        return problem_fail(problem, EPROTO, "cannot set up TLS: %s", last_error());
    SSL_set_connect_state(server->tls);
    if (peer_handshake(server))
        return true;
    long verdict = SSL_get_verify_result(server->tls);
    if (verdict == X509_V_OK)
        return problem_fail(problem, EPROTO, "TLS with the server failed: %s", last_error());
    return problem_fail(problem, EPROTO,
                        "the server's certificate is not trusted (%s); --ca-file adds a CA",
                        X509_verify_cert_error_string(verdict));
}

/* OpenSSL reads a copy of the hello as far as the name, and its answer goes nowhere. */
static void read_hello(SSL *session, struct peer *guest)
{
    for (size_t fed = 0; fed < HELLO_MAX;) {
        size_t length = buffer_length(&guest->input);
        BIO_write(SSL_get_rbio(session), buffer_data(&guest->input) + fed, (int)(length - fed));
        fed = length;
        ERR_clear_error();
        if (SSL_get_error(session, SSL_do_handshake(session)) != SSL_ERROR_WANT_READ ||
            guest->ended)
            return;
        if (!peer_fill(guest) && !peer_wait(guest, NULL, HELLO_SECONDS))
            return;
    }
}

bool tls_check_hello(struct route *route, struct peer *guest, struct problem *problem)
{
    struct hello_check check = {.route = route, .problem = problem, .passes_through = true};
    SSL *session = new_guest_session(&check);
    if (session) {
        /* Which versions are good enough is between the guest and the server. */
        SSL_set_min_proto_version(session, TLS1_VERSION);
        SSL_set_security_level(session, 0);
        SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));
        read_hello(session, guest);
    }
    SSL_free(session);
    if (!check.seen)
        return problem_refuse(problem, "the TLS hello is malformed: %s", last_error());
    if (check.agreed && !route->named && !route->decision.any_tcp &&
        !route->subject.host.is_address && !proxy_host_is_local(&route->subject.host))
        return problem_refuse(problem, "the TLS hello names no host");
    return check.agreed;
}
