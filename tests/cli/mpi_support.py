"""Starts programs under each MPI, on loopback or on hosts that the test makes."""

import functools
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from support import TUTTI, CommandTest

BUILD = Path(TUTTI).parents[1]
MPIS = [mpi for mpi in ("openmpi", "mpich") if (BUILD / f"lib/libtutti_{mpi}.so").exists() and shutil.which(f"mpiexec.{mpi}")]
HOSTS = str(Path(__file__).with_name("hosts.sh"))
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1", "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_oob_tcp_if_include": "lo", "UCX_TLS": "self,sm",
}
BETWEEN_HOSTS = {
    "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_oob_tcp_if_include": "10.77.0.0/24", "OMPI_MCA_btl_tcp_if_include": "10.77.0.0/24",
    "OMPI_MCA_plm_rsh_agent": HOSTS, "OMPI_MCA_plm_rsh_no_tree_spawn": "1", "OMPI_MCA_rtc": "^hwloc",
    "UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "eth0",
}


@functools.cache
def has_namespaces():
    return subprocess.run([HOSTS, "true"], capture_output=True).returncode == 0


@unittest.skipUnless(MPIS, "no MPI is installed")
class MpiTest(CommandTest):
    def launch(self, mpi, ranks, *command, status=0, hosts=None, **settings):
        """`hosts` is how many of the ranks each of two hosts gets. A `status` of None stands for any failure."""
        words = [f"mpiexec.{mpi}", *(["--oversubscribe", "--bind-to", "none"] if mpi == "openmpi" else [])]
        if hosts:
            words = [HOSTS, *words, "-host", f"10.77.0.2:{hosts[0]},10.77.0.3:{hosts[1]}"]
        if mpi == "mpich":
            words += ["-launcher", "rsh", "-launcher-exec", HOSTS, "-localhost", "10.77.0.1"] if hosts else ["-launcher", "fork", "-iface", "lo"]
        environment = {**os.environ, **SETTINGS, **(BETWEEN_HOSTS if hosts else {}), **{key: str(value) for key, value in settings.items()}}
        run = subprocess.run(["timeout", "400", *words, "-n", str(ranks), *map(str, command)], stdin=subprocess.DEVNULL,
                             capture_output=True, text=True, cwd=self.folder, env=environment)
        self.assertTrue(run.returncode == status if status is not None else run.returncode not in (0, 124), f"{mpi}: {run.returncode}: {run.stderr}{run.stdout[-2000:]}")
        return run

    def bytes_between_hosts(self, run):
        return int(re.search(r"received: (\d+)", run.stderr)[1])
