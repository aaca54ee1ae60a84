// Discovery and contexts.
#include "devices.hpp"

namespace tutti::ze_test {
namespace {

void drivers(std::uint32_t* count, ze_driver_handle_t* out) {
  enumerate(1, count, out,
            [](auto, auto& handle) { handle = handle_of<ze_driver_handle_t>(*machine().platform); });
  *count = 1;
}

void api_version(ze_driver_handle_t handle, ze_api_version_t* version) {
  find<Platform>(handle);
  required(version) = static_cast<ze_api_version_t>(ZE_MAKE_VERSION(1, settings().api_minor));
}

void driver_properties(ze_driver_handle_t handle, ze_driver_properties_t* out) {
  find<Platform>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES).driverVersion = 0x01030000;
}

void ipc_properties(ze_driver_handle_t handle, ze_driver_ipc_properties_t* out) {
  find<Platform>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DRIVER_IPC_PROPERTIES).flags =
      ZE_IPC_PROPERTY_FLAG_MEMORY | ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
}

void list(const std::vector<Device*>& devices, std::uint32_t* count, ze_device_handle_t* out) {
  enumerate(devices.size(), count, out, [&](std::size_t index, auto& handle) {
    handle = handle_of<ze_device_handle_t>(*devices[index]);
  });
}

void devices(ze_driver_handle_t handle, std::uint32_t* count, ze_device_handle_t* out) {
  find<Platform>(handle);
  list(machine().listed, count, out);
}

void subdevices(ze_device_handle_t handle, std::uint32_t* count, ze_device_handle_t* out) {
  list(find<Device>(handle)->children, count, out);
}

void properties(ze_device_handle_t handle, ze_device_properties_t* out) {
  const Device& device = *find<Device>(handle);
  const Model& model = machine().model;
  const bool in_hertz = required(out).stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
  blank(out, in_hertz ? out->stype : ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  out->type = ZE_DEVICE_TYPE_GPU;
  out->vendorId = 0x8086;
  out->deviceId = model.device_id;
  out->flags = device.is_subdevice ? ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE : 0;
  out->subdeviceId = device.is_subdevice ? device.tile % model.tiles_per_card : 0;
  out->coreClockRate = 1600;
  out->maxMemAllocSize = model.max_allocation;
  out->maxHardwareContexts = 65536;
  out->numThreadsPerEU = 8;
  out->physicalEUSimdWidth = 16;
  out->numEUsPerSubslice = 8;
  out->numSubslicesPerSlice = model.cores;
  out->numSlices = device.tiles;
  out->timerResolution = in_hertz ? 12'500'000 : 80;
  out->timestampValidBits = 36;
  out->kernelTimestampValidBits = 32;
  write_uuid(device, out->uuid.id);
  set_text(out->name, model.name);
}

void compute_properties(ze_device_handle_t handle, ze_device_compute_properties_t* out) {
  find<Device>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
  out->maxTotalGroupSize = out->maxGroupSizeX = out->maxGroupSizeY = out->maxGroupSizeZ = 1024;
  out->maxGroupCountX = out->maxGroupCountY = out->maxGroupCountZ = UINT32_MAX;
  out->maxSharedLocalMemory = 64 << 10;
  out->numSubGroupSizes = 2;
  out->subGroupSizes[0] = 16;
  out->subGroupSizes[1] = 32;
}

void module_properties(ze_device_handle_t handle, ze_device_module_properties_t* out) {
  find<Device>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
  out->spirvVersionSupported = ZE_MAKE_VERSION(1, static_cast<std::uint32_t>(settings().spirv_minor));
  out->flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
  out->fp16flags = out->fp32flags =
      ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST;
  if (machine().model.fp64) {
    out->flags |= ZE_DEVICE_MODULE_FLAG_FP64;
    out->fp64flags = out->fp32flags;
  }
  out->maxArgumentsSize = 2048;
}

void engine_groups(ze_device_handle_t handle, std::uint32_t* count,
                   ze_command_queue_group_properties_t* out) {
  find<Device>(handle);
  enumerate(machine().groups.size(), count, out, [](std::size_t ordinal, auto& properties) {
    const EngineGroup& group = machine().groups[ordinal];
    blank(&properties, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES).flags = group.flags;
    properties.numQueues = group.queues;
    properties.maxMemoryFillPatternSize = group.largest_pattern;
  });
}

void memory_properties(ze_device_handle_t handle, std::uint32_t* count, ze_device_memory_properties_t* out) {
  enumerate(find<Device>(handle)->tiles, count, out, [](auto, auto& memory) {
    blank(&memory, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES).totalSize = machine().model.memory;
    set_text(memory.name, settings().profile == Profile::arc ? "DDR" : "HBM");
  });
}

void access_properties(ze_device_handle_t handle, ze_device_memory_access_properties_t* out) {
  find<Device>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
  out->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
  out->hostAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT;
  out->deviceAllocCapabilities = out->hostAllocCapabilities | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
}

void external_memory_properties(ze_device_handle_t handle, ze_device_external_memory_properties_t* out) {
  find<Device>(handle);
  blank(out, ZE_STRUCTURE_TYPE_DEVICE_EXTERNAL_MEMORY_PROPERTIES).memoryAllocationExportTypes =
      ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
}

void peer_properties(ze_device_handle_t device, ze_device_handle_t peer, ze_device_p2p_properties_t* out) {
  const int from = find<Device>(device)->tile, to = find<Device>(peer)->tile;
  blank(out, ZE_STRUCTURE_TYPE_DEVICE_P2P_PROPERTIES);
  if (machine().can_access(from, to)) out->flags |= ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS;
  if (machine().has_atomics(from, to)) out->flags |= ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
}

void can_access_peer(ze_device_handle_t device, ze_device_handle_t peer, ze_bool_t* answer) {
  required(answer) = machine().can_access(find<Device>(device)->tile, find<Device>(peer)->tile);
}

void pci_properties(ze_device_handle_t handle, ze_pci_ext_properties_t* out) {
  blank(out, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES).address.bus = pci_bus(*find<Device>(handle));
  out->maxSpeed = settings().profile == Profile::arc ? ze_pci_speed_ext_t{4, 16, 31'507'692'307}
                                                     : ze_pci_speed_ext_t{5, 16, 63'015'384'615};
}

template <class T, class Handle>
void status(Handle handle) {
  find<T>(handle);
  check_not_lost();
}

void create_context_on(ze_driver_handle_t handle, const ze_context_desc_t* desc, std::uint32_t count,
                       ze_device_handle_t* devices, ze_context_handle_t* out) {
  find<Platform>(handle);
  typed(desc, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  auto context = std::make_shared<Context>();
  if (count == 0) context->devices = machine().listed;
  for (std::uint32_t index = 0; index < count; ++index)
    context->devices.push_back(find<Device>((&required(devices))[index]).get());
  required(out) = handle_of<ze_context_handle_t>(enrol(context, nullptr));
}

void create_context(ze_driver_handle_t handle, const ze_context_desc_t* desc, ze_context_handle_t* out) {
  create_context_on(handle, desc, 0, nullptr, out);
}

void destroy_context(ze_context_handle_t handle) {
  const auto context = find<Context>(handle);
  for (const auto& [key, object] : driver().objects)
    if (object->context == context)
      object_to(Rule::lifetimes, in_use, "the context still has a {}", object->noun);
  destroy(*context);
}

}  // namespace

Device& Context::member(ze_device_handle_t handle) const {
  Device& device = *find<Device>(handle);
  if (std::ranges::none_of(devices, [&](Device* ours) { return ours == &device || ours == device.parent; }))
    refuse(Rule::handles, invalid_argument, "device {} is not one of the context's", device.tile);
  return device;
}

void add_devices(Tables& tables) {
  tables.Driver.pfnGet = entry<drivers>("zeDriverGet");
  tables.Driver.pfnGetApiVersion = entry<api_version>("zeDriverGetApiVersion");
  tables.Driver.pfnGetProperties = entry<driver_properties>("zeDriverGetProperties");
  tables.Driver.pfnGetIpcProperties = entry<ipc_properties>("zeDriverGetIpcProperties");
  auto& device = tables.Device;
  device.pfnGet = entry<devices>("zeDeviceGet");
  device.pfnGetSubDevices = entry<subdevices>("zeDeviceGetSubDevices");
  device.pfnGetProperties = entry<properties>("zeDeviceGetProperties");
  device.pfnGetComputeProperties = entry<compute_properties>("zeDeviceGetComputeProperties");
  device.pfnGetModuleProperties = entry<module_properties>("zeDeviceGetModuleProperties");
  device.pfnGetCommandQueueGroupProperties = entry<engine_groups>("zeDeviceGetCommandQueueGroupProperties");
  device.pfnGetMemoryProperties = entry<memory_properties>("zeDeviceGetMemoryProperties");
  device.pfnGetMemoryAccessProperties = entry<access_properties>("zeDeviceGetMemoryAccessProperties");
  device.pfnGetExternalMemoryProperties =
      entry<external_memory_properties>("zeDeviceGetExternalMemoryProperties");
  device.pfnGetP2PProperties = entry<peer_properties>("zeDeviceGetP2PProperties");
  device.pfnCanAccessPeer = entry<can_access_peer>("zeDeviceCanAccessPeer");
  device.pfnPciGetPropertiesExt = entry<pci_properties>("zeDevicePciGetPropertiesExt");
  device.pfnGetStatus = entry<status<Device, ze_device_handle_t>>("zeDeviceGetStatus");
  tables.Context.pfnCreate = entry<create_context>("zeContextCreate");
  tables.Context.pfnCreateEx = entry<create_context_on>("zeContextCreateEx");
  tables.Context.pfnDestroy = entry<destroy_context>("zeContextDestroy");
  tables.Context.pfnGetStatus = entry<status<Context, ze_context_handle_t>>("zeContextGetStatus");
}

}  // namespace tutti::ze_test
