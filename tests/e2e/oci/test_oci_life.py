"""interpose-oci's commands, from create to delete."""

import json
import os
import shutil
import signal
import socket
import termios
from pathlib import Path

from oci import oci_machine
from harness import NOBODY, wait_until
from network_mocks import read_until
from oci.oci_case import OciCase


def setUpModule():
    oci_machine.enter()


class Life(OciCase):
    def test_the_process_waits_for_start_and_its_status_is_the_pids(self):
        self.config["annotations"]["note"] = "kept"
        self.save("touch /ran; echo $$ $PPID; uname -r; exit 7")
        pid, output = self.detach("create", "one")
        state = self.state_of()
        self.assertEqual((state["status"], state["pid"], state["bundle"], state["annotations"]["note"]),
                         ("created", pid, str(self.workspace), "kept"))
        self.assertFalse((self.rootfs / "ran").exists())
        self.oci("start", "one")
        self.assertRegex(output.read(), r"\A1 0\n.*-interpose\n\Z")
        self.assertEqual((self.reap(pid), self.state_of()["status"]), (7, "stopped"))
        self.oci("delete", "one")
        self.assertIn("does not exist", self.error("state", "one"))

    def test_run_passes_streams_and_signals_and_deletes(self):
        self.assertEqual(self.run_script("tr a b; exit 3", input="aa", status=3), "bb")
        self.save("trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
        running = self.spawn(self.words("run", "one"))
        running.stdout.readline()
        running.terminate()
        self.assertEqual((running.wait(30), self.oci("list", "-q").stdout), (9, ""))

    def test_pid_1_takes_only_the_signals_that_it_handles_and_kill(self):
        pid, output = self.start_script("trap 'echo caught' USR1")
        for name in ("TERM", "SIGHUP", "10"):
            self.oci("kill", "one", name)
        self.assertEqual((output.readline(), self.state_of()["status"]), ("caught\n", "running"))
        self.oci("kill", "one", "9")
        self.assertEqual(self.reap(pid), -signal.SIGKILL)
        self.assertIn("container not running", self.error("kill", "one", "9"))
        self.oci("kill", "--all", "one", "9")

    def test_kill_all_reaches_the_others(self):
        self.start_script("true")
        pid, _ = self.detach("exec", "--detach", "one", "sleep", "60")
        self.oci("kill", "--all", "one", "TERM")
        self.assertEqual(self.reap(pid), -signal.SIGTERM)

    def test_exec_takes_a_process_file_or_flags(self):
        self.process["env"].append("FIRST=1")
        self.start_script("echo note > /tmp/note")
        script = "echo $(cat /tmp/note) $(id -u) $PWD $HOME $FIRST$SECOND $PPID; exit 5"
        described = self.write("process.json", json.dumps({
            "args": ["sh", "-c", script], "cwd": "/etc", "user": {"uid": 1000},
            "env": ["PATH=/bin", "SECOND=2"]}))
        pid, output = self.detach("exec", "--detach", "--process", described, "one")
        self.assertEqual((output.read(), self.reap(pid)), ("note 1000 /etc /home/app 2 0\n", 5))
        flagged = self.oci("exec", "-u", "7:7", "-e", "SECOND=2", "one", "sh", "-c", script, status=5)
        self.assertEqual(flagged.stdout, "note 7 / / 12 0\n")
        self.assertIn("executable file not found", self.error("exec", "one", "missing"))
        self.assertIn("NAME=VALUE", self.error("exec", "-e", "BARE", "one", "true"))
        self.assertIn("absolute", self.error("exec", "--cwd", "tmp", "one", "true"))

    def test_preserved_descriptors_reach_the_first_process_and_a_later_one(self):
        def preserving(*arguments):
            return self.native("sh", "-c", 'echo piped | "$@" 3<&0 4>>written 5</dev/null', "sh",
                               *self.words(arguments[0], "--preserve-fds", "2", *arguments[1:]))
        script = "cat <&3 >&4; test ! -e /proc/self/fd/5"
        self.save(script)
        preserving("run", "one")
        self.start_script("true")
        preserving("exec", "one", "sh", "-c", script)
        self.assertEqual((self.workspace / "written").read_text(), "piped\npiped\n")
        self.assertIn("descriptor 3", self.error("exec", "--preserve-fds", "1", "one", "true"))

    def test_locks_on_a_volume_bind_the_host(self):
        lock = self.write(self.root / "volume/lock")
        self.config["mounts"].append({"destination": "/volume", "type": "bind", "source": str(lock.parent),
                                      "options": ["rbind"]})
        self.native("gcc", "-w", "-static", "-o", self.rootfs / "lock", "-x", "c", "-",
                    input="int flock(int, int); int main(void) { return flock(0, 2); }")
        self.start_script("exec < /volume/lock; /lock")
        self.native("flock", "-n", lock, "true", status=1)

    def test_the_terminal_comes_over_the_console_socket_and_follows_its_size(self):
        self.process.update(terminal=True, consoleSize={"height": 30, "width": 90})
        self.save("""stty size; read x; for i in $(seq 99); do stty size | grep -q 30 && sleep 0.1; done
            stty size; printf '\\033]52;c;aGk=\\a\\033[m'; echo got $x""")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.root / "console"))
            listener.listen()
            pid, _ = self.detach("create", "--console-socket", self.root / "console", "one")
            with listener.accept()[0] as connection:
                master = socket.recv_fds(connection, 100, 1)[1][0]
        with open(master, "r+b", 0) as screen:
            screen.recv = screen.read
            self.oci("start", "one")
            self.assertEqual(read_until(screen, b"\n"), b"30 90\r\n")
            termios.tcsetwinsize(screen, (40, 100))
            screen.write(b"it\r")
            self.assertEqual(read_until(screen, b"got it"), b"it\r\n40 100\r\n\033[mgot it")
            self.assertEqual(self.reap(pid), 0)

    def test_pause_holds_everything_and_a_paused_container_can_be_deleted(self):
        self.start_script("(while :; do echo >> /count; done) & true")
        count = self.rootfs / "count"
        wait_until(count.exists, "it counts")
        self.oci("pause", "one")
        size = count.stat().st_size
        self.assertIn("it is paused", self.error("exec", "one", "true"))
        self.assertEqual((self.state_of()["status"], count.stat().st_size), ("paused", size))
        self.oci("resume", "one")
        wait_until(lambda: count.stat().st_size > size, "it counts again")
        self.oci("pause", "one")
        self.oci("delete", "--force", "one")

    def test_a_pause_in_the_middle_of_a_fork_succeeds_and_so_does_the_fork(self):
        _, output = self.start_script("for n in 1 2 3 4; do (while :; do /bin/true; done) & done")
        for _ in range(200):
            self.oci("pause", "one")
            self.oci("resume", "one")
        self.oci("kill", "one", "KILL")
        self.assertEqual(output.read(), "")

    def test_ps_lists_the_host_pids_and_all_are_in_the_cgroup(self):
        self.config["linux"]["cgroupsPath"] = "/mine"
        # No process of this script ends: one that is ending would not be held by the pause.
        pid, _ = self.start_script("echo ready; while :; do :; done")
        self.oci("pause", "one")
        pids = json.loads(self.oci("ps", "--format", "json", "one").stdout)
        self.assertIn(pid, pids)
        self.assertGreater(len(pids), 2)
        for member in pids:
            self.assertIn(":/mine\n", Path(f"/proc/{member}/cgroup").read_text())
        self.assertIn("in use", self.error("create", "two"))
        self.assertEqual([(row["id"], row["status"]) for row in json.loads(
            self.oci("list", "--format", "json").stdout)], [("one", "paused")])

    def test_a_cgroup_above_another_containers_is_refused(self):
        self.config["linux"]["cgroupsPath"] = "/family/first"
        self.start_script("true")
        self.config["linux"]["cgroupsPath"] = "/family"
        self.save()
        self.assertIn("in use", self.error("create", "two"))
        self.assertEqual(self.state_of()["status"], "running")
        self.oci("delete", "--force", "one")
        for _, mount, _ in oci_machine.hierarchies():
            (mount / "family").rmdir()

    def test_delete_removes_cgroups_made_below_the_containers(self):
        self.config["linux"]["cgroupsPath"] = "/mine"
        self.start_script("true")
        for _, mount, _ in oci_machine.hierarchies():
            (mount / "mine/below").mkdir()
        self.oci("delete", "--force", "one")
        self.assertEqual([path for path in oci_machine.traces()["cgroups"] if "/mine" in path], [])

    def test_ps_names_processes_and_list_passes_over_strays(self):
        self.start_script("for n in 1 2 3 4; do (while :; do /bin/true; done) & done")
        for _ in range(100):
            self.assertRegex(self.oci("ps", "one").stdout, r"\APID +CMD\n(\d+ +[\w-]+\n)+\Z")
        (self.state / "not an id").mkdir()
        self.assertEqual(self.oci("list", "--quiet").stdout, "one\n")
        (self.state / "not an id").rmdir()

    def test_hooks_run_in_order_with_the_state(self):
        def hook(name, path):
            script = f'echo {name} $(grep -o \'"status":"[a-z]*"\') >> {path}'
            return [{"path": "/bin/sh", "args": ["sh", "-c", script], "env": ["PATH=/bin"]}]
        record = self.rootfs / "hooks"
        self.config["hooks"] = {name: hook(name, record) for name in (
            "poststop", "poststart", "createContainer", "createRuntime", "prestart")}
        self.config["hooks"]["startContainer"] = hook("startContainer", "/hooks")
        self.run_script("true")
        self.assertEqual(record.read_text().replace('"status":', "").replace('"', "").split(), [
            "prestart", "creating", "createRuntime", "creating", "createContainer", "creating",
            "startContainer", "created", "poststart", "running", "poststop", "stopped"])

    def test_engines_find_the_containers_tree_and_network_at_its_pid(self):
        pid, _ = self.start_script("echo inside > /tmp/note")
        entered = self.native("nsenter", "--mount", "--net", "--target", str(pid), "/bin/sh", "-c",
                              "cat /tmp/note; ls /; ls /proc")
        self.assertEqual(entered.stdout.split(), ["inside", *sorted(os.listdir(self.rootfs))])
        self.assertNotEqual(os.readlink(f"/proc/{pid}/ns/net"), os.readlink("/proc/self/ns/net"))

    def test_twenty_at_once(self):
        self.save("read x; echo $x")
        running = [self.spawn(self.words("run", f"c{n}"), stdin=-1) for n in range(20)]
        wait_until(lambda: self.oci("list").stdout.count(" running ") == 20, "all run", 120)
        self.assertEqual([each.communicate(f"{n}\n", 60)[0] for n, each in enumerate(running)],
                         [f"{n}\n" for n in range(20)])

    def test_many_in_a_row(self):
        self.save("exit 4")
        for _ in range(int(os.environ.get("INTERPOSE_OCI_RUNS", 20))):
            self.oci("run", "one", status=4)

    def test_features_is_json(self):
        self.assertIn("tmpcopyup", json.loads(self.oci("features").stdout)["mountOptions"])


class UnifiedCgroup(OciCase):
    """As on a machine with cgroup v2 alone, whichever this one is."""

    def setUp(self):
        if not (oci_machine.CGROUPS / "cgroup.controllers").exists():
            oci_machine.call("mount", "-t", "cgroup2", "none", oci_machine.CGROUPS)
            self.addCleanup(oci_machine.call, "umount", oci_machine.CGROUPS)
        super().setUp()

    test_pause = Life.test_pause_holds_everything_and_a_paused_container_can_be_deleted

    def start_systemd(self):
        """A user's manager that has no units but a bus, in a cgroup that is delegated to it."""
        manager = Path("/lib/systemd/systemd")
        if not (manager.exists() and shutil.which("busctl") and shutil.which("dbus-daemon")):
            self.skipTest("needs systemd and dbus")
        Path("/run/systemd/system").mkdir(parents=True, exist_ok=True)
        self.addCleanup(Path("/run/systemd/system").rmdir)
        delegated = oci_machine.CGROUPS / "delegated"
        delegated.mkdir()
        self.addCleanup(oci_machine.remove_cgroup, delegated)
        oci_machine.call("chown", "-R", str(NOBODY), delegated)
        self.write("units/default.target", "[Unit]\nWants=dbus.socket dbus.service")
        self.write("units/dbus.socket", "[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream=%t/bus")
        self.write("units/dbus.service", "[Unit]\nDefaultDependencies=no\nAfter=dbus.socket\n[Service]\n"
                   "ExecStart=dbus-daemon --session --address=systemd: --nofork --systemd-activation")
        self.environment.update(XDG_RUNTIME_DIR=str(self.home),
                                SYSTEMD_UNIT_PATH=str(self.workspace / "units"))
        # It may move only processes that are in its own part of the tree.
        own = oci_machine.CGROUPS / Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
        self.addCleanup((own / "cgroup.procs").write_text, "0")
        (delegated / "cgroup.procs").write_text("0")
        self.spawn([manager, "--user"])
        self.addCleanup(self.native, "systemctl", "--user", "kill", "dbus.service", status=None)
        wait_until(lambda: self.native("busctl", "--user", "status", "org.freedesktop.systemd1",
                                       status=None).returncode == 0, "systemd is on its bus")

    def test_systemd_is_asked_for_a_scope(self):
        self.become_ordinary_user()
        self.start_systemd()
        self.config["linux"]["cgroupsPath"] = "machine.slice:libpod:one"
        self.save("sleep 60")
        self.oci("--systemd-cgroup", "run", "--detach", "one", stdout=None, stderr=None)
        self.assertIn("/machine.slice/libpod-one.scope/container\n",
                      Path(f"/proc/{self.state_of()['pid']}/cgroup").read_text())
        self.oci("pause", "one")
        self.assertEqual(self.state_of()["status"], "paused")
        self.oci("delete", "--force", "one")
        wait_until(lambda: not any(oci_machine.CGROUPS.rglob("libpod-one.scope")), "the scope has ended")

    def test_systemds_refusal_is_passed_on(self):
        self.become_ordinary_user()
        self.start_systemd()
        self.write("units/broken.slice", "[Unit]\nDefaultDependencies=no\nAssertPathExists=/nowhere\n")
        for path, cause in (("not-a-slice:libpod:one", "Invalid unit name"),
                            ("broken.slice:libpod:one", 'its job ended as "dependency"')):
            self.config["linux"]["cgroupsPath"] = path
            self.save("true")
            self.assertIn(cause, self.error("--systemd-cgroup", "create", "one"))
            self.assertIn("does not exist", self.error("state", "one"))

    def test_systemd_without_a_bus(self):
        self.become_ordinary_user()
        self.environment.update(XDG_RUNTIME_DIR=str(self.home))
        self.config["linux"]["cgroupsPath"] = "machine.slice:libpod:one"
        self.save("true")
        self.assertIn("cannot connect to the user's bus", self.error("--systemd-cgroup", "create", "one"))


class Mistakes(OciCase):
    def test_an_id_is_never_a_path(self):
        self.save("true")
        for name in ("../escape", "a/b", "..", ".", "", "a b", "x" * 300):
            for command in ("create", "state", "kill"):
                self.assertIn("invalid container id", self.error(command, name))
            self.assertIn("invalid container id", self.error("delete", "--force", name))

    def test_a_command_in_the_wrong_state_changes_nothing(self):
        self.start_script("true")
        for arguments, hint in ((["create", "one"], "already exists"), (["start", "one"], "is running"),
                                (["delete", "one"], "is running"), (["resume", "one"], "is running"),
                                (["kill", "one", "SIGNOPE"], "unknown signal"),
                                (["exec", "one"], "needs a command"), (["pause", "two"], "not exist"),
                                (["state"], "needs the id"), (["state", "--x", "one"], "not an option")):
            self.assertIn(hint, self.error(*arguments))
        self.assertEqual(self.state_of()["status"], "running")
        self.oci("delete", "--force", "two")

    def test_a_missing_program_is_found_at_create(self):
        for name, hint in (("missing", "executable file not found"), ("/etc", "permission denied")):
            self.process["args"] = [name]
            self.save()
            self.assertIn(hint, self.error("create", "one"))
            self.assertEqual(list(self.state.iterdir()), [])

    def test_a_malformed_bundle_is_named_and_leaves_nothing(self):
        self.save("true")
        linux, process = self.config["linux"], self.process
        for change, hint in (
                ({"ociVersion": "2.0"}, "ociVersion"), ({"root": {"path": "none"}}, "root.path"),
                ({"root": None}, "root.path"), ({"process": None}, "process is missing"),
                ({"process": {**process, "args": "sh"}}, "process.args must be a list"),
                ({"process": {**process, "cwd": "here"}}, "absolute"),
                ({"process": {**process, "user": {"uid": -1}}}, "process.user.uid"),
                ({"process": {**process, "terminal": True}}, "--console-socket"),
                ({"process": {**process, "rlimits": [{"type": "RLIMIT_X"}]}}, "RLIMIT_X"),
                ({"mounts": [{"destination": "/x", "type": "bind", "source": "none"}]}, "none"),
                ({"mounts": [{"destination": "/x", "type": "nfs"}]}, "nfs"),
                ({"mounts": [{"destination": "/x", "type": "tmpfs", "options": ["size=x"]}]}, "size=x"),
                ({"linux": {**linux, "namespaces": [{"type": "user"}]}}, "user namespace"),
                ({"linux": {**linux, "readonlyPaths": ["/dev"]}}, "has /dev"),
                ({"linux": {**linux, "cgroupsPath": "/.."}}, "cgroupsPath"),
                ({"linux": {**linux, "resources": {"unified": {"../x": "1"}}}}, "no controller's file"),
                ({"hooks": {"prestart": [{"path": "/bin/false"}]}}, "prestart hook"),
                ({"hooks": {"prestart": [{"path": "/bin/sleep", "args": ["", "60"], "timeout": 1}]}},
                 "still running"),
                ({"annotations": {"interpose.allow": "*.com"}}, "public suffix"),
                ({"annotations": {"interpose.alow": "a.test"}}, "interpose.alow")):
            self.write("config.json", json.dumps({**self.config, **change}))
            self.assertIn(hint, self.error("create", "one"))
            self.assertEqual(list(self.state.iterdir()), [], change)
        self.write("config.json", "{")
        self.assertIn("not valid JSON", self.error("create", "one"))
        self.assertIn("config.json", self.error("create", "--bundle", self.home, "one"))

    def test_delete_force_cleans_up_after_any_crash(self):
        for victim in range(2):
            self.start_script("true")
            os.kill(json.loads(self.oci("ps", "-f", "json", "one").stdout)[victim], signal.SIGKILL)
            wait_until(lambda: self.state_of()["status"] == "stopped", "it has stopped")
            self.oci("delete", "--force", "one")
        self.config["hooks"] = {"prestart": [{"path": "/bin/sh", "args": ["sh", "-c", "kill -9 $PPID"]}]}
        self.save()
        self.oci("create", "one", status=-signal.SIGKILL)
        self.oci("delete", "--force", "one")
        (self.state / "bare").mkdir()
        self.oci("delete", "--force", "bare")
