// The same kernel under GoogleTest, linked in and not loaded. To run it with no GPU:
//   LD_LIBRARY_PATH=$(fp8check --runtime-dir) ./gemm_test
#include <fp8check/gtest.h>

extern "C" fp8check_plugin fp8check_describe();

TEST(TiledGemm, IsExact) { FP8CHECK_EXPECT_EXACT(fp8check_describe().kernels[0], {.cases = 100}); }
