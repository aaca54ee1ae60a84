#pragma once

#include <memory>
#include <string>

#include "tutti/core/formats/json_input.hpp"
#include "tutti/core/machine/library.hpp"

namespace tutti {

// Reads a machine's "library", and every profile in its "software" but Tutti's own. Null if there are none.
std::shared_ptr<const Libraries> read_libraries(const JsonInput& machine);

// A figure as a machine file states it, to four digits: a number, or a string with its unit.
std::string figure_text(double figure, Unit unit);

}  // namespace tutti
