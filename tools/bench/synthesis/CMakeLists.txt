add_executable(bench_synthesis main.cpp)
tutti_warnings(bench_synthesis)
target_link_libraries(bench_synthesis PRIVATE Tutti::bench Tutti::synthesis)
target_compile_definitions(bench_synthesis PRIVATE TUTTI_PEER_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                                                   TUTTI_COMPILER="${CMAKE_CXX_COMPILER}")
add_dependencies(bench_synthesis tutti)
