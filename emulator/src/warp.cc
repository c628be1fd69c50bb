// Instructions that a warp executes together: shuffles, ldmatrix, stmatrix and mma.sync.
// In their layouts, lane 4g + t belongs to row (or column) g and has its t-th share.
#include <cstring>

#include "races.h"

namespace fp8check::emulator {
namespace {

/// A row of ldmatrix or stmatrix counts as accessed by the lane that gave its address.
std::byte* reach_row(int lane, Shared row, Use use, Site site) {
  const Thread& self = Cluster::current().thread();
  const Thread& giver = self.block->threads[self.warp() * kWarpSize + lane];
  return reach_shared(giver, access_by(giver, use, site), row, 16);
}

}  // namespace

std::array<uint32_t, 32> warp_gather(uint32_t mask, uint32_t value, Site site) {
  if (mask != ~0U) fault(Fault::Kind::bad_instruction, "its mask leaves out some lanes", site);
  struct Lane {
    uint32_t value;
    std::array<uint32_t, kWarpSize> all;
  } mine{value, {}};
  warp_collective(mine, site, [](const auto& lanes) {
    std::array<uint32_t, kWarpSize> all{};
    for (int lane = 0; lane < kWarpSize; ++lane) all[lane] = lanes[lane]->value;
    for (Lane* lane : lanes) lane->all = all;
  });
  return mine.all;
}

Registers ldmatrix(Shared row, bool transposed, Site site) {
  struct Lane {
    Shared row;
    Registers result;
  } mine{row, {}};
  warp_collective(mine, site, [&](const auto& lanes) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      uint16_t values[8][8];
      for (int lane = 8 * matrix; lane < 8 * matrix + 8; ++lane) {
        std::memcpy(values[lane % 8], reach_row(lane, lanes[lane]->row, Use::read, site), 16);
      }
      const auto at = [&](int r, int c) -> uint32_t {
        return transposed ? values[c][r] : values[r][c];
      };
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const int first = lane % 4 * 2;
        lanes[lane]->result[matrix] = at(lane / 4, first) | at(lane / 4, first + 1) << 16;
      }
    }
  });
  return mine.result;
}

void stmatrix(Shared row, const Registers& registers, Site site) {
  struct Lane {
    Shared row;
    Registers registers;
  } mine{row, registers};
  warp_collective(mine, site, [&](const auto& lanes) {
    for (int matrix = 0; matrix < 4; ++matrix) {
      for (int r = 0; r < 8; ++r) {
        Registers line;
        for (int t = 0; t < 4; ++t) line[t] = lanes[4 * r + t]->registers[matrix];
        const int lane = 8 * matrix + r;
        std::memcpy(reach_row(lane, lanes[lane]->row, Use::write, site), line.data(), 16);
      }
    }
  });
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
