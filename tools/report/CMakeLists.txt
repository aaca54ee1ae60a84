tutti_library(report tools *.cpp)
target_link_libraries(tutti_report PUBLIC Tutti::study)
set_source_files_properties(report.cpp PROPERTIES COMPILE_DEFINITIONS TUTTI_VERSION="${PROJECT_VERSION}")

# The page is put together here, so that the program has only its data to add.
find_path(TUTTI_VEGA vega-view.min.js PATHS /usr/share/javascript/vega)
find_file(TUTTI_VEGA_LICENCE copyright PATHS /usr/share/doc/libjs-vega NO_DEFAULT_PATH)
if(NOT TUTTI_VEGA OR NOT TUTTI_VEGA_LICENCE)
  message(STATUS "Vega (libjs-vega) or its licence was not found, so --report will not work")
  return()
endif()

set(page ${PROJECT_BINARY_DIR}/share/tutti/report.html)
file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(
  OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -DVEGA=${TUTTI_VEGA} -DLICENCE=${TUTTI_VEGA_LICENCE} -DOUTPUT=${page} -P
          ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake
  DEPENDS assemble.cmake ${page_sources} ${TUTTI_VEGA}/vega-view.min.js)
add_custom_target(report_page DEPENDS ${page})
add_dependencies(tutti report_page)
