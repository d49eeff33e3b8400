"""The proxy alone: its channel, whom it dials, and how streams end."""

import errno
import os
import resource
import socket
import ssl
import threading
from pathlib import Path

from harness import wait_until
from network_mocks import (OWN_ADDRESS, PATIENCE, PRIVATE_ADDRESS, PUBLIC_ADDRESS, Resolver, Server,
                           Web, echo, isolate, read_all, read_until, reset)
from proxy_sentry import (CONNECT, CONNECTED, INCOMING, MESSAGE, RESET, ProxyCase, allow, deny,
                          request)

DENIED = errno.ENETUNREACH


def setUpModule():
    isolate()


def client_hello(name):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.wrap_bio(incoming, outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        pass
    return outgoing.read()


class Streams(ProxyCase):
    def serving(self, serve):
        Server(self, serve, 5432)
        return self.proxy(allow("a.mock.test:5432", "t"))

    def test_the_sentry_gets_a_unix_socket_that_carries_any_bytes(self):
        stream = self.serving(echo).connect("a.mock.test", 5432)
        self.assertEqual(stream.family, socket.AF_UNIX)
        data = b"\0" + os.urandom(4 << 20)

        def send():
            stream.sendall(data)
            stream.shutdown(socket.SHUT_WR)
        threading.Thread(target=send).start()
        self.assertEqual(read_all(stream), data)

    def test_the_server_may_speak_first_and_listen_after_its_fin(self):
        heard = []

        def serve(client):
            client.sendall(b"banner")
            client.shutdown(socket.SHUT_WR)
            heard.append(read_all(client))
        stream = self.serving(serve).connect("a.mock.test", 5432)
        self.assertEqual(read_all(stream), b"banner")
        stream.sendall(b"late")
        stream.close()
        self.assertEqual(wait_until(lambda: heard, "the server has heard"), [b"late"])

    def test_a_reset_by_the_server_is_announced_before_the_stream_ends(self):
        proxy = self.serving(lambda client: (client.recv(1), reset(client)))
        answer = proxy.answer("a.mock.test", 5432)
        answer.stream.sendall(b"x")
        self.assertEqual(read_all(answer.stream), b"")
        proxy.channel.setblocking(False)
        self.assertEqual(proxy.receive()[:2], (answer.identifier, RESET))

    def test_a_reset_by_the_guest_reaches_the_server(self):
        outcomes = []

        def serve(client):
            client.sendall(b"x")
            try:
                outcomes.append(client.recv(1))
            except ConnectionResetError:
                outcomes.append("reset")
        proxy = self.serving(serve)
        answer = proxy.answer("a.mock.test", 5432)
        answer.stream.recv(1)
        proxy.send(RESET, answer.identifier)
        answer.stream.close()
        self.assertEqual(wait_until(lambda: outcomes, "the server knows"), ["reset"])

    def test_an_upload_is_delivered_after_the_sentry_has_gone(self):
        heard = []
        proxy = self.serving(lambda client: heard.append(len(read_all(client))))
        stream = proxy.connect("a.mock.test", 5432)
        stream.sendall(bytes(1 << 20))
        stream.close()
        proxy.channel.close()
        self.assertEqual(proxy.wait(), 0)
        self.assertEqual(wait_until(lambda: heard, "the server has heard"), [1 << 20])

    def test_a_guest_that_does_not_read_holds_the_server_back_and_nobody_else(self):
        sent = []

        def flood(client):
            client.settimeout(0.5)
            total = 0
            try:
                while total < 1 << 28:
                    total += client.send(bytes(1 << 20))
            except TimeoutError:
                pass
            sent.append(total)
        Server(self, echo, 7)
        Server(self, flood, 5432)
        proxy = self.proxy(allow("localhost:5432", "t"), allow("localhost:7", "t"))
        proxy.connect("localhost", 5432)
        self.assertLess(wait_until(lambda: sent, "the server is held back")[0], 1 << 26)
        other = proxy.connect("localhost", 7)
        other.sendall(b"x")
        self.assertEqual(other.recv(1), b"x")

    def test_a_thousand_connections_at_once_all_complete_and_leave_nothing_behind(self):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        proxy = self.serving(echo)
        streams = [proxy.connect("a.mock.test", 5432) for _ in range(1000)]
        for number, stream in enumerate(streams):
            stream.sendall(b"%d" % number)
            stream.shutdown(socket.SHUT_WR)
        self.assertEqual([int(read_all(stream)) for stream in streams], list(range(1000)))
        status = Path(f"/proc/{proxy.pid}/status")
        wait_until(lambda: "Threads:\t1\n" in status.read_text(), "every thread has ended")

    def test_a_closed_port_is_refused_as_it_is_outside(self):
        answer = self.proxy(allow("localhost:9", "t")).answer("127.0.0.1", 9)
        self.assertEqual((answer.error, answer.stream), (errno.ECONNREFUSED, None))

    def test_a_published_port_is_on_loopback_only(self):
        proxy = self.proxy(("publish", 8080, 3000))
        with socket.create_connection(("127.0.0.1", 8080), PATIENCE) as client:
            incoming = proxy.receive()
            self.assertEqual((incoming.kind, incoming.port), (INCOMING, 3000))
            incoming.stream.sendall(b"hello")
            self.assertEqual(client.recv(5), b"hello")
            proxy.send(RESET, incoming.identifier)
            self.assertRaises(ConnectionResetError, client.recv, 1)
        self.assertRaises(ConnectionRefusedError, socket.create_connection, (OWN_ADDRESS, 8080))

    def test_a_port_in_use_cannot_be_published(self):
        Server(self, echo, 8080)
        first = self.proxy(("publish", 8080, 3000)).first
        self.assertEqual(first.kind, "fatal")
        self.assertIn("port 8080: Address already in use", first.reason)


class Distrust(ProxyCase):
    def test_malformed_messages_are_reported_and_change_nothing(self):
        Server(self, echo, 7)
        proxy = self.proxy(allow("a.mock.test:7", "t"))
        for packet in (b"x", bytes(MESSAGE.size), bytes(5000)):
            proxy.channel.send(packet)
        proxy.send(CONNECTED, 1)
        proxy.send(RESET, 999)
        proxy.event("refused", "malformed message")
        proxy.channel.send(MESSAGE.pack(77, CONNECT, 0, 7, 65535, b"a.mock.test"))
        self.assertEqual(proxy.receive()[:3], (77, CONNECTED, DENIED))
        proxy.connect("a.mock.test", 7)

    def test_odd_names_are_refused_without_a_lookup(self):
        resolver = Resolver(self, {})
        proxy = self.proxy(allow("*.mock.test:7", "tp"))
        for name in (b"other.test\0.mock.test", b"a b.mock.test", b"a..mock.test", b"", b"\xff",
                     b"a.mock.test\r\n", b"a" * 64 + b".mock.test", b"x%2e.mock.test"):
            self.assertEqual(proxy.answer(name, 7).error, DENIED, name)
        proxy.event("refused", "malformed")
        self.assertEqual(resolver.queries, [])

    def test_it_runs_under_its_filter(self):
        status = Path(f"/proc/{self.proxy().pid}/status").read_text()
        self.assertIn("NoNewPrivs:\t1\nSeccomp:\t2\n", status)

    def test_it_does_not_start_with_no_wall_around_its_files(self):
        bare = [("option", "no-landlock"), ("option", "no-namespaces")]
        self.assertIn("--dangerously-single-wall", self.proxy(*bare).first.reason)
        self.assertEqual(self.proxy(*bare, ("option", "single-wall")).first.kind, "ready")


class Addresses(ProxyCase):
    options = ()

    def setUp(self):
        self.server = Server(self, echo, 7)
        self.resolver = Resolver(self, {
            "public.mock.test": [PUBLIC_ADDRESS], "private.mock.test": [PRIVATE_ADDRESS],
            "own.mock.test": [OWN_ADDRESS], "loop.mock.test": ["127.0.0.1"],
            "loop2.mock.test": ["127.8.8.8"], "loop6.mock.test": ["::1"],
            "mapped.mock.test": ["::ffff:127.0.0.1"], "zero.mock.test": ["0.0.0.0"],
            "mixed.mock.test": ["127.0.0.1", PUBLIC_ADDRESS], "secret.mock.test": [PUBLIC_ADDRESS]})

    def resolving(self, *records):
        return self.proxy(*records, *self.options, fixed=())

    def test_an_allowed_name_is_looked_up_once_in_its_one_spelling(self):
        self.resolving(allow("public.mock.test:7", "t")).connect("PUBLIC.Mock.test.", 7)
        self.assertEqual(sorted(self.resolver.queries),
                         [("public.mock.test", 1), ("public.mock.test", 28)])

    def test_a_denied_name_is_never_looked_up(self):
        proxy = self.resolving(allow("*.mock.test:7", "tp"), deny("secret.mock.test"),
                               ("option", "log"))
        for host, port in (("data.other.test", 7), ("secret.mock.test", 7), ("mock.test", 7),
                           ("public.mock.test", 8), ("xmock.test", 7), (PUBLIC_ADDRESS, 7)):
            self.assertEqual(proxy.answer(host, port).error, DENIED, host)
        proxy.event("refused", "the deny rule 'secret.mock.test'")
        self.assertEqual((self.resolver.queries, self.server.connections), ([], 0))

    def test_a_name_may_not_lead_to_this_machine(self):
        names = [f"{name}.mock.test" for name in ("own", "loop", "loop2", "loop6", "mapped", "zero")]
        proxy = self.resolving(*(allow(f"{name}:7", "t") for name in names))
        for name in names:
            self.assertEqual(proxy.answer(name, 7).error, DENIED, name)
        proxy.event("refused", "this machine's own address")
        self.assertEqual(self.server.connections, 0)

    def test_unless_a_rule_names_that_address(self):
        proxy = self.resolving(allow("*.mock.test:7", "tp"), allow("localhost:7", "t"),
                               allow(f"{OWN_ADDRESS}:7", "t"))
        for name in ("loop.mock.test", "own.mock.test", OWN_ADDRESS):
            proxy.connect(name, 7)

    def test_only_the_permitted_ones_of_several_addresses_are_dialled(self):
        Server(self, lambda client: client.sendall(client.getsockname()[0].encode()), 8)
        stream = self.resolving(allow("mixed.mock.test:8", "t")).connect("mixed.mock.test", 8)
        self.assertEqual(read_all(stream).decode(), PUBLIC_ADDRESS)

    def test_a_private_address_needs_its_name_in_full(self):
        proxy = self.resolving(allow("*.mock.test:7", "tp"))
        proxy.connect("public.mock.test", 7)
        self.assertEqual(proxy.answer("private.mock.test", 7).error, DENIED)
        self.resolving(allow("private.mock.test:7", "t")).connect("private.mock.test", 7)

    def test_a_denied_address_is_not_reached_by_a_name(self):
        proxy = self.resolving(allow("public.mock.test:7", "t"), deny(PUBLIC_ADDRESS))
        self.assertEqual(proxy.answer("public.mock.test", 7).error, DENIED)

    def test_a_silent_lookup_holds_up_nobody(self):
        proxy = self.resolving(allow("*.mock.test:7", "tp"))
        proxy.ask("silent.mock.test", 7)
        wait_until(lambda: self.resolver.queries, "the lookup is under way")
        second = proxy.ask("public.mock.test", 7)
        self.assertEqual(proxy.receive()[:3], (second, CONNECTED, 0))

    def test_an_unknown_name_fails_with_its_reason(self):
        proxy = self.resolving(allow("*.mock.test:7", "tp"))
        self.assertEqual(proxy.answer("none.mock.test", 7).error, errno.EHOSTUNREACH)
        proxy.event("failed", "cannot resolve none.mock.test")

    def test_with_no_descriptors_left_it_denies_and_then_recovers(self):
        proxy = self.resolving(allow("public.mock.test:7", "t"))
        limits = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        self.assertIsNone(proxy.answer("public.mock.test", 7).stream)
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, limits)
        proxy.connect("public.mock.test", 7)


class AddressesWithoutLandlock(Addresses):
    options = (("option", "no-landlock"),)


class PassingThrough(ProxyCase):
    def setUp(self):
        self.heard = []
        Server(self, lambda client: self.heard.append(client.recv(1 << 16)), 443)

    def test_tls_is_the_servers_own(self):
        Web(self, 8443, tls=True)
        stream = self.proxy(allow("a.mock.test:8443", "t")).connect_tls(port=8443)
        self.assertEqual(request(stream).body, b"hello\n")

    def test_a_hello_in_pieces_is_put_together(self):
        stream = self.proxy(allow("a.mock.test")).connect("a.mock.test", 443)
        hello = client_hello("A.mock.test")
        for byte in hello:
            stream.send(bytes([byte]))
        self.assertEqual(wait_until(lambda: self.heard, "the hello arrives"), [hello])

    def test_a_wrong_hello_never_reaches_the_server(self):
        proxy = self.proxy(allow("a.mock.test"), allow("b.mock.test:443", "t"))
        for host, hello, reason in (
                ("a.mock.test", client_hello("other.test"), "another host, other.test"),
                ("b.mock.test", client_hello("third.test"), "another host, third.test"),
                ("a.mock.test", client_hello(None), "names no host"),
                ("a.mock.test", b"\x16\x03\x01\x00\x08\x01\x00\x00\x04junk", "hello is malformed")):
            stream = proxy.connect(host, 443)
            stream.sendall(hello)
            self.assertEqual(read_all(stream), b"")
            proxy.event("refused", reason)
        self.assertFalse(any(self.heard))

    def test_the_web_ports_carry_no_other_protocol(self):
        stream = self.proxy(allow("a.mock.test")).connect("a.mock.test", 443)
        stream.sendall(b"SSH-2.0-client\r\n")
        self.assertIn(b"400 Bad Request", read_until(stream))
        self.assertFalse(any(self.heard))

    def test_plain_http_must_name_its_host_in_every_request(self):
        web = Web(self, 80)
        stream = self.proxy(allow("a.mock.test")).connect("a.mock.test", 80)
        self.assertEqual(request(stream, "GET /a/../%7e", host="A.mock.test.:80").status, 200)
        self.assertEqual(request(stream, "GET /second", host="b.mock.test").status, 403)
        self.assertEqual(web.paths(), ["/a/../%7e"])
