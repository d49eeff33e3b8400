"""Ordinary programs reach what is allowed, with no proxy variables and no set-up."""

import shutil
import socket
import subprocess
import urllib.request

from harness import wait_until
from network_case import NetworkCase
from network_mocks import PUBLIC_ADDRESS, Server, Web, echo, read_all, reset

URL = "https://a.mock.test/pkg"
FETCH = f"fetch('{URL}/node').then(r => r.text()).then(t => process.stdout.write(t))"
URLOPEN = f"import urllib.request as u; print(u.urlopen('{URL}/py').read().decode(), end='')"
EVENTS = f"""
const stream = (await fetch('{URL}/events')).body.pipeThrough(new TextDecoderStream());
for await (const text of stream) {{
  process.stdout.write(text);
  await fetch('{URL}/release');
}}
"""
WEBSOCKET = """
const socket = new WebSocket('wss://a.mock.test/pkg/socket');
socket.onopen = () => socket.send('there and back');
socket.onmessage = (message) => { console.log(message.data); process.exit(0); };
"""


class PassedThrough(NetworkCase):
    rule = "a.mock.test"
    issuer = "Mock CA"

    def setUp(self):
        super().setUp()
        self.web = Web(self, 443, tls=True)

    def output(self, *command):
        return self.allowing([self.rule], *command).stdout

    def test_curl(self):
        result = self.allowing([self.rule], "curl", "-fsSv", f"{URL}/curl")
        self.assertEqual(result.stdout, "hello\n")
        self.assertRegex(result.stderr, f"issuer: .*{self.issuer}")

    def test_node(self):
        self.assertEqual(self.output("node", "-e", FETCH), "hello\n")

    def test_python(self):
        self.assertEqual(self.output("/usr/bin/python3", "-c", URLOPEN), "hello\n")

    def test_a_program_with_an_empty_environment(self):
        self.assertEqual(self.output("env", "-i", "/usr/bin/curl", "-fsS", f"{URL}/a"), "hello\n")

    def test_server_sent_events_arrive_one_by_one(self):
        self.assertEqual(self.output("node", "--input-type=module", "-e", EVENTS),
                         "data: one\n\ndata: two\n\n")

    def test_a_websocket(self):
        self.assertEqual(self.output("node", "--experimental-websocket", "-e", WEBSOCKET),
                         "there and back\n")

    def test_a_large_body_goes_up_and_comes_down_unchanged(self):
        self.output("sh", "-ec", f"""
            head -c 8000000 /dev/urandom > up
            curl -fsS --data-binary @up {URL}/echo | tail -c 8000000 | cmp - up""")
        self.assertEqual(len(self.web.requests[0].body), 8000000)


class Inspected(PassedThrough):
    rule = "GET,POST a.mock.test/pkg/*"
    issuer = "interpose"
    ordinary_user = True
    namespaces = False

    def test_the_authoritys_key_is_nowhere_inside(self):
        found = self.output("sh", "-c", "env; cat /run/interpose/*")
        self.assertIn("BEGIN CERTIFICATE", found)
        self.assertNotIn("PRIVATE KEY", found)
        self.assertNotRegex(found, "(?im)^[a-z]*_proxy=")


class RawTcp(NetworkCase):
    def client(self, rule, script):
        return self.allowing([rule], "/usr/bin/python3", "-c", "import socket\n" + script).stdout

    def test_any_bytes_pass_and_a_half_close_too(self):
        Server(self, lambda client: client.sendall(read_all(client)[::-1]), 5432)
        self.assertEqual(self.client("a.mock.test:5432", """
client = socket.create_connection(("a.mock.test", 5432))
client.sendall(b"\\0abc")
client.shutdown(socket.SHUT_WR)
print(client.makefile("rb").read())"""), "b'cba\\x00'\n")

    def test_a_server_may_speak_first_and_be_named_by_its_address(self):
        Server(self, lambda client: client.sendall(b"SSH-2.0-mock"), 22)
        script = f"print(socket.create_connection(('{PUBLIC_ADDRESS}', 22)).makefile().read())"
        self.assertEqual(self.client(f"{PUBLIC_ADDRESS}:22", script), "SSH-2.0-mock\n")

    def test_a_reset_and_a_closed_port_are_what_they_are_outside(self):
        Server(self, lambda client: (client.recv(1), reset(client)), 80)
        self.assertEqual(self.client("localhost", """
for port in (80, 443):
    try:
        client = socket.create_connection(("localhost", port))
        client.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        client.recv(1)
    except OSError as error:
        print(type(error).__name__)"""), "ConnectionResetError\nConnectionRefusedError\n")

    def test_what_was_sent_arrives_though_the_sandbox_ends_at_once(self):
        heard = []
        Server(self, lambda client: heard.append(len(read_all(client))), 5432)
        self.client("a.mock.test:5432",
                    "socket.create_connection(('a.mock.test', 5432)).sendall(bytes(20 << 20))")
        self.assertEqual(wait_until(lambda: heard, "the server has heard"), [20 << 20])

    def test_a_thousand_connections_at_once_all_complete(self):
        Server(self, echo, 5432)
        self.assertEqual(self.client("localhost:5432", """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1100, 1100))
clients = [socket.create_connection(("127.0.0.1", 5432)) for _ in range(1000)]
for client in clients:
    client.sendall(b"x")
print(sum(client.recv(1) == b"x" for client in clients))"""), "1000\n")

    def test_a_guests_own_server_comes_before_the_hosts_port(self):
        host = Server(self, echo, 5432)
        self.assertEqual(self.client("localhost:5432", """
server = socket.create_server(("127.0.0.1", 5432))
client = socket.create_connection(("127.0.0.1", 5432))
server.accept()[0].sendall(b"inside")
print(client.recv(6))"""), "b'inside'\n")
        self.assertEqual(host.connections, 0)

    def test_a_published_server_is_reached_from_the_host(self):
        self.write("page.txt", "from inside")
        sandbox = self.start("run", "--publish", "8080:3000", "--", "/usr/bin/python3", "-um",
                             "http.server", "3000")
        self.assertIn("Serving", sandbox.stdout.readline())
        with urllib.request.urlopen("http://127.0.0.1:8080/page.txt", timeout=30) as page:
            self.assertEqual(page.read(), b"from inside")
        sandbox.terminate()
        sandbox.wait(30)
        self.assertRaises(ConnectionRefusedError, socket.create_connection, ("127.0.0.1", 8080))


class CompanyProxy(NetworkCase):
    def setUp(self):
        super().setUp()
        if not shutil.which("tinyproxy"):
            self.skipTest("needs tinyproxy")
        self.secure, self.plain = Web(self, 443, tls=True), Web(self, 80)
        self.visits = self.root / "visits"
        settings = self.write(self.root / "tinyproxy.conf", (
            f'Port 3128\nListen 127.0.0.1\nBasicAuth me made-up\nLogFile "{self.visits}"\n'))
        self.spawn(["tinyproxy", "-d", "-c", settings], stderr=subprocess.DEVNULL)
        wait_until(lambda: self.visits.exists() and "Accepting" in self.visits.read_text(),
                   "tinyproxy listens")

    def test_tunnels_and_plain_requests_go_through_it(self):
        result = self.allowing(
            ["a.mock.test", "GET b.mock.test/*"], "curl", "-fsS", "https://a.mock.test/1",
            "https://b.mock.test/2", "http://a.mock.test/3",
            flags=["--upstream-proxy", "http://me:made-up@127.0.0.1:3128"])
        self.assertEqual(result.stdout, "hello\n" * 3)
        for line in ("CONNECT a.mock.test:443", "CONNECT b.mock.test:443",
                     "GET http://a.mock.test/3"):
            self.assertIn(line, self.visits.read_text())

    def test_the_callers_variables_are_the_default_and_stay_outside(self):
        result = self.allowing(
            ["*.mock.test"], "sh", "-c", "curl -fsS https://a.mock.test https://b.mock.test; env",
            env={"HTTPS_PROXY": "http://me:made-up@localhost:3128", "NO_PROXY": "x, b.mock.test"})
        self.assertEqual(len(self.secure.requests), 2)
        self.assertIn("a.mock.test", self.visits.read_text())
        self.assertNotIn("b.mock.test", self.visits.read_text())
        self.assertNotIn("made-up", result.stdout + self.log.read_text())

    def test_a_wrong_password_is_explained(self):
        result = self.allowing(["a.mock.test"], "curl", "-s", "https://a.mock.test", status=None,
                               flags=["--upstream-proxy", "http://me:wrong@127.0.0.1:3128"])
        self.assertIn("check USER:PASSWORD@", result.stderr)
        self.assertEqual(self.secure.connections, 0)
