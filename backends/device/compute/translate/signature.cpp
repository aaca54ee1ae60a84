#include "tutti/backends/device/compute/translate/signature.hpp"

#include <algorithm>

#include "tutti/backends/device/compute/translate/preprocess.hpp"
#include "tutti/backends/device/compute/translate/translate.hpp"

namespace tutti::compute {
namespace {

using Words = std::vector<std::string>;

std::optional<DataType> number_among(const Words& words) {
  using enum DataType;
  const auto has = [&](std::string_view names) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, names); });
  };
  if (has("struct union enum { ext_vector_type < ::")) return {};
  if (has("float")) return float32;
  if (has("double")) return float64;
  const bool is_unsigned =
      has("unsigned bool uchar ushort uint ulong size_t uint8_t uint16_t uint32_t uint64_t");
  if (has("bool char uchar int8_t uint8_t")) return is_unsigned ? uint8 : int8;
  if (has("short ushort int16_t uint16_t")) return is_unsigned ? uint16 : int16;
  if (has("long ulong size_t ptrdiff_t int64_t uint64_t")) return is_unsigned ? uint64 : int64;
  if (has("int uint signed unsigned int32_t uint32_t")) return is_unsigned ? uint32 : int32;
  return {};
}

class Signatures {
 public:
  Signatures(Tokens tokens, Language language) : in_(std::move(tokens)), language_(language) {}

  std::optional<std::vector<Parameter>> find(const Tokens& kernel) {
    const auto angle = std::ranges::find(kernel, "<", &Token::text);
    if (angle == kernel.begin()) return {};
    std::optional<std::vector<Parameter>> found;
    bool is_kernel = false;
    for (std::size_t at = 0; at + 2 < in_.size(); ++at) {
      if (in_[at].is("typedef")) alias(at + 1, next_of(at, ";"));
      if (in_[at].is("using") && in_[at + 2].is("="))
        aliases_[in_[at + 1].text] = words(at + 3, next_of(at, ";"));
      if (in_[at].is("template")) template_at_ = at + 2;
      if (in_[at].is("{") && in_[at - (at > 0 ? 1 : 0)].is(")")) at = closing(in_, at);
      is_kernel = in_[at].is_one_of("__global__ __kernel kernel") || (is_kernel && !in_[at].is_one_of("; }"));
      if (!is_kernel || !in_[at].is(angle[-1].text) || !in_[at + 1].is("(") ||
          !in_[next_of(at, "; {")].is("{"))
        continue;
      if (found) return {};  // It is overloaded, or in two namespaces.
      if (angle != kernel.end()) bind({angle + 1, kernel.end()});
      found = parameters(at + 2);
    }
    return found;
  }

 private:
  std::size_t next_of(std::size_t at, std::string_view marks) const {
    return compute::next_of(in_, at, marks);
  }

  // With the names of types replaced by what they stand for.
  Words words(std::size_t begin, std::size_t end) const {
    Words all;
    for (std::size_t at = begin; at < end; ++at) {
      const auto alias = aliases_.find(in_[at].text);
      if (alias == aliases_.end()) all.push_back(in_[at].text);
      if (alias != aliases_.end() && all.size() < 1000)
        all.insert(all.end(), alias->second.begin(), alias->second.end());
    }
    return all;
  }

  void alias(std::size_t begin, std::size_t end) {
    if (!in_[end - 1].is_name() || next_of(begin, ", ;") < end) return;
    aliases_[in_[end - 1].text] = next_of(begin, "{ ;") < end ? Words{"struct"} : words(begin, end - 1);
  }

  // Each of a template's parameters stands for its argument.
  void bind(std::span<const Token> arguments) {
    for (std::size_t at = template_at_;
         !arguments.empty() && at > 0 && at < in_.size() && !in_[at - 1].is(">");
         at = next_of(at, ", >") + 1) {
      Words& given = aliases_[in_[next_of(at, ", > =") - 1].text] = {};
      for (; !arguments.empty() && !arguments[0].is_one_of(", >"); arguments = arguments.subspan(1))
        given.push_back(arguments[0].text);
      if (!arguments.empty()) arguments = arguments.subspan(1);
    }
  }

  std::optional<std::vector<Parameter>> parameters(std::size_t at) const {
    std::vector<Parameter> found;
    if (in_[at].is(")") || (in_[at].is("void") && in_[at + 1].is(")"))) return found;
    for (; !in_[at - 1].is(")") || found.empty(); at = next_of(at, ", )") + 1) {
      const std::size_t end = next_of(at, ", ) =");
      const Words all = words(at, end);
      if (in_[end].kind == Token::Kind::end ||
          std::ranges::count(all, "<") + std::ranges::count(all, "...") != 0)
        return {};
      const auto star =
          std::ranges::find_if(all, [](const std::string& word) { return is_one_of(word, "* ["); });
      const auto has = [&](std::string_view names) {
        return std::any_of(all.begin(), star,
                           [&](const std::string& word) { return is_one_of(word, names); });
      };
      const bool is_opencl = language_ == Language::opencl_c;
      Parameter& parameter = found.emplace_back();
      parameter.name = in_[next_of(at, ", ) = [") - 1].text;
      parameter.number = std::ranges::count(all, "*") > 1 ? std::nullopt : number_among({all.begin(), star});
      parameter.is_const = has("const") || (is_opencl && has("constant __constant"));
      if (star != all.end())
        parameter.kind = is_opencl && has("local __local") ? Parameter::Kind::local : Parameter::Kind::buffer;
      else if (!parameter.number && !is_opencl)  // It may be a pointer under a name from a header.
        parameter.kind = Parameter::Kind::unknown;
    }
    return found;
  }

  Tokens in_;
  Language language_;
  std::map<std::string, Words> aliases_;
  std::size_t template_at_ = 0;
};

}  // namespace

std::optional<std::vector<Parameter>> signature_of(const Source& source, const std::string& kernel) {
  try {
    const Language language = language_of(source);
    return Signatures(preprocess(flatten(source), language), language).find(tokenize(kernel, source.name));
  } catch (const CompileError&) {
    return {};
  }
}

}  // namespace tutti::compute
