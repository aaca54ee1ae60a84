"""What the terminal, a spreadsheet and a trace viewer are given."""

import csv
import io
import json
import re
import subprocess
import unittest

from support import RING, ROOT, SWITCH, TUTTI, CommandTest

AURORA = ["--machine", "aurora", "--collective", "allreduce", "--ranks", "24", "--size", "1KiB,64MiB"]
LONG = "Überlänge " * 14 + "é" * 120


class Tables(CommandTest):
    def table(self, *arguments):
        text = self.tutti(*arguments).stdout
        self.assertEqual([line for line in text.splitlines() if len(line) > 100], [], arguments)
        return text

    def test_every_command_fits_100_columns(self):
        counters, measurements = ROOT / "scenarios/counters-budget.json", ROOT / "tests/frozen/measurements-1.csv"
        commands = re.findall(r"^  ([a-z]+) ", self.table("--help"), re.M)
        self.assertIn("tune", commands)
        for arguments in [*([command, "--help"] for command in commands),
                          *(["list", what] for what in ("algorithms", "machines", "devices")),
                          *(["show", machine] for machine in (ROOT / "configs").glob("*.json")),
                          *([command, counters] for command in ("run", "show", "verify", "counters")),
                          ["run", *AURORA, "--algorithm", "all", "--explain"], ["run", *AURORA, "--tolerance", "1e-3"],
                          ["run", ROOT / "scenarios/what-if-faults.json"], ["verify", *AURORA],
                          ["tune", *AURORA, "-o", "tuned.json"], ["show", "tuned.json"], ["show", "tuned.json", *AURORA],
                          ["fft", ROOT / "scenarios/aurora-fft.json", "--ranks", "24"],
                          ["synthesize", "--machine", "dgx-1", "--ranks", "4", "--collective", "allgather", "--size", "1MiB", "-o", "found.json"],
                          ["show", "found.json"],
                          ["show", measurements], ["validate", measurements, "--machine", "aurora"],
                          ["calibrate", measurements, "--machine", "aurora", "-o", "fitted.json"]]:
            with self.subTest(arguments):
                self.table(*arguments)

    def test_wrapping_loses_no_character_and_splits_none(self):
        path = self.write("machine.json", {**SWITCH, "description": LONG})
        self.assertIn(LONG.replace(" ", ""), "".join(self.table("show", path).split()))

    def test_columns_that_do_not_fit_keep_their_values(self):
        path = ROOT / "scenarios/counters-budget.json"
        text = " ".join(self.table("verify", path).split())
        for row in self.json("verify", path)["schedules"]:
            for value in row.values():
                if isinstance(value, str):
                    self.assertIn(value, text)

    def test_a_sweep_ends_with_its_crossovers(self):
        # The ring's 14 (a + n/8B) passes recursive doubling's 3 (a + n/B) at 440 kB.
        sweep = {**RING, "algorithm": ["ring", "recursive_doubling"], "size": ["8kB", "400kB", "480kB", "8MB"]}
        self.assertIn("by size:\n  8 kB to 400 kB: recursive_doubling\n  480 kB to 8 MB: ring\n", self.table("run", self.write("sweep.json", sweep)))

    def test_a_machine_or_a_schedule_can_be_piped_in(self):
        matrix = "\tGPU0\tGPU1\nGPU0\t X \tNV2\nGPU1\tNV2\t X \n"
        self.tutti("export", self.write("ring.json", RING), "--to", "msccl", "-o", "ring.xml")
        for kind, text in ("machine", matrix), ("schedule", (self.folder / "ring.xml").read_text()):
            run = subprocess.run([TUTTI, "show", "/dev/stdin"], input=text, capture_output=True, text=True, timeout=600)
            self.assertRegex(run.stdout, "kind +" + kind, run.stderr)

    def test_figures_have_units(self):
        self.assertRegex(self.table("show", "aurora"), r"nic +\d+ +machine +25 GB/s +900 ns")
        self.assertRegex(self.table("show", self.write("ring.json", RING)), "bytes +1 MiB")


class Csv(CommandTest):
    def test_a_name_that_starts_like_a_formula_stays_text(self):
        for name in '=HYPERLINK("x","y")', "+1", "-1+1", "@SUM(1)":
            scenario = self.write("named.json", {**RING, "machine": {**SWITCH, "name": name}, "vary": {"machine.description": [name]}})
            [row] = csv.DictReader(io.StringIO(self.tutti("run", scenario, "--format", "csv").stdout))
            self.assertEqual((row["machine"], row["machine.description"]), ("'" + name,) * 2)


class Trace(CommandTest):
    def test_no_event_crosses_another_as_written_or_as_perfetto_rounds_it_and_every_track_has_a_name(self):
        rows = self.json("run", *AURORA, "--algorithm", "ring,rabenseifner", "--trace", "trace.json")["results"]
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        named = {event["tid"]: event["pid"] for event in events if event["name"] == "thread_name"}
        free_at, unrounded, ends = {}, {}, {}
        for event in (event for event in events if event["ph"] == "X"):
            self.assertEqual(named[event["tid"]], event["pid"])
            start = round(event["ts"] * 1000)
            self.assertGreaterEqual(start, free_at.get(event["tid"], 0))
            self.assertGreaterEqual(event["ts"], unrounded.get(event["tid"], 0))
            unrounded[event["tid"]] = event["ts"] + event["dur"]
            free_at[event["tid"]] = start + round(event["dur"] * 1000)
            ends[event["pid"]] = max(ends.get(event["pid"], 0), free_at[event["tid"]])
        for end, row in zip(ends.values(), rows, strict=True):
            self.assertAlmostEqual(end, row["time_us"] * 1000, delta=1)

    def test_an_offloaded_case_is_left_out_and_not_shown_with_host_progress(self):
        run = self.tutti("run", self.write("both.json", {**RING, "offload": ["none", "triggered"]}), "--trace", "trace.json")
        self.assertIn("offloading and overlap cannot be traced", run.stderr)
        self.assertEqual(len({event["pid"] for event in json.loads((self.folder / "trace.json").read_text())["traceEvents"]}), 1)


if __name__ == "__main__":
    unittest.main()
