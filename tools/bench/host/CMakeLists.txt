add_executable(bench_host main.cpp)
tutti_warnings(bench_host)
target_link_libraries(bench_host PRIVATE Tutti::bench)

# The same rank program, once for each MPI that is installed.
foreach(mpi ${TUTTI_MPIS})
  add_executable(bench_host_${mpi} ranks.cpp)
  tutti_warnings(bench_host_${mpi})
  target_link_libraries(bench_host_${mpi} PRIVATE Tutti::harness MPI::${mpi})
  add_dependencies(bench_host bench_host_${mpi})
endforeach()
