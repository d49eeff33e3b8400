"""The base of the tests that reach the network mocks through `interpose run`."""

import json
import shutil

from harness import Case
from network_mocks import PUBLIC_ADDRESS, Resolver, certificates, isolate

KNOWN_NAMES = ["a.mock.test", "b.mock.test", "github.com", "api.github.com", "thief.example"]


class NetworkCase(Case):
    """The host's resolver knows a few names, which all lead to the mocks."""

    @classmethod
    def setUpClass(cls):
        isolate()

    def setUp(self):
        super().setUp()
        self.resolver = Resolver(self, {name: [PUBLIC_ADDRESS] for name in KNOWN_NAMES})
        self.log = self.root / "log.jsonl"
        self.authority = shutil.copy(certificates().authority, self.root)
        self.run_options = ("--log", self.log, "--ca-file", self.authority)

    def allowing(self, rules, *command, flags=(), **options):
        allowed = [word for rule in rules for word in ("--allow", rule)]
        return self.sandbox(*command, flags=[*allowed, *flags], **options)

    def python(self, script, **options):
        prelude = "import errno, os, socket, struct\n"
        return self.sandbox("/usr/bin/python3", "-c", prelude + script, **options).stdout

    def logged(self, event):
        entries = map(json.loads, self.log.read_text().splitlines())
        return [entry for entry in entries if entry["event"] == event]
