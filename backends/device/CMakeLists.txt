# The vendors' libraries, which are all opened at run time.
tutti_library(drivers backends kernel_cache.cpp cuda/api.cpp cuda/compile.cpp cuda/toolkit.cpp)
target_link_libraries(tutti_drivers PUBLIC Tutti::core PRIVATE ${CMAKE_DL_LIBS})

find_path(OPENCL_INCLUDE_DIR CL/cl.h)
if(OPENCL_INCLUDE_DIR)
  target_sources(tutti_drivers PRIVATE opencl/api.cpp)
  target_include_directories(tutti_drivers SYSTEM PUBLIC $<BUILD_INTERFACE:${OPENCL_INCLUDE_DIR}>)
  target_compile_definitions(tutti_drivers PUBLIC TUTTI_OPENCL)
else()
  message(STATUS "No OpenCL headers: building without OpenCL devices")
endif()
add_subdirectory(compute)
