#include "tutti/backends/device/compute/translate/preprocess.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tutti::compute {
namespace {

using Kind = Token::Kind;

constexpr std::size_t most_tokens = 4'000'000;
constexpr int deepest_macro = 200;

constexpr std::string_view opencl_macros = R"(
#define __OPENCL_VERSION__ 120
#define __OPENCL_C_VERSION__ 120
#define CL_VERSION_1_0 100
#define CL_VERSION_1_1 110
#define CL_VERSION_1_2 120
#define CL_VERSION_2_0 200
#define __ENDIAN_LITTLE__ 1
#define cl_khr_fp64 1
#define cl_khr_int64_base_atomics 1
#define cl_khr_int64_extended_atomics 1
#define cl_khr_global_int32_base_atomics 1
#define cl_khr_local_int32_base_atomics 1
)";
// The first architecture with atomicAdd on doubles, so that users' own stand-ins for it drop out.
constexpr std::string_view cuda_macros = R"(
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 600
#define __cplusplus 201703L
)";

struct Macro {
  std::optional<std::vector<std::string>> parameters;
  bool variadic = false;
  Tokens body;
  bool expanding = false;
};

// A name met inside its own macro is never expanded. An end token says that the macro it names is over.
struct Pending {
  Token token;
  bool inert = false;
};
using Pendings = std::vector<Pending>;

std::string text_of(const Pendings& tokens) {
  std::string text;
  for (const auto& [token, inert] : tokens)
    text += (token.follows_space && !text.empty() ? " " : "") + token.text;
  return text;
}

class Preprocessor {
 public:
  void read(Tokens tokens) {
    for (std::size_t at = 0, end = 0; at < tokens.size(); at = end) {
      do {
        tokens[end].line += line_shift_;
        if (file_) tokens[end].file = file_;
        ++end;
      } while (end < tokens.size() && !tokens[end].starts_line);
      const std::span<const Token> line(&tokens[at], end - at);
      if (line[0].is("#")) {
        flush();
        if (line.size() > 1) directive(line[1], line.subspan(2));
      } else if (active()) {
        for (const Token& token : line) waiting_.push_back({token});
      }
    }
    flush();
    if (!conditions_.empty()) refuse(conditions_.back().at, "this #if has no #endif");
  }

  Tokens finish() {
    const Token start{.file = file_, .line = 1};
    output_.push_back((output_.empty() ? start : output_.back()).with("the end of the source", Kind::end));
    return std::move(output_);
  }

 private:
  struct Condition {
    Token at;
    bool active, settled;
  };

  bool active() const { return conditions_.empty() || conditions_.back().active; }

  void flush() {
    const Pendings tokens = expand(std::exchange(waiting_, {}));
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      const Token& token = tokens[at].token;
      if (static_cast<unsigned char>(token.text[0]) > 127)
        refuse(token, "found a character outside ASCII, such as a no-break space, in the code");
      if (token.is("_Pragma") && at + 3 < tokens.size() && tokens[at + 2].token.kind == Kind::quoted) {
        const std::string& quoted = tokens[at + 2].token.text;
        output_.push_back(token.with(quoted.substr(1, quoted.size() - 2), Kind::pragma));
        at += 3;
      } else {
        output_.push_back(token);
      }
    }
  }

  void directive(const Token& word, std::span<const Token> rest) {
    Pendings operands;
    for (const Token& token : rest) operands.push_back({token});
    if (word.is("line") && !rest.empty()) {  // Also where skipped, as a header may have been put there.
      line_shift_ += static_cast<int>(evaluate(rest.first(1), word)) - word.line - 1;
      if (rest.size() > 1)
        file_ = std::make_shared<std::string>(rest[1].text.substr(1, rest[1].text.size() - 2));
    } else if (word.is_one_of("if ifdef ifndef")) {
      const bool chosen = active() && holds(word, rest);
      conditions_.push_back({word, chosen, chosen || !active()});
    } else if (word.is_one_of("elif else endif")) {
      if (conditions_.empty()) refuse(word, fmt::format("#{} without #if", word.text));
      Condition& last = conditions_.back();
      last.active = !last.settled && (!word.is("elif") || holds(word, rest));
      last.settled |= last.active;
      if (word.is("endif")) conditions_.pop_back();
    } else if (!active() || word.is("warning")) {
      return;
    } else if (word.is("define")) {
      define(name_in(word, rest), rest.subspan(1));
    } else if (word.is("undef")) {
      macros_.erase(name_in(word, rest));
    } else if (word.is("pragma")) {
      output_.push_back(word.with(
          text_of(!rest.empty() && rest[0].is("unroll") ? expand(operands) : operands), Kind::pragma));
    } else if (word.is("include")) {  // Harmless to a compiler that has it, so the translators refuse it.
      output_.push_back(word.with("include " + text_of(operands), Kind::pragma));
    } else {
      refuse(word, word.is("error") ? text_of(operands) : fmt::format("unknown directive #{}", word.text));
    }
  }

  static const std::string& name_in(const Token& word, std::span<const Token> rest) {
    if (rest.empty() || !rest[0].is_name()) refuse(word, fmt::format("expected a name after {}", word.text));
    return rest[0].text;
  }

  bool holds(const Token& word, std::span<const Token> rest) {
    if (word.is_one_of("ifdef ifndef")) return macros_.contains(name_in(word, rest)) == word.is("ifdef");
    Pendings known;
    for (std::size_t at = 0; at < rest.size(); ++at) {
      known.push_back({rest[at]});
      if (!rest[at].is("defined")) continue;
      const std::size_t bracket = at + 1 < rest.size() && rest[at + 1].is("(") ? 1 : 0;
      const bool defined = macros_.contains(name_in(rest[at], rest.subspan(at + 1 + bracket)));
      known.back().token = word.with(defined ? "1" : "0", Kind::number);
      at += 1 + 2 * bracket;
    }
    Tokens numbers;
    for (const auto& [token, inert] : expand(known))
      numbers.push_back(token.is_name() ? token.with(token.is("true") ? "1" : "0", Kind::number) : token);
    return evaluate(numbers, word) != 0;
  }

  void define(const std::string& name, std::span<const Token> rest) {
    Macro macro;
    if (!rest.empty() && rest[0].is("(") && !rest[0].follows_space) {
      const std::size_t end = closing(rest, 0);
      macro.parameters.emplace();
      for (std::size_t at = 1; at < end; ++at) {
        macro.variadic |= rest[at].is("...");
        if (rest[at].is_name()) macro.parameters->push_back(rest[at].text);
        if (rest[at].is("...") && !rest[at - 1].is_name()) macro.parameters->emplace_back("__VA_ARGS__");
      }
      rest = rest.subspan(end + 1);
    }
    macro.body.assign(rest.begin(), rest.end());
    macros_[name] = std::move(macro);
  }

  // `stack` has the next token last.
  bool has_next(Pendings& stack) {
    for (; !stack.empty() && stack.back().token.kind == Kind::end; stack.pop_back())
      macros_.at(stack.back().token.text).expanding = false;
    return !stack.empty();
  }

  Pendings expand(Pendings stack) {
    std::ranges::reverse(stack);
    Pendings result;
    while (has_next(stack)) {
      Pending next = std::move(stack.back());
      stack.pop_back();
      const Token& name = next.token;
      if (++tokens_ > most_tokens || depth_ > deepest_macro)
        refuse(name, "macros may make 4 million tokens, nested 200 deep");
      if (name.is("__LINE__")) next.token = name.with(std::to_string(name.line), Kind::number);
      if (name.is("__FILE__")) next.token = name.with('"' + *name.file + '"', Kind::quoted);
      const auto found = name.is_name() && !next.inert ? macros_.find(name.text) : macros_.end();
      if (found != macros_.end()) next.inert = found->second.expanding;
      if (found == macros_.end() || next.inert ||
          (found->second.parameters && !(has_next(stack) && stack.back().token.is("(")))) {
        result.push_back(std::move(next));
        continue;
      }
      Macro& macro = found->second;
      const Pendings body =
          substitute(name, macro, macro.parameters ? arguments(name, macro, stack) : std::vector<Pendings>());
      macro.expanding = true;
      stack.push_back({name.with(name.text, Kind::end)});
      stack.insert(stack.end(), body.rbegin(), body.rend());
    }
    return result;
  }

  std::vector<Pendings> arguments(const Token& name, const Macro& macro, Pendings& stack) {
    const std::size_t expected = macro.parameters->size();
    std::vector<Pendings> found(1);
    stack.pop_back();
    for (int depth = 0;; stack.pop_back()) {
      if (!has_next(stack)) refuse(name, fmt::format("the arguments of the macro {} never end", name.text));
      const Token& token = stack.back().token;
      depth += token.is("(") ? 1 : token.is(")") ? -1 : 0;
      if (depth < 0) break;
      if (depth == 0 && token.is(",") && !(macro.variadic && found.size() == expected))
        found.emplace_back();
      else
        found.back().push_back(stack.back());
    }
    stack.pop_back();
    if (macro.variadic && found.size() + 1 == expected) found.emplace_back();
    if (found.size() != expected && !(expected == 0 && found.size() == 1 && found[0].empty()))
      refuse(name,
             fmt::format("the macro {} got {} arguments, expected {}", name.text, found.size(), expected));
    return found;
  }

  Pendings substitute(const Token& name, const Macro& macro, const std::vector<Pendings>& given) {
    const Tokens& body = macro.body;
    const auto argument = [&](std::size_t at) -> const Pendings* {
      if (!macro.parameters || at >= body.size()) return nullptr;
      const auto found = std::ranges::find(*macro.parameters, body[at].text);
      return found == macro.parameters->end() ? nullptr : &given[found - macro.parameters->begin()];
    };
    Pendings result;
    bool left_is_empty = true;
    ++depth_;
    for (std::size_t at = 0; at < body.size(); ++at) {
      const bool pasted = body[at].is("##") && at + 1 < body.size();
      if (pasted) ++at;
      Pendings part{{body[at]}};
      if (body[at].is("#") && argument(at + 1) != nullptr)
        part[0].token = name.with(stringized(text_of(*argument(++at))), Kind::quoted);
      else if (const Pendings* value = argument(at))
        part = pasted || (at + 1 < body.size() && body[at + 1].is("##")) ? *value : expand(*value);
      const bool is_empty = part.empty();
      if (pasted && !left_is_empty && result.back().token.is(",")) {  // GNU's `, ## __VA_ARGS__`
        if (is_empty) result.pop_back();
      } else if (pasted && !left_is_empty && !is_empty) {
        const Tokens whole = tokenize(result.back().token.text + part[0].token.text, *name.file);
        if (whole.size() != 1) refuse(name, fmt::format("## in the macro {} makes no token", name.text));
        result.pop_back();
        part[0] = {whole[0]};
      }
      result.insert(result.end(), part.begin(), part.end());
      left_is_empty = result.empty() || (is_empty && (left_is_empty || !pasted));
    }
    --depth_;
    for (Pending& each : result) std::tie(each.token.file, each.token.line) = std::tie(name.file, name.line);
    return result;
  }

  static std::string stringized(std::string_view text) {
    std::string quoted = "\"";
    for (const char c : text) (quoted += c == '"' || c == '\\' ? "\\" : "") += c;
    return quoted + '"';
  }

  std::map<std::string, Macro> macros_;
  std::vector<Condition> conditions_;
  Pendings waiting_;
  Tokens output_;
  std::shared_ptr<const std::string> file_;
  int line_shift_ = 0, depth_ = 0;
  std::size_t tokens_ = 0;
};

}  // namespace

Tokens preprocess(std::string_view text, Language language) {
  Preprocessor preprocessor;
  preprocessor.read(tokenize(language == Language::cuda_c ? cuda_macros : opencl_macros, "built in"));
  preprocessor.read(tokenize(text, "defines"));
  return preprocessor.finish();
}

}  // namespace tutti::compute
