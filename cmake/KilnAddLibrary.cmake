# kiln_add_library(NAME PLAN FILE [DEFINES NAME=VALUE...] [TARGETS TARGET...] [BACKEND c|llvm]
#                  [PREFIX TEXT] [TUNING FILE] [UNCHECKED])
#
# Makes the static library NAME from a plan's kernels. Linking it brings the header, which has the plan's stem.
# The generator is KILN_EXECUTABLE if that is set, and otherwise the target kiln::kiln.
cmake_policy(PUSH)
cmake_policy(VERSION 3.21)

# A macro, since a language cannot be enabled inside a function.
macro(kiln_add_library)
  if(NOT CMAKE_C_COMPILER_LOADED)
    enable_language(C)
  endif()
  _kiln_add_library(${ARGV})
endmacro()

# Left to itself, kiln generates for the machine that it runs on.
function(_kiln_cross_options result backend targets)
  if(backend STREQUAL "llvm")
    set(triple "${CMAKE_C_COMPILER_TARGET}")
    if(NOT triple)
      execute_process(COMMAND ${CMAKE_C_COMPILER} -dumpmachine OUTPUT_VARIABLE triple
        OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    endif()
    set(${result} --triple ${triple} PARENT_SCOPE)
  elseif(targets)
    set(${result} "" PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(${result} --target aarch64 PARENT_SCOPE)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(${result} --target x86-64,x86-64-v3,x86-64-v4 PARENT_SCOPE)
  else()
    set(${result} --target generic PARENT_SCOPE)
  endif()
endfunction()

function(_kiln_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNCHECKED" "PLAN;BACKEND;PREFIX;TUNING" "DEFINES;TARGETS")
  if(NOT arg_PLAN OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_add_library(${name}) takes PLAN FILE, and optionally DEFINES, TARGETS, BACKEND, "
      "PREFIX, TUNING and UNCHECKED. Not understood: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  cmake_path(ABSOLUTE_PATH arg_PLAN NORMALIZE OUTPUT_VARIABLE plan)
  cmake_path(GET plan STEM LAST_ONLY stem)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.kiln")
  file(MAKE_DIRECTORY "${folder}")

  set(options "")
  if(CMAKE_CROSSCOMPILING)
    _kiln_cross_options(options "${arg_BACKEND}" "${arg_TARGETS}")
  endif()
  list(JOIN arg_TARGETS "," target)
  foreach(definition IN LISTS arg_DEFINES)
    list(APPEND options -D "${definition}")
  endforeach()
  if(arg_TARGETS)
    list(APPEND options --target ${target})
  endif()
  if(arg_BACKEND)
    list(APPEND options --backend ${arg_BACKEND})
  endif()
  if(DEFINED arg_PREFIX)
    list(APPEND options --prefix ${arg_PREFIX})
  endif()
  if(arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING NORMALIZE)
    list(APPEND options --tuning "${arg_TUNING}")
  endif()
  if(arg_UNCHECKED)
    list(APPEND options --unchecked)
  endif()

  set(generator kiln::kiln)
  if(KILN_EXECUTABLE)
    set(generator "${KILN_EXECUTABLE}")
  endif()
  set(code "${folder}/${stem}.c")
  if(arg_BACKEND STREQUAL "llvm")
    set(code "${folder}/${stem}.o")
  endif()
  add_custom_command(OUTPUT "${code}" "${folder}/${stem}.h"
    COMMAND "${generator}" gen "${plan}" -o "${code}" --depfile "${folder}/${stem}.d" ${options}
    DEPENDS "${plan}" "${generator}" DEPFILE "${folder}/${stem}.d"
    COMMENT "Generating kernels from ${arg_PLAN}" VERBATIM)

  add_library(${name} STATIC "${code}" "${folder}/${stem}.h")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # Kernels are fast and exact whatever the flags of the project around them.
  target_compile_options(${name} PRIVATE "$<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-O2;-fno-fast-math>")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  if(UNIX)
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    target_link_libraries(${name} PUBLIC m)
  endif()
endfunction()

cmake_policy(POP)
