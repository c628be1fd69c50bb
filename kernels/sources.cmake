# The kernel sources, which nvcc builds for the GPU and the host compiler for the emulator.
set(FP8CHECK_KERNELS_DIR ${CMAKE_CURRENT_LIST_DIR})

set(FP8CHECK_PORTABLE_SOURCES
  common/scale_view.cc
  fused_quantize/fused_quantize.cu
  gemm/fused/fused_gemm.cc
  gemm/fused/tile_128x128.cu
  gemm/fused/tile_64x128.cu
  gemm/gemm.cc
  gemm/hopper/choose_shape.cc
  gemm/hopper/launch.cc
  gemm/list_tile_rows.cu
  gemm/params.cc
  gemm/portable/plan.cc
  gemm/portable/tile_128x128.cu
  gemm/portable/tile_64x128.cu
  library/kernel_library.cc
  linear/column_sums.cu
  linear/linear.cc
  mx/dequantize.cu
  mx/quantize_mx.cu
  quantize/flat.cu
  quantize/quantize.cc
  quantize/rows.cu
  quantize/tiles.cu
  quantize/transposing.cu)
set(FP8CHECK_HOPPER_SOURCES
  gemm/hopper/repack.cu
  gemm/hopper/tile_128x128.cu
  gemm/hopper/tile_128x160.cu
  gemm/hopper/tile_128x192.cu
  gemm/hopper/tile_128x256.cu
  gemm/hopper/tile_128x64.cu
  gemm/hopper/tile_128x96.cu
  gemm/hopper/tile_64x32.cu
  gemm/hopper/tile_64x64.cu)
list(TRANSFORM FP8CHECK_PORTABLE_SOURCES PREPEND ${FP8CHECK_KERNELS_DIR}/src/)
list(TRANSFORM FP8CHECK_HOPPER_SOURCES PREPEND ${FP8CHECK_KERNELS_DIR}/src/)
