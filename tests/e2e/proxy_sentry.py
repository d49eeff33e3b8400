"""Plays interpose and the sentry to a real interpose-proxy: see proxy_launch.h, proxy_channel.h."""

import fcntl
import http.client
import itertools
import os
import signal
import socket
import ssl
import struct
import threading
import unittest
from collections import namedtuple

from harness import BUILD, wait_until
from network_mocks import PATIENCE, certificates

MESSAGE = struct.Struct("QIiHH260s")
CONNECT, CONNECTED, INCOMING, RESET = 1, 2, 3, 4
EVENT = struct.Struct("IH256s24s512s")
EVENT_KINDS = [None, "ready", "fatal", "connection", "incoming", "request", "unlisted", "refused",
               "failed"]

Event = namedtuple("Event", "kind port host method reason path")
Message = namedtuple("Message", "identifier kind error port stream")
Response = namedtuple("Response", "status headers body")


def allow(rule, flags=""):
    return ("rule", "allow", rule, flags, rule)


def deny(rule):
    return ("rule", "deny", rule, "", rule)


def read_response(stream, method="GET"):
    response = http.client.HTTPResponse(stream, method=method)
    response.begin()
    with response:
        return Response(response.status, response.headers, response.read())


def request(stream, line="GET /", *headers, host="a.mock.test", body=b""):
    lines = [f"{line} HTTP/1.1", f"Host: {host}", *headers]
    if body:
        lines.append(f"Content-Length: {len(body)}")
    stream.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return read_response(stream, line.split()[0])


class Proxy:
    def __init__(self, test, records):
        self.test, self.identifiers = test, itertools.count(1)
        self.channel, channel = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.reports, reports = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.channel.settimeout(PATIENCE)
        with channel, reports, open(os.memfd_create("records"), "wb", 0) as file:
            for record in records:
                file.write(bytes([len(record) - 1]) + "".join(f"{f}\0" for f in record).encode())
            copies = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10)
                      for end in (file, reports, channel)]
        self.pid = os.posix_spawn(
            BUILD / "libexec/interpose/interpose-proxy", ["interpose-proxy"], {},
            file_actions=[(os.POSIX_SPAWN_DUP2, copy, 3 + i) for i, copy in enumerate(copies)])
        for copy in copies:
            os.close(copy)
        self.status, self.events = None, []
        self.first = self.receive_event()
        self.listener = threading.Thread(
            target=lambda: self.events.extend(iter(self.receive_event, None)))
        self.listener.start()
        test.addCleanup(self.stop)

    def receive_event(self):
        if not (packet := self.reports.recv(1 << 14)):
            return None
        kind, port, *texts = EVENT.unpack_from(packet)
        return Event(EVENT_KINDS[kind], port,
                     *(text.split(b"\0")[0].decode() for text in [*texts, packet[EVENT.size:]]))

    def wait(self):
        """The exit status, once the proxy has ended."""
        self.listener.join(PATIENCE)
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status

    def stop(self):
        self.reports.shutdown(socket.SHUT_RDWR)
        self.channel.close()
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
            self.test.assertEqual(self.status, int(self.first.kind == "fatal"))
        self.listener.join()
        self.reports.close()

    def event(self, kind, reason=""):
        """Waits for such an event."""
        return wait_until(lambda: next(
            (e for e in self.events if e.kind == kind and reason in e.reason), None),
            f"{kind} {reason!r} is reported", 10)

    def send(self, kind, identifier, host=b"", port=0):
        self.channel.send(MESSAGE.pack(identifier, kind, 0, port, len(host), host))

    def ask(self, host, port):
        identifier = next(self.identifiers)
        self.send(CONNECT, identifier, host if isinstance(host, bytes) else host.encode(), port)
        return identifier

    def receive(self):
        packet, descriptors, _, _ = socket.recv_fds(self.channel, MESSAGE.size, 1)
        stream = socket.socket(fileno=descriptors[0]) if descriptors else None
        if stream:
            stream.settimeout(PATIENCE)
            self.test.addCleanup(stream.close)
        return Message(*MESSAGE.unpack(packet)[:4], stream)

    def answer(self, host, port):
        identifier = self.ask(host, port)
        while (message := self.receive())[:2] != (identifier, CONNECTED):
            pass
        return message

    def connect(self, host, port):
        message = self.answer(host, port)
        self.test.assertEqual(message.error, 0, self.events)
        return message.stream

    def connect_tls(self, host="a.mock.test", port=443, name=None):
        """Trusts the run's CA if there is one, and otherwise the mocks'."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        context.load_verify_locations(
            cadata=self.first.path or certificates().authority.read_text())
        stream = context.wrap_socket(self.connect(host, port), server_hostname=name or host)
        self.test.addCleanup(stream.close)
        return stream


class ProxyCase(unittest.TestCase):
    def proxy(self, *records, fixed=("a.mock.test", "b.mock.test")):
        return Proxy(self, [*records, *(("add-host", name, "127.0.0.1") for name in fixed)])

    def inspecting_proxy(self, *records, **options):
        trusted = ("trusted", certificates().authority.read_text())
        return self.proxy(("option", "authority"), trusted, *records, **options)
