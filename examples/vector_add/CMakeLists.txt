cmake_minimum_required(VERSION 3.22)
project(VectorAdd CXX)

if(NOT TARGET Tutti::compute)
  find_package(Tutti REQUIRED)
endif()
add_executable(vector_add vector_add.cpp)
target_link_libraries(vector_add PRIVATE Tutti::compute)
