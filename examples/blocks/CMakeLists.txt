cmake_minimum_required(VERSION 3.21)
project(blocks C)

find_package(kiln REQUIRED)
add_executable(blocks blocks.c)
target_link_libraries(blocks PRIVATE kiln::shared m)
