"""crowd.py PORT COUNT: opens that many connections to server.py, and reads an answer from each."""

import resource
import socket
import sys


def main(port: int, count: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    clients = [socket.socket() for _ in range(count)]
    for client in clients:
        client.setblocking(False)
        client.connect_ex(("127.0.0.1", port))
    for client in clients:
        client.settimeout(60)
        client.sendall(b"GET /crowd/%d HTTP/1.0\r\n\r\n" % count)
    answers = [client.makefile("rb").read() for client in clients]
    print(sum(answer.endswith(b"\r\n\r\nall here") for answer in answers), "complete")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
