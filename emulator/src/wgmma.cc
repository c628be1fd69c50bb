// wgmma. It is only noted when issued; each warp computes its own 16 rows when it waits.
#include "cluster.h"

namespace fp8check::emulator {
namespace {

constexpr int kMaxN = 256;
constexpr int kK = reference::kInstructionK;

/// Copies `count` rows of 32 bytes out of the tile that a matrix descriptor names.
void gather_rows(uint64_t descriptor, int first, int count, uint8_t* rows, Site site) {
  if (descriptor >> 62 != 1) fault("only the 128-byte swizzle is emulated", site);
  const int rank = Cluster::current().thread().block->rank;
  const Shared start = shared_in_block((descriptor & 0x3FFF) << 4, rank, site);
  const auto group_stride = static_cast<Shared>((descriptor >> 32 & 0x3FFF) << 4);
  for (int r = first; r < first + count; ++r) {
    for (int k = 0; k < kK; k += 16, rows += 16) {
      read_shared(swizzle(start + r / 8 * group_stride + r % 8 * 128 + k), rows, 16, site);
    }
  }
}

void execute(const std::array<const Wgmma*, kWarpSize>& lanes) {
  const Wgmma& first = *lanes[0];
  uint8_t a[16 * kK];
  uint8_t b[kMaxN * kK];
  float sums[16][kMaxN];
  gather_rows(first.a, Cluster::current().thread().warp() % 4 * 16, 16, a, first.site);
  gather_rows(first.b, 0, first.n, b, first.site);

  const auto for_each_register = [&](auto visit) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int i = 0; i < first.n / 2; ++i) {
        visit(lanes[lane]->d[i], sums[lane / 4 + i / 2 % 2 * 8][i / 4 * 8 + lane % 4 * 2 + i % 2]);
      }
    }
  };
  for_each_register([&](float d, float& sum) { sum = first.accumulate ? d : 0; });
  multiply_accumulate(rule_of(reference::Instruction::wgmma), {first.a_type, a, 16, kK, kK},
                      {first.b_type, b, first.n, kK, kK}, &sums[0][0], kMaxN);
  for_each_register([](float& d, float sum) { d = sum; });
}

}  // namespace

void wgmma(const Wgmma& instruction) {
  if (Machine::current().config().architecture != 90) {
    fault("illegal instruction: wgmma needs sm_90a", instruction.site);
  }
  Cluster::current().thread().multiplies.add(instruction);
}

void wgmma_commit() { Cluster::current().thread().multiplies.commit(); }

void wgmma_wait(int pending, Site site) {
  std::vector<Wgmma> due = Cluster::current().thread().multiplies.take_all_but(pending);
  warp_collective(due, site, [&](const auto& lists) {
    for (const std::vector<Wgmma>* list : lists) {
      if (list->size() != due.size()) fault("the warp's lanes issued different wgmma", site);
    }
    for (size_t i = 0; i < due.size(); ++i) {
      std::array<const Wgmma*, kWarpSize> lanes{};
      for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane] = &(*lists[lane])[i];
      execute(lanes);
    }
  });
}

}  // namespace fp8check::emulator
