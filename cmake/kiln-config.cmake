# find_package(kiln) gives kiln_add_library, the program kiln::kiln, and libkiln as kiln::shared and kiln::static.
if(CMAKE_C_COMPILER_LOADED OR CMAKE_CXX_COMPILER_LOADED)
  find_package(Threads QUIET) # for kiln::static alone
endif()
include("${CMAKE_CURRENT_LIST_DIR}/kiln-targets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/KilnAddLibrary.cmake")
