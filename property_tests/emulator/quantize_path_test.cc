// Quantize and amax report the path that they take. Launches are dropped, so no memory is read.
#include <gtest/gtest.h>

#include "fp8check/emulator/machine.h"
#include "fp8check/kernels/quantize.h"

namespace fp8check::kernels {
namespace {

using Kernel = QuantizePath::Kernel;

class ReportedPath : public testing::Test {
 protected:
  QuantizeArgs args_for(ScaleMode mode, int64_t cols, bool transposed = false) {
    return {.x = {memory.data(), Type::bf16, 16, cols},
            .out = {memory.data()},
            .transposed = {transposed ? memory.data() : nullptr},
            .mode = mode,
            .scale = memory.data()};
  }

  static Kernel kernel_of(QuantizeArgs args) {
    QuantizePath path{static_cast<Kernel>(0xFF), false};
    args.path = &path;
    EXPECT_TRUE(quantize(args).ok());
    return path.kernel;
  }

  emulator::Machine machine{{.runs_kernels = false}};
  alignas(16) std::array<float, 4> memory{};
};

TEST_F(ReportedPath, NamesTheKernelThatWritesTheOutput) {
  EXPECT_EQ(kernel_of(args_for(ScaleMode::tensor, 64)), Kernel::flat);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::tensor, 64, true)), Kernel::transposing);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::tensor, 72, true)), Kernel::tiles);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::block_1x128, 64)), Kernel::tiles);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::row, 64, true)), Kernel::tiles);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::row, 32768)), Kernel::rows);
  EXPECT_EQ(kernel_of(args_for(ScaleMode::row, 32769)), Kernel::rows_read_twice);
}

TEST_F(ReportedPath, SaysWhetherEveryRowIsAligned) {
  const auto is_aligned = [&](const Input& x) {
    QuantizePath path{Kernel::tiles, false};
    EXPECT_TRUE(amax({.x = x, .amax = {memory.data()}, .path = &path}).ok());
    EXPECT_EQ(path.kernel, Kernel::flat);
    return path.x_aligned;
  };
  EXPECT_TRUE(is_aligned({memory.data(), Type::bf16, 2, 5, 8}));
  EXPECT_TRUE(is_aligned({memory.data(), Type::bf16, 1, 5}));
  EXPECT_FALSE(is_aligned({memory.data(), Type::bf16, 2, 5}));
  EXPECT_FALSE(is_aligned({&memory[1], Type::bf16, 2, 8}));
}

}  // namespace
}  // namespace fp8check::kernels
