# The translator needs no driver or header, so Tutti's own kernels can use it alone.
tutti_library(translate backends translate/*.cpp translate/from_cuda/*.cpp)
target_link_libraries(tutti_translate PUBLIC Tutti::core)

file(GLOB preludes CONFIGURE_DEPENDS translate/preludes/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preludes})
foreach(path IN LISTS preludes)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  string(APPEND embedded "constinit const std::string_view ${name}_text = R\"prelude(${text})prelude\";\n")
endforeach()
file(CONFIGURE OUTPUT preludes.cpp @ONLY CONTENT "#include \"tutti/backends/device/compute/translate/preludes.hpp\"
namespace tutti::compute {\n@embedded@}\n")
target_sources(tutti_translate PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/preludes.cpp)

# The host API. The Level Zero backend adds its own driver.
find_package(Threads REQUIRED)
tutti_library(compute backends *.cpp drivers/cuda.cpp)
target_link_libraries(tutti_compute PUBLIC Tutti::translate Tutti::drivers Threads::Threads)
if(OPENCL_INCLUDE_DIR)
  target_sources(tutti_compute PRIVATE drivers/opencl.cpp)
endif()
