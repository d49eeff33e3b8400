"""What each program links, how it is hardened, and which way the folders depend on each other."""

import json
import re
import shlex
import subprocess
import unittest
from collections import Counter

from harness import BUILD, SOURCE

SANITIZED = "INTERPOSE_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
RUNTIME = {"libc", "ld-linux-x86-64"} | (
    {"libasan", "libubsan", "libm", "libgcc_s"} if SANITIZED else set())
PROGRAMS = {path.name: path for path in [*BUILD.glob("bin/*"), *BUILD.glob("libexec/interpose/*")]}


def readelf(name):
    return subprocess.run(["readelf", "--wide", "-dhl", "--dyn-syms", PROGRAMS[name]], check=True,
                          capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"}).stdout


def libraries(name):
    return set(re.findall(r"\(NEEDED\).*\[(.*)\.so", readelf(name))) - RUNTIME


def folders(name):
    """The source folders of the archives that the linker took something from."""
    text = (BUILD / f"tests/{name}.map").read_text()
    return set(re.findall(r"^(\w[\w/]*)/lib\w+\.a\(", text, re.M))


@unittest.skipUnless((BUILD / "build.ninja").exists(), "reads the paths as Ninja gives them")
class Folders(unittest.TestCase):
    def test_the_sentry_has_nothing_of_what_runs_outside(self):
        self.assertEqual(folders("interpose-sentry") - {"sentry"}, {"platform", "vfs", "netstack"})

    def test_the_proxy_has_no_kernel_and_no_policy(self):
        self.assertEqual(folders("interpose-proxy"), {"platform", "netstack", "netstack/proxy"})


class Linking(unittest.TestCase):
    def test_shared_libraries(self):
        self.assertLessEqual(libraries("interpose-sentry"), {"libcapstone"})
        self.assertEqual(libraries("interpose"), set())
        self.assertEqual(libraries("interpose-oci"), set())
        self.assertEqual([name for name in PROGRAMS if "libjansson" in libraries(name)],
                         ["interpose-parse"])
        self.assertNotRegex(readelf("interpose-stub"), "NEEDED|INTERP")

    def test_the_sentry_imports_no_way_out(self):
        imported = set(re.findall(r"UND (\w+)", readelf("interpose-sentry")))
        self.assertIn("malloc", imported)
        self.assertFalse(imported & {"socket", "connect", "getaddrinfo", "system", "popen",
                                     "ptrace", "getpwuid", "getenv"})

    def test_hardening(self):
        for name in set(PROGRAMS) - {"interpose-stub"}:
            text = readelf(name)
            for sign in ("Type: +DYN", "GNU_RELRO", "BIND_NOW", "GNU_STACK .* RW ", "__stack_chk_fail",
                         *([] if SANITIZED else [r"UND __\w+_chk@"])):
                self.assertTrue(re.search(sign, text), f"{name} lacks {sign}")


class Includes(unittest.TestCase):
    """The compiler keeps each program to its own include path. These close the ways around that."""

    # Each may use only the ones after it.
    ORDER = ["sentry", "netstack", "vfs", "platform", "include"]

    def sources(self):
        return [path for folder in self.ORDER for path in (SOURCE / folder).rglob("*")
                if path.suffix in (".c", ".h", ".S", ".inc")]

    def test_includes_point_down(self):
        for path in self.sources():
            above = self.ORDER[:self.ORDER.index(path.relative_to(SOURCE).parts[0])]
            for name in re.findall(r'^#\s*include "(.*)"', path.read_text(), re.M):
                self.assertNotIn("..", name, path)
                self.assertNotIn(name.split("/")[0], ["", *above], path)

    def compiles(self, source, header):
        """Whether the header could be included by that file, with the flags that it is built with."""
        entry = next(entry for entry in json.loads((BUILD / "compile_commands.json").read_text())
                     if entry["file"] == str(SOURCE / source))
        flags = [word for word in shlex.split(entry["command"]) if word.startswith("-I")]
        return subprocess.run(["cc", "-E", "-D_GNU_SOURCE", *flags, "-"], cwd=BUILD, text=True,
                              input=f'#include "{header}"', capture_output=True).returncode == 0

    def test_a_header_of_another_program_does_not_compile(self):
        for source, own, foreign in [
                ("sentry/kernel/main.c", "kernel/vfs.h", "host/support.h"),
                ("sentry/host/cli/main.c", "host/support.h", "kernel/vfs.h"),
                ("sentry/host/cli/main.c", "wire/launch.h", "sentry/kernel/task/task.h"),
                ("vfs/core/walk.c", "vfs/core/dentry.h", "netstack/socket/socket.h"),
                ("netstack/proxy/main.c", "wire/proxy_rules.h", "netstack/socket/socket.h"),
                ("platform/stub/start.c", "platform/abi/slot.h", "platform/guest/thread.h")]:
            with self.subTest(source=source):
                self.assertTrue(self.compiles(source, own))
                self.assertFalse(self.compiles(source, foreign))

    def test_a_folder_can_be_read_in_one_listing(self):
        files = [*self.sources(), *(SOURCE / "tests").rglob("*.c"), *(SOURCE / "tests").rglob("*.py")]
        counts = Counter(path.parent for path in files
                         if path.suffix != ".h" and "node_modules" not in path.parts)
        self.assertEqual({folder: count for folder, count in counts.items() if count > 30}, {})
