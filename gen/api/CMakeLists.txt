# libkiln.so and libkiln.a. Both are made from one object, in which only kiln.h's names are still global:
# kiln's own, such as `put` and `fail`, and libtcc's would collide with a program's.
add_library(kiln_api OBJECT kiln.c)
target_link_libraries(kiln_api PRIVATE kiln_core)
target_include_directories(kiln_api PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
set_target_properties(kiln_api PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

add_custom_command(OUTPUT libkiln.o VERBATIM
  DEPENDS kiln_api $<TARGET_OBJECTS:kiln_api> kiln_tcc kiln_llvm kiln_core
  COMMAND ${CMAKE_LINKER} -r -o libkiln.o $<TARGET_OBJECTS:kiln_api>
    $<TARGET_FILE:kiln_tcc> $<TARGET_FILE:kiln_llvm> $<TARGET_FILE:kiln_core>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=kiln_* --localize-hidden libkiln.o)
add_custom_target(kiln_object DEPENDS libkiln.o)

foreach(kind SHARED STATIC)
  string(TOLOWER kiln_${kind} library)
  add_library(${library} ${kind} libkiln.o)
  add_dependencies(${library} kiln_object)
  target_link_libraries(${library} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR};${PROJECT_SOURCE_DIR}/runtime>")
  set_target_properties(${library} PROPERTIES OUTPUT_NAME kiln LINKER_LANGUAGE C
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
set_target_properties(kiln_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
