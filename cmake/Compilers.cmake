# Language standards, warnings, floating-point rules, and whether there is a CUDA compiler.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "fp8check needs GCC 11 or later, and found ${CMAKE_CXX_COMPILER_VERSION}. "
    "Set CXX to a newer one, and delete the build folder.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# -O3 builds slower and runs no faster here. The reference, where it matters, asks for it.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)  # So that a bundle can move.

# A contracted multiply-add rounds once where the source rounds twice, on the host and the GPU alike.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-semantic-interposition;-Wall;-Wextra;-Wshadow>"
  # GCC 12 warns falsely about std::string concatenation (its bug 105651).
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;-lineinfo>")
if(FP8CHECK_WERROR)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()

set(FP8CHECK_OLDEST_CUDA 12.6)
set(FP8CHECK_HAS_CUDA OFF)
if(FP8CHECK_CUDA STREQUAL "AUTO")
  if(NOT CMAKE_CUDA_COMPILER)
    find_program(FP8CHECK_NVCC NAMES $ENV{CUDACXX} nvcc
      PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
    if(FP8CHECK_NVCC)
      set(CMAKE_CUDA_COMPILER ${FP8CHECK_NVCC})
    endif()
  endif()
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
    if(nvcc_banner MATCHES "release ([0-9.]+)"
       AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL FP8CHECK_OLDEST_CUDA)
      set(FP8CHECK_HAS_CUDA ON)
    else()
      message(WARNING
        "${CMAKE_CUDA_COMPILER} is not CUDA ${FP8CHECK_OLDEST_CUDA} or later, and will not be used.")
    endif()
  endif()
elseif(FP8CHECK_CUDA)
  set(FP8CHECK_HAS_CUDA ON)
endif()

if(NOT FP8CHECK_HAS_CUDA)
  message(STATUS "fp8check: building without CUDA; kernels will run on the emulator only")
  return()
endif()

# Ada's PTX is embedded too, and the driver compiles it for GPUs after Hopper.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 89 90-real)
endif()
foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
  if(architecture MATCHES "^([0-9]+)" AND CMAKE_MATCH_1 LESS 89)
    message(FATAL_ERROR "sm_${CMAKE_MATCH_1} has no FP8 instructions. "
      "Set CMAKE_CUDA_ARCHITECTURES to 89 or later.")
  endif()
endforeach()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
find_package(CUDAToolkit REQUIRED)
if(CUDAToolkit_VERSION VERSION_LESS FP8CHECK_OLDEST_CUDA)
  message(FATAL_ERROR
    "fp8check needs CUDA ${FP8CHECK_OLDEST_CUDA} or later, and found ${CUDAToolkit_VERSION}. "
    "Configure with -DFP8CHECK_CUDA=OFF to use the emulator alone.")
endif()
