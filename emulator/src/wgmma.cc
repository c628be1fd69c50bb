// wgmma. It is only noted when issued; each warp computes its own 16 rows when it waits.
#include <cstring>

#include "races.h"

namespace fp8check::emulator {
namespace {

constexpr int kMaxN = 256;
constexpr int kK = reference::kInstructionK;

/// Copies `count` rows of 32 bytes out of the tile that a matrix descriptor names.
void gather_rows(uint64_t descriptor, int first, int count, uint8_t* rows, const LateRead& read) {
  const Site site = read.access.site;
  if (descriptor >> 62 != 1)
    fault(Fault::Kind::bad_instruction, "only the 128-byte swizzle is emulated", site);
  const int rank = Cluster::current().thread().block->rank;
  const Shared start = shared_in_block((descriptor & 0x3FFF) << 4, rank, site);
  const auto group_stride = static_cast<Shared>((descriptor >> 32 & 0x3FFF) << 4);
  for (int r = first; r < first + count; ++r) {
    for (int k = 0; k < kK; k += 16, rows += 16) {
      const Shared address = swizzle(start + r / 8 * group_stride + r % 8 * 128 + k);
      std::memcpy(rows, shared_bytes(address, 16, 16, site), 16);
      watch_shared(read, address, 16);
    }
  }
}

void execute(const std::array<const Wgmma*, kWarpSize>& lanes, const Issue& issue) {
  const Wgmma& first = *lanes[0];
  // The warp reads as one, so any lane that has waited can vouch that the reads have ended.
  const Thread& self = Cluster::current().thread();
  LateRead read{issue, access_by(self, Use::read, first.site), true};
  read.access.stamp.agent = self.clock.warp;

  uint8_t a[16 * kK];
  uint8_t b[kMaxN * kK];
  float sums[16][kMaxN];
  gather_rows(first.a, self.warp() % 4 * 16, 16, a, read);
  gather_rows(first.b, 0, first.n, b, read);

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

void wgmma_fence() { Cluster::current().thread().has_fenced_wgmma = true; }

void wgmma(const Wgmma& instruction) {
  if (Machine::current().config().architecture != 90) {
    fault(Fault::Kind::bad_instruction, "illegal instruction: wgmma needs sm_90a",
          instruction.site);
  }
  Thread& self = Cluster::current().thread();
  if (!self.has_fenced_wgmma && Cluster::current().launch.detects_races) {
    fault(Fault::Kind::race, "race: no wgmma_fence precedes this wgmma", instruction.site);
  }
  self.multiplies.add({instruction, self.lane() == 0 ? self.issue() : Issue{}});
}

void wgmma_commit() { Cluster::current().thread().multiplies.commit(); }

void wgmma_wait(int pending, Site site) {
  std::vector<IssuedWgmma> due = Cluster::current().thread().multiplies.take_all_but(pending);
  warp_collective(due, site, [&](const auto& lists) {
    for (const std::vector<IssuedWgmma>* list : lists) {
      if (list->size() != due.size())
        fault(Fault::Kind::divergence, "the warp's lanes issued different wgmma", site);
    }
    for (size_t i = 0; i < due.size(); ++i) {
      std::array<const Wgmma*, kWarpSize> lanes{};
      for (int lane = 0; lane < kWarpSize; ++lane) lanes[lane] = &(*lists[lane])[i].instruction;
      execute(lanes, (*lists[0])[i].issue);
    }
  });
}

}  // namespace fp8check::emulator
