find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(fp8check_emulator STATIC src/order.cc)
fp8check_add_unit(fp8check_emulator machine
  src/accesses.cc src/barriers.cc src/cluster.cc src/faults.cc src/grid.cc src/machine.cc src/mbarriers.cc
  src/races.cc src/stacks.cc src/tma.cc src/warp.cc src/wgmma.cc)
# GCC vectorises the join of two clocks only at -O3.
set_source_files_properties(src/order.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
target_include_directories(fp8check_emulator PUBLIC include)
target_link_libraries(fp8check_emulator
  PUBLIC fp8check::reference
  PRIVATE Boost::context fp8check_fmt)

add_subdirectory(src/ptx)
add_subdirectory(runtime)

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

# Another build of all kernels, from the sources under `root`, for a program to hold beside the
# first. kernels::libraries::${namespace}::kernel_library() hands it out.
function(fp8check_add_emulated_copy name namespace root)
  add_library(${name} STATIC)
  string(REPLACE ${FP8CHECK_KERNELS_DIR}/src ${root} sources
    "${FP8CHECK_PORTABLE_SOURCES};${FP8CHECK_HOPPER_SOURCES}")
  # Each is included by a C++ file, so that the same directory can build it for the GPU too.
  foreach(source IN LISTS sources)
    string(REGEX MATCH "[^/]+/[^/]+$" short ${source})
    file(CONFIGURE OUTPUT ${namespace}/${short}.cc CONTENT "#include \"${source}\"\n")
    target_sources(${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${namespace}/${short}.cc)
  endforeach()
  target_include_directories(${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/emulator/target ${FP8CHECK_KERNELS_DIR}/include ${root})
  target_compile_definitions(${name} PRIVATE FP8CHECK_TARGET=${namespace})
  target_compile_options(${name} PRIVATE -Wno-unknown-pragmas)
  target_link_libraries(${name} PRIVATE fp8check_emulator)
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

fp8check_add_emulated_library(fp8check_emulated_kernels
  ${FP8CHECK_PORTABLE_SOURCES} ${FP8CHECK_HOPPER_SOURCES})
# These have many instantiations, and leave nearly all their work to wgmma and TMA.
set_source_files_properties(${FP8CHECK_HOPPER_SOURCES} PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

# "library/kernel_library.h", and the kernels behind it for each target of this build.
add_library(fp8check_kernel_libraries INTERFACE)
target_include_directories(fp8check_kernel_libraries INTERFACE
  ${FP8CHECK_KERNELS_DIR}/include ${FP8CHECK_KERNELS_DIR}/src)
target_link_libraries(fp8check_kernel_libraries INTERFACE
  fp8check_emulated_kernels $<TARGET_NAME_IF_EXISTS:fp8check_kernels>)
