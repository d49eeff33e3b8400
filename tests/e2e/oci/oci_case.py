"""The base of the tests that drive interpose-oci as an engine does, on a bundle of their own."""

import ctypes
import json
import os
import subprocess

from harness import Case, program, wait_until
from oci.oci_machine import RUNTIME, fill_root, traces

PR_SET_CHILD_SUBREAPER = 36
ENGINE_CAPABILITIES = [f"CAP_{name}" for name in (
    "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID NET_BIND_SERVICE".split())]


def bind(source, target, *options):
    return {"destination": target, "type": "bind", "source": str(source), "options": ["rbind", *options]}


def tmpfs(target, *options):
    return {"destination": target, "type": "tmpfs", "source": "tmpfs", "options": list(options)}


class OciCase(Case):
    """The workspace is the bundle. Every test ends by checking that nothing is left."""

    runtime = RUNTIME

    def setUp(self):
        super().setUp()
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self.rootfs = self.workspace / "rootfs"
        fill_root(self.rootfs)
        self.log = self.root / "log.json"
        self.native(RUNTIME, "spec")
        self.config = json.loads((self.workspace / "config.json").read_text())
        self.process = self.config["process"]
        self.process["terminal"] = self.config["root"]["readonly"] = False
        self.process["capabilities"] = dict.fromkeys(("bounding", "effective", "permitted"),
                                                     ENGINE_CAPABILITIES)
        self.addCleanup(self.check_nothing_is_left, traces())

    def check_nothing_is_left(self, before):
        for container in self.oci("list", "--quiet").stdout.split():
            self.oci("delete", "--force", container)
        wait_until(lambda: traces()["processes"] == before["processes"], "its processes are gone")
        self.assertEqual((traces(), list(self.state.iterdir())), (before, []))

    def become_ordinary_user(self):
        self.switch_user = True
        self.addCleanup(setattr, self, "switch_user", False)
        self.runtime = program(True).with_name("interpose-oci")
        (self.workspace / "config.json").unlink()
        self.oci("spec", "--rootless")
        self.config = json.loads((self.workspace / "config.json").read_text())
        self.process = self.config["process"]
        self.process["terminal"] = False

    def words(self, *arguments):
        return [self.runtime, "--root", self.state, "--log", self.log, "--log-format", "json", *arguments]

    def oci(self, *arguments, **options):
        return self.native(*self.words(*arguments), **options)

    def save(self, script=None):
        if script is not None:
            self.process["args"] = ["sh", "-c", script]
        self.write("config.json", json.dumps(self.config, indent=1))

    def run_script(self, script, **options):
        self.save(script)
        return self.oci("run", "one", **options).stdout

    def error(self, *arguments):
        """The one line of an error, which must be in the log too."""
        message = self.oci(*arguments, status=1).stderr
        self.assertRegex(message, r"\Ainterpose-oci: [^\n]+\n\Z")
        last = json.loads(self.log.read_text().splitlines()[-1])
        self.assertEqual((last["level"], f"interpose-oci: {last['msg']}\n"), ("error", message))
        return message

    def detach(self, *arguments):
        """Runs create or exec --detach. Returns the pid to wait for, and its output as a file."""
        pid_file = self.root / "pid"
        command = self.spawn(self.words(arguments[0], "--pid-file", pid_file, *arguments[1:]),
                             stderr=subprocess.STDOUT)
        if command.wait(60) != 0:
            self.fail(command.stdout.read())
        self.assertRegex(pid_file.read_text(), r"\A\d+\Z")
        return int(pid_file.read_text()), command.stdout

    def start_script(self, script, name="one"):
        self.save(f"{script}; echo ready; while :; do sleep 0.05; done")
        pid, output = self.detach("create", name)
        self.oci("start", name)
        self.assertEqual(output.readline(), "ready\n")
        return pid, output

    def state_of(self, name="one"):
        return json.loads(self.oci("state", name).stdout)

    def reap(self, pid):
        """The exit status, or minus the signal."""
        return os.waitstatus_to_exitcode(wait_until(
            lambda: (found := os.waitpid(pid, os.WNOHANG))[0] and found, f"{pid} ends")[1])
