#include "tutti/backends/device/compute/translate/offsets.hpp"

#include <fmt/core.h>

#include "tutti/backends/device/compute/translate/preprocess.hpp"

namespace tutti::compute {

std::string with_offsets(const std::string& text, const std::string& kernel,
                         const std::vector<bool>& is_memory, const std::string& extensions) {
  std::string macros =
      "#undef cl_khr_fp64\n#undef cl_khr_int64_base_atomics\n#undef cl_khr_int64_extended_atomics\n";
  for (const Token& extension : tokenize(extensions, ""))
    macros += fmt::format("#define {} 1\n", extension.text);
  Tokens tokens = preprocess(macros + text, Language::opencl_c);

  std::vector<std::pair<std::size_t, std::string>> endings;  // What to put after a token.
  for (std::size_t name = next_of(tokens, 0, kernel); tokens[name].is(kernel);
       name = next_of(tokens, name + 1, kernel)) {
    if (!tokens[name + 1].is("(")) continue;
    const std::size_t close = closing(tokens, name + 1);
    std::string parameters, opening;
    for (std::size_t index = 0, at = name + 2; index < is_memory.size() && at < close;
         ++index, at = next_of(tokens, at, ", )") + 1) {
      if (!is_memory[index]) continue;
      Token& own = tokens[next_of(tokens, at + 1, "[ , ) __attribute__") - 1];
      const bool is_constant = tokens[next_of(tokens, at, "constant __constant , )")].is_name();
      parameters += fmt::format(", ulong tutti_offset{}", index);
      if (!own.is_name()) continue;
      opening += fmt::format(
          "__typeof__(tutti_whole{0}) {1} = ({2} void*)(({2} char*)tutti_whole{0} + tutti_offset{0});", index,
          own.text, is_constant ? "__constant" : "__global");
      own.text = fmt::format("tutti_whole{}", index);
    }
    endings.emplace_back(close - 1, parameters);
    if (const std::size_t body = next_of(tokens, close + 1, "{ ;"); tokens[body].is("{"))
      endings.emplace_back(body, opening);
  }
  for (const auto& [at, ending] : endings) tokens[at].text += ending;
  tokens.pop_back();
  return spell(tokens);
}

}  // namespace tutti::compute
