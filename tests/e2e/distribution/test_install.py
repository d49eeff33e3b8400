"""An installation and the .deb each run `npm test` with no checkout in sight."""

import os
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, SOURCE, SYSTEM_PATH, Case, descendants, process_file

SHIPPED = ["share/man/man1/interpose.1", "share/bash-completion/completions/interpose",
           "share/zsh/vendor-completions/_interpose", "share/interpose/policy.schema.json",
           "share/doc/interpose/usage.md"]


class Install(Case):
    def check(self, prefix):
        for name in SHIPPED:
            self.assertTrue((prefix / name).is_file(), name)
        shutil.copytree(SOURCE / "tests/demo", self.workspace, dirs_exist_ok=True)
        link = self.home / "interpose"
        link.symlink_to(prefix / "bin/interpose")
        self.switch_user = os.geteuid() == 0
        env = {"PATH": f"{Path(shutil.which('node')).parent}:{SYSTEM_PATH}"}
        process = self.spawn([link, "run", "--", "sh", "-ec", "npm test; echo passed; cat"], env=env,
                             stdin=subprocess.PIPE)
        self.assertIn("passed\n", iter(process.stdout.readline, ""))
        maps = "".join(process_file(pid, "maps") for pid in descendants(process.pid))
        self.assertIn(str(prefix), maps)
        self.assertNotIn(str(SOURCE), maps)
        process.communicate()
        self.assertIn("total.txt", self.native(link, "diff", "--stat").stdout)

    def test_cmake_install(self):
        self.native(shutil.which("cmake"), "--install", BUILD, "--prefix", self.root / "first")
        self.check((self.root / "first").rename(self.root / "moved"))

    @unittest.skipUnless(shutil.which("dpkg-deb"), "needs dpkg")
    def test_debian_package(self):
        self.native(shutil.which("cpack"), "--config", BUILD / "CPackConfig.cmake", "-B", self.state,
                    timeout=600)
        package, = self.state.glob("interpose_*_amd64.deb")
        self.assertRegex(self.native("dpkg-deb", "-f", package, "Depends").stdout,
                         "libsystemd0.*libjansson4.*libssl3")
        self.native("dpkg-deb", "-x", package, self.root / "package")
        self.check(self.root / "package/usr")
