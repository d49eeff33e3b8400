"""What a sandbox leaves to the host with no flags, and the host's own limits.

The disks here are small tmpfs mounts, and the memory is a small cgroup or a made-up /proc/meminfo.
"""

import os
import re
import subprocess
import time
from pathlib import Path

from harness import Case, part_of, process_file, process_folder, wait_until

MIB = 1 << 20
GROW = 'import time; [(b"x" * (size << 20), time.sleep(0.02)) for size in [2] * 150]'
MAP_AND_FILL = """if True:
    import mmap, sys, time
    file = open(sys.argv[1], "w+b")
    file.truncate(1 << 30)
    pages = mmap.mmap(file.fileno(), 0)
    for at in range(0, 1 << 30, 4096):
        pages[at] = 1
        time.sleep(0.04) if at % (1 << 18) == 0 and at > 180 << 20 else None
"""


class NamespaceCase(Case):
    def setUp(self):
        super().setUp()
        if self.native("unshare", "-Urm", "true", status=None).returncode != 0:
            self.skipTest("needs user namespaces")


class Disk(NamespaceCase):
    def on_small_disk(self, place, script, options="size=200m", flags=(), before=":"):
        """Returns the run, whose last line gives the free blocks and inodes afterwards."""
        place.mkdir(exist_ok=True)
        return self.native("unshare", "-Urm", "sh", "-c",
                           f'mount -t tmpfs -o {options} none "$0" && {before}; "$@"; stat -fc "%a %d" "$0"',
                           place, *self.command("run", *flags, "--", "sh", "-c", script))

    def free_bytes(self, result):
        return int(result.stdout.split()[-2]) * 4096

    def test_the_state_directory_keeps_a_twentieth_however_it_is_filled(self):
        self.write("large", bytes([1]) * (8 * MIB))
        for script in ("cat /dev/zero > full", "truncate -s 1G full; cat /dev/zero 1<> full",
                       "fallocate -l 195M a; fallocate -l 185M a; echo >> large; cat /dev/zero >> a"):
            result = self.on_small_disk(self.state, script, flags=["--disk", "1024G"])
            self.assertRegex(result.stderr, r"(?s)No space left.*limit reached: disk \(the last 10 MiB")
            self.assertAlmostEqual(self.free_bytes(result), 10 * MIB, delta=MIB / 4)

    def test_removing_still_works_at_the_reserve_and_makes_room(self):
        self.write("deep/down/file")
        script = "cat /dev/zero > full; rm deep/down/file full && head -c 100M /dev/zero > again && echo fine"
        self.assertRegex(self.on_small_disk(self.state, script).stdout, "^fine")

    def test_an_rw_path_keeps_bytes_and_inodes(self):
        shared = self.root / "shared"
        result = self.on_small_disk(shared, f"cat /dev/zero > {shared}/full", flags=["--rw", shared])
        self.assertAlmostEqual(self.free_bytes(result), 10 * MIB, delta=MIB / 4)
        result = self.on_small_disk(shared, f"cd {shared}; seq 3000 | xargs touch 2> /dev/null",
                                    "nr_inodes=2000", ["--rw", shared])
        self.assertIn("inodes are left to the host", result.stderr)
        self.assertGreater(int(result.stdout.split()[-1]), 45)

    def test_a_disk_that_is_nearly_full_can_still_be_used(self):
        result = self.on_small_disk(self.state, "cat /dev/zero > full", before='fallocate -l 196M "$0/other"')
        self.assertAlmostEqual(self.free_bytes(result), 2 * MIB, delta=MIB / 4)

    def test_output_that_is_redirected_to_a_file_leaves_half(self):
        logs = self.root / "logs"
        logs.mkdir()
        result = self.native("unshare", "-Urm", "sh", "-c",
                             'mount -t tmpfs -o size=200m none "$0"; "$@" > "$0/log"; stat -fc "%a %d" "$0"',
                             logs, *self.command("run", "--", "cat", "/dev/zero"))
        self.assertAlmostEqual(self.free_bytes(result), 5 * MIB, delta=MIB / 4)

    def test_a_mapping_cannot_fill_it(self):
        result = self.on_small_disk(self.state, f"python3 -c '{MAP_AND_FILL}' full; echo $?")
        self.assertRegex(result.stderr, "limit reached: disk .* through mappings was killed")
        self.assertRegex(result.stdout, "^137")
        self.assertGreater(self.free_bytes(result), 0)


class Memory(NamespaceCase):
    def set_available(self, mebibytes):
        with open(self.root / "meminfo", "r+") as file:
            file.write(f"MemTotal: 1024000 kB\nMemFree: 4 kB\nMemAvailable: {mebibytes * 1024:8} kB\n")

    def begin(self, script):
        """On a machine of 1,000 MiB. The script goes on when it is given a line."""
        self.write(self.root / "meminfo")
        self.set_available(900)
        process = self.spawn(["unshare", "-Urm", "sh", "-c", 'mount --bind "$0" /proc/meminfo && exec "$@"',
                              self.root / "meminfo",
                              *self.command("run", "--", "sh", "-c", f"echo ready; read line; {script}")],
                             stdin=subprocess.PIPE)
        process.stdout.readline()
        wait_until(lambda: self.is_asleep(process), "interpose does not wake at all")
        return process

    def is_asleep(self, process):
        before = process_file(process.pid, "schedstat")
        time.sleep(1.2)
        return process_file(process.pid, "schedstat") == before

    def test_a_process_that_grows_while_the_host_is_short_is_killed(self):
        process = self.begin(f"python3 -c '{GROW}'; echo $?")
        self.set_available(20)
        output, errors = process.communicate("\n", 60)
        self.assertEqual(output, "137\n")
        self.assertIn("limit reached: memory (the last 100.0 MiB are left to the host)", errors)

    def test_none_is_while_the_host_loses_nothing_more_but_tmp_stops(self):
        forks = "held = bytes([1]) * (60 << 20); os.fork(); time.sleep(0.5)"
        process = self.begin(f"python3 -c 'import os, time; {forks}' && echo small > /tmp/a; "
                             "head -c 100M /dev/zero > /tmp/b; echo $?; cat /tmp/a")
        self.set_available(50)
        output, errors = process.communicate("\n", 60)
        self.assertEqual(output, "1\nsmall\n")
        self.assertRegex(errors, "(?s)No space left.*limit reached: files in memory.*left to the host")


class Cgroup(Case):
    def setUp(self):
        super().setUp()
        own = Path("/proc/self/cgroup").read_text()
        if found := re.search(r":memory:(.*)", own):
            parent, limit = Path("/sys/fs/cgroup/memory" + found[1]), "memory.limit_in_bytes"
        else:
            parent, limit = Path("/sys/fs/cgroup" + re.search(r"0::(.*)", own)[1]).parent, "memory.max"
        self.cgroup = parent / f"interpose-test-{os.getpid()}"
        try:
            self.cgroup.mkdir()
            self.addCleanup(self.cgroup.rmdir)
            with open(self.cgroup / limit, "r+") as file:
                file.write(str(400 * MIB))
        except OSError:
            self.skipTest("no cgroup with the memory controller is delegated to this user")
        for name, value in (("memory.swap.max", 0), ("memory.memsw.limit_in_bytes", 400 * MIB)):
            if (self.cgroup / name).exists():
                (self.cgroup / name).write_text(str(value))

    def test_its_limit_has_a_reserve_too_after_an_idle_time(self):
        script = f'import time; time.sleep(2.5); held = b"x" * (250 << 20); {GROW}'
        result = self.native("sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.cgroup,
                             *self.command("run", "--", "python3", "-c", script), status=137)
        self.assertRegex(result.stderr, r"memory \(the last 40.0 MiB of the cgroup's 400.0 MiB")
        self.assertNotIn("its kernel killed", result.stderr)


class HostLimits(Case):
    def under(self, limit, script, status=0):
        return self.native("bash", "-c", f'ulimit {limit} && exec "$@"', "bash",
                           *self.command("run", "--", "bash", "-c", script), status=status,
                           env={"ASAN_OPTIONS": "detect_leaks=0"})  # which would need descriptors itself

    def test_closed_files_in_tmp_keep_no_descriptors_and_lose_nothing(self):
        script = """
            make() { seq $1 60000 > $2; truncate -s 9M $2; echo $1 >> $2; }
            mkdir /tmp/many; cd /tmp/many; for i in $(seq 300); do make $i $i; done
            echo ready; read line
            for i in 1 150 300; do make $i same; cmp $i same; done
            du -sm . | cut -f1; stat -c %s 300; rm *; df --output=used . | tail -1
        """
        process = self.start_shell(script)
        self.assertLess(len(process_folder(part_of(process, "sentry"), "fd")), 250)
        output, errors = process.communicate("\n", 60)
        self.assertEqual((process.returncode, errors), (0, ""))
        used, size, left = map(int, output.split())
        self.assertEqual(size, 9 * MIB + 4)
        self.assertLess(used, 110)
        self.assertLess(left, 1024)

    def test_a_closed_file_stays_one_with_its_mapping(self):
        script = """if True:
            import ctypes, mmap, os
            libc = ctypes.CDLL(None)
            libc.mmap.restype = ctypes.c_void_p
            with open("/tmp/mapped", "w+b", 0) as file:
                file.write(b"old")
                address = libc.mmap(None, 3, mmap.PROT_WRITE, mmap.MAP_SHARED, file.fileno(), 0)
            os.system("for i in $(seq 40); do head -c 300k /dev/zero > /tmp/$i; done")
            ctypes.memmove(address, b"new", 3)
            print(open("/tmp/mapped").read())
        """
        self.assertEqual(self.sandbox("python3", "-c", script).stdout, "new\n")

    def test_at_the_limit_on_descriptors_opens_fail_and_nobody_is_killed(self):
        result = self.under("-n 200", """while exec {last}> file$((++n)); do :; done
                                         for i in {1..20}; do (exit 7); echo $?; done""")
        self.assertEqual(result.stdout, "7\n" * 20)
        self.assertIn("limit reached: files open at once (the host's ulimit -Hn 200)", result.stderr)

    def test_each_is_named(self):
        for limit, script, status, name in (
                ("-n 12", "true", 125, "ulimit -n, which is 12"),
                ("-n 40", "true", 125, "ulimit -n 40"),
                ("-f 4000000", "truncate -s 5G /tmp/large; true", 0, "ulimit -f, 4000000 KiB"),
                ("-t 1", "(while :; do :; done); true", 0, "ulimit -t")):
            with self.subTest(limit):
                self.assertIn(name, self.under(limit, script, status).stderr)
