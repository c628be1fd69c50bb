#include <gtest/gtest.h>

#include <cstdlib>

#include "device/ctest_gpu.h"

int main(int argc, char** argv) {
  fp8check::harness::use_the_gpu_from_ctest();
  // A failure must be repeatable. Set RC_PARAMS to explore other seeds, or more cases.
  setenv("RC_PARAMS", "seed=20261225", 0);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
