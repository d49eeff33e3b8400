"""The servers that the network tests talk to, and a private network to run them in.

A test module calls isolate() from setUpModule. From then on its process and all that it starts have
a loopback and no other network, so even a test of a broken guard reaches nothing but these mocks.
"""

import atexit
import base64
import contextlib
import ctypes
import fcntl
import functools
import hashlib
import http.server
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
import unittest
from collections import namedtuple
from pathlib import Path

from harness import public_directory, remove_tree

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1
RTM_NEWROUTE, RT_TABLE_LOCAL, RT_SCOPE_HOST, RTN_LOCAL = 24, 255, 254, 2
PATIENCE = 30

# All three are served by the private loopback. Only the first is an interface's address.
OWN_ADDRESS = "198.51.100.1"
PUBLIC_ADDRESS = "203.0.113.7"
PRIVATE_ADDRESS = "10.1.2.3"

CERTIFIED_NAMES = ["*.mock.test", "mock.test", "github.com", "api.github.com", "localhost",
                   "api.anthropic.com", "platform.claude.com", "api.openai.com"]


def route_to_loopback(address):
    """`ip route add local ADDRESS dev lo`"""
    route = struct.pack("8BI", socket.AF_INET, 32, 0, 0, RT_TABLE_LOCAL, 4, RT_SCOPE_HOST,
                        RTN_LOCAL, 0)
    route += struct.pack("HH4sHHI", 8, 1, socket.inet_aton(address), 8, 4, 1)
    create_and_confirm = 0x405
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as netlink:
        netlink.send(struct.pack("IHHII", 16 + len(route), RTM_NEWROUTE, create_and_confirm, 1, 0)
                     + route)
        if error := struct.unpack_from("i", netlink.recv(1024), 16)[0]:
            raise OSError(-error, os.strerror(-error))


def configure_loopback():
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        fcntl.ioctl(control, SIOCSIFADDR, struct.pack(
            "16sHH4s16x", b"lo:1", socket.AF_INET, 0, socket.inet_aton(OWN_ADDRESS)))
    route_to_loopback(PUBLIC_ADDRESS)
    route_to_loopback(PRIVATE_ADDRESS)


@functools.cache
def scratch():
    path = public_directory()
    atexit.register(remove_tree, path)
    return path


@functools.cache
def isolate():
    """Moves this process, which must have one thread, to a network of its own."""
    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNET | CLONE_NEWNS | (CLONE_NEWUSER if user else 0)) != 0:
        raise unittest.SkipTest("needs a network namespace: " + os.strerror(ctypes.get_errno()))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    settings = scratch() / "resolv.conf"
    settings.write_text("nameserver 127.0.0.1\nsearch .\noptions timeout:20 attempts:1\n")
    if (libc.mount(None, b"/", None, MS_REC | MS_PRIVATE, None) != 0
            or libc.mount(bytes(settings), b"/etc/resolv.conf", None, MS_BIND, None) != 0):
        raise unittest.SkipTest("needs to mount: " + os.strerror(ctypes.get_errno()))
    configure_loopback()


Certificates = namedtuple("Certificates", "authority certificate key")


@functools.cache
def certificates():
    """The files of a CA that stands for a company's, and of a server that it certified."""
    files = Certificates(*(scratch() / f"{name}.pem" for name in Certificates._fields))
    authority_key = scratch() / "authority-key.pem"
    common = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-days", "2"]
    names = ",".join(f"DNS:{name}" for name in CERTIFIED_NAMES)
    for arguments in (
            ["-subj", "/CN=Mock CA", "-keyout", authority_key, "-out", files.authority,
             "-addext", "keyUsage=critical,keyCertSign"],
            ["-subj", "/CN=Mock server", "-keyout", files.key, "-out", files.certificate,
             "-CA", files.authority, "-CAkey", authority_key,
             "-addext", f"subjectAltName={names},IP:127.0.0.1",
             "-addext", "basicConstraints=CA:FALSE"]):
        subprocess.run(common + arguments, check=True, capture_output=True)
    return files


@functools.cache
def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates().certificate, certificates().key)
    return context


class Running:
    """Serves on a thread until the test ends."""

    def start(self, test):
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        test.addCleanup(self.server_close)
        test.addCleanup(self.shutdown)


class Server(Running, socketserver.ThreadingTCPServer):
    """Calls serve(connection) for each client, on every address of the private network."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 2048

    def __init__(self, test, serve, port=0, tls=False):
        super().__init__(("", port), None)
        self.serve, self.tls, self.connections = serve, tls, 0
        self.start(test)

    def finish_request(self, request, client_address):
        self.connections += 1
        request.settimeout(PATIENCE)
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            if self.tls:
                request = server_context().wrap_socket(request, server_side=True)
            with request:
                self.serve(request)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def read_until(connection, end=b"\r\n\r\n"):
    """Reads no further than the end, or than the stream goes."""
    data = b""
    while not data.endswith(end) and (byte := connection.recv(1)):
        data += byte
    return data


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def echo(connection):
    while data := connection.recv(1 << 16):
        connection.sendall(data)


def frame(payload, first=0x81):
    """A WebSocket frame of fewer than 126 bytes, from a server."""
    return bytes([first, len(payload)]) + payload


Request = namedtuple("Request", "method path headers body")


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def reply(self, body=b"", status=200, headers=()):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer(self):
        self.body = self.read_body()
        target = self.requestline.split()[1]
        self.server.requests.append(Request(self.command, target, self.headers, self.body))
        self.server.respond(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer


class Web(Server):
    """A web server that keeps what it was asked. The last word of a path picks the response."""

    def __init__(self, test, port=0, tls=False):
        self.requests, self.released = [], threading.Event()
        super().__init__(test, lambda client: Handler(client, ("", 0), self), port, tls)

    def paths(self):
        return [request.path for request in self.requests]

    def respond(self, handler):
        word = handler.path.rsplit("/", 1)[-1]
        getattr(self, f"page_{word}", lambda _: handler.reply(b"hello\n"))(handler)

    def page_echo(self, handler):
        handler.reply(str(handler.headers).encode() + handler.body, headers=[
            ("X-Echo", handler.headers["Authorization"]), ("Set-Cookie", "seen=1")])

    def page_release(self, handler):
        self.released.set()
        handler.reply()

    def page_events(self, handler):
        """The second event follows only once the client has shown that it got the first."""
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
                            b"Transfer-Encoding: chunked\r\n\r\nb\r\ndata: one\n\n\r\n")
        if self.released.wait(PATIENCE):
            handler.wfile.write(b"b\r\ndata: two\n\n\r\n0\r\n\r\n")

    def page_socket(self, handler):
        """A WebSocket that sends each short message back."""
        key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        handler.wfile.write(
            b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n"
            % base64.b64encode(hashlib.sha1(key.encode()).digest()))
        handler.close_connection = True
        while len(head := handler.rfile.read(6)) == 6:
            masked = handler.rfile.read(head[1] & 0x7F)
            handler.wfile.write(frame(bytes(
                byte ^ head[2 + index % 4] for index, byte in enumerate(masked)), head[0]))


class GitHub(Web):
    """Serves the bare repositories under `root` to any token, and creates one when asked to."""

    def __init__(self, test, root):
        self.root, self.tokens, self.created = root, [], []
        super().__init__(test, 443, tls=True)

    def respond(self, handler):
        scheme, _, token = (handler.headers["Authorization"] or "").partition(" ")
        if not token:
            return handler.reply(status=401, headers=[("WWW-Authenticate", 'Basic realm="GitHub"')])
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        self.tokens.append(token)
        if handler.headers["Host"] == "github.com":
            return self.run_git(handler)
        if handler.command == "POST":
            self.created.append(handler.path)
        return handler.reply(b'{"token": "%s"}' % token.encode())

    def run_git(self, handler):
        path, _, query = handler.path.partition("?")
        output = subprocess.run(
            ["git", "-c", "safe.directory=*", "http-backend"], input=handler.body, check=False,
            capture_output=True, env={
                "PATH": os.defpath, "GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "user", "REQUEST_METHOD": handler.command, "PATH_INFO": path,
                "QUERY_STRING": query, "CONTENT_TYPE": handler.headers["Content-Type"] or "",
                "HTTP_CONTENT_ENCODING": handler.headers["Content-Encoding"] or "",
                "HTTP_GIT_PROTOCOL": handler.headers["Git-Protocol"] or ""}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        handler.reply(body, int(headers.pop("Status", "200")[:3]), headers.items())


class Resolver(Running, socketserver.UDPServer):
    """The private network's DNS server. It never answers for a name that starts with "silent"."""

    def __init__(self, test, addresses):
        super().__init__(("127.0.0.1", 53), None)
        self.addresses, self.queries = addresses, []
        self.start(test)

    def finish_request(self, request, client_address):
        packet, connection = request
        labels, end = [], 12
        while packet[end]:
            labels.append(packet[end + 1:end + 1 + packet[end]].decode())
            end += packet[end] + 1
        name, kind = ".".join(labels), int.from_bytes(packet[end + 1:end + 3], "big")
        self.queries.append((name, kind))
        if name.startswith("silent"):
            return
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        found = [socket.inet_pton(family, address) for address in self.addresses.get(name, [])
                 if (":" in address) == (family == socket.AF_INET6)]
        flags = 0x8180 if name in self.addresses else 0x8183
        connection.sendto(
            packet[:2] + struct.pack("!5H", flags, 1, len(found), 0, 0) + packet[12:end + 5]
            + b"".join(struct.pack("!3HIH", 0xC00C, kind, 1, 0, len(address)) + address
                       for address in found), client_address)

    def names(self):
        return {name for name, _ in self.queries}
