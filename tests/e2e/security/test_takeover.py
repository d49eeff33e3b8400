"""The second wall holds a sentry that has been taken over. Every target is made here."""

import socket

from harness import snapshot
from other_sentry import OtherSentry

CHANGES = {"write": "file", "link": "file", "unlink": "file", "rename": "file", "create": "new",
           "mkdir": "new", "symlink": "new"}


class Takeover(OtherSentry):
    ordinary_user = True
    wall = ""
    options = ()

    def setUp(self):
        super().setUp()
        for place in (self.home, self.workspace):
            self.write(place / "file", "planted secret")
        self.hand_over()
        probe = self.attempt("read", self.workspace / "file").stdout
        self.assertIn("planted secret", probe)
        if self.wall not in probe:
            self.skipTest(f"this kernel has no {self.wall}")

    def attempt(self, verb, target):
        return self.run_with("rogue_sentry", "--rm", "--dangerously-single-wall", *self.options, "--",
                             verb, str(target))


class NamespacesAlone(Takeover):
    wall = "namespaces"
    options = ("--diagnostic", "no-landlock")
    changes = {**CHANGES, "chmod": "file"}

    def test_nothing_outside_the_overlay_changes(self):
        before = snapshot(self.home), snapshot(self.workspace)
        for place in (self.home, self.workspace):
            for verb, name in self.changes.items():
                with self.subTest(verb=verb, place=place.name):
                    self.assertIn("refused", self.attempt(verb, place / name).stdout)
            self.assertIn("filter forbids", self.attempt("truncate", place / "file").stderr)
        self.assertEqual((snapshot(self.home), snapshot(self.workspace)), before)

    def test_the_home_directory_cannot_be_read(self):
        self.assertNotRegex(self.attempt("read", self.home / "file").stdout, "secret|did it")

    def test_no_connection_can_be_opened(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setblocking(False)
            self.assertIn("filter forbids", self.attempt("connect", server.getsockname()[1]).stderr)
            self.assertRaises(BlockingIOError, server.accept)


class LandlockAlone(NamespacesAlone):
    wall = "landlock"
    options = ("--diagnostic", "no-namespaces")
    changes = CHANGES


class NamespacesAloneAsTheCaller(NamespacesAlone):
    ordinary_user = False


class LandlockAloneAsTheCaller(LandlockAlone):
    ordinary_user = False


class NoWall(Takeover):
    options = ("--diagnostic", "no-namespaces", "--diagnostic", "no-landlock")

    def test_the_attempts_are_real(self):
        self.assertIn("planted secret", self.attempt("read", self.home / "file").stdout)
        for verb, name in {**CHANGES, "chmod": "file"}.items():
            with self.subTest(verb):
                self.write(self.home / verb / "file", "planted")
                self.hand_over()
                before = snapshot(self.home)
                self.attempt(verb, self.home / verb / name)
                self.assertNotEqual(snapshot(self.home), before)
