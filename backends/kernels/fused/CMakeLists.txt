# The kernel is compiled at run time, so its text is embedded, with the one file that it includes.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fused.cl ${PROJECT_SOURCE_DIR}/backends/kernels/elements.h)
file(READ fused.cl kernel)
file(READ ../elements.h elements)
string(REPLACE "#include \"elements.h\"" "${elements}" kernel "${kernel}")
file(CONFIGURE OUTPUT source.cpp @ONLY CONTENT
     "namespace tutti::fused {\nextern const char* const embedded_source = R\"kernel(@kernel@)kernel\";\n}\n")

tutti_library(fused backends table.cpp)
target_sources(tutti_fused PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/source.cpp)
target_link_libraries(tutti_fused PUBLIC Tutti::core)
