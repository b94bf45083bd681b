cmake_minimum_required(VERSION 3.21)
project(kiln VERSION 0.1.0 LANGUAGES C DESCRIPTION "Fast, reproducible kernels for NumPy code on fixed shapes")

include(cmake/KilnAddLibrary.cmake)
if(NOT PROJECT_IS_TOP_LEVEL)
  if(CMAKE_CROSSCOMPILING) # a kiln built here would not run on this machine
    find_program(KILN_EXECUTABLE kiln REQUIRED NO_CMAKE_FIND_ROOT_PATH DOC "A kiln that runs on the host")
    return()
  endif()
  # Inside another project, only what it uses is built. The libtcc engine is slow to build, and LGPL.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  option(KILN_TCC "Build the libtcc engine" OFF)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
option(KILN_WERROR "Treat compiler warnings as errors" OFF)
option(KILN_TESTS "Build the C tests, if Criterion is installed" ${PROJECT_IS_TOP_LEVEL})
option(KILN_PYTHON "Build the Python module" OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(kiln_settings INTERFACE)
target_compile_features(kiln_settings INTERFACE c_std_11)
target_include_directories(kiln_settings INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
target_compile_definitions(kiln_settings INTERFACE _GNU_SOURCE KILN_VERSION="${PROJECT_VERSION}")
# The interpreter's bits must not depend on how kiln itself was compiled.
target_compile_options(kiln_settings INTERFACE -fno-fast-math -ffp-contract=off -Wall -Wextra -Wshadow
  -Werror=switch -Wstrict-prototypes -Wno-missing-field-initializers $<$<BOOL:${KILN_WERROR}>:-Werror>)

# kiln_embed(NAME FILE) lets C say `static const char text[] = {` `#include "embedded/NAME.inc"` `};`
function(kiln_embed name file)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${name}.inc CONTENT "${bytes}0\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endfunction()
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS runtime/* gen/*.plan)
foreach(file IN LISTS embedded)
  cmake_path(GET file FILENAME name)
  kiln_embed(${name} ${file})
endforeach()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ir/*.c gen/*.c backends/*.c)
list(FILTER core_sources EXCLUDE REGEX "/(gen/(api|cli)|backends/(llvm|tcc))/[^/]*$")
add_library(kiln_core STATIC ${core_sources})
target_link_libraries(kiln_core PUBLIC kiln_settings m)
set_target_properties(kiln_core PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

foreach(folder backends/llvm backends/tcc gen/api gen/cli)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt AND (folder MATCHES "^b|api" OR
     (EXISTS ${PROJECT_SOURCE_DIR}/gen/pipeline.c AND TARGET kiln_tcc)))
    add_subdirectory(${folder})
  endif()
endforeach()

if(KILN_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD AND TARGET kiln AND TARGET kiln_shared)
  include(cmake/Install.cmake)
endif()
if(KILN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
