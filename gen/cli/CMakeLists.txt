file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(kiln ${sources})
add_executable(kiln::kiln ALIAS kiln)
target_link_libraries(kiln PRIVATE kiln_tcc kiln_llvm kiln_core Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# It measures the processor, not the build.
set_source_files_properties(machine.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-fno-sanitize=all")
