// What an emulated thread can do. The emulator's PTX layer is a thin coat over these.
// Internal. Each call takes its place in the kernel's source, which a fault then names.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "fp8check/reference/formats.h"

namespace fp8check::emulator {

struct Site {
  const char* file;
  int line;
  /// For `ptx`, `line` is one of the PTX, and `file` says where in the source that came from.
  /// Four bytes wide, since a Site with padding is copied in overlapping parts, which is slow.
  enum class Kind : int32_t { source, ptx } kind = Kind::source;

  // NOLINTNEXTLINE(google-explicit-constructor): `Site site = {}` must capture the caller.
  Site(const char* in_file = __builtin_FILE(), int at_line = __builtin_LINE())
      : file(in_file), line(at_line) {}
};

using Shared = uint32_t;
using Registers = std::array<uint32_t, 4>;

struct Index {
  uint32_t x;
};

/// CUDA's built-in variables, for the thread that is running. Blocks count through each cluster.
struct Coordinates {
  Index thread;
  Index block;
  Index block_size;
  Index grid_size;
  Index cluster_size;
};
const Coordinates& coordinates();

using Dims = std::array<uint32_t, 3>;

struct Grid {
  int blocks;
  int threads;
  int shared_bytes;
  int cluster;
  bool is_dependent = false;  ///< It may start before the stream's previous kernel ends.
  /// Our own source is held to stricter rules than the PTX memory model. See docs/emulator.md.
  bool is_strict = true;
  /// Of the grid and of a cluster, in blocks. Zeros for one dimension.
  Dims shape = {};
  Dims cluster_shape = {};

  [[nodiscard]] Dims block_index(uint32_t block) const;
};

/// The place of a number in a box whose first dimension varies fastest.
constexpr Dims unravel(uint32_t number, const Dims& box) {
  return {number % box[0], number / box[0] % box[1], number / box[0] / box[1]};
}

/// Runs `kernel` once for each thread. A fault is recorded in the current Machine.
void run_grid(const Grid& grid, const std::function<void()>& kernel);

/// Orders the thread after the stream's previous kernel.
void wait_for_earlier_grid();

// Memory.

enum class Use : uint8_t {
  read,
  constant_read,  ///< Of what nothing writes during the launch.
  write,
  atomic,
  copy,       ///< The write of a cp.async.
  bulk_copy,  ///< The write of the copy engine.
  mbarrier,
  strong_read,   ///< Volatile, relaxed or acquiring: it races with no atomic.
  strong_write,  ///< Also a reduction, which gives no value back.
  repeat,        ///< A write of the very bytes that are there.
};

/// Faults unless the access is aligned to its size, lies inside a mapping, and races with no other.
void check_global(const void* address, size_t bytes, Use use, Site site);
void fence();
void fence_async_proxy();
Shared shared_base();
Shared shared_in_block(Shared address, int rank, Site site);
void read_shared(Shared address, void* value, size_t bytes, Site site);
void write_shared(Shared address, const void* value, size_t bytes, Site site);

void cp_async(Shared target, const void* source, int bytes, int source_bytes, Site site);
void cp_async_commit();
void cp_async_wait(int pending);

// Barriers and warp collectives.

/// Returns whether any thread gave a true `flag`. No `threads` means the whole block.
bool block_barrier(int id, int threads, bool flag, Site site);
void cluster_barrier(bool orders_memory, Site site);
void warp_barrier(Site site);
/// Every lane's value. Like a shuffle, it orders no memory. `mask` must name the whole warp.
std::array<uint32_t, 32> warp_gather(uint32_t mask, uint32_t value, Site site);
Registers ldmatrix(Shared row, bool transposed, Site site);
void stmatrix(Shared row, const Registers& registers, Site site);
void mma(reference::Type a_type, reference::Type b_type, std::array<float, 4>& c,
         const Registers& a, const std::array<uint32_t, 2>& b, Site site);

// Hopper's asynchronous instructions.

void mbarrier_init(Shared barrier, int arrivals, Site site);
void fence_mbarrier_init();
void mbarrier_arrive(Shared barrier, int expected_bytes, Site site);
void mbarrier_arrive_after_cp_async(Shared barrier, Site site);
bool mbarrier_test(Shared barrier, uint32_t parity, Site site);
void mbarrier_wait(Shared barrier, uint32_t parity, Site site);

/// A matrix, moved in boxes of 128-byte rows under the 128-byte swizzle.
struct TensorMap {
  const void* data;
  int element_bytes;
  int64_t rows;
  int64_t cols;
  int64_t ld;
  int box_rows;
  int64_t items = 1;
  int64_t item_stride = 0;
};

struct BoxPlace {
  int row;
  int col;
  int item;
};

/// `ranks` is a mask of the cluster's blocks, or 0 for the caller's alone.
void tma_load(Shared target, const TensorMap& map, BoxPlace at, Shared barrier, uint16_t ranks,
              Site site);
void tma_store(const TensorMap& map, BoxPlace at, Shared source, Site site);
/// Of F32 values, to those that are there.
void tma_add(const TensorMap& map, BoxPlace at, Shared source, Site site);
void tma_store_commit();
void tma_store_wait(int pending);

struct Wgmma {
  reference::Type a_type;
  reference::Type b_type;
  int n;
  float* d;
  uint64_t a;
  uint64_t b;
  bool accumulate;
  Site site;
};

void wgmma_fence();
void wgmma(const Wgmma& instruction);
void wgmma_commit();
void wgmma_wait(int pending, Site site);

}  // namespace fp8check::emulator
