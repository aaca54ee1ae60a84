#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tutti::compute {

enum class Language : std::uint8_t { opencl_c, cuda_c };

// The text of one or more kernels, with what is needed to compile it.
struct Source {
  std::string text;
  std::string name = "kernel";                 // As messages give it.
  std::map<std::string, std::string> defines;  // Macros, as from -D.
  std::map<std::string, std::string> headers;  // By the name that #include gives.
  std::optional<std::string> folder;           // Where other quoted headers are. Without it no file is read.
  std::optional<Language> language;            // Otherwise CUDA C if the text has `__global__`.
};

// Throws BadInput if the file cannot be read.
Source source_file(const std::string& path);

}  // namespace tutti::compute
