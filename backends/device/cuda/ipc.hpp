// Device memory that other processes open.
//
// The driver refuses to open an allocation while a freed one that it replaces is still open, in any
// communicator. So a handle comes with its owner's list of what has been freed, and those are closed first.
#pragma once

#include "tutti/backends/device/cuda/api.hpp"
#include "tutti/backends/device/device.hpp"

namespace tutti::cuda {

// What the driver knows of an address. Nothing for host memory. Managed memory, pools and the memory of
// other GPUs are not exportable.
std::optional<Allocation> find_allocation(const Context& own, const void* pointer);

// Without `other_processes` it only tells the address.
std::unique_ptr<Export> export_allocation(const Context& context, const Allocation& allocation,
                                          bool other_processes);
// Without `opens`, or within the owner's process, it gives the owner's address.
std::unique_ptr<Import> import_allocation(const Context& context, const Parcel& parcel, bool opens);

}  // namespace tutti::cuda
