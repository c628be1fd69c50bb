# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=<where fp8check is installed>
cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 89 CACHE STRING "")
project(tiled_gemm LANGUAGES CXX CUDA)

# The emulator needs these: the runtime that it can stand in for, and lines of source in the PTX.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)

find_package(fp8check REQUIRED COMPONENTS harness)
find_package(GTest REQUIRED)

add_library(tiled_gemm MODULE gemm.cu)
target_link_libraries(tiled_gemm PRIVATE fp8check::plugin)

add_executable(gemm_test gemm_test.cc gemm.cu)
target_link_libraries(gemm_test PRIVATE fp8check::harness GTest::gtest_main)
