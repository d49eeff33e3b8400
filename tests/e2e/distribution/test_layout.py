"""What each program links, how it is hardened, and which way the folders depend on each other."""

import re
import subprocess
import unittest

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

    def test_includes_point_down(self):
        order = ["sentry", "netstack", "vfs", "platform", "include"]
        for rank, folder in enumerate(order):
            for path in (SOURCE / folder).rglob("*.[ch]"):
                for used in re.findall(r'^#include "(?:\.\./)*(\w+)/', path.read_text(), re.M):
                    self.assertNotIn(used, order[:rank], path)
