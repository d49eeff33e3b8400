"""What the tests of git's state share. Each starts from a repository with the files a and b."""

import json
import os
import re
from pathlib import Path

from review.review_support import ReviewCase

IDENTITY = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"


class GitCase(ReviewCase):
    init_options = ()

    def setUp(self):
        super().setUp()
        self.write(self.home / ".gitconfig", IDENTITY)
        self.choose_git()
        self.write("a", "a\n")
        self.write("b", "b\n")
        self.git("init", "-q", *self.init_options)
        self.host("git add a b; git commit -qm Test")

    def choose_git(self):
        pass

    def use_new_git(self):
        if not (path := os.environ.get("INTERPOSE_NEW_GIT")):
            self.skipTest("INTERPOSE_NEW_GIT does not name a git that has reftable")
        self.environment["PATH"] = f"{Path(path).parent}:{self.environment['PATH']}"

    def host(self, script, **options):
        """The output of a shell script that ran on the host and succeeded."""
        return self.native("sh", "-ec", script, **options).stdout

    def commit_of(self, name):
        return self.git("rev-parse", name).strip()

    def subjects(self, *revisions):
        return self.git("log", "--format=%s", *revisions).splitlines()

    def setting(self, key):
        return self.git("config", "--local", "--get-all", key, status=None).strip()

    def refs(self):
        return {ref["name"]: ref for ref in json.loads(self.diff("--json"))["refs"]}

    def merge_as_told(self, said):
        self.host(re.search(r": (git .*merge .*)$", said, re.M)[1] + " --no-edit")

    def assert_sound(self, subject, status=""):
        self.assertEqual(self.subjects("-1"), [subject])
        self.assertEqual(self.git("status", "--porcelain"), status)
        self.git("fsck", "--strict")

    def assert_nothing_left(self):
        self.assertEqual(self.diff("--stat"), "")
        self.assertEqual(self.shell("git rev-parse HEAD; git status --porcelain"),
                         self.host("git rev-parse HEAD; git status --porcelain"))
