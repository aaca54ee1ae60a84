#pragma once

#include <optional>
#include <string>

#include "tutti/tools/calibrate/calibration.hpp"

// The files that calibration reads and writes.
namespace tutti::calibration {

// Nothing if the text is no measurement file in any format. Throws BadInput for a faulty one.
std::optional<Measurements> parse_measurements(const std::string& path, const std::string& text,
                                               const RunFacts& facts);

// The machine of a file's text, with its links scaled.
Machine read_scaled(const std::string& document, const LinkScales& links);

// That text with the fit's profile, its links and the record of its errors.
std::string with_fit(const std::string& document, const LibraryFit& fit);

}  // namespace tutti::calibration
