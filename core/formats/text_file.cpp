#include "tutti/core/formats/text_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <fstream>

#include "tutti/core/base/errors.hpp"
#include "tutti/core/base/files.hpp"
#include "tutti/core/base/names.hpp"

namespace tutti {

std::string read_text_file(const std::string& path, std::size_t limit) {
  std::string text = read_file(path, limit);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    throw BadInput(fmt::format("{}: got UTF-16, expected UTF-8", path));
  return text;
}

bool is_plain_text(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  // Peeking would use up the start of a pipe.
  return S_ISFIFO(status.st_mode) || (S_ISREG(status.st_mode) && std::ifstream(path).peek() < 0xFE);
}

bool states_kind(std::string_view text, std::string_view kind) {
  for (const std::string_view key : {"\"kind\"", "\"Kind\"", "\"KIND\""})
    for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
      const std::size_t value = text.find_first_not_of(" \t\r\n:", at + key.size());
      if (value != std::string_view::npos &&
          lower_case(text.substr(value, kind.size() + 2)) == fmt::format("\"{}\"", kind))
        return true;
    }
  return false;
}

}  // namespace tutti
