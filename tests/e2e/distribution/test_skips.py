"""However a test skips, the run says so, and fails if it has a list that lacks the skip."""

import shutil
import sys
import textwrap

from harness import BUILD, SOURCE, Case

GUEST = """
#include "harness.h"
#include <unistd.h>
TEST(passes) {}
TEST(fails) { CHECK(false); }
TEST(skips) { test_skip("not here"); }
TEST(child_skips) { int child = fork(); if (!child) test_skip("in a child"); test_wait(child); }
TEST(mute) { close(1); close(2); test_skip("unheard"); }
"""
PYTHON = """
import unittest
class Other(unittest.TestCase):
    def test_passes(self): print("x" * 500_000, end="")
"""
# The source, the case that it skips, and the reason.
PYTHON_SKIPS = [
    ("def test(self): self.skipTest('two\\nlines')", "sample.Sample.test", "two lines"),
    ("@unittest.skipIf(True, 'if')\ndef test(self): pass", "sample.Sample.test", "if"),
    ("@unittest.skipUnless(False, '')\ndef test(self): pass", "sample.Sample.test", "no reason given"),
    ("@unittest.expectedFailure\ndef test(self): self.fail()", "sample.Sample.test", "expected to fail"),
    ("def test(self):\n with self.subTest('a'): self.skipTest('part')", "sample.Sample.test [a]", "part"),
    ("@classmethod\ndef setUpClass(cls): raise unittest.SkipTest('class')\ndef test(self): pass",
     "setUpClass (sample.Sample)", "class"),
]


class Skips(Case):
    def ctest(self, *command, allowed=None, status=0, properties="SKIP_RETURN_CODE 77"):
        """What tests/run does after it has built, for a tree with this one test."""
        words = " ".join(f'"{word}"' for word in command)
        self.write("CTestTestfile.cmake",
                   f"add_test(one {words})\nset_tests_properties(one PROPERTIES {properties})\n")
        env = {"source": str(SOURCE), "PYTHONPATH": str(self.workspace)}
        if allowed is not None:
            env["INTERPOSE_ALLOWED_SKIPS"] = str(self.write("allowed", allowed))
        self.use("ctest")
        return self.native("sh", "-ec", '. "$source/.ci/setup.sh"; run_tests .', env=env, status=status)

    def check(self, command, case, reason, verdict):
        output = self.ctest(*command).stdout
        self.assertRegex(output, rf"Test +#1: one \.+[ *]+{verdict} ")
        self.assertIn(f"Skipped:\n  {reason}\n    one {case}\nSkips in all: 1\n", output)
        output = self.ctest(*command, allowed="", status=1).stdout
        self.assertIn(f"list them:\n  one {case}: {reason}\n", output)

    def python(self, source):
        self.write("sample.py", source)
        return [sys.executable, "-B", SOURCE / "tests/e2e/runner.py", "sample.py"]

    def build_guest(self):
        self.native("gcc", "-o", "guest", "-I", SOURCE / "tests/guest", self.write("guest.c", GUEST),
                    BUILD / "tests/libguest_harness.a")
        return self.workspace / "guest"

    def test_a_guest_case_natively_and_inside(self):
        guest = self.build_guest()
        for way in ([], self.command("run", "--")):
            self.check([*way, guest, "passes", "skips"], "skips", "not here", "Passed")
            self.check([*way, guest, "child_skips"], "child_skips", "in a child", "Passed")
            self.check([*way, guest, "mute"], "mute", "no reason given", "Skipped")

    def test_a_python_case(self):
        for body, case, reason in PYTHON_SKIPS:
            sample = "class Sample(unittest.TestCase):\n" + textwrap.indent(body, " ")
            with self.subTest(reason):
                self.check(self.python("import unittest\n" + sample), case, reason, "Skipped")

    def test_a_python_module(self):
        source = PYTHON + "def setUpModule(): raise unittest.SkipTest('module')"
        self.check(self.python(source), "setUpModule (sample)", "module", "Skipped")

    def test_one_python_case_after_much_output(self):
        source = PYTHON + "    def test_skips(self): self.skipTest('late')"
        self.check(self.python(source), "sample.Other.test_skips", "late", "Passed")

    def test_a_test_that_ctest_leaves_out(self):
        self.check([shutil.which("sh"), "-c", "exit 77"], "(every case)", "no reason given", "Skipped")
        self.assertIn("one (every case): no reason given",
                      self.ctest("true", properties="DISABLED ON", allowed="", status=1).stdout)

    def test_a_failure_is_not_hidden_by_a_skip(self):
        failing = PYTHON + "    def test_a(self): self.skipTest('no')\n    def test_b(self): self.fail()"
        for command in ([self.build_guest(), "skips", "fails"], self.python(failing)):
            self.assertRegex(self.ctest(*command, status=8).stdout, r"(?s)\*Failed.*Skips in all: 1\n")

    def test_a_module_without_cases_fails(self):
        self.assertIn("no case ran", self.ctest(*self.python(""), status=8).stdout)

    def test_the_list_must_match_the_test_the_case_and_the_reason(self):
        for allowed, status in (("# Why.\n\none a: b: c\n", 0), ("o* *: b: c", 0), ("two a: b: c", 1),
                                ("one x: b: c", 1), ("one a: b", 1), ("one a: *", 1)):
            with self.subTest(allowed):
                self.ctest("echo", "SKIP a: b: c", allowed=allowed, status=status)
        self.assertIn("allowed:2: expected", self.ctest("true", allowed="\none a\n", status=1).stderr)
