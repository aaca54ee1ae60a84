# Settings and helpers that every folder shares.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
add_compile_options(-fno-semantic-interposition)

if(TUTTI_SANITIZE)
  add_compile_options(-fsanitize=${TUTTI_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${TUTTI_SANITIZE})
endif()

# Holds a target of the product to the warnings that CI enforces.
function(tutti_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-sign-conversion
                         -Wno-missing-field-initializers $<$<BOOL:${TUTTI_WERROR}>:-Werror>)
endfunction()

# Lets `target` and its users write #include "tutti/<folder>/...". Each top-level folder has its own
# include root, so including from a folder that a target does not link fails to compile.
function(tutti_headers target folder)
  set(root ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root}/tutti)
  file(RELATIVE_PATH source ${root}/tutti ${PROJECT_SOURCE_DIR}/${folder})
  file(CREATE_LINK ${source} ${root}/tutti/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()

# Defines Tutti::<name> from the sources that match the globs, which are relative to the calling folder.
function(tutti_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(tutti_${name} STATIC ${sources})
  add_library(Tutti::${name} ALIAS tutti_${name})
  target_compile_features(tutti_${name} PUBLIC cxx_std_20)
  tutti_headers(tutti_${name} ${folder})
  tutti_warnings(tutti_${name})
endfunction()

# Lets a program that links `target` find our modules with dlopen. Tutti's own installed programs find them from
# their own place. Unlike RUNPATH, RPATH also holds when a sanitizer calls dlopen on the program's behalf.
function(tutti_loads_modules target)
  set(built $<$<NOT:$<BOOL:$<TARGET_PROPERTY:BUILD_WITH_INSTALL_RPATH>>>:LINKER:-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}>)
  target_link_options(${target} INTERFACE LINKER:--disable-new-dtags $<BUILD_INTERFACE:${built}>
                      $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/lib>)
endfunction()
