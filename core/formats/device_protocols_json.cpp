#include "tutti/core/formats/device_protocols_json.hpp"

#include <fmt/format.h>

#include "tutti/core/base/names.hpp"

namespace tutti {

DeviceProtocols read_device_protocols(const JsonInput& input) {
  input.expect_keys({"staged_up_to", "push", "submission", "host_copy", "host_bandwidth", "merged"});
  DeviceProtocols protocols;
  if (const auto size = input.find("staged_up_to")) protocols.staged_up_to = size->bytes();
  if (const auto links = input.find("push")) {
    protocols.push.clear();
    for (const JsonInput& link : links->is_list() ? links->items() : std::vector{*links})
      protocols.push.emplace_back(
          link_kinds[link.located([&] { return choose("kind of link", link.text(), link_kinds); })]);
  }
  input.read("submission", protocols.submission);
  input.read("host_copy", protocols.host_copy);
  input.read("host_bandwidth", protocols.host_bandwidth);
  input.read("merged", protocols.merged);
  return protocols;
}

std::string to_json_text(const DeviceProtocols& protocols) {
  std::vector<std::string> links;
  for (const std::string& link : protocols.push) links.push_back('"' + link + '"');
  return fmt::format(
      R"({{{}"push": [{}], "submission": "{}s", "host_copy": "{}s", "host_bandwidth": "{}B/s"}})",
      protocols.staged_up_to ? fmt::format(R"("staged_up_to": {}, )", protocols.staged_up_to->value) : "",
      fmt::join(links, ", "), protocols.submission.value, protocols.host_copy.value,
      protocols.host_bandwidth.value);
}

}  // namespace tutti
