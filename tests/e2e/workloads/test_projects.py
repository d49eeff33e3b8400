"""Node projects pass their tests inside as they do outside. The first run installs from npm."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness import NOBODY, SOURCE, SYSTEM_PATH, Case, public_directory, remove_tree

PROJECTS = SOURCE / "tests/e2e/projects"


def setUpModule():
    installed = PROJECTS / "node_modules/.package-lock.json"
    with (PROJECTS / "package-lock.json").open() as pins:
        fcntl.flock(pins, fcntl.LOCK_EX)  # other modules call this too, perhaps at the same time
        if not installed.exists() or installed.stat().st_mtime < os.fstat(pins.fileno()).st_mtime:
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=PROJECTS,
                           check=True)


def listing(top):
    return subprocess.run(["find", top, "-printf", "%p %m %U %s %T@ %C@\n"], check=True,
                          capture_output=True).stdout


class Projects(Case):
    also_natively = True

    @classmethod
    def setUpClass(cls):
        top = public_directory()
        cls.addClassCleanup(remove_tree, top)
        cls.tree = top / "projects"
        for source, target in [(PROJECTS, ""), (PROJECTS / "node_modules/minimist", "minimist"),
                               (SOURCE / "tests/demo", "demo")]:
            subprocess.run(["cp", "-RP", source, cls.tree / target], check=True)
        if cls.ordinary_user and os.geteuid() == 0:
            subprocess.run(["chown", "-Rh", f"{NOBODY}:{NOBODY}", top], check=True)

    def results(self, project, script, pattern):
        """The lines of the output that match, which must be the same inside and outside."""
        command = ("npm", "run", script)
        options = {"cwd": self.tree / project, "stderr": subprocess.STDOUT, "env": {
            "PATH": f"{Path(shutil.which('node')).parent}:{SYSTEM_PATH}", "NO_COLOR": "1",
            "npm_config_update_notifier": "false"}}
        before = listing(self.tree)
        output = self.sandbox(*command, **options, flags=["--workspace", self.tree]).stdout
        self.assertNotRegex(output, "interpose: (not supported|limit)")
        self.assertEqual(listing(self.tree), before)
        lines = re.findall(pattern, output, re.M)
        if self.also_natively:
            self.assertEqual(lines, re.findall(pattern, self.native(*command, **options).stdout, re.M))
        return lines

    def test_minimist(self):
        lines = self.results("minimist", "tests-only", r"^(?:ok|not ok|#|Lines) .*")
        self.assertIn("# pass  153", lines)
        self.assertRegex(lines[-1], r"Lines +: 9\d")

    def test_jest_with_workers(self):
        self.assertEqual(self.results("jest", "test", r"^Tests: +(.*)"), ["4 passed, 4 total"])

    def test_vitest(self):
        self.assertEqual(self.results("vitest", "test", r"^ +Tests +(.*)"), ["3 passed (3)"])

    def test_tsc(self):
        self.assertEqual(self.results("tsc", "test", r"^area .*"), ["area 9"])

    def test_node_test_with_an_http_server(self):
        self.assertEqual(self.results("demo", "test", r"^[#ℹ] ((?:pass|fail) \d+)")[-1], "fail 0")
