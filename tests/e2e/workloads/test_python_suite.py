"""Python's own tests: what passes natively must pass inside.

Both sides run as an ordinary user, with a loopback and no other network. The quick modules run by
default. For others, or for all, with a count for each:

    INTERPOSE_PYTHON_MODULES=all /usr/bin/python3 -m unittest test_python_suite
    INTERPOSE_PYTHON_MODULES='test_os test_pty' /usr/bin/python3 -m unittest test_python_suite
"""

import importlib.util
import os
import sys
import unittest
from xml.etree import ElementTree

from harness import Case
from network_mocks import isolate

QUICK = "test_epoll test_fcntl test_mmap test_poll test_pty test_select test_shutil test_time"
SLOW = "test_os test_posix test_selectors test_signal test_socket test_subprocess test_threading"
CHOSEN = os.environ.get("INTERPOSE_PYTHON_MODULES", QUICK)
MODULE_SECONDS = 900

# Patterns of cases that are left out, and why.
LEFT_OUT = {
    "*VSOCK*": "natively they talk to the hypervisor",
    "*UDPLITE*": "the netstack has no UDP-Lite",
}
# These cases limit the wall time of a step, the first two to 10 ms. A stall of the machine can
# fail them on any kernel, so their module has more than one try at them.
TIMED = {
    "test.test_epoll.TestEPoll.test_control_and_wait",
    "test.test_epoll.TestEPoll.test_unregister_closed",
    "test.test_poll.PollTests.test_threaded_poll",
}
TIMED_TRIES = 3


@unittest.skipUnless(importlib.util.find_spec("test.test_poll"), "needs the test suite of Python")
class PythonSuite(Case):
    ordinary_user = True

    @classmethod
    def setUpClass(cls):
        isolate()

    def passed(self, run, module, **options):
        report = self.root / "reports" / run.__name__
        ignored = [word for pattern in LEFT_OUT for word in ("--ignore", pattern)]
        run(sys.executable, "-m", "test", "--junit-xml", report, *ignored, module, status=None,
            timeout=MODULE_SECONDS, **options)
        return {case.get("name") for case in ElementTree.parse(report).iter("testcase")
                if all(child.tag.startswith("system-") for child in case)}

    def compare(self, module):
        (self.root / "reports").mkdir()
        natively = self.passed(self.native, module)
        inside = set()
        for _ in range(TIMED_TRIES):
            inside |= self.passed(self.sandbox, module, flags=["--rw", self.root / "reports"])
            if natively <= inside or not natively - inside <= TIMED:
                break
        print(f"{module}: {len(natively & inside)} of {len(natively)}", file=sys.stderr)
        self.assertTrue(natively)
        self.assertEqual(sorted(natively - inside), [])


for name in (f"{QUICK} {SLOW}" if CHOSEN == "all" else CHOSEN).split():
    setattr(PythonSuite, name, lambda self, module=name: self.compare(module))
