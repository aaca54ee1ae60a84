"""Tolerances and wire formats, simulated and for real."""

import unittest

from support import SWITCH, CommandTest

CASE = {"machine": SWITCH, "collective": "alltoall", "algorithm": "pairwise", "ranks": 8, "size": "64MiB", "dtype": "float64"}
REAL = {"backend": "host", "collective": "alltoall", "algorithm": "direct", "ranks": 2, "size": "16MiB", "dtype": "float64", "iterations": 5}


class Simulated(CommandTest):
    def test_time_and_bytes_follow_the_closed_form(self):
        bits = {"float32": 32, "bfloat16": 16, "float16": 16.5, "fixed11": 11.5, "fixed40": 40.5}
        for row in self.rows({**CASE, "wire": list(bits)}):
            block = 2**23 * bits[row["wire"]] / 64
            self.assertEqual(row["wire_bytes"], 8 * 7 * block)
            self.assertEqual(row["bytes"], 2**26)
            self.assert_close(row["time_us"], 7 * (2 + block / 25e3))
            self.assertLessEqual(row["bound_us"], row["time_us"])

    def test_nothing_is_lossy_unless_asked_for(self):
        for row in self.rows(CASE) + self.rows({**CASE, "tolerance": 0}):
            self.assertNotIn("wire", row)

    def test_a_tighter_tolerance_takes_more_bits_until_none_will_do(self):
        rows = self.rows({**CASE, "tolerance": [1e-2, 1e-6, 1e-12, 1e-16]})
        self.assertEqual([row["wire"] for row in rows], ["fixed10", "fixed23", "fixed43", "whole"])
        for row in rows:
            self.assertLessEqual(row["guaranteed_error"], row["tolerance"])

    def test_a_tolerance_leaves_data_whole_where_coding_costs_more_than_it_saves(self):
        slow = {**SWITCH, "node": {"device": {"copy_bandwidth": "10GB/s"}}}
        case = {**CASE, "machine": slow, "tolerance": 1e-6}
        (whole,), (forced,) = self.rows(case), self.rows({**case, "wire": "fixed23"})
        self.assertEqual((whole["wire"], whole["wire_note"]), ("whole", "compression would be slower"))
        self.assertGreater(forced["time_us"], whole["time_us"])
        self.assertEqual(forced["bottleneck"], "codec")
        self.assertIn("compression would be slower", self.tutti("run", self.write("s.json", case)).stdout)

    def test_forwarded_words_count_as_sent(self):
        direct, bruck = self.rows({**CASE, "wire": "float32", "algorithm": ["direct", "bruck"]})
        self.assertEqual(bruck["wire_bytes"] * 7, direct["wire_bytes"] * 12)

    def test_what_cannot_be_lossy_is_refused(self):
        self.assert_refused({**CASE, "dtype": "int32", "tolerance": 1e-3}, "/tolerance", "integer")
        self.assert_refused({**CASE, "wire": "fixed64"}, "/wire", "fixed3 to fixed52")
        self.assert_refused({**CASE, "wire": "float16", "tolerance": 1e-6}, "misses the tolerance")
        self.assert_refused({**CASE, "tolerance": -1}, "/tolerance")
        self.assert_refused({**CASE, "collective": "allreduce", "algorithm": "ring", "wire": "float32"}, "without reducing")
        self.assertIn("exact", self.tutti("tune", self.write("s.json", {**CASE, "tolerance": 1e-3}), status=2).stderr)

    def test_show_and_verify_describe_the_program_that_runs(self):
        scenario = self.write("s.json", {**CASE, "wire": "fixed16"})
        self.assertIn("encode values [1048576,2097152) as fixed16", self.tutti("show", scenario, "--program").stdout)
        self.assertEqual(self.json("verify", scenario)["schedules"][0]["program"], self.json("run", scenario)["results"][0]["program"])


class Real(CommandTest):
    def test_the_host_runs_what_is_simulated_and_reports_its_error(self):
        for collective in ("alltoall", "allgather", "broadcast"):
            real, simulated = self.rows({**REAL, "collective": collective, "backend": ["host", "sim"], "machine": "host", "wire": "fixed20"})
            for key in ("program", "wire_bytes"):
                self.assertEqual(real[key], simulated[key])
            self.assertTrue(0 < real["error"] <= real["guaranteed_error"])

    def test_a_tolerance_in_shared_memory_is_exact(self):
        for collective in ("alltoall", "allreduce"):
            (row,) = self.rows({**REAL, "collective": collective, "algorithm": "auto", "tolerance": 1e-4})
            self.assertEqual((row["wire"], row["error"]), ("whole", 0))


if __name__ == "__main__":
    unittest.main()
