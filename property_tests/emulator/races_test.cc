// Each kernel here is sound with its one barrier, wait or fence, and races without it.
#include "emulated_kernel.h"

namespace fp8check::kernels::inline FP8CHECK_TARGET::internal {
namespace {

class Races : public EmulatedKernel {
 protected:
  /// Under every schedule, `kernel(true)` is clean and the fault of `kernel(false)` matches.
  void expect_race(const emulator::Grid& grid, const std::function<void(bool)>& kernel,
                   const testing::Matcher<std::string>& message = HasSubstr("race: "),
                   Kind kind = Kind::race) {
    for (uint64_t seed = 0; seed < 16; ++seed) {
      machine.seed_schedule(seed);
      output = {};
      EXPECT_THAT(run(grid, [&] { kernel(true); }), IsClean()) << "seed " << seed;
      output = {};
      EXPECT_THAT(run(grid, [&] { kernel(false); }), IsFault(kind, message)) << "seed " << seed;
    }
  }

  static Shared word(uint32_t index) { return ptx::shared_base() + 4 * index; }
  static void write(uint32_t index) { ptx::store_shared(word(index), 1U); }
  static void read(uint32_t index) { ptx::load_shared<uint32_t>(word(index)); }

  /// An mbarrier that is ready for the whole block.
  static Shared make_mbarrier(int arrivals) {
    const Shared barrier = word(62);
    if (threadIdx.x == 0) ptx::mbarrier_init(barrier, arrivals);
    __syncthreads();
    return barrier;
  }

  static std::string line(int number) { return "races_test.cc:" + std::to_string(number) + " "; }
};

TEST_F(Races, NameBothLinesOfAWriteAndARead) {
  constexpr int kFirstLine = __LINE__ + 2;
  const auto kernel = [](bool sound) {
    ptx::store_shared(word(threadIdx.x), 1U);
    sound ? __syncthreads() : __syncwarp();
    ptx::load_shared<uint32_t>(word(63 - threadIdx.x));
  };
  expect_race(kTwoWarps, kernel,
              AllOf(HasSubstr(line(kFirstLine)), HasSubstr(line(kFirstLine + 2))));
}

TEST_F(Races, OfAReadAndALaterWriteOfTheSameValue) {
  expect_race(kTwoWarps, [](bool sound) {
    if (threadIdx.x == 0) write(0);
    __syncthreads();
    read(0);
    if (sound) __syncthreads();
    if (threadIdx.x == 0) write(0);
  });
}

TEST_F(Races, AreByTheByte) {
  expect_race(kTwoWarps, [](bool sound) {
    ptx::store_shared(word(0) + (sound ? threadIdx.x : threadIdx.x % 63), uint8_t{1});
  });
}

TEST_F(Races, AreNotPreventedByAShuffle) {
  expect_race(kOneWarp, [](bool sound) {
    write(threadIdx.x);
    sound ? __syncwarp() : static_cast<void>(__shfl_sync(kWholeWarp, 0, 0));
    read(threadIdx.x ^ 1);
  });
}

TEST_F(Races, IncludeAReadOfWhatWasNeverWritten) {
  const auto kernel = [](bool sound) {
    ptx::store_shared(word(threadIdx.x), uint16_t{1});
    if (sound) write(threadIdx.x);
    read(threadIdx.x);
  };
  expect_race(kOneWarp, kernel, HasSubstr("which nothing has written"), Kind::unwritten_read);
}

TEST_F(Races, IncludeAReadOfACopyInFlight) {
  const auto kernel = [&](bool sound) {
    ptx::cp_async<4>(word(threadIdx.x), input.data(), 4);
    ptx::cp_async_commit();
    sound ? ptx::cp_async_wait<0>() : ptx::cp_async_wait<1>();
    __syncthreads();
    read(threadIdx.x);
  };
  expect_race(kOneWarp, kernel, HasSubstr("still in flight"));
}

TEST_F(Races, OfALaneThatDidNotArrive) {
  expect_race(kTwoWarps, [](bool sound) {
    const Shared barrier = make_mbarrier(1);
    if (threadIdx.x < 32) {
      write(threadIdx.x);
      if (sound) __syncwarp();
      if (threadIdx.x == 0) ptx::mbarrier_arrive(barrier);
    } else {
      ptx::mbarrier_wait(barrier, 0);
      read(threadIdx.x - 32);
    }
  });
}

TEST_F(Races, OfATmaLoadThatIsNotWaitedFor) {
  const TensorMap map{input.data(), 1, 1, 128, 128, 1};
  expect_race(kOneWarp, [&](bool sound) {
    const Shared barrier = make_mbarrier(1);
    if (threadIdx.x == 0) {
      ptx::mbarrier_arrive_expect(barrier, 128);
      ptx::tma_load(word(0), map, {}, barrier, 0, false);
    }
    if (threadIdx.x != 0 && !sound) return;
    if (sound) ptx::mbarrier_wait(barrier, 0);
    read(threadIdx.x);
  });
}

TEST_F(Races, OfATmaStoreWithNoProxyFence) {
  const TensorMap map{output.data(), 1, 1, 128, 128, 1};
  const auto kernel = [&](bool sound) {
    write(threadIdx.x);
    if (sound) ptx::fence_async_proxy();
    __syncwarp();
    if (threadIdx.x == 0) ptx::tma_store(map, {}, word(0));
    ptx::tma_store_commit();
    ptx::tma_store_wait<0>();
  };
  expect_race(kOneWarp, kernel, HasSubstr("no proxy fence"));
}

TEST_F(Races, OfAWriteWhileATmaStoreReads) {
  const TensorMap map{output.data(), 1, 1, 4, 16, 1};
  expect_race({1, 1, 256, 1}, [&](bool sound) {
    write(0);
    ptx::fence_async_proxy();
    ptx::tma_store(map, {}, word(0));
    ptx::tma_store_commit();
    if (sound) ptx::tma_store_wait<0>();
    write(0);
    ptx::tma_store_wait<0>();
  });
}

TEST_F(Races, OfABlockThatMayHaveExited) {
  const auto kernel = [](bool sound) {
    ptx::store_shared(word(0), Float4{});
    ptx::cluster_sync();
    if (ptx::cluster_rank() == 0) ptx::load_cluster(ptx::in_block(word(0), 1));
    if (sound) ptx::cluster_sync_relaxed();
  };
  expect_race({2, 1, 16, 2}, kernel, HasSubstr("exited"));
}

TEST_F(Races, OfAWriteBeforeARelaxedClusterBarrier) {
  expect_race({2, 1, 16, 2}, [](bool sound) {
    ptx::store_shared(word(0), Float4{});
    sound ? ptx::cluster_sync() : ptx::cluster_sync_relaxed();
    ptx::load_cluster(ptx::in_block(word(0), 1 - ptx::cluster_rank()));
    ptx::cluster_sync_relaxed();
  });
}

TEST_F(Races, OfTwoBlocksThatStoreTheSameValue) {
  expect_race(
      {2, 1, 0, 1}, [&](bool sound) { ptx::store(&output[sound ? blockIdx.x : 0], 1U); },
      HasSubstr("byte 0 of output"));
}

TEST_F(Races, OfAReadOnlyLoadOfWhatTheLaunchWrites) {
  expect_race({1, 1, 0, 1}, [&](bool sound) {
    ptx::store(output.data(), 1U);
    sound ? ptx::load_coherent(output.data()) : ptx::load<uint32_t>(output.data());
  });
}

TEST_F(Races, OfALastBlockThatLacksEitherFence) {
  for (const int missing : {0, 1}) {
    expect_race({4, 1, 0, 1}, [&](bool sound) {
      ptx::store(&output[1 + blockIdx.x], 1U);
      if (sound || missing != 0) __threadfence();
      const bool is_last = atomicAdd(output.data(), 1U) == 3;
      if (sound || missing != 1) __threadfence();
      for (int i = 0; i < 5 && is_last; ++i) ptx::store(&output[i], 0U);
    });
  }
}

TEST_F(Races, IncludeBarriersOnTwoSidesOfABranch) {
  constexpr int kFirstLine = __LINE__ + 2;
  const auto kernel = [](bool sound) {
    if (sound || threadIdx.x < 32) return __syncthreads();
    __syncthreads();
  };
  expect_race(kTwoWarps, kernel,
              AllOf(HasSubstr("divergent barrier"), HasSubstr(":" + std::to_string(kFirstLine)),
                    HasSubstr(":" + std::to_string(kFirstLine + 1))),
              Kind::divergence);
}

}  // namespace
}  // namespace fp8check::kernels::inline FP8CHECK_TARGET::internal
