"""Times SCCL on a DGX-1 allgather, inside the process, so that its start-up does not count.

usage: sccl_peer.py CHECKOUT CHUNKS STEPS ROUNDS
"""

import sys
import time

sys.path.insert(0, sys.argv[1])
from msccl.collectives import allgather  # noqa: E402
from msccl.instance import Instance  # noqa: E402
from msccl.strategies import solve_instance  # noqa: E402
from msccl.topologies import dgx1  # noqa: E402

chunks, steps, rounds = map(int, sys.argv[2:5])
start = time.process_time()
if solve_instance(dgx1(), allgather(8), Instance(steps, extra_rounds=rounds - steps, chunks=chunks)) is None:
    sys.exit("SCCL finds no schedule")
print("seconds:", time.process_time() - start)
