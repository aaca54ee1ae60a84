#include "tutti/backends/device/compute/translate/tokens.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tutti/backends/device/compute/translate/translate.hpp"

namespace tutti::compute {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; }

std::size_t number_length(std::string_view text) {
  std::size_t size = 1;
  for (; size < text.size(); ++size) {
    const char c = text[size];
    const bool sign = (c == '+' || c == '-') && std::string_view("eEpP").find(text[size - 1]) != text.npos;
    const bool separator = c == '\'' && size + 1 < text.size() && in_name(text[size + 1]);
    if (!in_name(c) && c != '.' && !sign && !separator) break;
  }
  return size;
}

// An unclosed quote, as in the text of #error, ends with its line.
std::size_t quoted_length(std::string_view text) {
  std::size_t size = 1;
  for (; size < text.size() && text[size] != '\n'; size += text[size] == '\\' ? 2 : 1)
    if (text[size] == text[0]) return size + 1;
  return std::min(size, text.size());
}

std::pair<Token::Kind, std::size_t> classify(std::string_view text) {
  using enum Token::Kind;
  if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1])))
    return {number, number_length(text)};
  if (in_name(text[0])) return {name, std::ranges::find_if_not(text, in_name) - text.begin()};
  if (text[0] == '"' || text[0] == '\'') return {quoted, quoted_length(text)};
  for (const std::size_t size : {3, 2})
    if (text.size() >= size &&
        is_one_of(text.substr(0, size),
                  "<<= >>= ... -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^= ## ::"))
      return {mark, size};
  return {mark, 1};
}

}  // namespace

bool is_one_of(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != word.npos) return false;
  for (std::size_t at = words.find(word); at != words.npos; at = words.find(word, at + 1)) {
    const std::size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

bool Token::is_one_of(std::string_view words) const {
  return kind != Kind::pragma && compute::is_one_of(text, words);
}

Tokens tokenize(std::string_view text, const std::string& file) {
  Tokens tokens;
  Token next{.file = std::make_shared<std::string>(file), .line = 1, .starts_line = true};
  while (!text.empty()) {
    std::size_t size = 1;
    if (text.starts_with("\\\n")) {
      size = 2;
    } else if (text.starts_with("/*")) {
      size = text.find("*/", 2);
      if (size == text.npos) refuse(next, "this comment is never closed");
      size += 2;
      next.follows_space = true;
    } else if (text.starts_with("//")) {
      while (size < text.size() && (text[size] != '\n' || text[size - 1] == '\\')) ++size;
    } else if (std::isspace(static_cast<unsigned char>(text[0])) != 0) {
      next.starts_line |= text[0] == '\n';
      next.follows_space = true;
    } else {
      std::tie(next.kind, size) = classify(text);
      tokens.emplace_back(next).text = text.substr(0, size);
      next.starts_line = next.follows_space = false;
    }
    next.line += static_cast<int>(std::ranges::count(text.substr(0, size), '\n'));
    text.remove_prefix(size);
  }
  return tokens;
}

std::string line_directive(int line, std::string_view file) {
  std::string name(file);
  std::ranges::replace_if(
      name, [](char c) { return c == '"' || c == '\\' || c == '\n'; }, '_');
  return fmt::format("\n#line {} \"{}\"\n", line, name);
}

std::string spell(std::span<const Token> tokens) {
  std::string text;
  const Token* last = nullptr;
  for (const Token& token : tokens) {
    if (token.kind == Token::Kind::pragma) {
      text += "\n#pragma " + token.text;
      last = nullptr;
      continue;
    }
    if (last == nullptr || token.line != last->line || token.file != last->file)
      text += line_directive(token.line, *token.file);
    else if (!token.is_one_of(", ; ) ] [") && !last->is_one_of("( ["))
      text += ' ';
    text += token.text;
    last = &token;
  }
  return text + '\n';
}

std::size_t closing(std::span<const Token> tokens, std::size_t open) {
  int depth = 0;
  for (std::size_t at = open; at < tokens.size(); ++at) {
    depth += tokens[at].is_one_of("( [ {") ? 1 : tokens[at].is_one_of(") ] }") ? -1 : 0;
    if (depth == 0) return at;
  }
  refuse(tokens[open], fmt::format("this {} is never closed", tokens[open].text));
}

std::size_t next_of(std::span<const Token> tokens, std::size_t at, std::string_view marks) {
  for (at = std::min(at, tokens.size() - 1);
       tokens[at].kind != Token::Kind::end && !tokens[at].is_one_of(marks); ++at)
    if (tokens[at].is_one_of("( [ {")) at = closing(tokens, at);
  return at;
}

void refuse(const Token& at, std::string_view message) {
  throw CompileError(fmt::format("{}:{}: {}", *at.file, at.line, message));
}

void outside_subset(const Token& at, std::string_view what, std::string_view advice) {
  refuse(at, fmt::format("{} is outside the subset that Tutti translates{}{}", what,
                         advice.empty() ? "" : "; ", advice));
}

}  // namespace tutti::compute
