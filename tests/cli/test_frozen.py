"""One file of each stored format and version, in tests/frozen. They never change, and every release must open them whole."""

import json
import unittest

from support import ROOT, SWITCH, CommandTest

FROZEN = ROOT / "tests/frozen"
OPTIONS = ("--machine", json.dumps(SWITCH))


class Frozen(CommandTest):
    def test_scenario(self):
        rows = self.json("run", FROZEN / "scenario-1.json")["results"]
        cases = [(latency, ranks, size) for latency in (1, 2) for ranks in (4, 8) for size in (100_000, 400_000)]
        self.assertEqual(len(rows), len(cases))
        for row, (latency, ranks, size) in zip(rows, cases):
            self.assert_close(row["time_us"], (ranks - 1) * (2 * latency + size / ranks / 25e3))

    def test_machine(self):
        self.assertEqual(self.json("export", FROZEN / "machine-1.json", "--to", "machine"), json.loads((FROZEN / "machine-1.json").read_text()))
        (row,) = self.json("run", "--machine", FROZEN / "machine-1.json", "--collective", "sendrecv", "--ranks", 2, "--size", "500kB")["results"]
        # The call, a grant, and then the launch and the transfer.
        self.assert_close(row["time_us"], 3 + (0.3 + 0.5) + (0.3 + 2 + 0.5 + 10))

    def test_schedule(self):
        (row,) = self.json("run", FROZEN / "schedule-1.json", *OPTIONS, "--size", "300kB")["results"]
        self.assert_close(row["time_us"], 4 * (2 + 4))

    def test_tuning(self):
        rows = self.json("run", *OPTIONS, "--ranks", 9, "--size", "16KiB,32KiB", "--set", f"tuning={FROZEN / 'tuning-1.json'}")["results"]
        self.assertEqual([row["label"] for row in rows], ["knomial(radix=3)", "ring"])

    def test_results_and_measurements(self):
        measured = json.loads((FROZEN / "results-1.json").read_text())["results"][0]["time_us"]
        for name in ("results-1.json", "measurements-1.csv"):
            (row,) = self.json("validate", FROZEN / name, "--machine", "host")["rows"]
            self.assertEqual((row["collective"], row["algorithm"], row["ranks"], row["bytes"]), ("allreduce", "ring", 2, 1024))
            self.assert_close(row["measured_us"], measured)

    def test_a_file_from_a_later_release_is_refused_by_name(self):
        for path in FROZEN.glob("*-1.json"):
            with self.subTest(path=path.name):
                later = {"version": 0, "novelty": True, **json.loads(path.read_text())} | {"version": 99}
                message = self.tutti("show", self.write(path.name, later), status=2).stderr
                self.assertIn("later release", message)
                self.assertIn(path.name, message)


if __name__ == "__main__":
    unittest.main()
