# For FetchContent and add_subdirectory: builds isotune with its Makefile, as a tool for this
# machine, and provides isotune_add_kernel. See docs/builds.md.
cmake_minimum_required(VERSION 3.20)
project(isotune NONE)

set(ISOTUNE_MAKE_ARGUMENTS "" CACHE STRING "For the make that builds isotune, such as CUDA_HOME=...")
find_program(ISOTUNE_MAKE NAMES gmake make REQUIRED)

# Make cannot take a path with a space, so it runs among links to the sources.
set(tree "${CMAKE_CURRENT_BINARY_DIR}/tree")
file(MAKE_DIRECTORY "${tree}")
foreach(entry Makefile mk scripts common client daemon worker tests)
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${entry}" "${tree}/${entry}" SYMBOLIC)
endforeach()

separate_arguments(arguments UNIX_COMMAND "${ISOTUNE_MAKE_ARGUMENTS}")
if(NOT DEFINED ENV{CUDA_HOME} AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
  list(PREPEND arguments "CUDA_HOME=${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}")
endif()

add_custom_target(isotune_programs ALL
  COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MAKELEVEL
          "${ISOTUNE_MAKE}" --silent BUILD=build ${arguments} all
  BYPRODUCTS "${tree}/build/bin/isotune"
  WORKING_DIRECTORY "${tree}"
  COMMENT "Bringing isotune up to date"
  VERBATIM)
add_executable(isotune::isotune IMPORTED GLOBAL)
set_target_properties(isotune::isotune PROPERTIES IMPORTED_LOCATION "${tree}/build/bin/isotune")
add_dependencies(isotune::isotune isotune_programs)

include(client/cmake/isotuneConfig.cmake)
