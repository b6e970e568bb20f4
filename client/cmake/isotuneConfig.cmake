# isotune_add_kernel(<name> JOB <file> [HEADER <name.h>] [PREFIX <text> | NO_PREFIX] [CUBIN <file>]
#                    [OPTIONS_FILE <file>] [TABLE <file>] [MODULE <file>] [SET <N=value>...]
#                    [MAX_CONFIGS <count>] [LOCK <file>] [ALL_DEVICES] [OPTIONS <argument>...])
#
# Makes the interface library <name>. A target that links to it is compiled after the job's winner
# is known, and can include the header. docs/builds.md has the details.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(isotune_FOUND FALSE)
  set(isotune_NOT_FOUND_MESSAGE "isotune needs CMake 3.20, for depfiles under every generator")
  return()
endif()
cmake_policy(VERSION 3.20)

set(ISOTUNE_MODE tune CACHE STRING "Where winners come from: tune, best (the store) or lock")
set_property(CACHE ISOTUNE_MODE PROPERTY STRINGS tune best lock)
set(ISOTUNE_DEVICE "" CACHE STRING "A GPU model's name, or part of one")
set(ISOTUNE_FLAGS "" CACHE STRING "More arguments for every isotune command")

if(NOT TARGET isotune::isotune)
  get_filename_component(isotune_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(isotune::isotune IMPORTED GLOBAL)
  set_target_properties(isotune::isotune PROPERTIES IMPORTED_LOCATION "${isotune_PREFIX}/bin/isotune")
endif()

# Sets `command` to the subcommand, and the arguments that say where the winner comes from.
function(_isotune_source name lock)
  if(ISOTUNE_MODE STREQUAL "tune")
    set(command tune)
  elseif(ISOTUNE_MODE STREQUAL "best")
    set(command best)
    set(lock "")
  elseif(NOT ISOTUNE_MODE STREQUAL "lock")
    message(FATAL_ERROR "ISOTUNE_MODE must be tune, best or lock, not '${ISOTUNE_MODE}'")
  elseif(lock STREQUAL "")
    message(FATAL_ERROR "isotune_add_kernel(${name}): ISOTUNE_MODE is lock, but there is no LOCK")
  else()
    set(command best)
  endif()
  if(NOT lock STREQUAL "")
    get_filename_component(lock "${lock}" ABSOLUTE)
    list(APPEND command --lock "${lock}")
  endif()
  if(NOT ISOTUNE_DEVICE STREQUAL "")
    list(APPEND command --device "${ISOTUNE_DEVICE}")
  endif()
  set(command "${command}" PARENT_SCOPE)
endfunction()

function(isotune_add_kernel name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_PREFIX;ALL_DEVICES"
                        "JOB;HEADER;PREFIX;CUBIN;OPTIONS_FILE;TABLE;MODULE;MAX_CONFIGS;LOCK"
                        "SET;OPTIONS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "isotune_add_kernel(${name}): unknown argument ${arg_UNPARSED_ARGUMENTS}")
  elseif(DEFINED arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "isotune_add_kernel(${name}): ${arg_KEYWORDS_MISSING_VALUES} needs a value")
  elseif(NOT DEFINED arg_JOB)
    message(FATAL_ERROR "isotune_add_kernel(${name}): JOB is missing")
  endif()
  if(NOT DEFINED arg_HEADER)
    set(arg_HEADER "${name}.h")
  endif()
  get_filename_component(job "${arg_JOB}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/isotune/${name}")
  set(products "${folder}/${arg_HEADER}")

  _isotune_source(${name} "${arg_LOCK}")
  list(APPEND command "${job}" --header "${products}" --stamp "${folder}/stamp"
       --depfile "${folder}/stamp.d")
  if(arg_NO_PREFIX OR DEFINED arg_PREFIX)
    list(APPEND command "--prefix=${arg_PREFIX}")
  endif()
  if(DEFINED arg_MAX_CONFIGS)
    list(APPEND command "--max-configs=${arg_MAX_CONFIGS}")
  endif()
  # The other modes know only the GPU that is here.
  if(arg_ALL_DEVICES AND ISOTUNE_MODE STREQUAL "lock")
    list(APPEND command --all-devices)
  endif()
  set(keys CUBIN OPTIONS_FILE TABLE MODULE)
  set(options --cubin --options-file --table --module)
  foreach(key option IN ZIP_LISTS keys options)
    if(DEFINED arg_${key})
      get_filename_component(file "${arg_${key}}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
      list(APPEND command ${option} "${file}")
      list(APPEND products "${file}")
    endif()
  endforeach()
  list(TRANSFORM arg_SET PREPEND "--set=")
  separate_arguments(flags UNIX_COMMAND "${ISOTUNE_FLAGS}")
  list(APPEND command ${arg_SET} ${arg_OPTIONS} ${flags})

  # The stamp is the output, so a header whose text stays the same keeps its time.
  add_custom_command(
    OUTPUT "${folder}/stamp"
    BYPRODUCTS ${products}
    COMMAND isotune::isotune ${command}
    DEPENDS "${job}" isotune::isotune
    DEPFILE "${folder}/stamp.d"
    COMMENT "Finding the winner for ${name}"
    VERBATIM)
  set(restore "")
  if(CMAKE_GENERATOR MATCHES "Makefiles")
    # Unlike Ninja, Make does not notice that a byproduct is gone.
    set(restore COMMAND ls ${products} > /dev/null 2>&1 || "$<TARGET_FILE:isotune::isotune>" ${command})
  endif()
  add_custom_target(${name}_isotune ALL ${restore} DEPENDS "${folder}/stamp" VERBATIM)
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_isotune)
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${folder}>")
endfunction()
