"""Started by mpirun, with a file to meet at and the sizes in bytes. Times PyTorch's Gloo on the first GPU.

Prints a line a case: collective, bytes and the slowest rank's median seconds. Prints nothing without PyTorch.
"""
import os
import statistics
import sys
import time

try:
    import torch
    import torch.distributed as dist
except ImportError:
    sys.exit(0)


def calls_for(size, rank, ranks):
    """Each collective's call, its input, its output, and the last element that it must leave."""
    count = size // 4
    block = count // ranks
    data = torch.empty(count, device="cuda")
    yield "allreduce", lambda: dist.all_reduce(data), data, data, ranks * (ranks + 1) / 2
    yield "broadcast", lambda: dist.broadcast(data, 0), data, data, 1
    if block > 0:
        parts, own = data[:block * ranks], torch.empty(block, device="cuda")
        other, pieces = torch.empty_like(parts), list(parts.chunk(ranks))
        yield "allgather", lambda: dist.all_gather(pieces, own), own, parts, ranks
        yield "alltoall", lambda: dist.all_to_all_single(parts, other), other, parts, ranks


def seconds_for(call, given, rank):
    given.fill_(rank + 1)
    torch.cuda.synchronize()
    dist.barrier()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def main():
    rank, ranks = int(os.environ["OMPI_COMM_WORLD_RANK"]), int(os.environ["OMPI_COMM_WORLD_SIZE"])
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group("gloo", init_method="file://" + sys.argv[1], rank=rank, world_size=ranks)
    for size in map(int, sys.argv[2:]):
        for name, call, given, result, expected in calls_for(size, rank, ranks):
            times = [seconds_for(call, given, rank) for _ in range(23 if size < 1 << 20 else 7)]
            if result[-1].item() != expected:
                sys.exit(f"Gloo's {name} is wrong")
            slowest = torch.tensor([statistics.median(times[2:])], dtype=torch.float64)
            dist.all_reduce(slowest, dist.ReduceOp.MAX)
            if rank == 0:
                print("result", name, size, slowest.item(), flush=True)
    dist.destroy_process_group()


if torch.cuda.is_available():
    main()
