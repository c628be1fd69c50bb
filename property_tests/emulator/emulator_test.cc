// Small kernels, most of them faulty on purpose, show that the emulator objects where a GPU would.
#include <set>
#include <span>

#include "emulated_kernel.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

TEST_F(EmulatedKernel, FaultsOnAMisalignedAccess) {
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load<Vec16>(&input[1]); }),
              IsFault(Kind::misaligned,
                      AllOf(HasSubstr("emulator_test.cc:"), HasSubstr("misaligned address"))));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load_shared<Vec8>(ptx::shared_base() + 4); }),
              IsFault(Kind::misaligned, "misaligned"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::cp_async<16>(ptx::shared_base(), &input[2], 16); }),
              IsFault(Kind::misaligned, "misaligned"));
}

TEST_F(EmulatedKernel, FaultsOutOfBounds) {
  EXPECT_THAT(run(kOneWarp, [&] { ptx::load<uint32_t>(output.data() + 64); }),
              IsFault(Kind::out_of_bounds, "out-of-bounds 4-byte read at byte 256 of output"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::store(input.data(), 1U); }),
              IsFault(Kind::out_of_bounds, "input, which is an input"));
  EXPECT_THAT(run(kOneWarp, [&] { ptx::store_shared(ptx::shared_base() + 256, 1U); }),
              IsFault(Kind::out_of_bounds, "out-of-bounds"));
}

TEST_F(EmulatedKernel, RefusesALaunchThatAGpuWould) {
  EXPECT_THAT(run({1, 1025, 0, 1}, [] {}), IsFault(Kind::launch, "cannot launch"));
  EXPECT_THAT(run({1, 32, 228 * 1024, 1}, [] {}), IsFault(Kind::launch, "cannot launch"));
  EXPECT_THAT(run({3, 32, 0, 2}, [] {}), IsFault(Kind::launch, "cannot launch"));
}

TEST_F(EmulatedKernel, NamesTheWaitsOfADeadlock) {
  const auto half_the_block = [] {
    if (threadIdx.x < 32) __syncthreads();
  };
  EXPECT_THAT(run(kTwoWarps, half_the_block),
              IsFault(Kind::deadlock,
                      AllOf(HasSubstr("deadlock"), HasSubstr("a barrier at emulator_test.cc:"))));
}

TEST_F(EmulatedKernel, SeesPoisonUntilItWaitsForACopy) {
  emulator::Machine unwatched({.detects_races = false});
  unwatched.map("input", input.data(), sizeof input, false);
  unwatched.map("output", output.data(), sizeof output, true);
  EXPECT_THAT(run({1, 1, 16, 1},
                  [&] {
                    ptx::store_shared(ptx::shared_base(), 1U);
                    ptx::cp_async<16>(ptx::shared_base(), input.data(), 4);
                    ptx::cp_async_commit();
                    ptx::cp_async_wait<1>();
                    ptx::store(output.data(), ptx::load_shared<uint32_t>(ptx::shared_base()));
                    ptx::cp_async_wait<0>();
                    ptx::store(&output[2], ptx::load_shared<Vec8>(ptx::shared_base()));
                  }),
              IsClean());
  EXPECT_THAT(std::span(output).first(4), testing::ElementsAre(0xFFFFFFFF, 0, 7, 0));
}

TEST_F(EmulatedKernel, GetsAWrongResultWithoutItsBarrier) {
  emulator::Machine unwatched({.detects_races = false});
  unwatched.map("output", output.data(), sizeof output, true);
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
  EXPECT_THAT(run({2, 1, 16, 2}, read_the_partner), IsFault(Kind::race, "has exited"));
}

TEST_F(EmulatedKernel, ObjectsToWorkOnAnotherStream) {
  machine.expect_stream(&machine);
  ASSERT_TRUE(zero_async(output.data(), 4, nullptr).ok());
  EXPECT_THAT(machine.take_fault(), IsFault(Kind::wrong_stream, "wrong stream"));
}

TEST_F(EmulatedKernel, FaultsOnAMemsetOutOfBounds) {
  ASSERT_TRUE(zero_async(output.data(), sizeof output + 1, nullptr).ok());
  EXPECT_THAT(machine.take_fault(), IsFault(Kind::out_of_bounds, "memset"));
}

TEST_F(EmulatedKernel, FaultsOnAMisusedMbarrier) {
  EXPECT_THAT(run(kOneThread, [] { ptx::mbarrier_arrive(ptx::shared_base()); }),
              IsFault(Kind::barrier_misuse, "not initialised"));
  const auto arrive_twice = [] {
    ptx::mbarrier_init(ptx::shared_base(), 1);
    ptx::mbarrier_arrive_expect(ptx::shared_base(), 128);
    ptx::mbarrier_arrive(ptx::shared_base());
  };
  EXPECT_THAT(run(kOneThread, arrive_twice), IsFault(Kind::barrier_misuse, "more arrivals"));
}

TEST_F(EmulatedKernel, FaultsOnAWarpThatHasDiverged) {
  const auto two_collectives = [] {
    if (threadIdx.x < 16) return __syncwarp();
    __syncwarp();
  };
  EXPECT_THAT(run(kOneWarp, two_collectives), IsFault(Kind::divergence, "has diverged"));
}

TEST_F(EmulatedKernel, FaultsOnABadInstruction) {
  EXPECT_THAT(run(kOneThread, [&] { ptx::cp_async<4>(ptx::shared_base(), input.data(), 8); }),
              IsFault(Kind::bad_instruction, "reads more than it writes"));
  EXPECT_THAT(run(kOneWarp, [] { __shfl_xor_sync(0xFFFF, 0, 1); }),
              IsFault(Kind::bad_instruction, "its mask leaves out"));
  const emulator::Machine ada({.architecture = 89});
  EXPECT_THAT(run(kOneThread, [] { emulator::wgmma({}); }),
              IsFault(Kind::bad_instruction, "needs sm_90a"));
}

TEST_F(EmulatedKernel, KeepsItsFirstFaultUntilItIsTaken) {
  emulator::run_grid({0, 1, 0, 1}, [] {});
  ASSERT_TRUE(zero_async(output.data(), 4, reinterpret_cast<Stream>(&machine)).ok());
  EXPECT_THAT(machine.take_fault(), IsFault(Kind::launch, "cannot launch"));
  EXPECT_THAT(machine.take_fault(), IsClean());
}

TEST_F(EmulatedKernel, RunsBlocksInAnOrderThatTheSeedDecides) {
  std::set<uint32_t> last_blocks;
  for (uint64_t seed = 0; seed < 32; ++seed) {
    uint32_t last = 0;
    machine.seed_schedule(seed);
    run({4, 1, 0, 1}, [&] { last = blockIdx.x; });
    last_blocks.insert(last);
  }
  EXPECT_EQ(last_blocks.size(), 4U);
}

}  // namespace
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
