// wgmma. In our own source it is only noted when issued, and each warp computes its 16 rows when it
// waits. PTX computes at once, and only its reads last until the wait.
#include "wgmma.h"

#include <cstring>

#include "accesses.h"
#include "races.h"

namespace fp8check::emulator {
namespace {

constexpr int kMaxN = 256;
constexpr int kK = reference::kInstructionK;

/// Calls `visit(address, row, k)` for each 16 bytes: a part of a row from byte `k`, or if the
/// operand is transposed, the 16-bit element `k` of eight rows.
template <class Visit>
void for_each_piece(const SharedOperand& operand, Site site, Visit visit) {
  const uint64_t descriptor = operand.descriptor;
  if ((descriptor >> 49 & 7) != 0) unsupported("a matrix descriptor with a base offset", site);
  const auto field = [&](int at) { return static_cast<Shared>((descriptor >> at & 0x3FFF) << 4); };
  const Shared start = Cluster::current().thread().block->rank << kRankShift | field(0);
  const Shared leading = field(16);
  const Shared stride = field(32);
  const int bits = (4 - static_cast<int>(descriptor >> 62)) % 4;
  const int width = 16 << bits;

  for (int row = 0; row < operand.rows; row += operand.is_transposed ? 8 : 1) {
    const int r = operand.first_row + row;
    for (int k = 0; k < (operand.is_transposed ? 16 : kK); k += operand.is_transposed ? 1 : 16) {
      const Shared offset =
          !operand.is_transposed
              ? r / 8 * stride + r % 8 * width + (bits == 0 ? k / 16 * leading : k)
          : bits == 0 ? r / 8 * stride + k / 8 * leading + k % 8 * width
                      : 2 * r / width * leading + 2 * r % width + k / 8 * stride + k % 8 * width;
      visit(swizzle(start + offset, bits), row, k);
    }
  }
}

void watch_operand(const SharedOperand& operand, const LateRead& read) {
  for_each_piece(operand, read.access.site,
                 [&](Shared address, int /*row*/, int /*k*/) { watch_shared(read, address, 16); });
}

Warpgroup& own_warpgroup() {
  const Thread& self = Cluster::current().thread();
  return self.block->warpgroups[self.warp() / kWarpgroupWarps];
}

/// From here on, whoever waits knows that the four warps have read their operands, and have ended
/// the loads that they made before.
void complete(Warpgroup& group, uint64_t count) {
  Cluster& cluster = Cluster::current();
  if (!group.agent) group.agent = cluster.add_agent();
  ReleaseSet released;
  for (; group.completed < count; ++group.completed) {
    for (std::list<WgmmaReads>& of_warp : group.in_flight) {
      WgmmaReads& reads = of_warp.front();
      reads.access.stamp = cluster.stamp(*group.agent);
      for (const SharedOperand& operand : reads.operands)
        watch_operand(operand, {reads.issue, reads.access, true});
      released.add(reads.issue.clock.warp, reads.issue.clock.until);
      of_warp.pop_front();
    }
  }
  released.add(*group.agent, cluster.launch.tick());
  group.published = PublishedClock(released);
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
  const auto gather = [&](const SharedOperand& operand, uint8_t* rows) {
    read_operand(operand, rows, first.site);
    watch_operand(operand, read);
  };
  gather({first.a, self.warp() % kWarpgroupWarps * 16, 16}, a);
  gather({first.b, 0, first.n}, b);

  const auto for_each_pair = [&](auto visit) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      float* d = lanes[lane]->d;
      for (int col = lane % 4 * 2; col < first.n; col += 8, d += 4) {
        visit(d, &sums[lane / 4][col]);
        visit(d + 2, &sums[lane / 4 + 8][col]);
      }
    }
  };
  constexpr float kZeros[2] = {};
  for_each_pair([&](const float* d, float* pair) {
    std::memcpy(pair, first.accumulate ? d : kZeros, 2 * sizeof(float));
  });
  multiply_accumulate(rule_of(reference::Instruction::wgmma), {first.a_type, a, 16, kK, kK},
                      {first.b_type, b, first.n, kK, kK}, &sums[0][0], kMaxN);
  for_each_pair([](float* d, const float* pair) { std::memcpy(d, pair, 2 * sizeof(float)); });
}

}  // namespace

void read_operand(const SharedOperand& operand, uint8_t* rows, Site site) {
  for_each_piece(operand, site, [&](Shared address, int row, int k) {
    const std::byte* const piece = shared_bytes(address, 16, 16, site);
    if (!operand.is_transposed) {
      std::memcpy(rows + row * kK + k, piece, 16);
      return;
    }
    for (int i = 0; i < 8; ++i) std::memcpy(rows + (row + i) * kK + 2 * k, piece + 2 * i, 2);
  });
}

void check_wgmma_may_start(Site site) {
  if (Machine::current().config().architecture != 90)
    fault(Fault::Kind::bad_instruction, "illegal instruction: wgmma needs sm_90a", site);
  if (!Cluster::current().thread().has_fenced_wgmma && Cluster::current().launch.detects_races)
    fault(Fault::Kind::race, "race: no wgmma.fence precedes this wgmma", site);
}

void start_wgmma_reads(const std::array<SharedOperand, 2>& operands, Site site) {
  Cluster& cluster = Cluster::current();
  const Thread& self = cluster.thread();
  Warpgroup& group = own_warpgroup();
  group.in_flight[self.warp() % kWarpgroupWarps].push_back(
      {operands, self.issue(), access_by(self, Use::read, site)});
  cluster.wake(group.waiting);
}

void wait_for_wgmma_reads(uint64_t count, Site site) {
  Cluster& cluster = Cluster::current();
  Warpgroup& group = own_warpgroup();
  const auto has_issued = [&](const std::list<WgmmaReads>& of_warp) {
    return group.completed + of_warp.size() >= count;
  };
  while (!std::ranges::all_of(group.in_flight, has_issued))
    cluster.wait(group.waiting, "the wgmma of the other warps in its warpgroup", site);
  if (group.completed < count) complete(group, count);
  group.published.acquire_into(cluster.thread().clock);
}

void wgmma_fence() { Cluster::current().thread().has_fenced_wgmma = true; }

void wgmma(const Wgmma& instruction) {
  check_wgmma_may_start(instruction.site);
  Thread& self = Cluster::current().thread();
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
