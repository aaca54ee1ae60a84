"""mpi4py's collectives on objects and on arrays. Rank 0 prints a digest of every rank's results."""

import hashlib

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size
thing = {"rank": rank, "text": "x" * 9000 * rank}
results = [world.bcast(thing, root=1), world.gather(thing), world.scatter([thing] * ranks, root=1), world.allgather(thing),
           world.alltoall([thing["text"] * peer for peer in range(ranks)]), world.allreduce(rank), world.scan(rank)]
for comm in (world, world.Split(0, -rank)):
    for dtype in ("f8", "f4", "i8", "u1", "c16"):
        for count in (0, 1, 20_000):
            mine = (numpy.arange(count * ranks) % 11 + rank).astype(dtype)
            for call in (comm.Allreduce, comm.Scan, comm.Alltoall, comm.Reduce):
                results.append(numpy.zeros_like(mine))
                call(mine, results[-1])
            results += [numpy.zeros_like(mine), numpy.zeros(count, dtype)]
            comm.Allgather(mine[:count], results[-2])
            comm.Reduce_scatter_block(mine, results[-1])
            comm.Allreduce(MPI.IN_PLACE, mine)
            comm.Bcast(mine, root=1)
            results.append(mine)
world.Barrier()
text = repr([result.tobytes() if isinstance(result, numpy.ndarray) else result for result in results])
digests = world.gather(hashlib.sha256(text.encode()).hexdigest())
if rank == 0:
    print(digests)
