# kiln_tcc: load_through_tcc, a private copy of libtcc, and the routines that its code calls.
option(KILN_TCC "Build the libtcc engine if libtcc, which is under the LGPL, is installed" ON)
set(KILN_HOST_MAKE_ROUTINES "" CACHE FILEPATH "For a cross build: make_routines from a build for the host")
if(KILN_TCC)
  find_library(KILN_LIBTCC libtcc.a)
  find_path(KILN_LIBTCC_INCLUDE libtcc.h)
  if(KILN_LIBTCC_INCLUDE) # versions after 0.9.27 cannot relocate into memory that they are given
    file(STRINGS ${KILN_LIBTCC_INCLUDE}/libtcc.h relocates REGEX TCC_RELOCATE_AUTO)
  endif()
endif()

add_library(kiln_tcc STATIC)
target_link_libraries(kiln_tcc PUBLIC kiln_core)
set_target_properties(kiln_tcc PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
if(NOT (KILN_TCC AND KILN_LIBTCC AND relocates))
  message(STATUS "kiln: building without the libtcc engine, which needs KILN_TCC and libtcc 0.9.27")
  target_sources(kiln_tcc PRIVATE absent.c)
  return()
endif()

# Debian's libtcc exports names like `next` and `load`. compiler.c says why these imports are renamed.
set(renames)
foreach(name stdout stderr environ exit mprotect sem_wait)
  list(APPEND renames --redefine-sym ${name}=libtcc_${name})
endforeach()
add_custom_command(OUTPUT libtcc.o DEPENDS ${KILN_LIBTCC} VERBATIM
  COMMAND ${CMAKE_LINKER} -r --whole-archive ${KILN_LIBTCC} -o libtcc.o
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=tcc_* ${renames} libtcc.o)

add_executable(make_routines ${PROJECT_SOURCE_DIR}/gen/routines/make_routines.c)
target_link_libraries(make_routines PRIVATE kiln_core)
set(generator make_routines)
if(KILN_HOST_MAKE_ROUTINES)
  set(generator ${KILN_HOST_MAKE_ROUTINES})
elseif(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(FATAL_ERROR "A cross build of the libtcc engine needs KILN_HOST_MAKE_ROUTINES, or else KILN_TCC=OFF")
endif()

set(targets generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(targets x86-64,x86-64-v3,x86-64-v4)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(targets aarch64)
endif()
set(KILN_ROUTINE_TARGETS ${targets} CACHE STRING "The targets on which the libtcc engine will run")
# The index, then parts that compile side by side. Most changes to kiln leave them as they were.
set(routines index.c part1.c part2.c part3.c part4.c part5.c part6.c part7.c part8.c)
list(TRANSFORM routines PREPEND new/ OUTPUT_VARIABLE drafts)
list(TRANSFORM routines PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(OUTPUT ${routines} DEPENDS ${generator} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E make_directory new
  COMMAND ${generator} ${KILN_ROUTINE_TARGETS} ${drafts}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${drafts} .)
# They are generated kernels, not kiln's own code. These passes of gcc's would only take time,
# and padding before a loop of three passes slows it.
set(idle_passes -fno-align-loops -fno-tree-vrp -fno-schedule-insns2 -fno-expensive-optimizations)
set_source_files_properties(${routines} PROPERTIES
  COMPILE_OPTIONS "-O2;-g0;-fno-sanitize=all;$<$<C_COMPILER_ID:GNU>:${idle_passes}>")

target_sources(kiln_tcc PRIVATE compiler.c load.c stream.c ${routines} libtcc.o)
target_include_directories(kiln_tcc PRIVATE ${KILN_LIBTCC_INCLUDE})
target_link_libraries(kiln_tcc PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
