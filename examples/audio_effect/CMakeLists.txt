cmake_minimum_required(VERSION 3.21)
project(audio_effect C)

find_package(kiln REQUIRED)

kiln_add_library(kernels PLAN ../plans/lstm.plan)
add_executable(audio_effect main.c)
target_link_libraries(audio_effect PRIVATE kernels)
# Sends any malloc by the program or its kernels to a function that aborts.
target_link_options(audio_effect PRIVATE LINKER:--wrap=malloc)
