cmake_minimum_required(VERSION 3.25)
project(fp8check VERSION 0.1.0 LANGUAGES CXX
  DESCRIPTION "FP8 GPU kernels, checked with a tolerance of zero")

set(FP8CHECK_CUDA AUTO CACHE STRING "Build the GPU code: ON, OFF, or AUTO if nvcc is found")
option(FP8CHECK_BUILD_HARNESS "Build the reference, the emulator and the program" ON)
option(FP8CHECK_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(FP8CHECK_WERROR "Treat warnings as errors" OFF)

include(cmake/Compilers.cmake)
include(cmake/Instrumentation.cmake)
include(kernels/sources.cmake)

if(FP8CHECK_HAS_CUDA)
  add_subdirectory(kernels)
endif()
if(FP8CHECK_BUILD_HARNESS)
  # Static, so that a binary can be copied to a GPU runner that has no Boost.
  set(Boost_USE_STATIC_LIBS ON)
  add_subdirectory(reference)
  add_subdirectory(emulator)
  add_subdirectory(harness)
  if(FP8CHECK_BUILD_TESTS)
    enable_testing()
    add_subdirectory(property_tests)
    add_subdirectory(fuzz)
  endif()
endif()
