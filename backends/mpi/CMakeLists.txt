tutti_library(mpi backends *.cpp)
target_link_libraries(tutti_mpi PUBLIC Tutti::runtime PRIVATE ${CMAKE_DL_LIBS})
target_link_options(tutti_mpi INTERFACE LINKER:--disable-new-dtags
                    $<BUILD_INTERFACE:LINKER:-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}>)

# For each MPI that is installed: a module, and MPI::<name> for the tests and benchmarks that call it.
set(found "")
foreach(mpi openmpi mpich)
  string(REPLACE openmpi ompi-c package ${mpi})
  pkg_check_modules(${mpi} QUIET ${package})
  if(NOT ${mpi}_FOUND)
    continue()
  endif()
  list(APPEND found ${mpi})
  add_library(MPI::${mpi} INTERFACE IMPORTED GLOBAL)
  target_compile_definitions(MPI::${mpi} INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_include_directories(MPI::${mpi} INTERFACE ${${mpi}_INCLUDE_DIRS})
  target_link_libraries(MPI::${mpi} INTERFACE ${${mpi}_LINK_LIBRARIES})

  add_library(tutti_${mpi} MODULE abi/comm.cpp abi/module.cpp)
  tutti_headers(tutti_${mpi} backends)
  tutti_headers(tutti_${mpi} core)
  tutti_warnings(tutti_${mpi})
  set_target_properties(tutti_${mpi} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  target_compile_definitions(tutti_${mpi} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_include_directories(tutti_${mpi} SYSTEM PRIVATE ${${mpi}_INCLUDE_DIRS})
  add_dependencies(tutti_mpi tutti_${mpi})
endforeach()
set(TUTTI_MPIS ${found} CACHE INTERNAL "The MPIs that have a module")

# The LD_PRELOAD library. It shows nothing but MPI's functions, as the program may have its own copy of the rest.
file(GLOB sources CONFIGURE_DEPENDS drop_in/*.cpp)
add_library(tutti_drop_in MODULE ${sources})
set_target_properties(tutti_drop_in PROPERTIES OUTPUT_NAME tutti_mpi)
tutti_warnings(tutti_drop_in)
target_compile_options(tutti_drop_in PRIVATE -ftls-model=initial-exec)
target_link_libraries(tutti_drop_in PRIVATE Tutti::mpi)
target_link_options(tutti_drop_in PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/drop_in/exports.map
                    LINKER:--as-needed)
