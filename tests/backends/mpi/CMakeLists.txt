# Programs that test_mpi.py starts with each MPI's launcher.
add_executable(test_mpi_nodes nodes.cpp ../runtime/fake_device.cpp)
tutti_headers(test_mpi_nodes tests)
target_compile_options(test_mpi_nodes PRIVATE -O0)
target_link_libraries(test_mpi_nodes PRIVATE Tutti::harness Tutti::mpi)
