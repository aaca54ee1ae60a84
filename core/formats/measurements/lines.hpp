#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What the readers of logs share.
namespace tutti::logs {

// A line in lower case, without the label that a launcher puts in front of each rank's output.
struct Line {
  std::string place, text;
  std::vector<std::string> words;

  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
  // The word after the first that is `word`, or an empty one.
  std::string_view after(std::string_view word) const;
};

std::vector<Line> lines_of(const std::string& path, std::string_view text);
std::vector<std::string> words_of(std::string_view text);

// Nothing unless the whole word is a finite number.
std::optional<double> number(std::string_view word);
// A count of ranks, or 0 if the word is none.
int rank_count(std::string_view word);

}  // namespace tutti::logs
