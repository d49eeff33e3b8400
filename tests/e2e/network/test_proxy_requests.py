"""The proxy alone: how it judges and forwards HTTP, and what it does with secrets."""

import base64
import gzip
import os
import ssl
import threading

from network_mocks import Server, Web, frame, isolate, read_all, read_until, reset
from proxy_sentry import ProxyCase, allow, deny, read_response, request

SECRET = "made-up/token+0123456789"
PLACEHOLDER = "placeholder_one"
BEARER = f"Authorization: Bearer {PLACEHOLDER}"
UPGRADE = (b"GET /socket HTTP/1.1\r\nHost: a.mock.test\r\nConnection: Upgrade\r\n"
           b"Upgrade: websocket\r\nSec-WebSocket-Key: a2V5\r\n\r\n")


def setUpModule():
    isolate()


def basic(pair):
    return "Authorization: Basic " + base64.b64encode(pair.encode()).decode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


class Rules(ProxyCase):
    def setUp(self):
        self.web = Web(self, 443, tls=True)
        self.running = self.inspecting_proxy(
            allow("GET,HEAD a.mock.test/pkg/*"), allow("POST a.mock.test/upload/*"),
            deny("a.mock.test/pkg/private/*"), ("option", "log"))

    def ask(self, *arguments, **options):
        return request(self.running.connect_tls(), *arguments, **options)

    def test_every_request_on_a_connection_is_judged(self):
        stream = self.running.connect_tls()
        self.assertEqual(request(stream, "GET /pkg/a?token=1").body, b"hello\n")
        self.assertEqual(request(stream, "HEAD /pkg/b").headers["Content-Length"], "6")
        refusal = request(stream, "PUT /pkg/c", body=b"data")
        self.assertEqual(refusal.status, 403)
        self.assertIn(b"--allow 'PUT a.mock.test/pkg/c'", refusal.body)
        self.assertEqual((self.web.paths(), self.web.connections),
                         (["/pkg/a?token=1", "/pkg/b"], 1))
        self.assertEqual(self.running.event("request").path, "/pkg/a")

    def test_pipelined_requests_are_judged_and_answered_in_order(self):
        stream = self.running.connect_tls()
        stream.sendall(b"".join(b"GET %s HTTP/1.1\r\nHost: a.mock.test\r\n\r\n" % path
                                for path in (b"/pkg/1", b"/pkg/2", b"/other", b"/pkg/3")))
        statuses = [part[:3] for part in read_all(stream).split(b"HTTP/1.1 ")[1:]]
        self.assertEqual(statuses, [b"200", b"200", b"403"])
        self.assertEqual(self.web.paths(), ["/pkg/1", "/pkg/2"])

    def test_the_server_gets_the_path_that_was_matched(self):
        for path in ("/other/../pkg/./%61", "https://a.mock.test/pkg/@s%2fn"):
            self.assertEqual(self.ask(f"GET {path}").status, 200)
        self.assertEqual(self.web.paths(), ["/pkg/a", "/pkg/@s%2Fn"])

    def test_no_spelling_leaves_the_allowed_paths_and_nothing_is_dialled(self):
        for path in ("/pkg/../x", "/pkg/%2e%2E/x", "/pkg/..%2fx", "/pkg/..;/x", "/pkg/..\\x",
                     "/pkg/%252e%252e/x", "/pkg/%00", "/pkg/%zz", "/pkgx", "/x?/pkg/a", "/x#/pkg/a",
                     "/pkg/private/a", "/pkg//private/a", "/pkg/PRIVATE/a", "/pkg/private%2Fa",
                     "/pkg/private;x/a", "https://b.mock.test/pkg/a", "*"):
            self.assertIn(self.ask(f"GET {path}").status, (400, 403), path)
        self.assertEqual(self.web.connections, 0)

    def test_the_three_names_must_agree(self):
        self.assertIn(b"another host", self.ask("GET /pkg/a", host="b.mock.test").body)
        self.assertIn(b"another port", self.ask("GET /pkg/a", host="a.mock.test:444").body)
        self.assertEqual(self.ask("GET /pkg/a", "Host: b.mock.test").status, 400)
        self.assertRaises(ssl.SSLError, self.running.connect_tls, name="b.mock.test")
        self.running.event("refused", "TLS hello names another host")
        self.assertEqual(self.web.connections, 0)

    def test_ambiguous_requests_are_refused(self):
        framings = "Content-Length: 4", "Transfer-Encoding: chunked"
        self.assertEqual(self.ask("POST /upload/a", *framings).status, 400)
        self.assertEqual(self.ask("GET /pkg/a", body=b"PUT /x HTTP/1.1\r\n\r\n").status, 403)
        self.assertEqual(self.ask("GET /pkg/a", "X-HTTP-Method-Override: PUT").status, 403)
        self.assertEqual(self.ask("CONNECT b.mock.test:443").status, 403)
        self.assertEqual(self.web.connections, 0)

    def test_a_chunked_upload_is_framed_anew(self):
        stream = self.running.connect_tls()
        stream.sendall(b"POST /upload/a HTTP/1.1\r\nHost: a.mock.test\r\nEmpty:\r\n"
                       b"Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.assertIn(b"100 Continue", read_until(stream))
        data = os.urandom(3 << 20)
        stream.sendall(b"1;x=y\r\na\r\n" + chunk(data) + b"0\r\nAuthorization: late\r\n\r\n")
        self.assertEqual(read_response(stream).status, 200)
        self.assertEqual(request(stream, "GET /pkg/b").status, 200)
        self.assertEqual(self.web.requests[0].body, b"a" + data)
        self.assertEqual(self.web.requests[0].headers["Empty"], "")

    def test_a_refused_upload_still_gets_its_explanation(self):
        self.assertEqual(self.ask("PUT /pkg/a", body=bytes(8 << 20)).status, 403)

    def test_no_switch_to_http2_is_offered(self):
        stream = self.running.connect_tls()
        request(stream, "GET /pkg/a", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c")
        self.assertIsNone(self.web.requests[0].headers["Upgrade"])
        self.assertEqual(request(stream, "GET /other").status, 403)

    def test_a_websocket_that_the_server_declines_leaves_requests_judged(self):
        stream = self.running.connect_tls()
        request(stream, "GET /pkg/a", "Connection: Upgrade", "Upgrade: websocket")
        self.assertEqual(request(stream, "GET /other").status, 403)

    def test_the_servers_certificate_is_verified(self):
        distrusting = self.proxy(("option", "authority"), allow("GET a.mock.test"))
        misnamed = self.inspecting_proxy(allow("GET wrong.test"), fixed=["wrong.test"])
        for proxy, host in ((distrusting, "a.mock.test"), (misnamed, "wrong.test")):
            response = request(proxy.connect_tls(host), host=host)
            self.assertEqual(response.status, 502)
            self.assertIn(b"certificate is not trusted", response.body)
        self.assertEqual(self.web.requests, [])

    def test_each_run_has_its_own_authority_and_hands_over_no_key(self):
        other = self.inspecting_proxy().first.path
        self.assertNotEqual(other, self.running.first.path)
        self.assertEqual(other.count("-----BEGIN"), other.count("-----BEGIN CERTIFICATE"))


class SecretCase(ProxyCase):
    def setUp(self):
        self.running = self.inspecting_proxy(
            allow("a.mock.test"), allow("GET b.mock.test"), ("option", "log"),
            ("secret", "TOKEN", PLACEHOLDER, SECRET), ("secret-host", "TOKEN", "a.mock.test"),
            ("secret", "OTHER", "placeholder_two", "other-made-up-token"),
            ("secret-host", "OTHER", "c.mock.test"))

    def ask(self, *arguments, **options):
        return request(self.running.connect_tls(), *arguments, **options)


class Secrets(SecretCase):
    def setUp(self):
        super().setUp()
        self.web = Web(self, 443, tls=True)

    def test_it_goes_into_the_authentication_header_in_each_form(self):
        for sent, arrived in (
                (BEARER, f"Authorization: Bearer {SECRET}"),
                (f"x-api-key: {PLACEHOLDER}", f"x-api-key: {SECRET}"),
                (basic(f"git:{PLACEHOLDER}"), basic(f"git:{SECRET}")),
                (basic(f"{PLACEHOLDER}:"), basic(f"{SECRET}:"))):
            self.assertEqual(self.ask("GET /", sent).status, 200)
            self.assertIn(arrived, str(self.web.requests[-1].headers))

    def test_it_goes_nowhere_else(self):
        self.ask(f"POST /{PLACEHOLDER}?q={PLACEHOLDER}", f"User-Agent: {PLACEHOLDER}",
                 body=PLACEHOLDER.encode())
        request(self.running.connect_tls("b.mock.test"), "GET /", BEARER, host="b.mock.test")
        self.assertEqual(len(self.web.requests), 2)
        for arrived in self.web.requests:
            self.assertNotIn(SECRET, f"{arrived.path} {arrived.headers} {arrived.body}")

    def test_it_is_never_sent_without_tls(self):
        plain = Web(self, 80)
        response = request(self.running.connect("a.mock.test", 80), "GET /", BEARER)
        self.assertIn(b"only over TLS", response.body)
        self.assertEqual(plain.connections, 0)

    def test_any_other_credential_is_refused(self):
        for headers in (
                ["Authorization: Bearer theirs"], ["Authorization: Bearer placeholder_two"],
                [f"{BEARER}x"], [f"{BEARER}, Bearer theirs"], [BEARER, "X-Api-Key: theirs"],
                [BEARER, "Authorization: token theirs"], [BEARER, f"X-Api-Key: {PLACEHOLDER}"],
                ["X_Api_Key: theirs"], ["Cookie: session=theirs"], ["Job-Token: theirs"],
                [f"X-Other-Token: {PLACEHOLDER}"], [basic(f"{PLACEHOLDER}:theirs")],
                [basic(f"{'t' * 40}:{PLACEHOLDER}")], [basic("user:theirs")]):
            response = self.ask("POST /", *headers)
            self.assertEqual(response.status, 403, headers)
            self.assertNotIn(b"theirs", response.body)
        for query in ("access_token=theirs", "a=b&access%5Ftoken=theirs"):
            self.assertEqual(self.ask(f"POST /?{query}").status, 403)
        self.assertEqual(self.web.connections, 0)
        self.assertNotIn("theirs", str(self.running.events))

    def test_an_echo_is_scrubbed(self):
        for header in (BEARER, *(basic(f"{user}:{PLACEHOLDER}") for user in ("a", "ab", "abc"))):
            response = self.ask("GET /echo", header, "Range: bytes=0-3", "Accept-Encoding: gzip")
            arrived = self.web.requests[-1].headers
            self.assertEqual((arrived["Range"], arrived["Accept-Encoding"]), (None, "identity"))
            self.assertIsNone(response.headers["Set-Cookie"])
            for text in (response.headers["X-Echo"], response.body.decode()):
                self.assertIn("*" * len(SECRET), text)
                self.assertNotIn(arrived["Authorization"][-20:-8], text)
        self.assertNotIn(SECRET, str(self.running.events))

    def test_events_flow_as_they_come(self):
        stream = self.running.connect_tls()
        stream.sendall(b"GET /events HTTP/1.1\r\nHost: a.mock.test\r\n\r\n")
        self.assertIn(b"data: one", read_until(stream, b"one\n\n"))
        self.web.released.set()
        self.assertIn(b"data: two", read_until(stream, b"0\r\n\r\n"))


class Responses(SecretCase):
    HEAD = b"HTTP/1.1 200 OK\r\n"

    def respond(self, *parts, then=lambda client: None):
        def serve(client):
            read_until(client)
            for part in parts:
                client.sendall(part)
            then(client)
        Server(self, serve, 443, tls=True)

    def raw(self):
        stream = self.running.connect_tls()
        stream.sendall(b"GET / HTTP/1.1\r\nHost: a.mock.test\r\n\r\n")
        return stream

    def test_a_secret_is_found_across_chunks(self):
        body = f"<{SECRET}> made".encode()
        self.respond(self.HEAD + b"Transfer-Encoding: chunked\r\n\r\n",
                     *(chunk(bytes([byte])) for byte in body),
                     b"0\r\nTrailing: %s\r\n\r\n" % SECRET.encode())
        self.assertEqual(self.ask().body, b"<%s> made" % (b"*" * len(SECRET)))

    def test_a_long_part_is_found_in_a_header_and_across_chunks(self):
        part = SECRET[5:19].encode()
        self.respond(self.HEAD + b"X-Key: ...%s...\r\nTransfer-Encoding: chunked\r\n\r\n" % part,
                     chunk(b"<" + part[:6]), chunk(part[6:13]), chunk(part[13:] + b">"), b"0\r\n\r\n")
        response, stars = self.ask(), "*" * len(part)
        self.assertEqual((response.headers["X-Key"], response.body.decode()),
                         (f"...{stars}...", f"<{stars}>"))

    def test_a_compressed_response_is_not_passed_on(self):
        body = gzip.compress(SECRET.encode())
        self.respond(self.HEAD + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(body),
                     body)
        response = self.ask()
        self.assertEqual(response.status, 502)
        self.assertNotIn(body, response.body)

    def test_no_part_of_a_secret_follows_an_error(self):
        self.respond(self.HEAD + b"Transfer-Encoding: chunked\r\n\r\n",
                     chunk(b"before " + SECRET[:-1].encode()), b"junk %s\r\n" % SECRET.encode())
        self.assertNotIn(b"made", read_all(self.raw()))

    def test_nor_a_reset(self):
        seen = threading.Event()
        self.respond(self.HEAD + b"\r\nbefore " + SECRET[:-1].encode(),
                     then=lambda client: (seen.wait(), reset(client)))
        stream = self.raw()
        self.assertIn(b"before ", read_until(stream, b"before "))
        seen.set()
        self.assertNotIn(b"made", read_all(stream))

    def test_a_malformed_response_is_not_passed_on(self):
        self.respond(SECRET.encode() + b"\r\n\r\n")
        response = self.ask()
        self.assertEqual(response.status, 502)
        self.assertNotIn(SECRET.encode(), response.body)

    def test_a_body_may_run_to_the_close(self):
        self.respond(b"HTTP/1.0 200 OK\r\n\r\n", b"ends in m")
        self.assertEqual(self.ask().body, b"ends in m")

    def test_not_modified_has_no_body_whatever_its_length(self):
        self.respond(b"HTTP/1.1 304 Not Modified\r\nContent-Length: 10\r\n\r\n",
                     then=lambda client: (read_until(client), client.sendall(self.HEAD + b"\r\nok")))
        stream = self.running.connect_tls()
        self.assertEqual(request(stream).status, 304)
        self.assertEqual(request(stream).body, b"ok")

    def test_a_switch_that_was_not_asked_for_is_refused(self):
        self.respond(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n")
        self.assertEqual(self.ask().status, 502)

    def test_a_secret_is_found_across_websocket_fragments(self):
        secret = SECRET.encode()
        self.respond(b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
                     frame(b"<" + secret[:9], 0x01), frame(secret, 0x89),
                     frame(secret[9:] + b">", 0x80), frame(b"made"), then=read_all)
        stream = self.running.connect_tls()
        stream.sendall(UPGRADE)
        read_until(stream)
        stars = b"*" * len(secret)
        self.assertEqual(read_until(stream, frame(b"made")),
                         frame(b"<", 0x01) + frame(stars, 0x89) + frame(stars + b">", 0x80)
                         + frame(b"made"))
