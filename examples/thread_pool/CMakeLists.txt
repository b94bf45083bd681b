cmake_minimum_required(VERSION 3.21)
project(thread_pool C)

# The program only links an object. Given -DMLP_FOLDER with mlp.o and mlp.h from any machine, it needs no kiln.
if(NOT MLP_FOLDER)
  set(MLP_FOLDER ${CMAKE_CURRENT_BINARY_DIR})
  find_program(KILN kiln REQUIRED)
  execute_process(COMMAND ${KILN} gen ${CMAKE_CURRENT_SOURCE_DIR}/../mlp.plan -D B=256 -o ${MLP_FOLDER}/mlp.o
    COMMAND_ERROR_IS_FATAL ANY)
endif()

find_library(PTHREADPOOL pthreadpool REQUIRED)
add_executable(thread_pool main.c ${MLP_FOLDER}/mlp.o)
target_include_directories(thread_pool PRIVATE ${MLP_FOLDER})
target_link_libraries(thread_pool PRIVATE ${PTHREADPOOL} m)
