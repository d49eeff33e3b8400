"""When the host runs short, or a process dies, the sandbox refuses or stops, and loses nothing.

INTERPOSE_FAULTS is how many of each kind's requests are tried; 0 means all of them.
"""

import contextlib
import os
import re
import signal
from subprocess import PIPE

from harness import descendants, is_running, process_file, snapshot, wait_until
from other_sentry import OtherSentry

POINTS = int(os.environ.get("INTERPOSE_FAULTS", "20"))
SCRIPT = """
echo more >> file; mv folder moved; ln -s file link; ln moved/inner second; rm gone
mkdir new; echo text | cat > /tmp/copy; flock /tmp/copy ls /proc/self/fd
"""


class Faults(OtherSentry):
    def setUp(self):
        super().setUp()
        for path in ("file", "gone", "folder/inner"):
            self.write(path, "lower\n")

    def inject(self, name, fault):
        return self.run_with("faulty_sentry", "--name", name, "--env", f"FAULT={fault}", "--",
                             "sh", "-c", SCRIPT)

    def check(self, kind):
        before = snapshot(self.workspace)
        clean = self.inject("clean", f"{kind} 0 0")
        self.assertEqual(clean.returncode, 0, clean.stderr)
        total = int(re.search(r"requests: (\d+)", clean.stderr)[1])
        noticed = 0
        for index, first in enumerate(range(0, total, max(total // (POINTS or total), 1))):
            # A shortage passes at once, or lasts. An open is tried twice.
            fault = f"{kind} {first} {10**9 if index % 2 else 1 + (kind == 'descriptors')}"
            with self.subTest(fault):
                result = self.inject(f"n{first}", fault)
                self.assertNotRegex(result.stderr, "kernel died|bug|Sanitizer|runtime error")
                noticed += result.returncode != 0 or re.search("cannot|No space", result.stderr) is not None
                after = self.shell("cat file */inner", flags=("--name", f"n{first}"))
                self.assertRegex(after, r"\Alower\n(more\n)?lower\n\Z")
        self.assertGreater(noticed, 0)
        self.assertEqual(snapshot(self.workspace), before)

    def test_memory(self):
        self.check("memory")

    def test_descriptors(self):
        self.check("descriptors")

    def test_disk(self):
        self.check("disk")

    def test_the_death_of_each_process_that_the_sentry_started(self):
        for index in range(20):
            process = self.start("run", "--rm", "--", "sh", "-c",
                                 "echo ready; read line; /bin/true; /bin/true; /bin/true", stdin=PIPE)
            process.stdout.readline()
            stubs = sorted(pid for pid in descendants(process.pid)
                           if process_file(pid, "comm") not in ("", "interpose-sentr\n"))
            if index >= len(stubs):
                process.communicate("\n", 30)
                break
            with contextlib.suppress(ProcessLookupError):
                os.kill(stubs[index], signal.SIGKILL)
            errors = process.communicate("\n", 30)[1]
            self.assertNotRegex(errors, "kernel died|bug|Sanitizer")
            wait_until(lambda: not any(map(is_running, stubs)), "the guests are gone")
        self.assertGreater(index, 1)
