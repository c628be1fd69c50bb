find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_library(fp8check_reference STATIC src/panel_kernel.cc)
fp8check_add_unit(fp8check_reference reference
  src/approximate.cc src/arithmetic.cc src/bound.cc src/convention.cc src/epilogue.cc
  src/estimate.cc src/floats.cc src/fused.cc src/gemm.cc src/gemm_problem.cc src/gemm_scalar.cc
  src/group_scale.cc src/instruction.cc src/linear.cc src/matrix.cc src/ordered_sums.cc
  src/panels.cc src/quantize.cc src/unordered_sums.cc)
add_library(fp8check::reference ALIAS fp8check_reference)
target_include_directories(fp8check_reference
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
target_include_directories(fp8check_reference SYSTEM PRIVATE ${HIGHWAY_INCLUDE_DIR})
target_compile_features(fp8check_reference PUBLIC cxx_std_20)
target_compile_options(fp8check_reference PRIVATE $<$<CONFIG:Release>:-O3>)
target_link_libraries(fp8check_reference PUBLIC Eigen3::Eigen PRIVATE OpenMP::OpenMP_CXX)

if(FP8CHECK_BUILD_TESTS AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_executable(reference_bench EXCLUDE_FROM_ALL benchmark/reference_bench.cc)
  target_link_libraries(reference_bench PRIVATE fp8check::reference OpenMP::OpenMP_CXX)
  set(flags_avx2 -mavx2 -mfma)
  # GCC 12 warns falsely inside its own AVX-512 headers.
  set(flags_avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -Wno-uninitialized)
  foreach(simd avx2 avx512)
    add_library(eigen_gemm_${simd} OBJECT EXCLUDE_FROM_ALL benchmark/eigen_gemm.cc)
    target_compile_options(eigen_gemm_${simd} PRIVATE -O3 ${flags_${simd}})
    target_compile_definitions(eigen_gemm_${simd} PRIVATE
      Eigen=Eigen_${simd} FP8CHECK_EIGEN_GEMM=eigen_gemm_${simd})
    target_link_libraries(eigen_gemm_${simd} PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
    target_link_libraries(reference_bench PRIVATE eigen_gemm_${simd})
  endforeach()
endif()
