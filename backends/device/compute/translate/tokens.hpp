// The tokens of C and C++, which both languages share.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::compute {

struct Token {
  enum class Kind : std::uint8_t { name, number, quoted, mark, pragma, end };

  Kind kind = Kind::end;
  std::string text;  // Of a pragma, what follows that word.
  std::shared_ptr<const std::string> file;
  int line = 0;
  bool starts_line = false, follows_space = false;

  bool is(std::string_view other) const { return kind != Kind::pragma && text == other; }
  bool is_name() const { return kind == Kind::name; }
  // `words` has a space between each two.
  bool is_one_of(std::string_view words) const;
  // Other text at the same place.
  Token with(std::string other, Kind as = Kind::mark) const { return {as, std::move(other), file, line}; }
};
using Tokens = std::vector<Token>;

bool is_one_of(std::string_view word, std::string_view words);
inline constexpr std::string_view assignments = "= += -= *= /= %= &= |= ^= <<= >>=";

// Without comments, and without an end token.
Tokens tokenize(std::string_view text, const std::string& file);

// The text of these tokens, each on the line that it came from.
std::string spell(std::span<const Token> tokens);
std::string line_directive(int line, std::string_view file);

// Where the bracket that opens at `open` closes.
std::size_t closing(std::span<const Token> tokens, std::size_t open);
// The first of `marks` from `at` on that is in no bracket opened after it, or else the end token.
std::size_t next_of(std::span<const Token> tokens, std::size_t at, std::string_view marks);

// These throw CompileError with the token's place.
[[noreturn]] void refuse(const Token& at, std::string_view message);
[[noreturn]] void outside_subset(const Token& at, std::string_view what, std::string_view advice = "");

}  // namespace tutti::compute
