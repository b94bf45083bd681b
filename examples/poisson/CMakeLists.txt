cmake_minimum_required(VERSION 3.21)
project(poisson C)

find_package(kiln REQUIRED)
find_package(OpenMP)
find_package(MPI)

kiln_add_library(kernels PLAN poisson.plan)
add_executable(poisson main.c)
target_compile_definitions(poisson PRIVATE $<$<BOOL:${MPI_FOUND}>:WITH_MPI>)
target_link_libraries(poisson PRIVATE kernels $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_C>
  $<TARGET_NAME_IF_EXISTS:MPI::MPI_C>)
