"""The benchmark works. Nothing here looks at how fast anything was."""

import json
from xml.etree import ElementTree

from harness import BUILD, SOURCE, Case


class Benchmark(Case):
    def bench(self, *arguments, **options):
        self.report = self.root / "report.json"
        return self.native(SOURCE / "bench/run", "--build", BUILD, "--json", self.report,
                           "--runs", "2", "--scale", "0.01", *arguments, **options)

    def cells(self):
        return {row["name"]: row["runners"] for row in json.loads(self.report.read_text())["rows"]}

    def test_the_rows_that_need_no_packages_run_natively_and_inside(self):
        chart = self.root / "chart.svg"
        self.bench("--quick", "--svg", chart, "calls", "crowds", "network", "spawn", "git", "find")
        labels = [node.text for node in ElementTree.parse(chart).iterfind(".//{*}text")]
        self.assertLessEqual({"getpid", "fork-exec", "download", "git"}, self.cells().keys())
        for name, cells in self.cells().items():
            inside, native = cells["interpose"], cells["native"]
            self.assertEqual(len(inside["seconds"]), 2)
            self.assertEqual(inside["ratio"], inside["median_seconds"] / native["median_seconds"])
            self.assertIn(name, labels)
        spawn = self.cells()["spawn"]["interpose"]
        self.assertTrue(0 < spawn["traps"] < spawn["calls"])

    def test_a_command_of_ones_own_runs_here_and_has_its_memory_measured(self):
        self.write("hold.py", "import time; block = b'x' * 50_000_000; time.sleep(1)")
        self.bench("--runners", "native", "--", "python3", "hold.py")
        self.assertGreater(self.cells()["command"]["native"]["peak_bytes"], 50_000_000)

    def test_a_failure_is_shown_and_gives_no_figure(self):
        self.bench("--runners", "native", "--", "sh", "-c", "echo broken; exit 3", status=1)
        self.assertEqual(self.cells()["command"]["native"], {"failed": "status 3: broken"})

    def test_a_missing_runner_is_skipped_with_a_note(self):
        output = self.bench("--quick", "--build", self.root, "start").stdout
        self.assertRegex(output, "interpose +skipped: .* is missing")

    def test_an_unknown_row_is_an_error(self):
        self.assertIn("no row or group 'getpie'", self.bench("getpie", status=2).stderr)

    def test_a_mistake_is_found_before_anything_is_measured(self):
        for arguments, hint in ((["--"], "needs a command"), (["--", "absent"], "no such program"),
                                (["--svg", "absent/chart.svg"], "cannot write"),
                                (["--cpus", "9999"], "only"), (["--scale", "0"], "--scale")):
            result = self.bench("start", *arguments, status=2)
            self.assertIn(hint, result.stderr)
            self.assertEqual(result.stdout, "")
