"""Reading measured times. The logs here are written for the tests, in the layouts that the benchmarks print."""

import unittest

from support import SWITCH, CommandTest

HEADER = "machine,library,collective,algorithm,nodes,ranks,dtype,bytes,time_us"
ROWS = ["m,lib,allreduce,ring,8,8,float32,1048576,100.5", 'm,lib,allreduce,"knomial(radix=2, segments=1)",4,4,int32,4096,9', "m,lib,barrier,,2,2,,0,3"]
MACHINE = {**SWITCH, "node": {"devices": 2}}
NEW = "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"


def nccl(rows, titles=NEW):
    devices = "".join(f"#  Rank {rank} Group 0 Pid 1{rank} on box{rank // 2} device {rank % 2} [0x0{rank}] GPU\n" for rank in range(4))
    return f"starting 4 tasks\n# nThread 1 nGpus 1 minBytes 8\n# Using devices\n{devices}{titles}" + "\n".join(rows) + "\n# Avg bus bandwidth : 1\n"


def imb(name, release="2021.7", title="# Benchmarking {}\n# #processes = 4"):
    return f"#    Intel(R) MPI Benchmarks {release}, MPI-1 part\n{title.format(name)}\n #bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n 0 10 0.1 0.1 0.1\n 64 10 4.0 8.0 6.0\n"


def osu(title):
    return f"\n# OSU {title} Test v7.4\n# Size Avg Latency(us) Min Latency(us) Max Latency(us) Iterations\n64 6.00 4.00 8.00 100\n"


class Measurements(CommandTest):
    def validate(self, text, *options, name="run.log"):
        return self.json("validate", self.write(name, text), "--machine", self.write("m.json", MACHINE), *options)

    def facts(self, text, *options, **keywords):
        return [(row["collective"], row["ranks"], row["bytes"], row["measured_us"]) for row in self.validate(text, *options, **keywords)["rows"]]

    def refused(self, text, *fragments):
        message = self.tutti("validate", self.write("run.log", text), "--machine", self.write("m.json", MACHINE), status=2).stderr
        for fragment in fragments:
            self.assertIn(fragment, message)

    def test_a_csv_as_people_save_it_gives_the_clean_result(self):
        clean = "\n".join([HEADER, *ROWS])
        expected = self.validate(clean)
        self.assertEqual(self.facts(clean), [("allreduce", 8, 1048576, 100.5), ("allreduce", 4, 4096, 9), ("barrier", 2, 0, 3)])
        european = clean.replace(",", ";").replace("; ", ", ").replace("100.5", "100,5")
        for text in ("\ufeff" + clean.replace("\n", "\r\n"), clean.replace("\n", "\r"), clean.upper(), european, "Exported today\n\n" + clean + "\n,,,,,,,,\n\n", clean + "\n" + HEADER):
            with self.subTest(text=text):
                self.assertEqual(self.validate(text), expected)

    def test_a_faulty_csv_names_the_line_and_the_cause(self):
        for old, new, fragment in (("100.5", "fast", "time_us"), ("100.5", "-1", "above 0"), (",8,8,", ",9,8,", "nodes"), ("ring", "rnig", "did you mean"), (",100.5", "", "cells")):
            with self.subTest(new=new):
                self.refused(f"{HEADER}\n{ROWS[0].replace(old, new)}", "run.log: line 2", fragment)
        self.refused(HEADER.replace("ranks", "procs") + "\n" + ROWS[0], "column ranks")
        self.refused("nothing of the kind", "nccl-tests")

    def test_nccl_tests_columns_tell_the_collective(self):
        for collective, start, in_place in (
            ("allreduce", "256 float sum -1", "0"),
            ("reduce_scatter", "64 float sum -1", "0"),
            ("allgather", "64 float none -1", "0"),
            ("alltoall", "128 half none -1", "N/A"),
            ("broadcast", "256 float none 0", "0"),
            ("reduce", "256 float sum 0", "0"),
        ):
            with self.subTest(collective=collective):
                self.assertEqual(self.facts(nccl([f"1024 {start} 12.5 0.1 0.1 0 11.0 0.1 0.1 {in_place}"])), [(collective, 4, 1024, 12.5)])

    def test_columns_that_fit_several_collectives_need_a_name(self):
        log = nccl(["1024 64 float none 0 12.5 0.1 0.1 0 11.0 0.1 0.1 0"])
        self.refused(log, "--collective")
        self.assertEqual(self.facts(log, "--collective", "scatter")[0][0], "scatter")
        self.assertEqual(self.facts(log, name="gather_perf.out")[0][0], "gather")
        self.assertEqual(self.facts("# Collective test starting: gather_perf\n" + log)[0][0], "gather")

    def test_wrong_and_empty_rows_are_left_out_and_counted(self):
        new = nccl(["0 0 float sum -1 0.2 0 0 0 0.2 0 0 0", "8 2 float sum -1 9.0 0 0 2 9.0 0 0 0", "16 4 float sum -1 9.5 0 0 0 9.0 0 0 0"])
        old = nccl(["0 0 float sum 0.2 0 0 0e+00 0.2 0 0 0e+00", "8 2 float sum 9.0 0 0 3e-01 9.0 0 0 0e+00", "16 4 float sum 9.5 0 0 1e-07 9.0 0 0 1e-07"], NEW.replace("root", "").replace("#wrong", "error"))
        for log in (new, old):
            self.assertEqual(self.facts(log), [("allreduce", 4, 16, 9.5)])
            self.assertEqual(self.validate(log)["left_out"], {"wrong": 1, "empty": 1, "other": 0})

    def test_labels_and_messages_within_a_row_are_passed_over(self):
        log = nccl(["1024 256 float sum -1box0:10:10 [0] NCCL INFO Connected all rings".replace("-1box", "-1 box"), "box1:12:12 [0] NCCL INFO 4 coll channels", " 12.5 0.1 0.1 0 11.0 0.1 0.1 0"])
        for label in ("", "[1,0]<stdout>:", " 0: ", "[0] "):
            with self.subTest(label=label):
                (row,) = self.validate("".join(label + line for line in ("NCCL version 2.21.5+cuda12\n" + log).splitlines(True)))["rows"]
                self.assertEqual((row["library"], row["nodes"], row["ranks"], row["measured_us"]), ("nccl-2.21.5", 2, 4, 12.5))

    def test_each_benchmark_has_its_own_size(self):
        oneccl = "# Benchmarking: {}\n# #processes: 4"
        for log, collective, size in (
            (osu("MPI Allreduce Latency"), "allreduce", 64),
            (osu("MPI-CUDA Allgather Latency"), "allgather", 256),
            (osu("MPI All-to-All Personalized Exchange Latency"), "alltoall", 256),
            (osu("MPI Reduce_scatter Latency"), "reduce_scatter", 64),
            (imb("Bcast"), "broadcast", 64),
            (imb("Alltoall"), "alltoall", 256),
            (imb("Reduce_scatter"), "reduce_scatter", 256),
            (imb("Reduce_scatter", "2018"), "reduce_scatter", 64),
            (imb("allgatherv", title=oneccl), "allgather", 256),
            (imb("reduce_scatter", title=oneccl), "reduce_scatter", 64),
        ):
            with self.subTest(log=log):
                self.assertEqual(self.facts(log, "--ranks", 4), [(collective, 4, size, 6)])

    def test_a_log_without_its_ranks_asks_for_them(self):
        self.refused(osu("MPI Allreduce Latency"), "--ranks")
        shown = self.json("show", self.write("run.log", osu("MPI Allreduce Latency")))
        self.assertEqual((shown["kind"], shown["rows"], "ranks" in shown), ("measurements", 1, False))
        self.assertEqual(self.facts("# OSU MPI Latency Test v5.7\n# Size Latency (us)\n8 1.5\n"), [("sendrecv", 2, 8, 1.5)])

    def test_own_results_are_predicted_by_the_program_that_made_them(self):
        scenario = {"machine": MACHINE, "collective": ["allreduce", "reduce"], "root": 1, "algorithm": ["auto", "kary"], "ranks": 6, "size": "1MiB"}
        results = self.tutti("run", self.write("s.json", scenario), "--format", "json").stdout
        found = self.validate(results)
        self.assertEqual((found["same_programs"], found["other_programs"]), (4, 0))
        self.assertLess(found["p90_error"], 1e-12)


if __name__ == "__main__":
    unittest.main()
