"""The web server of the network rows, on loopback. It runs on a thread of the benchmark itself.

/bytes/N sends N bytes. /crowd/N answers only once N such requests are waiting together.
"""

import contextlib
import functools
import resource
import socket
import threading

BLOCK = memoryview(bytes(1 << 20))


def head(length: int) -> bytes:
    return b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % length


def serve_one(client: socket.socket, waiting: list[socket.socket]) -> None:
    client.settimeout(60)
    with client.makefile("rb") as stream:
        _, kind, number = stream.readline().split()[1].split(b"/")
        while stream.readline().strip():
            pass
    count = int(number)
    if kind == b"bytes":
        with client:
            client.sendall(head(count))
            for sent in range(0, count, len(BLOCK)):
                client.sendall(BLOCK[:count - sent])
        return
    waiting.append(client)
    if len(waiting) >= count:
        while waiting:
            with waiting.pop() as member, contextlib.suppress(OSError):
                member.sendall(head(8) + b"all here")


def serve(listener: socket.socket) -> None:
    waiting: list[socket.socket] = []
    while True:
        # A client that fails is reported by its own row.
        with contextlib.suppress(OSError, ValueError, IndexError):
            serve_one(listener.accept()[0], waiting)


@functools.cache
def port() -> int:
    """Starts the server at the first call."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    threading.Thread(target=serve, args=(listener,), daemon=True).start()
    return int(listener.getsockname()[1])
