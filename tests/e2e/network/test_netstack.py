"""The network as a guest sees it: its resolver, its interfaces and its limits."""

import json
import shutil
import socket
import unittest

from network_case import NetworkCase
from network_mocks import Server

SYNTHETIC = r"198\.18\.\d+\.\d+"
NAME, PORT, GREETING = "a.mock.test", 7000, "hello from outside\n"

C_CLIENT = r"""
#include <netdb.h>
#include <unistd.h>
int main(int count, char **words) {
    struct addrinfo hints = {.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM}, *found;
    char text[64];
    if (count != 3 || getaddrinfo(words[1], words[2], &hints, &found)) return 1;
    int client = socket(found->ai_family, SOCK_STREAM, 0);
    if (connect(client, found->ai_addr, found->ai_addrlen)) return 2;
    return write(1, text, read(client, text, sizeof text)) < 0;
}
"""
GO_CLIENT = """
package main
import ("io"; "log"; "net"; "os")
func main() {
    client, err := net.Dial("tcp", net.JoinHostPort(os.Args[1], os.Args[2]))
    if err != nil { log.Fatal(err) }
    io.Copy(os.Stdout, client)
}
"""
ARES_CLIENT = """
const [name, port] = process.argv.slice(1);
require('dns').resolve4(name, (error, addresses) => {
  if (error) throw error;
  require('net').connect(port, addresses[0]).pipe(process.stdout);
});
"""


class GuestCase(NetworkCase):
    def node(self, script):
        return json.loads(self.sandbox(shutil.which("node"), "-e", script).stdout)


class Resolvers(GuestCase):
    def reaches_the_server(self, *client, **options):
        Server(self, lambda connection: connection.sendall(GREETING.encode()), PORT)
        result = self.allowing([f"{NAME}:{PORT}"], *client, NAME, str(PORT), **options)
        self.assertEqual(result.stdout, GREETING)

    def compiled(self, *compiler):
        self.native(*compiler, "-o", "client", self.write("client.c", C_CLIENT))
        return "./client"

    def test_glibc(self):
        self.reaches_the_server(self.compiled("gcc"))

    def test_glibc_over_tcp(self):
        self.reaches_the_server("env", "RES_OPTIONS=use-vc edns0", self.compiled("gcc"))

    def test_musl(self):
        self.reaches_the_server(self.compiled("musl-gcc", "-static"))

    def test_c_ares(self):
        self.reaches_the_server(shutil.which("node"), "-e", ARES_CLIENT)

    @unittest.skipUnless(shutil.which("go"), "needs Go")
    def test_go(self):
        self.native(shutil.which("go"), "build", self.write("client.go", GO_CLIENT),
                    env={"CGO_ENABLED": "0"})
        self.reaches_the_server("./client")

    def test_a_name_keeps_its_address_and_is_found_from_it(self):
        first, again, other, name = self.python("""
for name in ("One.mock.test", "one.mock.test.", "two.mock.test"):
    print(socket.gethostbyname(name))
print(socket.gethostbyaddr(socket.gethostbyname("two.mock.test"))[0])""").split()
        self.assertRegex(first, SYNTHETIC)
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertEqual(name, "two.mock.test")

    def test_local_and_impossible_names(self):
        self.assertEqual(self.python("""
for name in ("app.localhost", socket.gethostname(), "no.invalid", "1.2.3.456"):
    try:
        print(socket.gethostbyname(name))
    except socket.gaierror as error:
        print(error.errno == socket.EAI_NONAME)""").split(),
                         ["127.0.0.1", "127.0.1.1", "True", "True"])

    def test_other_records_are_absent_at_once(self):
        self.assertEqual(self.node(f"""
const dns = require('dns').promises;
Promise.all(['TXT', 'MX', 'AAAA'].map(type => dns.resolve('{NAME}', type).catch(e => e.code)))
  .then(codes => console.log(JSON.stringify(codes)));"""), ["ENODATA"] * 3)


class Interfaces(GuestCase):
    def test_node_sees_two_and_none_of_the_hosts(self):
        seen = self.node("console.log(JSON.stringify(require('os').networkInterfaces()))")
        self.assertEqual({name: [each["cidr"] for each in seen[name]] for name in seen},
                         {"lo": ["127.0.0.1/8", "::1/128"],
                          "eth0": ["198.19.0.2/24", "fd19::2/64"]})

    def test_a_node_server_answers_on_every_address(self):
        self.assertEqual(self.node("""
const server = require('http').createServer((q, r) => r.end(q.socket.localAddress));
server.listen(0, async () => {
  const answers = [];
  for (const host of ['127.0.0.1', '[::1]', '198.19.0.2', '[fd19::2]'])
    answers.push(await (await fetch(`http://${host}:${server.address().port}`)).text());
  console.log(JSON.stringify(answers));
  process.exit();
});"""), ["::ffff:127.0.0.1", "::1", "::ffff:198.19.0.2", "fd19::2"])

    def test_ip_and_ss_describe_them(self):
        self.assertEqual(self.shell("ip route").split("\n")[0].split()[:5],
                         ["default", "via", "198.19.0.1", "dev", "eth0"])
        self.assertRegex(self.python("""
server = socket.create_server(("127.0.0.1", 4321))
os.system("ss -Hltnp")"""), r"LISTEN .* 127\.0\.0\.1:4321 .*python3")

    def test_proc_counts_what_happened(self):
        self.assertEqual(self.python("""
server = socket.create_server(("127.0.0.1", 4321))
client = socket.create_connection(("127.0.0.1", 4321))
client.sendall(bytes(1000))
socket.socket().connect_ex(("127.0.0.1", 4322))
socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(10), ("127.0.0.1", 4322))
rows = [line.split() for line in open("/proc/net/snmp")]
counts = {name: value for pair in zip(rows[::2], rows[1::2]) for name, value in zip(*pair)}
print(*(counts[name] for name in "ActiveOpens PassiveOpens AttemptFails CurrEstab NoPorts".split()))
print(*open("/proc/net/dev").readlines()[2].split()[1::8])
print(*open("/proc/net/sockstat").readlines()[1].split()[:3])"""),
                         "2 1 1 2 1\n1000 1010\nTCP: inuse 3\n")

    def test_multicast_stays_inside(self):
        self.assertEqual(self.python("""
group = "239.1.2.3"
receiver, sender = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
receiver.bind((group, 5000))
sender.sendto(b"before", (group, 5000))
receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + bytes(4))
sender.sendto(b"after", (group, 5000))
print(receiver.recv(9))"""), "b'after'\n")


class Walls(GuestCase):
    def test_the_hosts_unix_sockets_are_out_of_reach(self):
        names = ["\0interpose-test", str(self.workspace / "socket")]
        for name in names:
            server = self.enterContext(socket.socket(socket.AF_UNIX))
            server.bind(name)
            server.listen()
        answers = self.python(f"""
for name in {names!r}:
    print(errno.errorcode[socket.socket(socket.AF_UNIX).connect_ex(name)])""").split()
        self.assertEqual(answers[0], "ECONNREFUSED")
        self.assertIn(answers[1], ("ECONNREFUSED", "ENOENT"))

    def test_udp_does_not_leave_for_an_allowed_host(self):
        output = self.python(f"""
try:
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("{NAME}", {PORT}))
except OSError as error:
    print(errno.errorcode[error.errno])""", flags=["--allow", f"{NAME}:{PORT}"])
        self.assertEqual(output, "ENETUNREACH\n")
        self.assertIn("UDP", self.logged("unsupported")[0]["call"])

    def test_buffers_have_a_limit_and_come_back(self):
        output = self.python("""
pairs = []
try:
    for _ in range(400):
        pairs.append(socket.socketpair(type=socket.SOCK_DGRAM))
        pairs[-1][0].setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        pairs[-1][0].send(bytes(1 << 20))
except OSError as error:
    print(errno.errorcode[error.errno])
del pairs[:-1]
print(pairs[0][0].send(bytes(1 << 20)))""", flags=["--memory", "128M"])
        self.assertEqual(output.split(), ["ENOBUFS", str(1 << 20)])
        self.assertIn("socket buffers (64 MiB)", self.logged("limit")[0]["limit"])
