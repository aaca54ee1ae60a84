#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "tutti/backends/device/compute/translate/preprocess.hpp"
#include "tutti/core/base/files.hpp"

namespace tutti::compute {
namespace {

constexpr std::size_t largest_source = 16 << 20, deepest_include = 64;

// A device compiler has what these declare without them, and NVRTC cannot find them.
constexpr std::string_view implied_headers =
    "cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h vector_types.h "
    "vector_functions.h math_constants.h math.h cmath stdio.h cstdio stdint.h cstdint stddef.h cstddef "
    "stdlib.h cstdlib float.h cfloat limits.h climits assert.h cassert stdbool.h";

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::vector<std::string> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\r\n")) continue;
    if (text[at] == '\n' || text[at] == '\r')
      lines.emplace_back();
    else
      lines.back() += text[at];
  }
  return lines;
}

std::string joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

class Flattener {
 public:
  explicit Flattener(const Source& source) : source_(source) {}

  std::string expand(std::string_view text, const std::string& name,
                     const std::optional<std::string>& folder) {
    const Token start{.file = std::make_shared<std::string>(name), .line = 1};
    if (text.find('\0') != text.npos) refuse(start, "found a zero byte, expected text in UTF-8");
    size_ += text.size();
    if (size_ > largest_source || open_.size() > deepest_include)
      refuse(start, "a source may have 16 MiB with its headers, nested 64 deep");
    open_.push_back(name);
    std::vector<std::string> lines = lines_of(text);
    const Tokens tokens = tokenize(joined(lines), name);
    bool once = false;
    for (std::size_t at = 0; at + 2 < tokens.size(); ++at) {
      if (!tokens[at].is("#") || !tokens[at].starts_line) continue;
      std::string& line = lines[tokens[at].line - 1];
      std::string operand;
      std::size_t end = at + 2;
      for (; end < tokens.size() && !tokens[end].starts_line; ++end) operand += tokens[end].text;
      // A comment may open after the directive and close on a later line.
      const std::string rest =
          line.substr(std::min({line.find("/*", line.find('#')), line.find("//"), line.size()}));
      if (tokens[at + 1].is("pragma") && operand == "once") {
        once = true;
        line = rest;
      } else if (tokens[at + 1].is("include") && operand.size() > 2) {
        if (const auto header = include(operand, folder))
          line = *header + line_directive(tokens[at].line, name) + rest;
      }
    }
    open_.pop_back();
    std::string body = line_directive(1, name) + joined(lines);
    if (!once) return body;
    return fmt::format("#ifndef TUTTI_ONCE_{0:x}\n#define TUTTI_ONCE_{0:x}{1}#endif",
                       std::hash<std::string_view>{}(text), body);
  }

 private:
  std::optional<std::string> include(const std::string& operand, const std::optional<std::string>& folder) {
    const std::string name = operand.substr(1, operand.size() - 2);
    if (const auto given = source_.headers.find(name); given != source_.headers.end())
      return is_open(name) ? "" : expand(given->second, name, folder);
    if (folder && operand[0] == '"') {
      const std::string path = name.starts_with('/') ? name : *folder + name;
      if (access(path.c_str(), F_OK) == 0)
        return is_open(path) ? "" : expand(read_file(path, largest_source), path, folder_of(path));
    }
    if (is_one_of(name, implied_headers)) return "";
    if (operand[0] == '"') return fmt::format("#error cannot find the header {}", operand);
    return std::nullopt;
  }

  bool is_open(const std::string& name) const { return std::ranges::count(open_, name) != 0; }

  const Source& source_;
  std::vector<std::string> open_;
  std::size_t size_ = 0;
};

}  // namespace

Source source_file(const std::string& path) {
  return {.text = read_file(path, largest_source), .name = path, .folder = folder_of(path)};
}

std::string flatten(const Source& source) {
  std::string text;
  for (const auto& [name, value] : source.defines) text += fmt::format("#define {} {}\n", name, value);
  std::optional<std::string> folder = source.folder;
  if (folder && !folder->empty() && !folder->ends_with('/')) *folder += '/';
  return text + Flattener(source).expand(source.text, source.name, folder) + '\n';
}

}  // namespace tutti::compute
