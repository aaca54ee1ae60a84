#include "tutti/backends/device/compute/translate/translate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tutti/backends/device/compute/translate/from_cuda/reader.hpp"
#include "tutti/backends/device/compute/translate/opencl_to_cuda.hpp"
#include "tutti/backends/device/compute/translate/preprocess.hpp"

namespace tutti::compute {
namespace {

using Definition = std::pair<std::string_view, std::string_view>;

// What nvcc takes from the host's headers, and NVRTC lacks.
constexpr Definition implied_types[] = {{"int8_t", "signed char"},    {"int16_t", "short"},
                                        {"int32_t", "int"},           {"int64_t", "long"},
                                        {"uint8_t", "unsigned char"}, {"uint16_t", "unsigned short"},
                                        {"uint32_t", "unsigned"},     {"uint64_t", "unsigned long"},
                                        {"intptr_t", "long"},         {"uintptr_t", "unsigned long"},
                                        {"ushort", "unsigned short"}, {"uint", "unsigned"},
                                        {"ulong", "unsigned long"}};
constexpr Definition implied_macros[] = {{"NULL", "0"},
                                         {"CHAR_BIT", "8"},
                                         {"UCHAR_MAX", "255"},
                                         {"SHRT_MAX", "32767"},
                                         {"SHRT_MIN", "(-32768)"},
                                         {"USHRT_MAX", "65535"},
                                         {"INT_MAX", "2147483647"},
                                         {"INT_MIN", "(-2147483647 - 1)"},
                                         {"UINT_MAX", "(~0u)"},
                                         {"INT32_MAX", "2147483647"},
                                         {"INT32_MIN", "(-2147483647 - 1)"},
                                         {"UINT32_MAX", "(~0u)"},
                                         {"LLONG_MAX", "0x7fffffffffffffffll"},
                                         {"LLONG_MIN", "(-0x7fffffffffffffffll - 1)"},
                                         {"ULLONG_MAX", "(~0ull)"},
                                         {"INT64_MAX", "0x7fffffffffffffffl"},
                                         {"UINT64_MAX", "(~0ul)"},
                                         {"SIZE_MAX", "(~0ul)"},
                                         {"FLT_MAX", "0x1.fffffep127f"},
                                         {"FLT_MIN", "0x1p-126f"},
                                         {"FLT_EPSILON", "0x1p-23f"},
                                         {"DBL_MAX", "0x1.fffffffffffffp1023"},
                                         {"DBL_MIN", "0x1p-1022"},
                                         {"DBL_EPSILON", "0x1p-52"},
                                         {"INFINITY", "(1.0f / 0.0f)"},
                                         {"HUGE_VALF", "(1.0f / 0.0f)"},
                                         {"CUDART_INF_F", "(1.0f / 0.0f)"},
                                         {"NAN", "(0.0f / 0.0f)"},
                                         {"CUDART_NAN_F", "(0.0f / 0.0f)"},
                                         {"M_PI", "3.141592653589793"},
                                         {"CUDART_PI_F", "3.141592654f"},
                                         {"M_PI_2", "1.5707963267948966"},
                                         {"M_E", "2.718281828459045"},
                                         {"M_LN2", "0.6931471805599453"},
                                         {"M_SQRT2", "1.4142135623730951"},
                                         {"M_SQRT1_2", "0.7071067811865476"},
                                         {"M_2_SQRTPI", "1.1283791670955126"}};

// Defines those of them that a text uses, and does not define itself.
std::string implied_by(const std::string& text) {
  const Tokens tokens = tokenize(text, "");
  std::set<std::string_view> used, defined;
  for (std::size_t at = 1; at + 1 < tokens.size(); ++at) {
    const bool declares = tokens[at - 1].is_name() && !tokens[at - 1].is_one_of("return else") &&
                          tokens[at + 1].is_one_of("; =");
    (declares || tokens[at - 1].is("define") ? defined : used).insert(tokens[at].text);
  }
  std::string definitions;
  for (const auto& [name, type] : implied_types)
    if (used.contains(name) && !defined.contains(name))
      definitions += fmt::format("typedef {} {};\n", type, name);
  for (const auto& [name, value] : implied_macros)
    if (used.contains(name) && !defined.contains(name))
      definitions += fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", name, value);
  return definitions;
}

}  // namespace

Language language_of(const Source& source) {
  if (source.language) return *source.language;
  const bool is_cuda = std::ranges::any_of(tokenize(flatten(source), source.name),
                                           [](const Token& token) { return token.is("__global__"); });
  return is_cuda ? Language::cuda_c : Language::opencl_c;
}

Translation translate(const Source& source, const std::string& kernel, Language target) {
  const Language language = language_of(source);
  std::string text = flatten(source);
  if (language == Language::cuda_c) text.insert(0, implied_by(text));
  if (language == target) return {text, kernel};
  const Tokens tokens = preprocess(text, language);
  return language == Language::opencl_c ? opencl_to_cuda(tokens, kernel)
                                        : from_cuda::Reader(tokens).translate(kernel);
}

}  // namespace tutti::compute
