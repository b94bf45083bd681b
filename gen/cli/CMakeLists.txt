find_package(Threads REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(kiln ${sources})
add_executable(kiln::kiln ALIAS kiln)
target_link_libraries(kiln PRIVATE $<TARGET_NAME_IF_EXISTS:kiln_tcc> kiln_llvm kiln_core Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(kiln PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT TARGET kiln_tcc) # until the libtcc engine lands
  file(CONFIGURE OUTPUT backends/tcc/tcc.h CONTENT "#define libtcc_is_available() false\n")
  target_include_directories(kiln PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(kiln PRIVATE load_through_tcc=load_through_orc)
endif()
# It measures the processor, not the build.
set_source_files_properties(machine.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast;-fno-sanitize=all")
