tutti_library(harness tools pattern.cpp workload.cpp measure.cpp lossy_case.cpp)
target_link_libraries(tutti_harness PUBLIC Tutti::runtime)
target_compile_options(tutti_harness PRIVATE -fopenmp-simd -fno-trapping-math)

add_executable(tutti-rank main.cpp fabric_case.cpp mpi_jobs.cpp native.cpp)
tutti_warnings(tutti-rank)
target_link_libraries(tutti-rank PRIVATE Tutti::harness Tutti::formats Tutti::fabric Tutti::mpi)
