cmake_minimum_required(VERSION 3.22)
project(Tutti VERSION 0.1.0 LANGUAGES C CXX)

option(TUTTI_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TUTTI_WERROR "Treat warnings in the source as errors" OFF)
option(TUTTI_PRECOMPILE "Precompile headers, for a quick first build without tests" OFF)
set(TUTTI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/conventions.cmake)
find_package(fmt REQUIRED)

add_subdirectory(core)
add_subdirectory(sim)
add_subdirectory(backends)
add_subdirectory(tools)
include(cmake/install.cmake)

# Never with the tests, where it would hide a missing include, and defeat the compiler's cache and the lint.
if(TUTTI_PRECOMPILE AND NOT TUTTI_TESTS)
  foreach(target tutti_core tutti_sim tutti_synthesis tutti_formats tutti_study tutti_calibrate tutti)
    target_precompile_headers(${target} PRIVATE <algorithm> <functional> <map> <memory> <optional> <set> <span>
                              <unordered_map> <vector> <fmt/format.h>)
  endforeach()
  foreach(target tutti_formats tutti_study tutti_calibrate tutti)
    target_precompile_headers(${target} PRIVATE <nlohmann/json.hpp>)
  endforeach()
  target_compile_options(tutti PRIVATE -O1)  # Commands and views, in which little time is spent.
endif()

if(TUTTI_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
