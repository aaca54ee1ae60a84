// A plain MPI program whose buffers are Level Zero's or CUDA's device memory, which Debian's MPIs cannot
// read. It compares each collective with the same one on host copies.
#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <string_view>
#include <vector>

namespace {

void must(int status) {
  if (status != 0)
    std::fprintf(stderr, "a driver call failed with %#x\n", status), MPI_Abort(MPI_COMM_WORLD, 1);
}

struct Gpu {
  std::function<void*(std::size_t)> allocate;
  std::function<void(void*, const void*, std::size_t)> copy;
  std::function<void()> close = [] {};
};

Gpu open_level_zero(int rank) {
  must(zeInit(0));
  std::uint32_t count = 1;
  ze_driver_handle_t driver = nullptr;
  must(zeDriverGet(&count, &driver));
  ze_device_handle_t devices[64];
  must(zeDeviceGet(driver, &(count = 64), devices));
  ze_device_handle_t device = devices[rank % count];
  const ze_context_desc_t context_description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  ze_context_handle_t context = nullptr;
  must(zeContextCreate(driver, &context_description, &context));
  const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                      .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
  ze_command_list_handle_t list = nullptr;
  must(zeCommandListCreateImmediate(context, device, &queue, &list));
  return {[=](std::size_t size) {
            const ze_device_mem_alloc_desc_t description{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
            void* memory = nullptr;
            must(zeMemAllocDevice(context, &description, size, 64, device, &memory));
            return memory;
          },
          [=](void* to, const void* from, std::size_t size) {
            must(zeCommandListAppendMemoryCopy(list, to, from, size, nullptr, 0, nullptr));
          },
          [=] { must(zeCommandListDestroy(list)), must(zeContextDestroy(context)); }};
}

template <class... Arguments>
void cuda(const char* name, Arguments... arguments) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
  must(function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1);
}

Gpu open_cuda() {
  void* context = nullptr;
  cuda("cuInit", 0);
  cuda("cuDevicePrimaryCtxRetain", &context, 0);
  cuda("cuCtxSetCurrent", context);
  return {[](std::size_t size) {
            void* memory = nullptr;
            cuda("cuMemAlloc_v2", &memory, size);
            return memory;
          },
          [](void* to, const void* from, std::size_t size) {
            cuda("cuMemcpy", to, from, size), cuda("cuCtxSynchronize");
          }};
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const MPI_Comm all = MPI_COMM_WORLD;
  int rank = 0, ranks = 0;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &ranks);
  MPI_Barrier(all);  // Before there is any device.
  const Gpu gpu = std::string_view(argv[1]) == "cuda" ? open_cuda() : open_level_zero(rank);

  constexpr int most = 300'000;
  const std::size_t size = sizeof(int) * most * ranks;
  void *input = gpu.allocate(size), *output = gpu.allocate(size);
  for (const int n : {5, most}) {
    std::vector<int> counts(ranks), places(ranks);
    for (int peer = 0; peer < ranks; ++peer)
      counts[peer] = n - peer - 1, places[peer] = (ranks - 1 - peer) * n;
    const std::function<void(void*, void*)> calls[] = {
        [&](void* in, void* out) { MPI_Allreduce(in, out, n, MPI_INT, MPI_SUM, all); },
        [&](void*, void* out) { MPI_Allreduce(MPI_IN_PLACE, out, n, MPI_INT, MPI_MAX, all); },
        [&](void* in, void* out) {
          MPI_Reduce(rank == 1 ? MPI_IN_PLACE : in, out, n, MPI_INT, MPI_SUM, 1, all);
        },
        [&](void* in, void* out) { MPI_Alltoall(in, n, MPI_INT, out, n, MPI_INT, all); },
        [&](void*, void* out) { MPI_Bcast(out, n, MPI_INT, 1, all); },
        [&](void* in, void* out) {
          MPI_Allgatherv(in, counts[rank], MPI_INT, out, counts.data(), places.data(), MPI_INT, all);
        },
        [&](void* in, void* out) { MPI_Reduce_scatter(in, out, counts.data(), MPI_INT, MPI_SUM, all); }};
    for (const bool mixed : {true, false})
      for (const auto& call : calls) {
        std::vector<int> sent(most * ranks), expected(most * ranks);
        std::iota(sent.begin(), sent.end(), 1000 * rank);
        std::iota(expected.begin(), expected.end(), 7 - rank);
        std::vector<int> found = expected;
        const bool on_host = mixed && rank == 0;
        gpu.copy(input, sent.data(), size), gpu.copy(output, found.data(), size);
        on_host ? call(sent.data(), found.data()) : call(input, output);
        if (!on_host) gpu.copy(found.data(), output, size);
        call(sent.data(), expected.data());
        if (found != expected)
          std::fprintf(stderr, "call %td of %d elements is wrong\n", &call - calls, n), MPI_Abort(all, 1);
      }
  }
  gpu.close();
  return MPI_Finalize();
}
