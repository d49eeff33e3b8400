"""One set of scenarios, under each engine, with runc and with interpose-oci."""

import os
import pty
import shutil

from oci import oci_machine
from harness import NOBODY, Case, program, wait_until
from network_mocks import Web, read_until
from oci.oci_engines import Containerd, Docker, Podman, names, root_archive, started

LOOP = "echo ready; while :; do sleep 0.05; done"


def setUpModule():
    oci_machine.enter()


class Scenarios:
    def setUp(self):
        super().setUp()
        self.engine = started(self.engine_class)
        self.environment["PATH"] = os.environ["PATH"]

    def words(self, *command, **options):
        self.name = next(names)
        self.addCleanup(self.native, *self.engine.remove(self.name), status=None)
        return self.engine.run(self.runtime, self.name, *command, **options)

    def output(self, script, status=0, **options):
        return self.native(*self.words("sh", "-c", script, **options), status=status).stdout

    def attached(self, script, **options):
        running = self.spawn(self.words("sh", "-c", f"{script}; {LOOP}", **options))
        self.assertEqual(running.stdout.readline(), "ready\n")
        return running

    def converse(self, command):
        """With a shell on a terminal."""
        master, slave = pty.openpty()
        with open(master, "r+b", 0) as screen:
            screen.recv = screen.read
            client = self.spawn(command, stdin=slave, stdout=slave, stderr=slave)
            os.close(slave)
            read_until(screen, b"# ")
            # Not sh -c, which can lose an interrupt that comes just before its exec.
            screen.write(b"tty; awk 'BEGIN { print \"sleep\" 1 + 1; fflush(); getline }'\r")
            self.assertIn(b"/dev/pts/", read_until(screen, b"sleep2"))
            screen.write(b"\x03")
            read_until(screen, b"# ")
            screen.write(b"exit $?\r")
            self.assertEqual(client.wait(60), 130)

    def test_the_kernel_and_the_exit_status(self):
        release = self.output("uname -r; exit 7", status=7)
        self.assertEqual(release.endswith("-interpose\n"), self.runtime == "interpose")

    def test_piped_input(self):
        result = self.native(*self.words("sh", "-c", "head -1 | tr a b; echo error >&2", stdin=True),
                             input="aa\n")
        self.assertEqual(result.stdout, "bb\n")
        self.assertIn("error\n", result.stderr)

    def test_a_terminal(self):
        self.converse(self.words("sh", stdin=True, tty=True))

    def test_exec_with_and_without_a_terminal(self):
        self.attached("echo note > /tmp/note")
        self.assertEqual(self.native(*self.engine.exec(self.name, "sh", "-c", "cat /tmp/note; exit 3"),
                                     status=3).stdout, "note\n")
        self.converse(self.engine.exec(self.name, "sh", tty=True))

    def test_stop(self):
        running = self.attached("trap 'exit 9' TERM")
        self.native(*self.engine.act("stop", self.name))
        self.assertEqual(running.wait(60), 9)

    def test_pause_and_kill(self):
        count = self.write("count")
        running = self.attached("(while :; do echo >> /volume/count; sleep 0.01; done) & true",
                                volume=self.workspace)
        self.native(*self.engine.act("pause", self.name))
        size = count.stat().st_size
        self.assertNotEqual(self.native(*self.engine.exec(self.name, "true"), status=None).returncode, 0)
        self.assertEqual(count.stat().st_size, size)
        self.native(*self.engine.act("unpause", self.name))
        wait_until(lambda: count.stat().st_size > size, "it counts again")
        self.native(*self.engine.kill(self.name, "KILL"))
        self.assertEqual(running.wait(60), 137)

    def test_a_user_with_a_volume_on_a_read_only_root(self):
        self.workspace.chmod(0o777)
        output = self.output("id -u; touch /volume/own; touch /home/app/x 2>&1; true", user="app",
                             volume=self.workspace, read_only=True)
        self.assertEqual(output, "1000\ntouch: /home/app/x: Read-only file system\n")
        self.assertEqual((self.workspace / "own").stat().st_uid, 1000)

    def test_a_memory_limit(self):
        if not oci_machine.has_controller("memory"):
            self.skipTest("needs the memory controller")
        script = "for n in 10 200; do dd if=/dev/zero of=/dev/null bs=${n}M count=1; echo $?; done"
        self.assertEqual(self.output(script, memory=64 << 20), "0\n137\n")

    def test_a_missing_program(self):
        result = self.native(*self.words("missing"), status=1 if self.engine_class is Containerd else 127)
        self.assertIn("executable file not found", result.stderr)


class Images:
    """ctr has no such commands."""

    def test_cp_diff_and_commit(self):
        base = self.engine.base
        self.attached("echo made > /made; chown 5:6 /made; chmod 4755 /made")
        self.native(*base, "cp", self.write("given", "given\n"), f"{self.name}:/given")
        self.assertEqual(self.native(*self.engine.exec(self.name, "cat", "/given")).stdout, "given\n")
        self.native(*base, "cp", f"{self.name}:/made", "taken")
        self.assertEqual((self.workspace / "taken").read_text(), "made\n")
        self.assertIn("A /made\n", self.native(*base, "diff", self.name).stdout)
        image = f"localhost/{self.name}"
        self.native(*base, "commit", self.name, image)
        self.assertEqual(self.output("stat -c '%a %u %g' /made", image=image), "4755 5 6\n")


class Annotations:
    """They mean nothing to runc, and Docker passes none before version 24."""

    def test_the_network_by_annotation(self):
        web = Web(self, 80)
        output = self.output("wget -qO- a.mock.test; wget -qO- b.mock.test || echo denied", annotations=[
            "interpose.allow=a.mock.test", "interpose.add-host=a.mock.test:127.0.0.1;b.mock.test:127.0.0.1"])
        self.assertEqual((output, web.connections), ("hello\ndenied\n", 1))


class RootlessPodman(Case):
    ordinary_user = True

    def test_several_users_and_exec(self):
        started(Podman)
        if not shutil.which("newuidmap"):
            self.skipTest("needs uidmap")
        for name in ("subuid", "subgid"):
            self.write(f"/etc/{name}", f"{NOBODY}:200000:65536\n")
        self.environment["XDG_RUNTIME_DIR"] = str(self.state)
        podman = [*started(Podman).base, "--runtime", program(True).with_name("interpose-oci")]
        self.addCleanup(self.native, *podman, "system", "migrate")  # ends its pause process
        self.native(*podman, "import", root_archive(), "busybox")
        self.addCleanup(self.native, *podman, "rm", "--force", "--time=0", "one")
        self.native(*podman, "run", "-d", "--name=one", "--network=none",
                    f"--volume={self.workspace}:/volume", "localhost/busybox", "sleep", "60")
        result = self.native(*podman, "exec", "one", "sh", "-ec",
                             "uname -r; cd /volume; touch a b; chown 5 b")
        self.assertIn("-interpose", result.stdout)
        self.assertEqual([(self.workspace / name).stat().st_uid for name in "ab"], [NOBODY, 200004])


for engine_class in (Podman, Containerd, Docker):
    for runtime in ("runc", "interpose"):
        name = engine_class.__name__ + runtime.title()
        parts = [Scenarios]
        if engine_class is not Containerd:
            parts.append(Images)
        if engine_class is not Docker and runtime == "interpose":
            parts.append(Annotations)
        globals()[name] = type(name, (*parts, Case), {"engine_class": engine_class, "runtime": runtime})
