"""Features that meet: each either honours the other or says that it cannot."""

import unittest

from support import SWITCH, CommandTest

UNEVEN = {"machine": SWITCH, "collective": "alltoallv", "algorithm": "direct", "ranks": 4, "counts": [100000, 5, 5, 5]}


class Combinations(CommandTest):
    def test_uneven_counts_keep_their_data_under_offload_and_beside_other_work(self):
        (alone,) = self.rows(UNEVEN)
        for extra in ({"offload": "triggered"}, {"concurrent": 2}, {"background": {"collective": "alltoall", "size": "1MiB"}}):
            with self.subTest(extra=extra):
                (row,) = self.rows({**UNEVEN, **extra})
                self.assertGreaterEqual(row["time_us"], alone["bound_us"])
        self.assert_refused({**UNEVEN, "groups": [[0, 1], [2, 3]]}, "counts are for all ranks")

    def test_loggops_charges_each_rank_for_its_own_counts(self):
        # Rank 0's first message is long, and rank 1's second. No rank waits for two long ones.
        machine = {"loggops": {"L": "2us", "o": "1us", "g": "1us", "G": "1ns", "O": "0ns", "S": 65535}}
        case = {"machine": machine, "collective": "alltoallv", "algorithm": "direct", "ranks": 3, "dtype": "int8"}
        (row,) = self.rows({**case, "counts": [[1, 10_001, 1], [10_001, 1, 1], [1, 1, 1]]})
        self.assert_close(row["time_us"], 1 + 2 + 2 + 10, 0.001)

    def test_wire_bytes_count_every_part_of_an_allgatherv(self):
        counts = [256, 4096, 1024, 8192]
        (row,) = self.rows({"machine": SWITCH, "collective": "allgatherv", "algorithm": "ring", "ranks": 4, "counts": counts, "wire": "bfloat16"})
        self.assertEqual(row["wire_bytes"], 3 * 2 * sum(counts))

    def test_commands_for_one_collective_refuse_a_sequence(self):
        steps = [{"collective": "broadcast"}, {"collective": "alltoall"}]
        path = self.write("s.json", {"machine": SWITCH, "ranks": 4, "size": "1MiB", "sequence": steps})
        for command in (["verify"], ["tune", "-o", "t.json"], ["export", "--to", "schedule", "-o", "e.json"]):
            self.assertIn("one collective", self.tutti(command[0], path, *command[1:], status=2).stderr)

    def test_tuning_refuses_what_it_would_not_time(self):
        path = self.write("s.json", {"machine": SWITCH, "ranks": 4, "size": "1MiB", "concurrent": 4})
        self.assertIn("concurrent", self.tutti("tune", path, "-o", "t.json", status=2).stderr)

    def test_a_real_backend_passes_over_a_rule_that_needs_a_switch(self):
        machine = {"network": {**SWITCH["network"], "switch_reduction": True}}
        self.tutti("tune", self.write("s.json", {"machine": machine, "ranks": 4, "size": "1MiB"}), "-o", "t.json")
        self.assertIn("in_switch", (self.folder / "t.json").read_text())
        (row,) = self.rows({"backend": "host", "ranks": 4, "size": "1MiB", "tuning": "t.json", "iterations": 2})
        self.assertTrue(row["verified"])


if __name__ == "__main__":
    unittest.main()
