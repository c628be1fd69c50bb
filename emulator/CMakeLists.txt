find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(fmt REQUIRED)

add_library(fp8check_emulator STATIC
  src/barriers.cc
  src/cluster.cc
  src/machine.cc
  src/memory.cc
  src/order.cc
  src/races.cc
  src/tma.cc
  src/warp.cc
  src/wgmma.cc)
# GCC vectorises the join of two clocks only at -O3.
set_source_files_properties(src/order.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_include_directories(fp8check_emulator PUBLIC include)
target_link_libraries(fp8check_emulator
  PUBLIC fp8check::reference
  PRIVATE Boost::context fmt::fmt-header-only)

# What it takes to build device code for the emulator in place of the GPU.
add_library(fp8check_emulated_target INTERFACE)
target_include_directories(fp8check_emulated_target INTERFACE
  target ${FP8CHECK_KERNELS_DIR}/include ${FP8CHECK_KERNELS_DIR}/src)
target_compile_definitions(fp8check_emulated_target INTERFACE FP8CHECK_TARGET=emulated)
target_compile_options(fp8check_emulated_target INTERFACE -Wno-unknown-pragmas)
target_link_libraries(fp8check_emulated_target INTERFACE fp8check_emulator)

# Builds CUDA sources with the host compiler. That is a property of the calling directory.
function(fp8check_add_emulated_library name)
  add_library(${name} STATIC ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE fp8check_emulated_target)
endfunction()

fp8check_add_emulated_library(fp8check_emulated_kernels
  ${FP8CHECK_PORTABLE_SOURCES} ${FP8CHECK_HOPPER_SOURCES})
