#pragma once

#include <string>
#include <string_view>

namespace tutti {

// The file's text without a byte order mark. Throws BadInput for UTF-16, and past the size limit.
std::string read_text_file(const std::string& path, std::size_t limit = 16 << 20);

// Whether it may be read just to see what it is: it is a pipe, or a file that is not UTF-16.
bool is_plain_text(const std::string& path);

// Whether JSON text has "kind": KIND, which tells Tutti's own files apart without parsing them.
bool states_kind(std::string_view text, std::string_view kind);

}  // namespace tutti
