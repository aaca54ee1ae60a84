#include "tutti/core/machine/device_links.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/machine/node_graph.hpp"

namespace tutti {
namespace {

std::string_view kind_of(const NodeLink& link) {
  for (const std::string_view kind : link_kinds)
    if (link.name.starts_with(kind)) return kind;
  return "";
}

// The stacks of a card share its PCIe link.
BytesPerSecond share_of_pcie(const NodeSpec& node, int ranks) {
  BytesPerSecond slowest = unlimited_bandwidth;
  int cards = 0;
  for (const NodeLink& link : node.links) {
    if (kind_of(link) != "pcie") continue;
    slowest = std::min(slowest, link.bandwidth);
    ++cards;
  }
  return slowest * (1.0 / std::clamp(node.devices / std::max(cards, 1), 1, ranks));
}

}  // namespace

DeviceLinks device_links(const Machine& machine, int ranks) {
  const NodeSpec& node = machine.node;
  if (ranks > machine.target().ranks_per_node)
    throw NotApplicable(fmt::format("a transport is for the devices of one node, which holds {} ranks",
                                    machine.target().ranks_per_node));
  // One of the copy engines is the main one.
  const int engines =
      node.device.copy_engines == unlimited ? ranks : std::max(node.device.copy_engines - 1, 1);
  DeviceLinks links{.devices = ranks, .to_host = share_of_pcie(node, ranks), .engines = engines};
  links.merged = machine.software.device_protocols.merged;
  const NodeGraph graph(node);
  for (int from = 0; from < ranks; ++from)
    for (int to = 0; to < ranks; ++to) {
      const std::vector<LinkId>& route = graph.between(from, to).links;
      const auto narrowest =
          std::ranges::min_element(route, {}, [&](LinkId link) { return graph.capacity(link); });
      if (narrowest == route.end()) {
        links.kinds.emplace_back();
        continue;
      }
      links.kinds.emplace_back(kind_of(graph.limit(*narrowest).link));
      links.slowest = std::min(links.slowest, BytesPerSecond{graph.capacity(*narrowest)});
    }
  return links;
}

}  // namespace tutti
