# Only LLVM's headers are needed here: the library is loaded when it is first used.
option(KILN_LLVM "Build the LLVM back end, if LLVM 19 or later is installed" ON)

set(llvm_version 0)
if(KILN_LLVM)
  find_program(KILN_LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config
    DOC "The llvm-config of the LLVM to use")
  if(KILN_LLVM_CONFIG)
    foreach(fact version includedir libdir)
      execute_process(COMMAND ${KILN_LLVM_CONFIG} --${fact} OUTPUT_VARIABLE llvm_${fact}
        OUTPUT_STRIP_TRAILING_WHITESPACE)
    endforeach()
  endif()
endif()

if(llvm_version VERSION_GREATER_EQUAL 19 AND EXISTS "${llvm_includedir}/llvm-c/Core.h")
  message(STATUS "kiln: the LLVM back end uses LLVM ${llvm_version}")
  add_library(kiln_llvm STATIC body.c emit.c entries.c fma.c library.c machine.c orc.c unit.c values.c)
  target_include_directories(kiln_llvm SYSTEM PRIVATE ${llvm_includedir})
  target_compile_definitions(kiln_llvm PRIVATE KILN_LLVM_FOLDER="${llvm_libdir}")
  target_link_libraries(kiln_llvm PUBLIC ${CMAKE_DL_LIBS} Threads::Threads)
else()
  message(STATUS "kiln: building without the LLVM back end")
  add_library(kiln_llvm STATIC absent.c)
  if(KILN_LLVM_CONFIG MATCHES "/llvm-config$")
    unset(KILN_LLVM_CONFIG CACHE) # too old: look again next time
  endif()
endif()
target_link_libraries(kiln_llvm PUBLIC kiln_core)
set_target_properties(kiln_llvm PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
