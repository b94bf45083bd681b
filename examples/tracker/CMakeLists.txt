cmake_minimum_required(VERSION 3.21)
project(tracker CXX)

find_package(kiln REQUIRED)

set(tracks 500)
kiln_add_library(kernels PLAN ../plans/kalman.plan DEFINES TRACKS=${tracks})
add_executable(tracker main.cpp)
target_compile_features(tracker PRIVATE cxx_std_17)
target_compile_definitions(tracker PRIVATE TRACKS=${tracks})
target_link_libraries(tracker PRIVATE kernels)
