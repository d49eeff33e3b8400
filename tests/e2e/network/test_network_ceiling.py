"""No setting of the user's leads traffic past the administrator's ceiling or a deny rule."""

import json
import socket

from network_case import NetworkCase
from network_mocks import PUBLIC_ADDRESS, Server, Web, echo
from policy_case import PolicyCase, private_etc

PROXY_VARIABLES = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy",
                   "npm_config_proxy", "npm_config_https_proxy"]


def setUpModule():
    private_etc()  # first, or it would cover the private network's resolv.conf


class Ceiling(NetworkCase, PolicyCase):
    def test_no_variable_names_a_proxy_beyond_it(self):
        web, own = Web(self, 443, tls=True), Server(self, socket.socket.close)
        address = f"http://127.0.0.1:{own.port}"
        command = ["a.mock.test"], "curl", "-s", "https://a.mock.test"
        self.set_administrator({"allow": ["a.mock.test"]})
        result = self.allowing(*command, env=dict.fromkeys(PROXY_VARIABLES, address))
        self.assertIn("ignoring $HTTPS_PROXY", result.stderr)
        self.allowing(*command, flags=["--env", f"HTTPS_PROXY={address}"], status=7)
        self.assertEqual((web.paths(), own.connections), (["/"], 0))
        self.set_administrator({"allow": ["a.mock.test", f"localhost:{own.port}"]})
        self.allowing(*command, env={"HTTPS_PROXY": address}, status=7)
        self.assertEqual(own.connections, 1)

    def test_naming_one_host_of_its_wildcard_does_not_hide_the_host_header(self):
        web = Web(self, 443, tls=True)
        for wildcard in ("*.mock.test", "*.mock.test:443"):
            self.set_administrator({"allow": [wildcard], "deny": ["b.mock.test"]})
            result = self.allowing(["a.mock.test:443"], "curl", "-s", "-H", "Host: b.mock.test",
                                   "https://a.mock.test")
            self.assertIn("names another host", result.stdout)
        self.assertEqual(web.requests, [])


class DeniedNeighbour(NetworkCase):
    """One server has every name."""

    def ask(self, allow, deny, url, *options):
        return self.allowing([allow], "curl", "-sk", *options, url, flags=["--deny", deny]).stdout

    def test_the_host_header_does_not_reach_it(self):
        servers = [Web(self, 443, tls=True), Web(self, 8443, tls=True)]
        for allow, deny, authority in (
                ("*.mock.test", "b.mock.test", "a.mock.test"),
                ("*.mock.test", "b.mock.test:443", "a.mock.test"),
                ("*.mock.test", "GET b.mock.test", "a.mock.test"),
                ("*.mock.test", "b.mock.test/private/*", "a.mock.test"),
                ("*.mock.test", "*.b.mock.test", "a.mock.test"),
                ("*.mock.test:8443", "b.mock.test", "a.mock.test:8443"),
                ("a.mock.test", "b.mock.test", "a.mock.test"),
                (PUBLIC_ADDRESS, "b.mock.test", PUBLIC_ADDRESS)):
            self.assertIn("names another host", self.ask(
                allow, deny, f"https://{authority}/private/x", "-H", "Host: b.mock.test"), (allow, deny))
        self.assertIn("X-Forwarded-Host", self.ask(
            "*.mock.test", "b.mock.test", "https://a.mock.test", "-H", "X-Forwarded-Host: b.mock.test"))
        self.assertEqual([server.requests for server in servers], [[], []])
        result = self.allowing(["*.mock.test", "*.mock.test:8443"], "curl", "-s", "https://a.mock.test",
                               "https://a.mock.test:8443", flags=["--deny", "b.mock.test"])
        self.assertEqual(result.stdout, "hello\n" * 2)

    def test_tls_passes_through_where_no_denied_name_is_near(self):
        Web(self, 443, tls=True)
        for allow, deny in (("*.mock.test", "thief.example"), ("*.mock.test", "b.mock.test:22"),
                            ("a.mock.test:443", "b.mock.test")):
            self.assertIn("Mock CA", self.ask(allow, deny, "https://a.mock.test", "-w", "%{certs}"))

    def exchange(self, port, *pieces):
        return self.python(f"""
import time
connection = socket.create_connection(("a.mock.test", {port}))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
for piece in {json.dumps(pieces)}:
    connection.sendall(piece.encode("latin-1"))
    time.sleep(0.05)
print(connection.recv(200).decode("latin-1"), end="")
""", flags=["--allow", f"*.mock.test:{port}", "--deny", "b.mock.test"])

    def test_a_request_in_pieces_is_read_and_other_protocols_pass(self):
        web = Web(self, 8080)
        rest = "/ HTTP/1.1\r\nHost: b.mock.test\r\n\r\n"
        for start in ("GET ", "\r\nGET ", "1 "):
            self.assertRegex(self.exchange(8080, start, rest), r"\AHTTP/1.1 40[03]")
        self.assertEqual(web.requests, [])
        Server(self, echo, 5432)
        for message in ("\0\0\0\x08", "*1\n", "\x16\0\0\0"):
            self.assertEqual(self.exchange(5432, message), message)
        Server(self, lambda client: client.sendall(b"banner"), 3306)
        self.assertEqual(self.exchange(3306), "banner")

    def test_a_name_does_not_pass_a_narrow_rule_for_its_address(self):
        web = Web(self, 80)
        result = self.allowing(["a.mock.test"], "curl", "-s", "http://a.mock.test/private", status=7,
                               flags=["--deny", f"{PUBLIC_ADDRESS}/private"])
        self.assertIn("partly denied", result.stderr)
        self.assertEqual(web.connections, 0)
