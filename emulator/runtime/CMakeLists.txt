# Stand-ins for libcudart and libcuda, which send a program's launches to the emulator.
add_library(fp8check_runtime_parts OBJECT)
fp8check_add_unit(fp8check_runtime_parts runtime context.cc kernels.cc memory.cc streams.cc)
target_compile_definitions(fp8check_runtime_parts PRIVATE FP8CHECK_VERSION="${PROJECT_VERSION}")
target_link_libraries(fp8check_runtime_parts PUBLIC fp8check_fatbin fp8check_fmt)

# Takes the target, the name and version of the library that it stands for, and its sources.
function(fp8check_add_stand_in target name version)
  add_library(${target} SHARED driver.cc ${ARGN})
  target_include_directories(${target} PRIVATE ../include)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fp8check)
endfunction()

fp8check_add_stand_in(fp8check_driver cuda 1)
foreach(major 12 13)
  fp8check_add_stand_in(fp8check_runtime_${major} cudart ${major} device.cc)
  target_compile_definitions(fp8check_runtime_${major} PRIVATE FP8CHECK_RUNTIME_MAJOR=${major})
  target_link_libraries(fp8check_runtime_${major} PRIVATE fp8check_runtime_parts)
  # A program asks for each function under the library's name as its version.
  file(CONFIGURE OUTPUT exports_${major}.map CONTENT
    "libcudart.so.${major} { global: cuda*; __cuda*; fp8check_attach_stand_in; local: *; };\n")
  target_link_options(fp8check_runtime_${major} PRIVATE LINKER:--no-undefined
    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports_${major}.map)
endforeach()
set(FP8CHECK_STAND_INS fp8check_driver fp8check_runtime_12 fp8check_runtime_13 CACHE INTERNAL "")
