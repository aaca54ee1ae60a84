"""libtutti_mpi.so under programs that know nothing of it."""

import json
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from mpi_support import BUILD, MPIS, MpiTest, has_namespaces
from support import SWITCH

PRELOAD = {"LD_PRELOAD": BUILD / "lib/libtutti_mpi.so", "TUTTI_SUMMARY": 1}
DRIVER = BUILD / "lib/libze_tutti_test.so"
DEBIAN_PYTHON = "/usr/bin/python3"


def summary_of(run):
    """By collective: the calls that were handled, those that were passed on, and why."""
    return {name: (int(handled), int(passed), why) for name, handled, passed, why in re.findall(r"tutti: (\w+) +(\d+) +(\d+)(.*)", run.stderr)}


class DropInTest(MpiTest):
    def check(self, mpi, ranks, *words, **settings):
        # Open MPI 4.1's tuned component itself hangs when ranks give matching but different datatypes.
        return self.launch(mpi, ranks, BUILD / f"bin/test_mpi_differential_{mpi}", *words, OMPI_MCA_coll="^tuned", **{**PRELOAD, **settings})


class AgainstMpiItself(DropInTest):
    def assert_takes_every_collective(self, summary):
        self.assertEqual(len(summary), 17, summary)
        self.assertTrue(all(handled > 0 for handled, _, _ in summary.values()), summary)
        self.assertIn("another rank's arguments", repr(summary))

    def test_on_one_node(self):
        for mpi, ranks in zip(MPIS, (4, 2)):
            self.assert_takes_every_collective(summary_of(self.check(mpi, ranks, "500@1", "progress")))

    def test_across_simulated_nodes(self):
        self.assert_takes_every_collective(summary_of(self.check(MPIS[0], 3, "400@1000", "progress", TUTTI_RANKS_PER_NODE=2)))

    def test_across_hosts(self):
        if not has_namespaces():
            self.skipTest("this system does not permit namespaces")
        run = self.check(MPIS[-1], 3, "60@2000", "progress", hosts=(2, 1))
        self.assertGreater(summary_of(run)["all"][0], 60)
        self.assertGreater(self.bytes_between_hosts(run), 4 << 20)

    def test_on_threads(self):
        for mpi in MPIS:
            self.assertGreater(summary_of(self.check(mpi, 2, "threads"))["all"][0], 100)


class Guarantees(DropInTest):
    def test_what_it_cannot_do_goes_to_mpi(self):
        for mpi in MPIS:
            summary = summary_of(self.check(mpi, 2, "passed", "many"))
            # The world, its duplicate and 62 of the 70 further communicators are within the limit.
            self.assertEqual(summary["allreduce"], (2 * 63, 2 * 11, "  op (2), inter-communicator (2), one rank (2), past a limit (16)"))
            self.assertEqual(summary["broadcast"], (0, 2, "  invalid arguments (2)"))

    def test_a_timeout_ends_the_wait_for_a_late_rank(self):
        self.assertIn("rank 1 did not answer within 2 s", self.check(MPIS[-1], 2, "stop", status=None, TUTTI_TIMEOUT="2s").stderr)

    def test_a_bad_setting_stops_the_program_at_its_start(self):
        for name, value in (("TUTTI_TIMEOUT", "soon"), ("TUTTI_TUNING_FILE", "missing.json"), ("TUTTI_RECORD", "missing/app.json")):
            self.assertIn(value, self.check(MPIS[-1], 2, "sum", status=None, **{name: value}).stderr)

    def test_it_follows_a_tuning_table(self):
        sums = []
        for algorithm in ("one_shot", "recursive_doubling"):
            table = self.write("table.json", {"kind": "tuning", "version": 1, "rules": [{"collective": "allreduce", "algorithm": algorithm}]})
            sums.append(self.check(MPIS[0], 4, "sum", TUTTI_TUNING_FILE=table).stdout)
        # In float32, ((1e8 + 1) - 1e8) + 1 is 1, and (1e8 + 1) + (-1e8 + 1) is 0.
        self.assertEqual(sums, ["1\n", "0\n"])

    def test_a_recording_can_be_simulated(self):
        self.check(MPIS[0], 4, "application", TUTTI_RECORD="app.json")
        scenario = json.loads((self.folder / "app.json").read_text())
        loop, _ = scenario["sequence"]
        gap, allreduce, _, broadcast = loop["sequence"]
        self.assertEqual((scenario["ranks"], loop["repeat"]), (4, 3))
        self.assertEqual((allreduce["size"], allreduce["dtype"], sorted(allreduce["groups"])), (8000, "float64", [[0, 2], [1, 3]]))
        self.assertEqual(broadcast, {"collective": "broadcast", "size": 80, "dtype": "uint8", "root": 1})
        self.assertGreater(float(gap["compute"][:-2]), 50_000)
        fast, slow = self.rows({**scenario, "machine": SWITCH, "vary": {"machine.network.latency": ["1us", "100ms"]}})
        self.assertGreater(fast["time_us"], 150_000)
        self.assertGreater(slow["time_us"] - fast["time_us"], 3 * 199_000)

    @unittest.skipUnless(DRIVER.exists(), "the software driver is not built")
    def test_device_buffers(self):
        # UCX's hook on mremap gets in the software driver's way.
        for mpi, ranks in zip(MPIS, (3, 2)):
            run = self.launch(mpi, ranks, BUILD / f"bin/test_mpi_device_buffers_{mpi}", "level_zero", **PRELOAD,
                              ZE_ENABLE_ALT_DRIVERS=DRIVER, TUTTI_RANKS_PER_NODE=2, UCX_MEM_EVENTS="no")
            self.assertEqual(summary_of(run)["all"][:2], (ranks * 57, 0))


@unittest.skipUnless("openmpi" in MPIS, "Debian builds these programs with Open MPI")
class OtherPeoplesPrograms(MpiTest):
    def test_mpi4py(self):
        if subprocess.run(f"{DEBIAN_PYTHON} -c 'import mpi4py, numpy'", shell=True, capture_output=True).returncode != 0:
            self.skipTest("mpi4py is not installed")
        command = ("openmpi", 3, DEBIAN_PYTHON, Path(__file__).with_name("mpi4py_program.py"))
        run = self.launch(*command, **PRELOAD)
        self.assertEqual(run.stdout, self.launch(*command).stdout)
        self.assertGreater(summary_of(run)["all"][0], 700)
        self.assertEqual(summary_of(run)["all"][1], 0)

    @unittest.skipUnless(shutil.which("hpcc"), "hpcc is not installed")
    def test_hpcc(self):
        # One small problem on a 1 x 2 grid, with HPL's usual settings.
        values = "HPL.out 8 1 160 1 32 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 # 0 0 0 0".split()
        self.write("hpccinf.txt", "title\ntitle\n" + "\n".join(values) + "\n")
        run = self.launch("openmpi", 2, "hpcc", **PRELOAD, TUTTI_RECORD="hpcc.json", OPENBLAS_NUM_THREADS=1)
        results = dict(re.findall(r"^(\w+)=(.*)$", (self.folder / "hpccoutf.txt").read_text(), re.MULTILINE))
        self.assertEqual([results[key] for key in ("Success", "MPIRandomAccess_Errors", "PTRANS_residual")], ["1", "0", "0"])
        self.assertLess(float(results["MPIFFT_maxErr"]), 1e-12)
        summary = summary_of(run)
        self.assertTrue(all(summary[name][0] > 0 for name in ("allreduce", "alltoall", "broadcast", "reduce", "barrier")), summary)
        self.assertTrue(self.json("run", "hpcc.json", "--machine", json.dumps(SWITCH))["results"][0]["verified"])


if __name__ == "__main__":
    unittest.main()
