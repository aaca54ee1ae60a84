#include "spirv.hpp"

#include <spirv/unified1/spirv.h>

#include <cstring>
#include <stdexcept>

#include "driver.hpp"

namespace tutti::ze_test {

Spirv::Spirv(std::span<const std::uint8_t> module)
    : bytes(module.begin(), module.end()), hash(std::hash<std::string>{}(bytes)) {
  constexpr std::size_t header_words = 5;
  std::vector<std::uint32_t> words(module.size() / 4);
  if (words.size() < header_words || module.size() % 4 != 0) throw std::invalid_argument("not SPIR-V");
  std::memcpy(words.data(), module.data(), module.size());
  if (words[0] != SpvMagicNumber) throw std::invalid_argument("not SPIR-V");
  if (words[1] > 0x10000 + 0x100 * settings().spirv_minor)
    throw std::invalid_argument("SPIR-V newer than the device takes");

  std::map<std::uint32_t, Parameter> types;
  std::map<std::uint32_t, Signature*> entry_points;
  Signature* open_kernel = nullptr;
  for (std::size_t at = header_words; at < words.size();) {
    const std::size_t length = words[at] >> SpvWordCountShift;
    if (length == 0 || length > words.size() - at) throw std::invalid_argument("truncated SPIR-V");
    const auto word = [&](std::size_t index) { return index < length ? words[at + index] : 0; };
    const std::uint32_t opcode = words[at] & SpvOpCodeMask;
    uses_atomics |= opcode >= SpvOpAtomicLoad && opcode <= SpvOpAtomicXor;
    switch (opcode) {
      case SpvOpCapability:
        uses_fp64 |= word(1) == SpvCapabilityFloat64;
        break;
      case SpvOpEntryPoint:
        if (length > 3) entry_points[word(2)] = &kernels[bytes.c_str() + 4 * (at + 3)];
        break;
      case SpvOpExecutionMode:
        if (word(2) == SpvExecutionModeLocalSize && entry_points.contains(word(1)))
          entry_points[word(1)]->required_group = {word(3), word(4), word(5)};
        break;
      case SpvOpTypeInt:
      case SpvOpTypeFloat:
        types[word(1)].size = word(2) / 8;
        break;
      case SpvOpTypeVector:
        types[word(1)].size = types[word(2)].size * (word(3) == 3 ? 4 : word(3));
        break;
      case SpvOpTypePointer:  // A structure that is passed by value is a pointer into Function storage.
        if (word(2) != SpvStorageClassFunction)
          types[word(1)] = {
              word(2) == SpvStorageClassWorkgroup ? Parameter::local_pointer : Parameter::global_pointer,
              types[word(3)].size};
        break;
      case SpvOpFunction:
        open_kernel = entry_points.contains(word(2)) ? entry_points[word(2)] : nullptr;
        break;
      case SpvOpFunctionParameter:
        if (open_kernel != nullptr) open_kernel->parameters.push_back(types[word(1)]);
        break;
      default:
        break;
    }
    at += length;
  }
}

}  // namespace tutti::ze_test
