"""podman, containerd and Docker behind one interface. Each has its own storage, in oci_machine."""

import atexit
import functools
import itertools
import json
import os
import shutil
import subprocess
import unittest

from harness import wait_until
from oci.oci_machine import RUNTIME, call, fill_root, scratch, works

IMAGE = "localhost/busybox:latest"
RUNTIMES = {"runc": shutil.which("runc"), "interpose": str(RUNTIME)}
names = (f"c{number}" for number in itertools.count())


@functools.cache
def root_archive():
    fill_root(scratch() / "root")
    call("tar", "-C", scratch() / "root", "-cf", scratch() / "root.tar", ".")
    return scratch() / "root.tar"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise unittest.SkipTest(f"needs {program}")


def start_daemon(command, *probe):
    log = scratch() / f"{command[0]}.log"
    with log.open("w") as output:
        daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    atexit.register(lambda: (daemon.terminate(), daemon.wait()))
    wait_until(lambda: daemon.poll() is not None or works(*probe), f"{command[0]} answers", 120)
    if daemon.returncode is not None:
        raise unittest.SkipTest(f"{command[0]} does not start here: {log.read_text()[-500:]}")


class Docker:
    """The methods return commands."""

    def __init__(self):
        need("docker", "dockerd", "containerd")
        settings = scratch() / "daemon.json"
        settings.write_text(json.dumps({
            "bridge": "none", "iptables": False, "ip-forward": False, "ip-masq": False,
            "hosts": ["unix:///run/test-docker.sock"],
            "runtimes": {"interpose": {"path": RUNTIMES["interpose"]}}}))
        self.base = ["docker", "--config", scratch(), "--host", "unix:///run/test-docker.sock"]
        start_daemon(["dockerd", "--config-file", settings], *self.base, "info")
        self.load(root_archive(), IMAGE)

    def load(self, archive, image):
        call(*self.base, "import", archive, image, capture_output=True)

    def runtime_flags(self, runtime):
        return ["--runtime", runtime]

    def run(self, runtime, name, *command, detach=False, stdin=False, tty=False, volume=None, user=None,
            read_only=False, memory=None, annotations=(), image=IMAGE):
        optional = [(detach, "-d"), (stdin, "-i"), (tty, "-t"), (read_only, "--read-only"),
                    (volume, f"--volume={volume}:/volume"), (user, f"--user={user}"),
                    (memory, f"--memory={memory}"), (memory, f"--memory-swap={memory}")]
        return [*self.base, "run", *self.runtime_flags(runtime), "--name", name, "--network", "none",
                "--pull", "never", *(flag for wanted, flag in optional if wanted),
                *(f"--annotation={text}" for text in annotations), image, *command]

    def exec(self, name, *command, tty=False):
        return [*self.base, "exec", "-it" if tty else "-i", name, *command]

    def act(self, verb, name):
        """pause, unpause or stop"""
        return [*self.base, verb, name]

    def kill(self, name, signal):
        return [*self.base, "kill", "--signal", signal, name]

    def remove(self, name):
        return [*self.base, "rm", "--force", name]


class Podman(Docker):
    def __init__(self):
        need("podman", "conmon")
        settings = scratch() / "containers.conf"
        # Its own default limits are above the hard ones of many a CI machine.
        settings.write_text('[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'
                            '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n'
                            'lock_type = "file"\n[engine.runtimes]\n'
                            + "".join(f'{name} = ["{path}"]\n' for name, path in RUNTIMES.items()))
        self.base = ["env", f"CONTAINERS_CONF={settings}", "podman", "--storage-driver", "vfs"]
        if not works(*self.base, "info"):
            raise unittest.SkipTest("podman does not start here")
        self.load(root_archive(), IMAGE)


class Containerd:
    """ctr takes a root as a directory, so each container gets a copy."""

    def __init__(self):
        need("containerd", "ctr")
        settings = scratch() / "containerd.toml"
        settings.write_text(f'version = 2\nroot = "{scratch()}/containerd"\nstate = "/run/test-containerd"\n'
                            'disabled_plugins = ["io.containerd.grpc.v1.cri",\n'
                            '                    "io.containerd.internal.v1.opt"]\n'
                            '[grpc]\naddress = "/run/test-containerd.sock"\n')
        self.base = ["ctr", "--address", "/run/test-containerd.sock"]
        start_daemon(["containerd", "--config", settings], *self.base, "--connect-timeout=1s", "version")

    def run(self, runtime, name, *command, detach=False, stdin=False, tty=False, volume=None, user=None,
            read_only=False, memory=None, annotations=()):
        root = scratch() / f"root-{name}"
        root.mkdir()
        call("tar", "-C", root, "-xf", root_archive())
        optional = [(detach, "-d"), (tty, "-t"), (read_only, "--read-only"),
                    (volume, f"--mount=type=bind,src={volume},dst=/volume,options=rbind"),
                    (memory, f"--memory-limit={memory}")]
        if user:
            command = ("su", user, "-c", 'exec "$@"', "--", "-", *command)
        return [*self.base, "run", "--runc-binary", RUNTIMES[runtime], "--env", "PATH=/bin",
                *(flag for wanted, flag in optional if wanted),
                *(f"--annotation={text}" for text in annotations), "--rootfs", root, name, *command]

    def exec(self, name, *command, tty=False):
        return [*self.base, "task", "exec", "--exec-id", next(names), *(["-t"] if tty else []),
                name, *command]

    def act(self, verb, name):
        if verb == "stop":
            return self.kill(name, "TERM")
        return [*self.base, "task", "resume" if verb == "unpause" else verb, name]

    def kill(self, name, signal):
        return [*self.base, "task", "kill", "--signal", f"SIG{signal}", name]

    def remove(self, name):
        base = " ".join(self.base)
        return ["sh", "-c", f"{base} task delete --force {name}; {base} container delete {name}"]


@functools.cache
def started(engine):
    need("runc")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    return engine()
