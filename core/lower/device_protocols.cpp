#include "tutti/core/lower/device_protocols.hpp"

#include <algorithm>
#include <bit>

namespace tutti {

std::uint64_t DeviceProtocols::hash() const {
  Hasher hasher;
  hasher.add(staged_up_to.value_or(Bytes{-1}).value);
  for (const double figure : {submission.value, host_copy.value, host_bandwidth.value})
    hasher.add(std::bit_cast<std::uint64_t>(figure));
  for (const std::string& name : push)
    for (const char letter : name) hasher.add(letter);
  return hasher.value();
}

// Where two straight lines meet, for a call in which each rank talks to all others at once. IPC starts with a
// list for each engine. Staging starts with two copies, but every byte crosses PCIe and host memory twice.
Bytes DeviceProtocols::crossover(const Collective& collective, const DeviceLinks& links) const {
  if (staged_up_to) return *staged_up_to;
  if (links.merged) return Bytes{0};  // One launch costs less than the two copies of staging.
  const CollectiveTraits& traits = collective.traits();
  const int peers = collective.kind == CollectiveKind::sendrecv ? 1 : collective.ranks - 1;
  const int lists = std::min(peers, links.engines) + (traits.reduces ? 2 : 1);
  const double head_start = (submission * (lists + 1) - host_copy * 2).value;

  const auto share = [&](BufferShape shape) { return shape.block_per_rank ? 1 : 1.0 / collective.blocks(); };
  const double staged_per_byte =
      (share(traits.input) + share(traits.output)) * (1 / links.to_host.value + 1 / host_bandwidth.value);
  const double on_one_link =
      collective.kind == CollectiveKind::allreduce ? 2.0 / collective.ranks : 1.0 / collective.blocks();
  const double loss_per_byte = staged_per_byte - on_one_link / links.slowest.value;
  if (head_start <= 0 || collective.ranks == 1) return Bytes{0};
  if (loss_per_byte * static_cast<double>(max_size.value) <= head_start) return max_size;
  return Bytes{static_cast<std::int64_t>(head_start / loss_per_byte)};
}

Target DeviceProtocols::target_for(Transport transport, const Collective& collective, Bytes size,
                                   const DeviceLinks& links) const {
  // A call without data never leaves the host.
  const bool stages = transport == Transport::staged || size.value == 0 ||
                      (transport == Transport::hybrid && size <= crossover(collective, links));
  return stages ? staged(collective.ranks) : ipc(links);
}

Target DeviceProtocols::ipc(const DeviceLinks& links) const {
  Target target{.ranks_per_node = links.devices,
                .pull = true,
                .paced = false,
                .headers = true,
                .medium = Medium::devices};
  int pushing = 0;
  for (int link = 0; link < std::ssize(links.kinds); ++link) {
    const bool loop = link / links.devices == link % links.devices;
    target.pushing_links.push_back(!loop && std::ranges::count(push, links.kinds[link]) > 0);
    pushing += target.pushing_links.back();
  }
  target.push_copies = pushing > 0;
  if (pushing == 0 || pushing == links.devices * (links.devices - 1)) target.pushing_links.clear();
  return target;
}

Target DeviceProtocols::staged(int ranks) {
  Target target = HostProtocols().eager(ranks);
  target.medium = Medium::staged;
  return target;
}

}  // namespace tutti
