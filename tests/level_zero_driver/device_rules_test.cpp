// Rules 12 to 15: lists and kernels, what each profile can do, and injected faults.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>

#include "harness.hpp"

namespace tutti::ze_test {
namespace {

constexpr ze_group_count_t one_group{1, 1, 1};

// A kernel of probes.cl, in groups of one, with these arguments.
template <class... Arguments>
ze_kernel_handle_t probe(const Gpu& gpu, const char* name, Arguments... arguments) {
  std::ifstream file(TUTTI_PROBES, std::ios::binary);
  const std::vector<std::uint8_t> module(std::istreambuf_iterator<char>(file), {});
  ze_kernel_handle_t kernel = gpu.kernel({module, name});
  OK(zeKernelSetGroupSize(kernel, 1, 1, 1));
  std::uint32_t index = 0;
  (OK(zeKernelSetArgumentValue(kernel, index++, sizeof arguments, static_cast<const void*>(&arguments))),
   ...);
  return kernel;
}

ze_result_t launch(List list, ze_kernel_handle_t kernel, ze_group_count_t groups = one_group) {
  return zeCommandListAppendLaunchKernel(list, kernel, &groups, nullptr, 0, nullptr);
}

ze_result_t run(const Gpu& gpu, ze_kernel_handle_t kernel, ze_group_count_t groups = one_group) {
  List list = gpu.list();
  OK(launch(list, kernel, groups));
  return gpu.run(list);
}

ze_device_properties_t properties_of(ze_device_handle_t device) {
  ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
  OK(zeDeviceGetProperties(device, &properties));
  return properties;
}

std::string uuid_of(ze_device_handle_t device) {
  const ze_device_uuid_t uuid = properties_of(device).uuid;
  return {std::begin(uuid.id), std::end(uuid.id)};
}

// Empty without an edge.
std::string link_between(ze_device_handle_t a, ze_device_handle_t b) {
  ze_fabric_vertex_handle_t from = nullptr, to = nullptr;
  OK(zeDeviceGetFabricVertexExp(a, &from));
  OK(zeDeviceGetFabricVertexExp(b, &to));
  std::uint32_t count = 1;
  ze_fabric_edge_handle_t edge = nullptr;
  OK(zeFabricEdgeGetExp(from, to, &count, &edge));
  ze_fabric_edge_exp_properties_t properties{ZE_STRUCTURE_TYPE_FABRIC_EDGE_EXP_PROPERTIES};
  if (count != 0) OK(zeFabricEdgeGetPropertiesExp(edge, &properties));
  return properties.model;
}

// The UUIDs of the leaf devices that a process sees.
std::string leaves(const char* hierarchy, const char* mask) {
  return in_child([&] {
           use_test_driver();
           setenv("ZE_FLAT_DEVICE_HIERARCHY", hierarchy, 1);
           setenv("ZE_AFFINITY_MASK", mask, 1);
           for (ze_device_handle_t root : devices())
             for (ze_device_handle_t leaf : subdevices(root).empty() ? std::vector{root} : subdevices(root))
               EXPECT(write(STDOUT_FILENO, uuid_of(leaf).data(), 16) == 16);
         })
      .output;
}

}  // namespace

TEST_CASE("rule 12: ordinals, indices and fill patterns must be ones that the device has") {
  scenario("", [] {
    const Gpu gpu;
    ze_command_queue_handle_t queue = nullptr;
    ze_command_queue_desc_t desc{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, 3};
    REFUSED(12, "ordinal 3", zeCommandQueueCreate(gpu.context, gpu.device, &desc, &queue));
    desc.ordinal = main_copy;
    desc.index = 1;
    REFUSED(12, "index 1", zeCommandQueueCreate(gpu.context, gpu.device, &desc, &queue));
    char* data = gpu.allocate(12);
    const auto fill_with = [&](List list, std::size_t width) {
      return zeCommandListAppendMemoryFill(list, data, "abcd", width, 12, nullptr, 0, nullptr);
    };
    REFUSED(12, "pattern of 4", fill_with(gpu.list(main_copy), 4));
    List list = gpu.list();
    REFUSED(12, "pattern of 3", fill_with(list, 3));
    OK(fill_with(list, 4));
    OK(gpu.run(list));
    EXPECT(gpu.read(data, 12) == "abcdabcdabcd");
    REFUSED(12, "own device and ordinal", gpu.run(gpu.list(main_copy), compute));
  });
}

TEST_CASE("rule 12: a list runs when closed and idle, with a fence that has been reset") {
  scenario("", [] {
    const Gpu gpu;
    Event gate = gpu.event();
    List list = gpu.list();
    ze_command_queue_handle_t queue = gpu.queue();
    const ze_fence_desc_t desc{ZE_STRUCTURE_TYPE_FENCE_DESC};
    ze_fence_handle_t fence = nullptr;
    OK(zeFenceCreate(queue, &desc, &fence));
    OK(zeCommandListAppendWaitOnEvents(list, 1, &gate));
    REFUSED(12, "not been closed", zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    OK(zeCommandListClose(list));
    REFUSED(12, "is closed", zeCommandListAppendBarrier(list, nullptr, 0, nullptr));
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    REFUSED(12, "still running", zeCommandQueueExecuteCommandLists(queue, 1, &list, nullptr));
    REFUSED(12, "still running", zeCommandListReset(list));
    EXPECT(zeFenceQueryStatus(fence) == ZE_RESULT_NOT_READY);
    OK(zeEventHostSignal(gate));
    OK(zeFenceHostSynchronize(fence, patience));
    OK(zeCommandListReset(list));
    OK(zeCommandListClose(list));
    REFUSED(12, "not been reset", zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    OK(zeFenceReset(fence));
    OK(zeCommandQueueExecuteCommandLists(queue, 1, &list, fence));
    OK(zeFenceHostSynchronize(fence, patience));
  });
}

TEST_CASE("rule 12: a kernel needs a compute engine and all its arguments, which the append captures") {
  scenario("", [] {
    const Gpu gpu;
    char* data = gpu.allocate_host(8);
    ze_kernel_handle_t kernel = probe(gpu, "store_at", data);
    List list = gpu.list();
    REFUSED(12, "argument 1 of store_at is not set", launch(list, kernel));
    std::uint64_t index = 0;
    REFUSED(12, "8 bytes, not 4", zeKernelSetArgumentValue(kernel, 1, 4, &index));
    REFUSED(12, "no argument 2", zeKernelSetArgumentValue(kernel, 2, 8, &index));
    REFUSED(12, "groups of 2048", zeKernelSetGroupSize(kernel, 2048, 1, 1));
    OK(zeKernelSetArgumentValue(kernel, 1, 8, &index));
    REFUSED(12, "copy engine", launch(gpu.list(main_copy), kernel));
    OK(launch(list, kernel));
    OK(zeKernelSetArgumentValue(kernel, 1, 8, &++index));
    OK(gpu.run(list));
    EXPECT(data[0] == 1 && data[4] == '\xa5');
    REFUSED(2, "past the end", run(gpu, probe(gpu, "store_at", data, std::uint64_t{2})));
  });
}

TEST_CASE("rule 11: work-groups run one after another, so only one can be cooperative") {
  scenario("", [] {
    const Gpu gpu;
    auto* counter = reinterpret_cast<int*>(gpu.allocate_host(4));
    auto* turns = reinterpret_cast<int*>(gpu.allocate_host(4000));
    *counter = 0;
    ze_kernel_handle_t kernel = probe(gpu, "take_turn", counter, turns);
    const ze_group_count_t groups{1000, 1, 1};
    OK(run(gpu, kernel, groups));
    for (int group = 0; group < 1000; ++group) EXPECT(turns[group] == group);
    REFUSED(11, "more groups",
            zeCommandListAppendLaunchCooperativeKernel(gpu.list(), kernel, &groups, nullptr, 0, nullptr));
  });
}

TEST_CASE("rule 13: peer access, peer atomics and fp64 are as the profile says") {
  for (const bool arc : {false, true})
    scenario(arc ? "profile=arc" : "profile=max1100", [&] {
      const Gpu gpu = Gpu::among_all(0);
      char *own = gpu.allocate(8), *peers = gpu.on(1).allocate(8), heap[8] = {};
      gpu.copy(own, peers, 8);
      REFUSED(13, "ordinary host memory", launch(gpu.list(), probe(gpu, "take_turn", own, +heap)));
      const ze_result_t atomics = launch(gpu.list(), probe(gpu, "take_turn", peers, own));
      arc ? REFUSED(13, "atomics", atomics) : OK(atomics);
      ze_module_handle_t module = nullptr;
      const ze_result_t doubles =
          gpu.try_build(spirv::reduction_kernel(DataType::float64).module, "", &module);
      arc ? REFUSED(13, "fp64", doubles) : OK(doubles);
      for (int type = 0; type < data_type_count; ++type)
        if (DataType(type) != DataType::float64) gpu.kernel(spirv::reduction_kernel(DataType(type)));
    });
  scenario("peer_access=0", [] {
    const Gpu gpu = Gpu::among_all(0);
    for (const int peer : {1, 2}) {
      ze_bool_t can = 0;
      OK(zeDeviceCanAccessPeer(gpu.device, gpu.on(peer).device, &can));
      EXPECT((can != 0) == (peer == 1));
    }
    OK(fill(gpu.list(), gpu.on(1).allocate(8), 0, 8));
    REFUSED(13, "no access", fill(gpu.list(), gpu.on(2).allocate(8), 0, 8));
  });
}

TEST_CASE("rule 13: a pointer that a kernel loads must lead to resident memory") {
  enum Residency { none, by_flag, by_call };
  for (const Residency residency : {none, by_flag, by_call}) {
    const Outcome outcome = in_child([&] {
      use_test_driver();
      const Gpu gpu;
      char *hidden = gpu.allocate(4), *table = gpu.allocate_host(8), *result = gpu.allocate_host(4);
      gpu.copy(hidden, "abc", 4);
      std::memcpy(table, static_cast<const void*>(&hidden), sizeof hidden);
      ze_kernel_handle_t kernel = probe(gpu, "follow_pointer", result, table);
      if (residency == by_flag) OK(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE));
      if (residency == by_call) OK(zeContextMakeMemoryResident(gpu.context, gpu.device, hidden, 4));
      OK(run(gpu, kernel));
      EXPECT(std::string(result) == "abc");
    });
    INFO(outcome.output);
    CHECK(outcome.status == (residency == none ? 128 + SIGSEGV : 0));
    CHECK((outcome.output.find("rule 13") != std::string::npos) == (residency == none));
  }
}

TEST_CASE("rule 14: hierarchies and masks filter and renumber the same twelve tiles") {
  const std::string all = leaves("FLAT", "");
  const auto tile = [&](int index) { return all.substr(16 * index, 16); };
  CHECK(all.size() == 12 * 16);
  CHECK(leaves("COMPOSITE", "") == all);
  CHECK(leaves("COMBINED", "") == all);
  CHECK(leaves("FLAT", "7,2,0.1") == tile(2) + tile(7));
  CHECK(leaves("COMPOSITE", "2,0.1") == tile(1) + tile(4) + tile(5));
  CHECK(leaves("FLAT", "12") == "no driver\n");
}

TEST_CASE("rule 14: each profile has its own fabric and engines") {
  using Counts = std::map<std::string, int>;
  const auto expect_machine = [](const char* settings, const Counts& links,
                                 const std::vector<std::uint32_t>& queues) {
    scenario(settings, [&] {
      for (ze_device_handle_t device : devices()) {
        Counts found;
        for (ze_device_handle_t peer : devices())
          if (peer != device) ++found[link_between(device, peer)];
        EXPECT(found == links);
      }
      std::uint32_t count = 0;
      OK(zeDeviceGetCommandQueueGroupProperties(devices()[0], &count, nullptr));
      std::vector<ze_command_queue_group_properties_t> groups(
          count, {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES});
      OK(zeDeviceGetCommandQueueGroupProperties(devices()[0], &count, groups.data()));
      EXPECT(std::ranges::equal(groups, queues, {}, &ze_command_queue_group_properties_t::numQueues));
    });
  };
  expect_machine("", {{"MDFI", 1}, {"XeLink", 5}, {"MDFI-XeLink", 5}}, {1, 1, 7});
  expect_machine("cards=2,fabric=0,link_engines=2", {{"MDFI", 1}, {"", 2}}, {1, 1, 2});
  expect_machine("profile=max1100", {{"XeLink", 3}}, {1, 1, 5});
  expect_machine("profile=arc,cards=8,copy_engine=0", {{"", 7}}, {1});
}

TEST_CASE("rule 14: newer calls need their version, and a memory wait needs memory that the driver knows") {
  using Wait = ze_result_t(List, MemoryWait*, void*, std::uint32_t, Event);
  scenario("api=1.3,memory_sync=0", [] {
    const Gpu gpu;
    EXPECT(extension<Wait>("zexCommandListAppendWaitOnMemory") == nullptr);
    EXPECT(extension<Wait>("zeMemPutIpcHandle") == nullptr);
    ze_ipc_mem_handle_t handle{};
    REFUSED(14, "needs API 1.5", zeMemGetIpcHandle(gpu.context, gpu.allocate_host(8), &handle));
  });
  for (const bool new_enough : {false, true})
    scenario(new_enough ? "api=1.7" : "api=1.6", [&] {
      unsetenv("ZE_ENABLE_VALIDATION_LAYER");  // Loader 1.8's does not know the flag.
      const Gpu gpu;
      const ze_command_queue_desc_t in_order{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, compute, 0, 2,
                                             ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
      List list = nullptr;
      const ze_result_t created = zeCommandListCreateImmediate(gpu.context, gpu.device, &in_order, &list);
      if (!new_enough) return REFUSED(14, "needs API 1.7", created);
      char* data = gpu.allocate_host(1);
      for (char value = 0; value <= 50; ++value) OK(fill(list, data, value, 1));
      OK(drain(list));
      EXPECT(*data == 50);
    });
  scenario("", [] {
    const Gpu gpu;
    const auto wait_on = extension<Wait>("zexCommandListAppendWaitOnMemory");
    MemoryWait wait{equal, everywhere};
    std::uint32_t on_stack = 0;
    List list = gpu.immediate();
    REFUSED(14, "memory that the driver allocated", wait_on(list, &wait, &on_stack, 1, nullptr));
    auto* flag = reinterpret_cast<std::uint32_t*>(gpu.allocate_host(4));
    Event passed = gpu.event();
    OK(wait_on(list, &wait, flag, 1, passed));
    EXPECT(zeEventHostSynchronize(passed, 5'000'000) == ZE_RESULT_NOT_READY);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(zeEventHostSynchronize(passed, patience));
  });
}

TEST_CASE("rule 15: a wait needs a timeout, and a lost device shows only on the next call") {
  scenario("lose_device=2", [] {
    const Gpu gpu;
    Event never = gpu.event();
    REFUSED(15, "no timeout", zeEventHostSynchronize(never, UINT64_MAX));
    REFUSED(15, "no timeout", zeCommandQueueSynchronize(gpu.queue(), UINT64_MAX));
    char* data = gpu.allocate(8);
    List list = gpu.immediate();
    OK(fill(list, data, 0, 4, nullptr, never));
    OK(zeDeviceGetStatus(gpu.device));
    OK(fill(list, data + 4, 0, 4));
    EXPECT(zeEventHostSynchronize(never, patience) == ZE_RESULT_ERROR_DEVICE_LOST);
    EXPECT(zeDeviceGetStatus(gpu.device) == ZE_RESULT_ERROR_DEVICE_LOST);
    OK(zeCommandListDestroy(list));
    OK(zeMemFree(gpu.context, data));
  });
}

TEST_CASE("rule 15: allocations fail, descriptors run out and a link corrupts, each when and where asked") {
  scenario("faulty_device=1,fail_alloc=2,fail_fd=2,corrupt_from=1,corrupt_to=2", [] {
    const Gpu sound = Gpu::among_all(2), faulty = sound.on(1);
    char *near = faulty.allocate(8), *far = sound.allocate(8);
    void* pointer = nullptr;
    EXPECT(faulty.try_allocate(8, &pointer) == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    sound.export_memory(far);
    faulty.export_memory(near);
    ze_ipc_mem_handle_t handle{};
    for (int attempt = 0; attempt < 2; ++attempt)
      EXPECT(zeMemGetIpcHandle(faulty.context, faulty.allocate(8), &handle) ==
             ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    sound.copy(far, "12345678", 8);
    sound.copy(near, far, 8);
    EXPECT(sound.read(near, 8) == "12345678");
    sound.copy(far, near, 8);
    EXPECT(sound.read(far, 8) != "12345678");
  });
}

TEST_CASE(
    "rule 15: once a peer has died or failed, the survivor may release its waits and free what was shared") {
  for (const std::string fault : {"kill", "lose_device"})
    scenario(
        fault + "=1,faulty_device=1",
        [](Peer peer) {
          const Gpu gpu;
          char* data = gpu.allocate(8);
          const ze_ipc_mem_handle_t handle = gpu.export_memory(data);
          peer.send(&handle);
          peer.wait_for_exit();
          Event event = gpu.event();
          OK(zeEventHostSignal(event));
          OK(zeEventHostSignal(event));
          OK(zeMemFree(gpu.context, data));
        },
        [](Peer peer) {
          const Gpu gpu(1);
          char* import = gpu.import_memory(receive_patched<ze_ipc_mem_handle_t>(peer));
          OK(fill(gpu.immediate(), import, 0, 8));
          EXPECT(zeDeviceGetStatus(gpu.device) == ZE_RESULT_ERROR_DEVICE_LOST);
          OK(zeMemCloseIpcHandle(gpu.context, import));
        });
}

TEST_CASE("every call is counted") {
  scenario("", [] {
    const Gpu gpu;
    const Control& counters = control();
    const std::uint64_t before = counters.count("calls");
    List list = gpu.immediate();
    for (int call = 0; call < 3; ++call) OK(fill(list, gpu.allocate(10), 0, 10));
    EXPECT(counters.count("calls") == before + 7 && counters.count("zeMemAllocDevice") == 3);
    EXPECT(counters.count("submissions") == 3 && counters.count("live bytes") == 30);
    EXPECT(counters.count("live objects") == 5 && counters.count("zeMemFree") == 0);
    EXPECT(std::string(counters.counter_name(0)) == "calls" && counters.counter_name(1000) == nullptr);
  });
}

}  // namespace tutti::ze_test
