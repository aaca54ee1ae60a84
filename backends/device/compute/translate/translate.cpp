#include "tutti/backends/device/compute/translate/translate.hpp"

#include <algorithm>

#include "tutti/backends/device/compute/translate/opencl_to_cuda.hpp"
#include "tutti/backends/device/compute/translate/preprocess.hpp"

namespace tutti::compute {

Language language_of(const Source& source) {
  if (source.language) return *source.language;
  const bool is_cuda = std::ranges::any_of(tokenize(flatten(source), source.name),
                                           [](const Token& token) { return token.is("__global__"); });
  return is_cuda ? Language::cuda_c : Language::opencl_c;
}

Translation translate(const Source& source, const std::string& kernel, Language target) {
  const Language language = language_of(source);
  const std::string text = flatten(source);
  if (language == target) return {text, kernel};
  if (language == Language::opencl_c) return opencl_to_cuda(preprocess(text, language), kernel);
  throw CompileError("CUDA C runs only on CUDA devices");
}

}  // namespace tutti::compute
