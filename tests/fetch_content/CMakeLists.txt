# A project that takes Tutti in with FetchContent. tests/cli/test_install.py builds it.
cmake_minimum_required(VERSION 3.22)
project(Outside CXX)

get_filename_component(tutti ../.. ABSOLUTE)
include(FetchContent)
FetchContent_Declare(Tutti SOURCE_DIR ${tutti})
FetchContent_MakeAvailable(Tutti)

add_subdirectory(${tutti}/examples/own_algorithm own_algorithm)
add_subdirectory(${tutti}/examples/communicator communicator)
