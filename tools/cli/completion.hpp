#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tutti::cli {

// The words that can stand for an option's value or a command's subject, given how the help shows it. There
// are none for a file or free text. `option` is empty for the subject.
std::vector<std::string> values_for(std::string_view option, std::string_view shown_as);

// Those that continue `word` after its last comma, one a line.
std::string completions(const std::vector<std::string>& choices, std::string_view word);

}  // namespace tutti::cli
