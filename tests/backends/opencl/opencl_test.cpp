#include "tutti/backends/device/opencl/opencl.hpp"

#include <doctest/doctest.h>

#include "tutti/backends/device/opencl/api.hpp"
#include "tutti/backends/runtime/communicator.hpp"

using namespace tutti;
using namespace tutti::opencl;

TEST_CASE("calls work on an application's own buffers, also on more than one launch can reach") {
  const DeviceInfo& info = all_devices().front();
  const auto context = make_context(info);
  const auto queue = make_queue(context.get(), info);
  const auto device = adopt(context.get(), info.id);
  for (const int ranks : {3, 20, 33}) {
    std::vector<Owned<cl_mem>> buffers;
    for (Rank rank = 0; rank < ranks; ++rank) {
      std::vector<float> values(1001, static_cast<float>(rank));
      buffers.emplace_back(
          api().clCreateBuffer.make(context.get(), CL_MEM_COPY_HOST_PTR, 4004, values.data()));
    }
    Route route;
    const auto body = [&](Communicator& world) {
      std::byte* data = device->enrol(buffers[world.rank()].get());
      world.allreduce(data + 4, data + 4, {Elements{1000}}, ReduceOp::max);
      if (world.rank() == 0) route = world.last_route();
      device->free(data);
    };
    run_on_threads(ranks, body, {.timeout = Seconds{120}, .device = device});
    CHECK(route.path == (ranks < 32 ? Path::device : Path::device_staged));
    for (Rank rank = 0; rank < ranks; ++rank) {
      std::vector<float> found(1001), expected(1001, static_cast<float>(ranks - 1));
      expected[0] = static_cast<float>(rank);
      api().clEnqueueReadBuffer(queue.get(), buffers[rank].get(), CL_TRUE, 0, 4004, found.data(), 0, nullptr,
                                nullptr);
      CHECK(found == expected);
    }
  }
}
