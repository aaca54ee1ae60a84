cmake_minimum_required(VERSION 3.22)
project(Communicator CXX)

if(NOT TARGET Tutti::runtime)
  find_package(Tutti REQUIRED)
endif()
add_executable(communicator communicator.cpp)
target_link_libraries(communicator PRIVATE Tutti::runtime)
