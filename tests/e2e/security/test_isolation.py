"""What is out of a guest's reach, and that nothing outlives interpose. The test makes each target."""

import os
import signal
import socket
import unittest

from harness import TIMEOUT, Case, in_every_way, part_of, running_group, snapshot, wait_until


@in_every_way
class Reach(Case):
    def test_a_file_outside_the_view_by_any_route(self):
        secret = self.write(self.root / "outside/secret", "hidden")
        self.write(self.home / "secret", "hidden")
        (self.workspace / "absolute").symlink_to(secret)
        (self.workspace / "relative").symlink_to("../outside")
        routes = [secret, self.home / "secret", "absolute", "relative/secret", "../outside/secret",
                  f"/proc/self/root{secret}", "/proc/self/cwd/../outside/secret", "/etc/shadow",
                  f"/usr/../../..{secret}"]
        result = self.sandbox("cat", *routes, status=1)
        self.assertEqual(result.stdout, "")
        self.assertEqual(result.stderr.count("No such file"), len(routes))

    def test_a_write_through_a_symlink_stays_inside(self):
        target = self.write(self.root / "target", "old")
        (self.workspace / "link").symlink_to(target)
        self.sandbox("sh", "-c", "echo new > link", status=None)
        self.assertEqual(target.read_text(), "old")

    def test_the_state_directory_even_below_a_shown_one(self):
        self.shell("echo work > file", flags=["--name", "other"])
        self.assertEqual(self.shell(f"ls -A {self.state}/interpose", flags=["--rw", self.state]), "")

    def test_a_host_process(self):
        victim = self.spawn(["sleep", "1000"])
        self.shell(f"if kill -KILL {victim.pid} || test -e /proc/{victim.pid}; then exit 1; fi")
        self.assertNotIn("sleep", self.shell("cat /proc/[0-9]*/comm"))
        self.assertIsNone(victim.poll())

    def test_a_host_port_and_a_host_socket(self):
        script = """if True:
            import socket, sys
            print(socket.socket().connect_ex(("127.0.0.1", int(sys.argv[1]))) != 0,
                  socket.socket(socket.AF_UNIX).connect_ex("host.sock") != 0)
        """
        with socket.create_server(("127.0.0.1", 0)) as port, socket.socket(socket.AF_UNIX) as unix:
            unix.bind(str(self.workspace / "host.sock"))
            unix.listen()
            command = ("python3", "-c", script, str(port.getsockname()[1]))
            self.assertEqual(self.sandbox(*command).stdout, "True True\n")
            self.assertEqual(self.native(*command).stdout, "False False\n")

    def test_the_callers_other_variables_and_descriptors(self):
        with open(self.write(self.root / "open")) as file:
            output = self.shell("env; cat /proc/[0-9]*/environ; echo; ls -m /proc/$$/fd",
                                env={"TOKEN": "hunter2", "LC_TOKEN": "hunter2"},
                                pass_fds=[file.fileno()])
        self.assertNotIn("hunter2", output)
        self.assertEqual(output.splitlines()[-1], "0, 1, 2")


@in_every_way
class Death(Case):
    def start_busy_sandbox(self):
        self.write("file", "old")
        self.hand_over()
        self.before = snapshot(self.workspace)
        process = self.start_shell("echo new > file; setsid sleep 1000 & while :; do :; done &"
                                   "sleep 1000 & echo ready; wait")
        self.sentry = part_of(process, "sentry")
        self.group = os.getpgid(self.sentry)
        self.assertGreaterEqual(len(self.survivors()), 4)
        return process

    def survivors(self):
        return [pid for pid in os.listdir("/proc") if pid.isdigit() and running_group(pid) == self.group]

    def check_aftermath(self):
        wait_until(lambda: not self.survivors(), "every process is gone", 10)
        self.assertEqual(snapshot(self.workspace), self.before)
        self.assertEqual(self.shell("cat file"), "new\n")

    def test_of_interpose(self):
        process = self.start_busy_sandbox()
        process.kill()
        process.wait()
        self.check_aftermath()

    def test_of_the_sentry(self):
        process = self.start_busy_sandbox()
        os.kill(self.sentry, signal.SIGKILL)
        self.assertIn("kernel died", process.communicate(timeout=TIMEOUT)[1])
        self.assertEqual(process.returncode, 125)
        self.check_aftermath()

    def test_of_the_sentry_while_interpose_is_stopped(self):
        process = self.start_busy_sandbox()
        process.send_signal(signal.SIGSTOP)
        os.kill(self.sentry, signal.SIGKILL)
        wait_until(lambda: not self.survivors(), "every guest is gone", 10)


class MissingFeatures(Case):
    ordinary_user = True

    def without(self, features, *flags, status=0):
        command = self.command("run", *flags, "--", "echo", "ran")
        result = self.native(*self.forbid(*features), *command, status=status)
        self.assertEqual(result.stdout, "" if status else "ran\n")
        return result.stderr

    def test_landlock_is_enough_of_a_second_wall(self):
        self.without(["mounts"])

    def test_namespaces_are_enough_of_a_second_wall(self):
        if self.native("unshare", "-Urm", "true", status=None).returncode != 0:
            self.skipTest("needs user namespaces")
        self.without(["landlock"])

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_root_with_no_capabilities_as_in_a_container(self):
        self.switch_user, self.namespaces = False, False
        command = self.command("run", "--", "sh", "-c", "echo ran > file; cat file")
        self.assertEqual(self.native("setpriv", "--bounding-set=-all", *command).stdout, "ran\n")

    def test_with_none_it_must_be_told(self):
        self.assertRegex(self.without(["landlock", "namespaces"], status=125),
                         r"\A[^\n]*--dangerously-single-wall\n\Z")
        self.without(["landlock", "namespaces"], "--dangerously-single-wall")

    def test_nothing_runs_without_seccomp(self):
        self.assertRegex(self.without(["seccomp"], status=125), r"\A[^\n]*seccomp[^\n]*\n\Z")
