#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tutti/backends/device/compute/translate/preprocess.hpp"

namespace tutti::compute {
namespace {

class Evaluator {
 public:
  Evaluator(std::span<const Token> tokens, const Token& at) : rest_(tokens), at_(at) {}

  std::int64_t whole() {
    const std::int64_t value = conditional();
    if (!rest_.empty()) fail();
    return value;
  }

 private:
  [[noreturn]] void fail() const {
    refuse(at_, fmt::format("found {}, expected a constant integer expression",
                            rest_.empty() ? "its end" : rest_[0].text));
  }
  const Token& take() {
    if (rest_.empty()) fail();
    return std::exchange(rest_, rest_.subspan(1))[0];
  }
  bool accept(std::string_view mark) { return !rest_.empty() && rest_[0].is(mark) && take().is(mark); }

  std::int64_t conditional() {
    const std::int64_t condition = binary(1);
    if (!accept("?")) return condition;
    const std::int64_t first = conditional();
    if (!accept(":")) fail();
    const std::int64_t second = conditional();
    return condition != 0 ? first : second;
  }

  std::int64_t binary(int weakest) {
    std::int64_t left = unary();
    while (!rest_.empty() && precedence_of(rest_[0]) >= weakest) {
      const Token& mark = take();
      left = apply_operator(mark.text, left, binary(precedence_of(mark) + 1));
    }
    return left;
  }

  std::int64_t unary() {
    if (++depth_ > 10000) refuse(at_, "this expression is too long");
    if (accept("-")) return apply_operator("-", 0, unary());
    if (accept("+")) return unary();
    if (accept("~")) return ~unary();
    if (accept("!")) return unary() == 0 ? 1 : 0;
    if (accept("(")) {
      const std::int64_t value = conditional();
      if (!accept(")")) fail();
      return value;
    }
    if (rest_.empty()) fail();
    const std::string& text = rest_[0].text;
    if (text.size() == 3 && text[0] == '\'') return take().text[1];
    char* end = nullptr;
    const std::uint64_t value = std::strtoull(text.c_str(), &end, 0);
    if (rest_[0].kind != Token::Kind::number || std::string_view(end).find_first_not_of("uUlL") != text.npos)
      fail();
    take();
    return static_cast<std::int64_t>(value);
  }

  std::span<const Token> rest_;
  const Token& at_;
  int depth_ = 0;
};

}  // namespace

// Division by zero gives zero, as it may stand on the side of && or ?: that does not count.
std::int64_t apply_operator(std::string_view mark, std::int64_t a, std::int64_t b) {
  const auto x = static_cast<std::uint64_t>(a), y = static_cast<std::uint64_t>(b);
  const bool divides = b != 0 && b != -1;
  const std::pair<std::string_view, std::uint64_t> results[] = {{"||", a != 0 || b != 0},
                                                                {"&&", a != 0 && b != 0},
                                                                {"|", x | y},
                                                                {"^", x ^ y},
                                                                {"&", x & y},
                                                                {"==", a == b},
                                                                {"!=", a != b},
                                                                {"<", a < b},
                                                                {">", a > b},
                                                                {"<=", a <= b},
                                                                {">=", a >= b},
                                                                {"<<", x << (y & 63)},
                                                                {">>", a >> (y & 63)},
                                                                {"+", x + y},
                                                                {"-", x - y},
                                                                {"*", x * y},
                                                                {"/", divides ? a / b : x * y},
                                                                {"%", divides ? a % b : 0}};
  return static_cast<std::int64_t>(
      std::ranges::find(results, mark, [](const auto& result) { return result.first; })->second);
}

int precedence_of(const Token& mark) {
  constexpr std::string_view levels[] = {"||",    "&&",        "|",     "^",   "&",
                                         "== !=", "< > <= >=", "<< >>", "+ -", "* / %"};
  for (int level = 0; level < std::ssize(levels); ++level)
    if (mark.is_one_of(levels[level])) return level + 1;
  return 0;
}

std::int64_t evaluate(std::span<const Token> tokens, const Token& at) {
  return Evaluator(tokens, at).whole();
}

}  // namespace tutti::compute
