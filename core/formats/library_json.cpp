#include "tutti/core/formats/library_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tutti/core/algorithms/catalogue.hpp"
#include "tutti/core/base/names.hpp"
#include "tutti/core/formats/tuning/library_rules.hpp"

namespace tutti {
namespace {

using Figures = std::map<std::string, std::pair<double*, Unit>>;
constexpr std::string_view settings[] = {"source", "family",           "host_buffers",
                                         "rails",  "adaptive_routing", "calibration"};

double read_figure(const JsonInput& value, Unit unit, bool may_be_empty) {
  switch (unit) {
    case Unit::seconds:
      return value.seconds().value;
    case Unit::bytes:
      if (value.bytes().value == 0 && !may_be_empty) value.expected("a size above 0");
      return static_cast<double>(value.bytes().value);
    case Unit::bandwidth:
      return value.bandwidth().value;
    case Unit::share:
      return value.number(1e-9, 1);
    default:
      return value.number(0, 1e9);
  }
}

void read_figures(const JsonInput& object, const std::string& prefix, const Figures& figures) {
  std::vector<std::string_view> keys;
  if (prefix.empty()) keys.assign(std::begin(settings), std::end(settings));
  for (auto next = figures.lower_bound(prefix); next != figures.end() && next->first.starts_with(prefix);
       ++next) {
    const std::string_view rest = std::string_view(next->first).substr(prefix.size());
    if (const std::string_view key = rest.substr(0, rest.find('.')); keys.empty() || keys.back() != key)
      keys.push_back(key);
  }
  for (const auto& [key, value] : object.members()) {
    const std::size_t index = value.located([&, &key = key] { return choose("key", key, keys); });
    if (prefix.empty() && index < std::size(settings)) continue;
    const std::string path = prefix + std::string(keys[index]);
    if (const auto figure = figures.find(path); figure != figures.end())
      *figure->second.first = read_figure(value, figure->second.second, path.ends_with("up_to"));
    else
      read_figures(value, path + '.', figures);
  }
}

// Makes room for the costs that the profile states.
void add_algorithms(const JsonInput& input, LibraryProfile& profile) {
  for (const auto& [collective, algorithms] : input.members()) {
    if (same_name(collective, "any")) continue;
    const CollectiveKind kind = algorithms.located([&name = collective] { return parse_collective(name); });
    for (const auto& [algorithm, costs] : algorithms.members())
      profile.algorithms[tuning::costs_key(kind, {costs.located([&, &name = algorithm] {
                                             return std::string(find_algorithm(kind, name).name);
                                           })})];
  }
}

Calibration read_calibration(const JsonInput& input) {
  input.expect_keys({"rows", "most_nodes", "collectives", "cross_validated", "assumed"});
  Calibration calibration;
  input.read("rows", calibration.rows, 1, 1 << 30);
  input.read("most_nodes", calibration.most_nodes, 1, 1 << 24);
  if (const auto names = input.find("collectives"))
    for (const JsonInput& name : names->items()) calibration.collectives.push_back(name.text());
  return calibration;
}

LibraryProfile read_profile(const std::string& name, const JsonInput& input) {
  std::optional<Family> family;
  if (const auto stated = input.find("family"))
    family = static_cast<Family>(
        stated->located([text = stated->text()] { return choose("family", text, family_names); }));
  LibraryProfile profile(name, family);
  input.read("host_buffers", profile.host_buffers);
  input.read("adaptive_routing", profile.adaptive_routing);
  input.read("rails", profile.rails, 1, 256);
  if (const auto record = input.find("calibration")) profile.calibration = read_calibration(*record);
  if (const auto algorithms = input.find("algorithms")) add_algorithms(*algorithms, profile);
  for (const std::string& factor : tuning::rule_factors(profile.family)) profile.rules[factor] = 1;
  Figures figures;
  for_each_figure(profile, [&](const std::string& path, double& figure, Unit unit) {
    figures[path] = {&figure, unit};
  });
  read_figures(input, "", figures);
  if (profile.quiet_nodes < 1) input.fail("expected at least 1 quiet node");
  return profile;
}

}  // namespace

std::shared_ptr<const Libraries> read_libraries(const JsonInput& machine) {
  Libraries libraries;
  machine.read("library", libraries.standard);
  if (same_name(libraries.standard, "tutti")) libraries.standard.clear();
  if (const auto software = machine.find("software"))
    for (const auto& [name, profile] : software->members()) {
      if (name == "source" || same_name(name, "tutti")) continue;
      if (machine.find("loggops"))
        profile.fail("expected no library's profile, as LogGOPS prices the messages");
      libraries.profiles.push_back(read_profile(name, profile));
    }
  if (libraries.standard.empty() && libraries.profiles.empty()) return nullptr;
  std::vector<std::string_view> known{"tutti"};
  for (const LibraryProfile& profile : libraries.profiles) known.push_back(profile.name);
  // A name that is neither a profile's nor of a family with rules would change nothing.
  if (!libraries.standard.empty() && family_of(libraries.standard) == Family::tutti)
    libraries.standard =
        known[machine.at("library").located([&] { return choose("library", libraries.standard, known); })];
  return std::make_shared<const Libraries>(std::move(libraries));
}

std::string figure_text(double figure, Unit unit) {
  const auto digits = [](double value) { return fmt::format("{}", std::stod(fmt::format("{:.4g}", value))); };
  switch (unit) {
    case Unit::seconds:
      return digits(figure * 1e6) + "us";
    case Unit::bytes:
      return figure < 1 << 10   ? fmt::format("{:.0f}B", std::ceil(figure))
             : figure < 1 << 20 ? digits(figure / (1 << 10)) + "KiB"
                                : digits(figure / (1 << 20)) + "MiB";
    case Unit::bandwidth:
      return digits(figure / 1e9) + "GB/s";
    default:
      return digits(figure);
  }
}

}  // namespace tutti
