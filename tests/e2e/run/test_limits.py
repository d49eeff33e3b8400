"""--timeout, --pids, --memory and --disk: the guest gets Linux's error, the user the limit's name."""

import json
from pathlib import Path

from harness import Case

HOG = "python3 -c 'import time; held = b\"x\" * (%d << 20); time.sleep(%d)'"


class Limits(Case):
    def test_timeout_asks_first(self):
        result = self.sandbox("sh", "-c", "trap 'echo asked; exit' TERM; sleep 1000 & wait",
                              flags=["--timeout", "2"], status=124)
        self.assertEqual(result.stdout, "asked\n")
        self.assertIn("--timeout 2", result.stderr)

    def test_timeout_holds_against_a_command_that_will_not_end(self):
        for script in ("trap '' TERM; while :; do :; done", "kill -STOP $$"):
            self.sandbox("sh", "-c", script, flags=["--timeout", "0.5"], status=124)

    def test_timeout_leaves_a_quick_command_alone(self):
        self.sandbox("sh", "-c", "exit 3", flags=["--timeout", "1h"], status=3)

    def test_pids(self):
        script = """if True:
            import os, signal
            for count in range(100):
                try:
                    if os.fork() == 0:
                        signal.pause()
                except BlockingIOError:
                    break
            print(count)
        """
        result = self.sandbox("python3", "-c", script, flags=["--pids", "10"])
        self.assertEqual(result.stdout, "9\n")
        self.assertRegex(result.stderr, "limit reached: .*--pids")

    def test_memory_kills_the_largest_process_alone(self):
        script = f"sleep 1000 & {HOG % (300, 60)} || echo $?; kill $!; head -1 /proc/meminfo"
        result = self.sandbox("sh", "-ec", script, flags=["--memory", "128M"])
        self.assertEqual(result.stdout.split(), ["137", "MemTotal:", "131072", "kB"])
        self.assertIn("--memory 128M", result.stderr)

    def test_memory_counts_all_processes_together(self):
        script = f"for i in 1 2 3 4; do {HOG % (60, 60)} & done; wait -n; echo $?"
        self.assertEqual(self.sandbox("bash", "-c", script, flags=["--memory", "128M"]).stdout,
                         "137\n")

    def test_memory_counts_neither_reservations_nor_shared_pages_twice(self):
        script = """if True:
            import mmap, os, time
            reserved = mmap.mmap(-1, 32 << 30, mmap.MAP_PRIVATE, prot=0)
            held = b"x" * (60 << 20)
            os.fork(), os.fork(), time.sleep(0.5)
        """
        self.assertEqual(self.sandbox("python3", "-c", script, flags=["--memory", "128M"]).stderr, "")

    def test_memory_bounds_tmp(self):
        result = self.sandbox("dd", "if=/dev/zero", "of=/tmp/big", "bs=1M", "count=200",
                              flags=["--memory", "64M"], status=1)
        self.assertRegex(result.stderr, "(?s)No space left.*limit reached: .*--memory")

    def test_tmp_is_bounded_by_what_the_machine_can_spare(self):
        if self.native("unshare", "-Urm", "true", status=None).returncode != 0:
            self.skipTest("needs user namespaces")
        small = self.write("meminfo", "MemTotal: 2097152 kB\nMemFree: 4 kB\nMemAvailable: 1048576 kB\n")
        result = self.native("unshare", "-Urm", "sh", "-c", 'mount --bind "$0" /proc/meminfo && "$@"', small,
                             *self.command("run", "--", "df", "-m", "--output=size", "/tmp"))
        self.assertEqual(result.stdout.split()[-1], "512")

    def test_disk_counts_earlier_runs_and_frees_what_is_removed(self):
        flags = ["--disk", "10M"]
        self.shell("head -c 6M /dev/zero > first", flags=flags)
        result = self.sandbox("sh", "-c", "head -c 6M /dev/zero > ~/second", flags=flags, status=1)
        self.assertRegex(result.stderr, "(?s)No space left.*limit reached: .*--disk")
        self.shell("rm first ~/second; head -c 6M /dev/zero > third", flags=flags)


class LimitsWithoutNamespaces(Limits):
    ordinary_user = True
    namespaces = False


class Cgroup(Case):
    def test_it_holds_the_sandbox_and_goes_with_it(self):
        checks = json.loads(self.interpose("doctor", "--json").stdout)["checks"]
        check = next(check for check in checks if check["name"] == "cgroup")
        if check["state"] != "ok":
            self.skipTest("no cgroup with the memory controller is delegated to this user")
        process = self.start_shell(f"echo ready; read line; {HOG % (1000, 0)}",
                                   flags=["--memory", "64M"])
        cgroup = Path(check["text"].rpartition(" under ")[2], f"interpose-{process.pid}")
        self.assertEqual((cgroup / "memory.max").read_text(), f"{128 << 20}\n")
        members = (cgroup / "cgroup.procs").read_text().split()
        self.assertGreater(len(members), 1)
        self.assertNotIn(str(process.pid), members)
        self.assertIn("--memory 64M", process.communicate("\n")[1])
        self.assertEqual(process.returncode, 137)
        self.assertFalse(cgroup.exists())
