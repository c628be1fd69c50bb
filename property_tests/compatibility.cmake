# Tests that what release 0.1 offered still works. All in include/ and files/ came from it.
set(old_headers ${CMAKE_CURRENT_SOURCE_DIR}/compatibility/v1/include)

fp8check_add_test_plugin(v1_plugin foreign/host_plugin.cc)
target_include_directories(v1_plugin BEFORE PRIVATE
  ${old_headers} . ${PROJECT_SOURCE_DIR}/reference/include)
if(FP8CHECK_HAS_CUDA)
  fp8check_add_test_plugin(v1_tiled_gemm compatibility/v1/tiled_gemm.cu)
  target_include_directories(v1_tiled_gemm BEFORE PRIVATE ${old_headers})
endif()

add_executable(v1_program compatibility/v1/program.cc)
target_include_directories(v1_program BEFORE PRIVATE
  ${old_headers} . ${PROJECT_SOURCE_DIR}/reference/include)
target_compile_options(v1_program PRIVATE -O1)
target_link_libraries(v1_program PRIVATE fp8check::harness GTest::gmock_main)
gtest_discover_tests(v1_program PROPERTIES LABELS cpu)
