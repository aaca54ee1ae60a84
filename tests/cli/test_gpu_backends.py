"""The cuda and opencl backends, and the simulator's model of ranks that share a device."""

import csv
import os
import unittest
from unittest import mock

from support import ROOT, CommandTest

SHARED = {
    "nodes": 1,
    "node": {"devices": 8, "device": {"reduce_bandwidth": "1000GB/s", "launch_overhead": "2us"}},
    "software": {"tutti": {"call_overhead": "5us", "device_protocols": {"merged": True}}},
}


class Backends(CommandTest):
    def setUp(self):
        super().setUp()
        self.available = {row["backend"] for row in self.json("list", "devices")["devices"] if row["available"]}

    def test_without_a_gpu_cuda_is_unavailable(self):
        if "cuda" in self.available:
            self.skipTest("there is a GPU")
        self.assertIn("no NVIDIA GPU", self.tutti("run", ROOT / "scenarios/cuda-selftest.json", status=3).stderr)

    def test_opencl_runs_the_program_that_the_simulator_prices(self):
        if "opencl" not in self.available:
            self.skipTest("there is no OpenCL device")
        case = {"machine": SHARED, "ranks": 3, "collective": "allreduce", "algorithm": "ring", "size": "40KiB", "iterations": 2}
        with mock.patch.dict(os.environ, TUTTI_KERNEL_CACHE=str(self.folder / "cache")):
            real, simulated = self.rows({**case, "backend": ["opencl", "sim"]})
        self.assertEqual((real["path"], real["verified"], real["program"]), ("device", True, simulated["program"]))
        for number, status in (("99", 3), ("gpu", 2)):
            with mock.patch.dict(os.environ, TUTTI_OPENCL_DEVICE=number):
                run = self.tutti("run", self.write("s.json", {**case, "backend": "opencl"}), status=status)
            self.assertIn(number, run.stderr)


class SharedDevice(CommandTest):
    def test_a_call_costs_its_kernels_and_the_bytes_that_they_move(self):
        # On 8 ranks, in megabytes. A ring reads two shares and writes one, seven times, and then stores seven more.
        for collective, algorithm, kernels, moved in (
            ("allreduce", "direct", 1, 16),
            ("allreduce", "ring", 7, 28),
            ("allgather", "ring", 1, 9),
            ("alltoall", "direct", 1, 16),
        ):
            with self.subTest(collective=collective, algorithm=algorithm):
                [row] = self.rows({"machine": SHARED, "ranks": 8, "collective": collective, "algorithm": algorithm, "size": "1MB"})
                self.assert_close(row["time_us"], 5 + 2 * kernels + moved)
                self.assertLessEqual(row["bound_us"], row["time_us"])

    def test_a_fit_to_an_h100_predicts_algorithms_and_sizes_that_it_has_not_seen(self):
        figures = ROOT / "configs/measurements/tutti/h100-shared.csv"
        self.tutti("validate", figures, "--machine", "h100-shared", "--max-error", "10%")
        header, *lines = figures.read_text().splitlines()
        kinds = [(row["algorithm"] in ("direct", "ring"), int(row["bytes"]) in (1 << 10, 1 << 20, 16 << 20))
                 for row in csv.DictReader([header, *lines])]

        def part(kind):
            return self.write("part.csv", "\n".join([header] + [line for line, own in zip(lines, kinds) if own == kind]))

        self.tutti("calibrate", part((True, True)), "--machine", self.write("bare.json", SHARED), "-o", "fit.json")
        for unseen in ((False, True), (True, False), (False, False)):
            found = self.json("validate", part(unseen), "--machine", "fit.json", "--max-error", "10%")
            self.assertGreater(len(found["rows"]), 40)


if __name__ == "__main__":
    unittest.main()
