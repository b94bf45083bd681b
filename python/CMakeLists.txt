# The Python module: into the wheel under pip, and otherwise into build/python, for $PYTHONPATH.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
Python_add_library(kiln_python MODULE WITH_SOABI native.c)
target_link_libraries(kiln_python PRIVATE kiln_settings kiln_static)
# First, since Debian links its own NumPy's headers into Python's.
target_include_directories(kiln_python SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_options(kiln_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _native C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kiln)

if(SKBUILD)
  install(TARGETS kiln_python DESTINATION kiln)
  install(TARGETS kiln DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} kiln/*.py)
  foreach(module IN LISTS modules)
    configure_file(${module} ${module} COPYONLY)
  endforeach()
endif()
