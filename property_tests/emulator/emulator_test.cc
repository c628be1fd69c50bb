// Small kernels, most of them faulty on purpose, show that the emulator objects where a GPU would.
#include <gmock/gmock.h>

#include <set>
#include <span>

#include "target/ptx_hopper.cuh"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class EmulatedKernel : public testing::Test {
 protected:
  EmulatedKernel() {
    input.fill(7);
    machine.map("input", input.data(), sizeof input, false);
    machine.map("output", output.data(), sizeof output, true);
  }

  /// The fault, or "".
  std::string run(const emulator::Grid& grid, const std::function<void()>& kernel) {
    emulator::run_grid(grid, kernel);
    return machine.take_fault().value_or("");
  }

  emulator::Machine machine;
  alignas(16) std::array<uint32_t, 64> input{};
  alignas(16) std::array<uint32_t, 64> output{};
};

constexpr emulator::Grid kOneWarp{1, 32, 256, 1};
constexpr emulator::Grid kTwoWarps{1, 64, 256, 1};

TEST_F(EmulatedKernel, FaultsOnAMisalignedAccess) {
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load<Vec16>(&input[1]); }),
              AllOf(HasSubstr("emulator_test.cc:"), HasSubstr("misaligned address")));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load_shared<Vec8>(ptx::shared_base() + 4); }),
              HasSubstr("misaligned"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::cp_async<16>(ptx::shared_base(), &input[2], 16); }),
              HasSubstr("misaligned"));
}

TEST_F(EmulatedKernel, FaultsOutOfBounds) {
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load<uint32_t>(output.data() + 64); }),
              HasSubstr("out-of-bounds 4-byte read at byte 256 of output"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::store(input.data(), 1U); }),
              HasSubstr("input, which is an input"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::store_shared(ptx::shared_base() + 256, 1U); }),
              HasSubstr("out-of-bounds"));
}

TEST_F(EmulatedKernel, RefusesALaunchThatAGpuWould) {
  EXPECT_THAT(run({1, 1025, 0, 1}, [] {}), HasSubstr("cannot launch"));
  EXPECT_THAT(run({1, 32, 228 * 1024, 1}, [] {}), HasSubstr("cannot launch"));
  EXPECT_THAT(run({3, 32, 0, 2}, [] {}), HasSubstr("cannot launch"));
}

TEST_F(EmulatedKernel, NamesTheWaitsOfADeadlock) {
  const auto half_the_block = [] {
    if (threadIdx.x < 32) __syncthreads();
  };
  EXPECT_THAT(run(kTwoWarps, half_the_block),
              AllOf(HasSubstr("deadlock"), HasSubstr("a barrier at emulator_test.cc:")));
}

TEST_F(EmulatedKernel, SeesPoisonUntilItWaitsForACopy) {
  EXPECT_EQ(run({1, 1, 16, 1},
                [&] {
                  ptx::store_shared(ptx::shared_base(), 1U);
                  ptx::cp_async<16>(ptx::shared_base(), input.data(), 4);
                  ptx::cp_async_commit();
                  ptx::cp_async_wait<1>();
                  ptx::store(output.data(), ptx::load_shared<uint32_t>(ptx::shared_base()));
                  ptx::cp_async_wait<0>();
                  ptx::store(&output[2], ptx::load_shared<Vec8>(ptx::shared_base()));
                }),
            "");
  EXPECT_THAT(std::span(output).first(4), testing::ElementsAre(0xFFFFFFFF, 0, 7, 0));
}

TEST_F(EmulatedKernel, GetsAWrongResultWithoutItsBarrier) {
  for (const bool barrier : {true, false}) {
    run(kTwoWarps, [&] {
      ptx::store_shared(ptx::shared_base() + 4 * threadIdx.x, 1U);
      barrier ? __syncthreads() : __syncwarp();
      ptx::store(&output[threadIdx.x],
                 ptx::load_shared<uint32_t>(ptx::shared_base() + 4 * (63 - threadIdx.x)));
    });
    EXPECT_EQ(std::ranges::count(output, 1U) == 64, barrier);
  }
}

TEST_F(EmulatedKernel, MayNotReachABlockThatHasExited) {
  const auto read_the_partner = [] {
    ptx::cluster_sync();
    ptx::load_cluster(ptx::in_block(ptx::shared_base(), 1 - ptx::cluster_rank()));
  };
  EXPECT_THAT(run({2, 1, 16, 2}, read_the_partner), HasSubstr("has exited"));
}

TEST_F(EmulatedKernel, RunsBlocksInAnOrderThatTheSeedDecides) {
  std::set<uint32_t> last_blocks;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    machine.seed_schedule(seed);
    run({4, 1, 0, 1}, [&] { ptx::store(output.data(), blockIdx.x); });
    last_blocks.insert(output[0]);
  }
  EXPECT_EQ(last_blocks.size(), 4U);
}

}  // namespace
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
