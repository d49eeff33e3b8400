"""Busy streams, which bypass the queues of the proxy and the netstack, and are read in the stub."""

import hashlib
import random
import re
import socket
import threading

from network_case import NetworkCase
from network_mocks import Server, reset

NAME, PORT = "a.mock.test", 7000
READ_ALL_BUT_A_LITTLE = """
client.recv(1_040_000, socket.MSG_WAITALL)
time.sleep(0.2)
left = 359_000
while left:
    left -= len(client.recv(min(left, 1000)))"""


class Downloads(NetworkCase):
    data = random.Random(1).randbytes(24 << 20)

    def download(self, serve, script):
        Server(self, serve, PORT)
        return self.python(f"""
import ctypes, fcntl, hashlib, random, select, termios, threading, time
client = socket.create_connection(("{NAME}", {PORT}))
digest = hashlib.sha256()
{script}
print(digest.hexdigest())""", flags=["--allow", f"{NAME}:{PORT}", "--allow", f"{NAME}:{PORT + 1}"])

    def arrives_whole(self, script):
        self.assertEqual(self.download(lambda client: client.sendall(self.data), script),
                         hashlib.sha256(self.data).hexdigest() + "\n")

    def test_any_mix_of_reads_gets_every_byte_in_order(self):
        self.arrives_whole("""
chance = random.Random(2)
while data := client.recv(chance.choice([1, 5000, 40000, 300000]), chance.choice([0, socket.MSG_WAITALL])):
    digest.update(data)
    if chance.random() < 0.03:
        time.sleep(0.02)""")

    def test_an_edge_follows_each_short_read(self):
        self.arrives_whole("""
epoll = select.epoll()
epoll.register(client, select.EPOLLIN | select.EPOLLRDHUP | select.EPOLLET)
client.setblocking(False)
data = None
while data != b"":
    (_, events), = epoll.poll(60)
    try:
        while data := client.recv(65536):
            digest.update(data)
            if len(data) < 65536 and not events & select.EPOLLRDHUP:
                break
    except BlockingIOError:
        pass""")

    def test_bytes_that_wait_can_be_peeked_at_counted_and_awaited(self):
        self.arrives_whole("""
def peek():
    assert len(client.recv(50000, socket.MSG_PEEK | socket.MSG_WAITALL)) == 50000
def count():
    while struct.unpack("i", fcntl.ioctl(client, termios.FIONREAD, bytes(4)))[0] < 50000:
        time.sleep(0.01)
def wait():
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 50000)
    assert select.select([client], [], [], 60)[0]
for look in (peek, count, wait):
    digest.update(client.recv(1 << 20, socket.MSG_WAITALL))
    look()
digest.update(client.makefile("rb").read())""")

    def test_nothing_that_comes_between_two_reads_loses_or_repeats_a_byte(self):
        self.arrives_whole("""
def in_a_child():
    reader, writer = os.pipe()
    if os.fork() == 0:
        os._exit(os.write(writer, client.recv(100, socket.MSG_WAITALL)) < 0)
    os.close(writer)
    os.wait()
    return open(reader, "rb").read()
def through_a_copy():
    with client.dup() as copy:
        return copy.recv(3000)
def after_a_fault():
    assert ctypes.CDLL(None).read(client.fileno(), ctypes.c_void_p(8), 100) == -1
    return b""
def after_a_peek():
    seen = client.recv(100, socket.MSG_PEEK)
    assert client.recv(len(seen)) == seen
    return seen
address, digests = client.getpeername(), set()
for step in (in_a_child, through_a_copy, after_a_fault, after_a_peek):
    with socket.create_connection(address) as client:
        watched = select.poll()
        watched.register(client, select.POLLIN | select.POLLPRI)
        digest = hashlib.sha256(client.recv(1 << 21, socket.MSG_WAITALL))
        time.sleep(0.05)
        for size in (4096, 1, 70000, 5):
            assert watched.poll() == [(client.fileno(), select.POLLIN)]
            digest.update(os.read(client.fileno(), size))
        digest.update(step())
        digest.update(client.makefile("rb").read())
        digests.add(digest.digest())
assert len(digests) == 1""")

    def test_threads_that_read_together_get_each_byte_once(self):
        output = self.download(lambda client: client.sendall(self.data), """
totals = []
def read():
    totals.append(sum(map(sum, iter(lambda: client.recv(3000), b""))))
threads = [threading.Thread(target=read) for _ in range(3)]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
print(sum(totals))""")
        self.assertEqual(int(output.split()[0]), sum(self.data))

    def test_most_reads_of_a_reader_that_lags_do_not_cross(self):
        Server(self, lambda client: client.sendall(self.data), PORT)
        result = self.allowing([f"{NAME}:{PORT}"], "/usr/bin/python3", "-c", f"""
import socket, time
client = socket.create_connection(("{NAME}", {PORT}))
for number, _ in enumerate(iter(lambda: client.recv(1000), b"")):
    if number % 500 == 0:
        time.sleep(0.02)""", flags=["--diagnostic", "statistics"])
        calls, crossings = re.search(r"(\d+) calls: .* (\d+) crossed", result.stderr).groups()
        self.assertLess(int(crossings), int(calls) / 2)

    def test_the_end_is_announced_to_a_reader_that_has_left_a_little(self):
        self.download(lambda client: client.sendall(self.data[:1_400_000]), f"""
epoll = select.epoll()
epoll.register(client, select.EPOLLRDHUP)
{READ_ALL_BUT_A_LITTLE}
assert epoll.poll(20)""")

    def test_new_bytes_are_an_edge_for_a_reader_that_has_left_a_little(self):
        asked = threading.Event()
        Server(self, lambda _: asked.set(), PORT + 1)
        self.download(lambda client: (client.sendall(self.data[:1_400_000]), asked.wait(),
                                      client.sendall(b"more"), client.recv(1)), f"""
epoll = select.epoll()
epoll.register(client, select.EPOLLIN | select.EPOLLET)
{READ_ALL_BUT_A_LITTLE}
epoll.poll(0)
socket.create_connection(("{NAME}", {PORT + 1}))
assert epoll.poll(20)""")

    def reset_during_a_pause(self, sent, pause):
        paused = threading.Event()
        Server(self, lambda _: paused.set(), PORT + 1)
        output = self.download(
            lambda client: (client.sendall(self.data[:sent]), paused.wait(), reset(client)), f"""
epoll = select.epoll()
epoll.register(client, select.EPOLLRDHUP)
data = client.recv(2 << 20, socket.MSG_WAITALL)
time.sleep(0.1)
data += client.recv(1000) + client.recv(1000)
socket.create_connection(("{NAME}", {PORT + 1}))
{pause}
try:
    while part := client.recv(1000):
        data += part
except ConnectionResetError:
    print(len(data))
digest.update(data)""")
        length, digest = output.split()
        self.assertEqual(digest, hashlib.sha256(self.data[:int(length)]).hexdigest())

    def test_a_reader_that_has_paused_is_told_of_a_reset(self):
        self.reset_during_a_pause(2_400_000, "assert epoll.poll(60)")

    def test_a_reader_that_is_far_behind_gets_what_came_before_a_reset_in_order(self):
        # With this much unread, the reset gets through only where the host grants large buffers.
        self.reset_during_a_pause(3_400_000, "epoll.poll(1)")

    def test_an_urgent_byte_does_not_stall_it(self):
        def serve(client):
            client.sendall(self.data)
            client.send(b"!", socket.MSG_OOB)
            client.sendall(b"after")
            client.recv(1)
        self.assertEqual(self.download(serve, f"""
client.settimeout(20)
digest.update(client.makefile("rb").read({len(self.data) + 5}))"""),
                         hashlib.sha256(self.data + b"after").hexdigest() + "\n")

    def test_a_reset_is_not_taken_for_the_end(self):
        output = self.download(lambda client: (client.sendall(self.data), reset(client)), """
try:
    while client.recv(1 << 20):
        pass
except ConnectionResetError:
    print("reset")""")
        self.assertEqual(output.split()[0], "reset")
