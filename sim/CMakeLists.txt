find_package(PkgConfig REQUIRED)
pkg_check_modules(SimGrid REQUIRED IMPORTED_TARGET GLOBAL simgrid)

# Loading SimGrid takes longer than most simulations, so its users live in a module that is loaded on demand.
add_library(tutti_simgrid MODULE simgrid/platform.cpp simgrid/rates.cpp simgrid/reference_network.cpp)
tutti_headers(tutti_simgrid sim)
tutti_warnings(tutti_simgrid)
target_link_libraries(tutti_simgrid PRIVATE PkgConfig::SimGrid)

tutti_library(sim sim *.cpp network/*.cpp nic/*.cpp)
if(NOT TUTTI_SANITIZE)
  target_compile_options(tutti_sim PRIVATE -O3)
endif()
target_link_libraries(tutti_sim PUBLIC Tutti::core PRIVATE ${CMAKE_DL_LIBS})
tutti_loads_modules(tutti_sim)
add_dependencies(tutti_sim tutti_simgrid)
