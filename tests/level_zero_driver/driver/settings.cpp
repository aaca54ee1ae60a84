#include "settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <stdexcept>
#include <string>

namespace tutti::ze_test {
namespace {

struct NumericKey {
  std::string_view name;
  std::int64_t Settings::*field;
  std::int64_t most = INT64_MAX;
};

constexpr NumericKey numeric_keys[] = {{"cards", &Settings::cards, 16},
                                       {"link_engines", &Settings::link_engines, 8},
                                       {"copy_engine", &Settings::copy_engine, 1},
                                       {"peer_access", &Settings::peer_access, 1},
                                       {"fabric", &Settings::fabric, 1},
                                       {"memory_sync", &Settings::memory_sync, 1},
                                       {"memory_sync64", &Settings::memory_sync64, 1},
                                       {"spirv_minor", &Settings::spirv_minor, 6},
                                       {"pidfd", &Settings::pidfd, 1},
                                       {"closes_fd", &Settings::closes_fd, 1},
                                       {"leak_fd", &Settings::leak_fd, 1},
                                       {"pooled", &Settings::pooled, 1},
                                       {"free_imported", &Settings::free_imported, 1},
                                       {"poison", &Settings::poison},
                                       {"seed", &Settings::seed},
                                       {"delay_us", &Settings::delay_us, 10'000'000},
                                       {"block_ms", &Settings::block_ms, 1'000'000},
                                       {"lose_device", &Settings::lose_device},
                                       {"kill", &Settings::kill},
                                       {"fail_alloc", &Settings::fail_alloc},
                                       {"fail_fd", &Settings::fail_fd},
                                       {"faulty_device", &Settings::faulty_device, 31},
                                       {"corrupt_from", &Settings::corrupt_from, 31},
                                       {"corrupt_to", &Settings::corrupt_to, 31},
                                       {"fail_leaks", &Settings::fail_leaks, 1}};

std::int64_t number(std::string_view key, std::string_view text, std::int64_t most) {
  std::int64_t value = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < 0 || value > most)
    throw std::invalid_argument(
        fmt::format("{}: got \"{}\", expected a number from 0 to {}", key, text, most));
  return value;
}

template <class Enum>
Enum choice(std::string_view key, std::string_view text, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string all;
  for (const auto name : names) all.append(" ").append(name);
  throw std::invalid_argument(fmt::format("{}: got \"{}\", expected one of:{}", key, text, all));
}

void set(Settings& settings, std::string_view key, std::string_view value) {
  if (key == "profile") {
    settings.profile = choice<Profile>(key, value, {"max1550", "max1100", "arc"});
  } else if (key == "handles") {
    settings.handles = choice<Handles>(key, value, {"classic", "opaque", "opaque_only"});
  } else if (key == "violations") {
    settings.violations = choice<OnViolation>(key, value, {"fail", "abort", "count"});
  } else if (key == "api") {
    if (!value.starts_with("1."))
      throw std::invalid_argument(fmt::format("api: got \"{}\", expected 1.0 to 1.14", value));
    settings.api_minor = number("api's minor version", value.substr(2), 14);
  } else if (key == "waive") {
    settings.waived_rules |= 1U << number(key, value, 15);
  } else {
    const auto* found = std::ranges::find(numeric_keys, key, &NumericKey::name);
    if (found == std::end(numeric_keys)) throw std::invalid_argument(fmt::format("unknown key \"{}\"", key));
    settings.*found->field = number(key, value, found->most);
  }
}

}  // namespace

void Settings::apply(std::string_view text) {
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    if (item.empty()) continue;
    const std::string_view key = item.substr(0, item.find('='));
    set(*this, key, item.substr(std::min(item.size(), key.size() + 1)));
  }
}

}  // namespace tutti::ze_test
