#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tutti/backends/device/compute/source.hpp"
#include "tutti/core/base/data_type.hpp"

namespace tutti::compute {

struct Parameter {
  enum class Kind : std::uint8_t { value, buffer, local, unknown };

  std::string name;
  Kind kind = Kind::value;
  bool is_const = false;           // Of what a pointer points to.
  std::optional<DataType> number;  // The value's type or the pointer's element, if that is a plain number.
};

// What a kernel takes, as far as its declaration shows. Nothing if that cannot be found, which leaves it to
// the compiler to say why.
std::optional<std::vector<Parameter>> signature_of(const Source& source, const std::string& kernel);

}  // namespace tutti::compute
