"""A machine of their own for the container tests.

A test module calls enter() from setUpModule. That runs the same command line again in new mount,
network, pid and cgroup namespaces, with a /run, a /var/lib and an /etc/interpose of their own, and
under a cgroup that is removed afterwards. So an engine meets nothing of the host's, and leaves
nothing. Where that cannot be had, the module's tests are skipped.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from harness import BUILD, public_directory, remove_tree, wait_until
from network_mocks import configure_loopback

CGROUPS = Path("/sys/fs/cgroup")
BUSYBOX = Path("/bin/busybox")
SCRATCH = "INTERPOSE_OCI_SCRATCH"
RUNTIME = BUILD / "bin/interpose-oci"
UNSHARE = ["unshare", "--mount", "--net", "--pid", "--cgroup", "--fork", "--kill-child",
           "--mount-proc"]


def call(*command, **options):
    return subprocess.run(command, check=True, **options)


def works(*command):
    return subprocess.run(command, check=False, capture_output=True).returncode == 0


def hierarchies():
    """Each as its controllers, where it is mounted, and our cgroup in it."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        mount = CGROUPS / (controllers.removeprefix("name=") or "unified")
        if (CGROUPS / "cgroup.controllers").exists():
            mount = CGROUPS
        if mount.is_dir():
            yield controllers, mount, mount / own[1:]


def remove_cgroup(top):
    def is_gone():
        for directory, _, _ in os.walk(top, topdown=False):
            with contextlib.suppress(OSError):
                os.rmdir(directory)
        return not top.exists()
    wait_until(is_gone, f"{top} is empty")


def run_again_inside():
    with contextlib.ExitStack() as stack:
        cgroups = [own / f"interpose-test-{os.getpid()}" for _, _, own in hierarchies()]
        for cgroup in cgroups:
            cgroup.mkdir()
            stack.callback(remove_cgroup, cgroup)
            for name in ("cpuset.cpus", "cpuset.mems"):
                if (cgroup / name).exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())
        scratch = public_directory()
        stack.callback(remove_tree, scratch)
        # The shell is pid 1, and reaps orphans.
        return subprocess.run(
            [*UNSHARE, "sh", "-c", '"$@"; exit $?', "sh", sys.executable, *sys.orig_argv[1:]],
            env={**os.environ, SCRATCH: str(scratch)}, check=False,
            preexec_fn=lambda: [(cgroup / "cgroup.procs").write_text("0") for cgroup in cgroups],
        ).returncode


def scratch():
    return Path(os.environ[SCRATCH])


def furnish():
    found = list(hierarchies())
    call("umount", "--recursive", "--lazy", CGROUPS)
    if found[0][1] != CGROUPS:
        call("mount", "-t", "tmpfs", "tmpfs", CGROUPS)
    for controllers, mount, _ in found:
        mount.mkdir(exist_ok=True)
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        call("mount", "-t", "cgroup" if controllers else "cgroup2", "-o", options or "rw", "none", mount)
    if found[0][1] == CGROUPS:
        (CGROUPS / "tests").mkdir()
        for pid in (CGROUPS / "cgroup.procs").read_text().split():
            if pid != "0":
                (CGROUPS / "tests/cgroup.procs").write_text(pid)
    for name in ("run", "lib", "etc", "work"):
        (scratch() / name).mkdir()
    call("mount", "--bind", scratch() / "run", "/run")
    call("mount", "--bind", scratch() / "lib", "/var/lib")
    call("mount", "-t", "overlay", "overlay", "/etc", "-o",
         f"lowerdir=/etc,upperdir={scratch()}/etc,workdir={scratch()}/work")
    shutil.rmtree("/etc/interpose", ignore_errors=True)
    configure_loopback()


@functools.cache
def enter():
    if SCRATCH in os.environ:
        furnish()
    elif os.geteuid() != 0 or not works(*UNSHARE, "true"):
        raise unittest.SkipTest("needs root, and namespaces")
    elif not BUSYBOX.exists() or works("ldd", BUSYBOX):
        raise unittest.SkipTest("needs busybox-static")
    elif not all(os.access(own, os.W_OK) for _, _, own in hierarchies()):
        raise unittest.SkipTest("needs cgroups that root may write to")
    else:
        sys.stdout.flush()
        os._exit(run_again_inside())


def has_controller(name):
    return (CGROUPS / name).is_dir() or name in (CGROUPS / "cgroup.controllers").read_text().split()


def fill_root(root):
    """A root of Debian's static BusyBox, with the user `app`."""
    for name in ("bin", "etc", "tmp", "home/app", "root"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    os.chown(root / "home/app", 1000, 1000)
    shutil.copy(BUSYBOX, root / "bin")
    for name in call(BUSYBOX, "--list", capture_output=True, text=True).stdout.split():
        with contextlib.suppress(FileExistsError):
            (root / "bin" / name).symlink_to("busybox")
    (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\napp:x:1000:\n")


def traces():
    """What a container could leave behind."""
    names = []
    for path in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            names += [path.read_text()] if os.readlink(path.with_name("exe")).startswith(str(BUILD)) else []
    return {"processes": sorted(names), "mounts": Path("/proc/self/mountinfo").read_text(),
            "cgroups": sorted(directory for directory, _, _ in os.walk(CGROUPS))}
