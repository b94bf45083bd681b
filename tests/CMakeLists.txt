find_package(PkgConfig REQUIRED)
pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# A program for each folder of suites: build/tests/test_FOLDER.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
foreach(folder IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE kiln_core PkgConfig::criterion)
endforeach()
