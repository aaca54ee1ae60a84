#include "tutti/core/formats/machines/dot_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tutti/core/machine/fabric.hpp"

namespace tutti {
namespace {

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return result + '"';
}

std::string label(const std::string& kind, BytesPerSecond bandwidth) {
  return in_quotes(bandwidth == unlimited_bandwidth ? kind : kind + " " + to_string(bandwidth));
}

std::string inside_of(const NodeSpec& node) {
  std::string text = "  subgraph cluster_node {\n    label=\"within a node\";\n";
  for (int device = 0; device < node.devices; ++device)
    text += fmt::format("    \"device{}\" [shape=box];\n", device);
  for (const NodeLink& link : node.links)
    text += fmt::format("    {} -- {} [label={}];\n", in_quotes(link.a), in_quotes(link.b),
                        label(link.name, link.bandwidth));
  return text + "  }\n";
}

std::string network_of(const Machine& machine, int nodes) {
  const std::unique_ptr<Fabric> fabric = make_fabric(machine, nodes, true);
  std::set<std::string> inside;
  for (const NodeLink& link : machine.node.links) inside.insert({link.a, link.b});
  const auto name = [&](int vertex) {
    const std::string own = fabric->name(vertex);
    return in_quotes(inside.contains(own) ? "network " + own : own);
  };
  std::string text;
  for (int vertex = 0; vertex < fabric->endpoints(); ++vertex)
    text += fmt::format("  {} [shape=box];\n", name(vertex));
  const auto label_of = [&](const Cable& cable) {
    return label(fabric->kinds()[cable.kind].name, fabric->kinds()[cable.kind].rate.bandwidth);
  };
  for (const Cable& cable : fabric->cables())
    text += cable.a == no_vertex
                ? fmt::format("  {} [shape=plain];\n", label_of(cable))
                : fmt::format("  {} -- {} [label={}];\n", name(cable.a), name(cable.b), label_of(cable));
  // Links without ends are drawn in the order in which routes cross them.
  std::set<std::pair<std::string, std::string>> steps;
  for (const GraphSpec::Route& route : machine.network.graph.routes) {
    std::string at = name(route.from);
    for (std::size_t hop = 0; hop <= route.links.size(); ++hop) {
      const std::string next =
          hop < route.links.size() ? label_of(fabric->cables()[route.links[hop]]) : name(route.to);
      steps.insert(std::minmax({at, next}));
      at = next;
    }
  }
  for (const auto& [a, b] : steps) text += fmt::format("  {} -- {};\n", a, b);
  return text;
}

}  // namespace

std::string write_dot(const Machine& machine, int nodes) {
  const bool has_inside = nodes == 1 || machine.node.devices > 1 || !machine.node.links.empty();
  return fmt::format("graph {} {{\n  overlap=false;\n{}{}}}\n", in_quotes(machine.name),
                     has_inside ? inside_of(machine.node) : "", nodes > 1 ? network_of(machine, nodes) : "");
}

}  // namespace tutti
