// Instructions that a warp executes together: shuffles, ldmatrix, stmatrix and mma.sync.
// In their layouts, lane 4g + t belongs to row (or column) g and has its t-th share.
#include "warp.h"

#include <cstring>

#include "accesses.h"
#include "races.h"

namespace fp8check::emulator {
namespace {

/// A row of ldmatrix or stmatrix counts as accessed by the lane that gave its address.
const Thread& thread_in_lane(int lane) {
  const Thread& self = Cluster::current().thread();
  return self.block->threads[self.warp() * kWarpSize + lane];
}

struct MatrixLane {
  Shared row;
  Registers registers;
};

/// The 16-bit element of a matrix that is half `half` of a lane's register.
uint16_t& element_of(uint16_t (&matrix)[8][8], int lane, int half, bool transposed) {
  const int col = lane % 4 * 2 + half;
  return transposed ? matrix[col][lane / 4] : matrix[lane / 4][col];
}

}  // namespace

std::array<uint32_t, 32> warp_gather(uint32_t mask, uint32_t value, Site site) {
  if (mask != ~0U) fault(Fault::Kind::bad_instruction, "its mask leaves out some lanes", site);
  std::array<uint32_t, kWarpSize> gathered;
  struct Lane {
    uint32_t value;
    std::array<uint32_t, kWarpSize>& all;
  } mine{value, gathered};
  warp_collective(mine, site, [](const auto& lanes) {
    std::array<uint32_t, kWarpSize> all;
    for (int lane = 0; lane < kWarpSize; ++lane) all[lane] = lanes[lane]->value;
    for (Lane* lane : lanes) lane->all = all;
  });
  return gathered;
}

Registers ldmatrix(Shared row, int matrices, bool transposed, Site site) {
  MatrixLane mine{row, {}};
  warp_collective(mine, site, [&](const auto& lanes) {
    for (int matrix = 0; matrix < matrices; ++matrix) {
      uint16_t values[8][8];
      for (int lane = 8 * matrix; lane < 8 * matrix + 8; ++lane) {
        const Thread& giver = thread_in_lane(lane);
        std::memcpy(values[lane % 8],
                    reach_shared(giver, access_by(giver, Use::read, site), lanes[lane]->row, 16),
                    16);
      }
      for (int lane = 0; lane < kWarpSize; ++lane) {
        lanes[lane]->registers[matrix] = element_of(values, lane, 0, transposed) |
                                         uint32_t{element_of(values, lane, 1, transposed)} << 16;
      }
    }
  });
  return mine.registers;
}

Registers ldmatrix(Shared row, bool transposed, Site site) {
  return ldmatrix(row, 4, transposed, site);
}

void stmatrix(Shared row, const Registers& registers, int matrices, bool transposed, Site site) {
  MatrixLane mine{row, registers};
  warp_collective(mine, site, [&](const auto& lanes) {
    for (int matrix = 0; matrix < matrices; ++matrix) {
      uint16_t values[8][8];
      for (int lane = 0; lane < kWarpSize; ++lane) {
        for (const int half : {0, 1}) {
          element_of(values, lane, half, transposed) = lanes[lane]->registers[matrix] >> 16 * half;
        }
      }
      for (int lane = 8 * matrix; lane < 8 * matrix + 8; ++lane) {
        store_shared(thread_in_lane(lane), lanes[lane]->row, values[lane % 8], 16, site);
      }
    }
  });
}

void stmatrix(Shared row, const Registers& registers, Site site) {
  stmatrix(row, registers, 4, false, site);
}

void mma(reference::Type a_type, reference::Type b_type, std::array<float, 4>& c,
         const Registers& a, const std::array<uint32_t, 2>& b, Site site) {
  struct Lane {
    std::array<float, 4>& c;
    const Registers& a;
    const std::array<uint32_t, 2>& b;
  } mine{c, a, b};
  warp_collective(mine, site, [&](const auto& lanes) {
    uint32_t left[16][8];
    uint32_t right[8][8];
    float sums[16][8];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const int g = lane / 4;
      const int t = lane % 4;
      for (int i = 0; i < 4; ++i) left[g + i % 2 * 8][t + i / 2 * 4] = lanes[lane]->a[i];
      for (int i = 0; i < 2; ++i) right[g][t + 4 * i] = lanes[lane]->b[i];
      for (int i = 0; i < 4; ++i) sums[g + i / 2 * 8][2 * t + i % 2] = lanes[lane]->c[i];
    }
    multiply_accumulate(Machine::current().mma_rule(), {a_type, left, 16, 32, 32},
                        {b_type, right, 8, 32, 32}, &sums[0][0], 8);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < 4; ++i)
        lanes[lane]->c[i] = sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
    }
  });
}

}  // namespace fp8check::emulator
