cmake_minimum_required(VERSION 3.22)
project(Tutti VERSION 0.1.0 LANGUAGES C CXX)

option(TUTTI_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TUTTI_WERROR "Treat warnings in the source as errors" OFF)
set(TUTTI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/conventions.cmake)
find_package(fmt REQUIRED)

add_subdirectory(core)
add_subdirectory(sim)
add_subdirectory(backends)
add_subdirectory(tools)
include(cmake/install.cmake)

if(TUTTI_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
