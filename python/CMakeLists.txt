find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

# Our warnings are for our code, and not for the sources that nanobind adds to the build.
get_directory_property(our_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")

# With PYTHONPATH set to this folder's build directory, the package runs without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/fp8check)

function(fp8check_add_extension name)
  nanobind_add_module(${name} STABLE_ABI NB_SUPPRESS_WARNINGS src/tensor.cc ${ARGN})
  target_compile_options(${name} PRIVATE ${our_options})
  target_compile_definitions(${name} PRIVATE FP8CHECK_HAS_CUDA=$<BOOL:${FP8CHECK_HAS_CUDA}>)
  target_link_libraries(${name} PRIVATE fp8check_kernel_libraries fp8check_emulator)
  # PyTorch and each extension bring a CUDA runtime, and none may bind to another's symbols.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  install(TARGETS ${name} LIBRARY DESTINATION fp8check COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

fp8check_add_extension(_ops)
fp8check_add_unit(_ops operators
  src/gemm_operators.cc src/linear_operators.cc src/operators.cc src/place.cc
  src/quantize_operators.cc)
fp8check_add_extension(_core src/module.cc)
fp8check_add_unit(_core core
  src/callable.cc src/checks.cc src/emulator.cc src/isolated.cc src/reference.cc
  src/session_record.cc)
set_source_files_properties(src/module.cc PROPERTIES COMPILE_DEFINITIONS
  FP8CHECK_CUDA_MAJOR=$<IF:$<BOOL:${FP8CHECK_HAS_CUDA}>,${CUDAToolkit_VERSION_MAJOR},0>)
target_link_libraries(_core PRIVATE fp8check_harness fp8check_ptx)

file(MAKE_DIRECTORY ${package})
foreach(folder bin include lib)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${folder} ${package}/${folder} SYMBOLIC)
endforeach()
file(GLOB modules CONFIGURE_DEPENDS fp8check/*.py)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

cmake_path(SET nanobind_package NORMALIZE ${nanobind_ROOT}/..)
fp8check_add_notice(nanobind ${nanobind_package}/../nanobind-*.dist-info/licenses/LICENSE)
# Its licence stands only at the top of its header.
file(READ ${nanobind_package}/ext/robin_map/include/tsl/robin_map.h robin_map)
string(FIND "${robin_map}" "#ifndef" end_of_licence)
string(SUBSTRING "${robin_map}" 0 ${end_of_licence} robin_map)
file(WRITE ${FP8CHECK_NOTICES}/robin-map.txt "${robin_map}")

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS fp8check RUNTIME DESTINATION fp8check/bin ${in_wheel})
install(TARGETS ${FP8CHECK_STAND_INS} LIBRARY DESTINATION fp8check/lib/fp8check ${in_wheel})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/harness/include DESTINATION fp8check ${in_wheel}
  FILES_MATCHING PATTERN "plugin*.h")
install(DIRECTORY ${FP8CHECK_NOTICES} DESTINATION fp8check ${in_wheel})

if(FP8CHECK_BUILD_TESTS)
  set(pytest ${Python_EXECUTABLE} -m pytest -p no:cacheprovider)
  add_test(NAME Python COMMAND ${pytest} -m "not gpu" WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME Gpu.Python COMMAND ${pytest} -m gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME OldProgram.Python COMMAND ${Python_EXECUTABLE} -B
    ${PROJECT_SOURCE_DIR}/property_tests/compatibility/v1/program.py)
  set_tests_properties(Python Gpu.Python OldProgram.Python PROPERTIES
    ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} LABELS cpu)
  # The longest test starts first, so that the others run beside it.
  set_tests_properties(Python PROPERTIES COST 1000)
  set_tests_properties(Gpu.Python PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endif()
