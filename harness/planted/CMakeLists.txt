# One copy of the kernels that holds every planted fault, each behind a run-time switch.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(original ${FP8CHECK_KERNELS_DIR}/src)
set(patched ${CMAKE_CURRENT_BINARY_DIR}/src)
file(GLOB_RECURSE originals CONFIGURE_DEPENDS ${original}/*)
string(REPLACE ${original} ${patched} copies "${originals}")
add_custom_command(OUTPUT patched.stamp
  BYPRODUCTS ${copies} planted_faults.inc
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/patch.py
    ${original} ${CMAKE_CURRENT_BINARY_DIR}
  COMMAND ${CMAKE_COMMAND} -E touch patched.stamp
  DEPENDS ${originals} faults.py patch.py
  COMMENT "Planting faults in a copy of the kernels")
add_custom_target(fp8check_patch_kernels DEPENDS patched.stamp)

# For the program and the tests alone. The libraries below are its parts.
add_library(fp8check_planted STATIC planted.cc)
add_dependencies(fp8check_planted fp8check_patch_kernels)
target_include_directories(fp8check_planted
  PUBLIC ${PROJECT_SOURCE_DIR}/harness ${FP8CHECK_KERNELS_DIR}/include ${original}
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

function(hold_planted_faults target language)
  add_dependencies(${target} fp8check_patch_kernels)
  target_link_libraries(fp8check_planted PRIVATE ${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/harness)
  target_compile_options(${target} PRIVATE -w "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/switch.h")
  set_property(TARGET ${target} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
  set_property(TARGET ${target} PROPERTY ${language}_COMPILER_LAUNCHER
    sh ${CMAKE_CURRENT_SOURCE_DIR}/compile.sh ${CMAKE_${language}_COMPILER_LAUNCHER})
endfunction()

fp8check_add_emulated_copy(fp8check_planted_emulated_kernels planted_emulated ${patched})
hold_planted_faults(fp8check_planted_emulated_kernels CXX)
# A fault is mostly caught in a few cases, so compiling costs more than running.
target_compile_options(fp8check_planted_emulated_kernels PRIVATE -Og -fno-sanitize=all)

# For the GPU, only quantize and amax, which nvcc builds in a tenth of the GEMMs' time.
if(FP8CHECK_HAS_CUDA)
  set(sources ${FP8CHECK_PORTABLE_SOURCES})
  list(FILTER sources INCLUDE REGEX "/src/quantize/")
  string(REPLACE ${original} ${patched} sources "${sources}")
  add_library(fp8check_planted_gpu_kernels STATIC
    ${sources} ${patched}/cuda/runtime.cc gpu_library.cc)
  target_include_directories(fp8check_planted_gpu_kernels PRIVATE
    ${FP8CHECK_KERNELS_DIR}/include ${patched} ${patched}/cuda)
  target_compile_definitions(fp8check_planted_gpu_kernels PRIVATE
    FP8CHECK_TARGET=planted_cuda FP8CHECK_PLANT_FOR_GPU)
  target_link_libraries(fp8check_planted_gpu_kernels PRIVATE fp8check::kernels CUDA::cudart_static)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13.0)
    target_compile_options(fp8check_planted_gpu_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Ofc=max>)
  endif()
  hold_planted_faults(fp8check_planted_gpu_kernels CXX)
  hold_planted_faults(fp8check_planted_gpu_kernels CUDA)

  # All of them as PTX alone, for `selftest --ptx`. It takes minutes, so it must be asked for.
  string(REPLACE ${original} ${patched} sources
    "${FP8CHECK_PORTABLE_SOURCES};${FP8CHECK_HOPPER_SOURCES}")
  add_library(planted_ptx MODULE EXCLUDE_FROM_ALL
    ${sources} ${patched}/cuda/runtime.cc ptx_library.cc)
  add_dependencies(planted_ptx fp8check_patch_kernels)
  set_target_properties(planted_ptx PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
    CUDA_ARCHITECTURES 90a-virtual CUDA_RUNTIME_LIBRARY Shared EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(planted_ptx PRIVATE
    ${FP8CHECK_KERNELS_DIR}/include ${patched} ${patched}/cuda ${PROJECT_SOURCE_DIR}/harness)
  target_compile_definitions(planted_ptx PRIVATE FP8CHECK_TARGET=planted_ptx FP8CHECK_PLANT_FOR_GPU)
  target_compile_options(planted_ptx PRIVATE
    -w "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/switch.h")
  target_link_libraries(planted_ptx PRIVATE CUDA::cudart)
else()
  target_sources(fp8check_planted PRIVATE without_cuda.cc)
endif()

# Another copy, with a sample of mechanical mutants. Only fp8check_mutants asks for it.
set(FP8CHECK_MUTANT_SEED 1230 CACHE STRING "Chooses the mutants in fp8check_mutants")
set(FP8CHECK_MUTANT_COUNT 320 CACHE STRING "The number of mutants in fp8check_mutants")
set(mutated ${CMAKE_CURRENT_BINARY_DIR}/mutation)
list(FILTER originals INCLUDE REGEX "\\.(h|cc|cuh|cu)$")
string(REPLACE ${original} ${mutated}/src copies "${originals}")
add_custom_command(OUTPUT mutated.stamp
  BYPRODUCTS ${copies} ${mutated}/mutants.cc
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/mutate.py ${original} ${mutated}
    --seed ${FP8CHECK_MUTANT_SEED} --count ${FP8CHECK_MUTANT_COUNT}
  COMMAND ${CMAKE_COMMAND} -E touch mutated.stamp
  DEPENDS ${originals} mutate.py mutations.py patch.py tokens.py
  COMMENT "Mutating a copy of the kernels")
add_custom_target(fp8check_mutate_kernels DEPENDS mutated.stamp)

fp8check_add_emulated_copy(fp8check_mutated_kernels mutated ${mutated}/src)
set_target_properties(fp8check_mutated_kernels PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(fp8check_mutated_kernels fp8check_mutate_kernels)
target_sources(fp8check_mutated_kernels PRIVATE ${mutated}/mutants.cc)
target_include_directories(fp8check_mutated_kernels PRIVATE ${PROJECT_SOURCE_DIR}/harness)
# Integers wrap, as on a GPU. A literal that is no longer constant may narrow in braces.
target_compile_options(fp8check_mutated_kernels PRIVATE -O1 -w -Wno-narrowing -fwrapv
  -fno-sanitize=all "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/mutation_switch.h")
