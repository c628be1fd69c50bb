// ldmatrix, stmatrix, mma and wgmma. In their layouts, lane 4g + t has the t-th share of row g.
#include <fmt/core.h>

#include "ptx/instructions/opcodes.h"
#include "ptx/numbers/tensor_core.h"
#include "warp.h"
#include "wgmma.h"

namespace fp8check::emulator::ptx {
namespace {

/// Each lane's file of registers.
using Files = std::array<Word*, kWarpSize>;
using Tile = std::array<OperandRow, kTileRows>;
using Sums = std::array<SumRow, kTileRows>;

/// Above an accumulator's 32 bits stands the number of the wgmma that wrote it.
constexpr int kMarkShift = 32;
constexpr size_t kMaxInFlight = 1 << 16;

int take_matrix_count(Decoder& in) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) in.require(modifier);
  return 1 << in.choose({"x1", "x2", "x4"});
}

void load_matrices(Decoder& in) {
  const int count = take_matrix_count(in);
  const std::vector<Slot> targets = in.targets(count);
  in.emit([=, is_transposed = in.take("trans"), row = in.address(in.space()), site = in.site()](
              Word* r, State& state) {
    const Registers loaded = ldmatrix(row.locate(r, state).at, count, is_transposed, site);
    for (int i = 0; i < count; ++i) r[targets[i]] = loaded[i];
  });
}

void store_matrices(Decoder& in) {
  const int count = take_matrix_count(in);
  const Address row = in.address(in.space());
  in.emit([=, is_transposed = in.take("trans"), sources = in.sources(kU32, count),
           site = in.site()](Word* r, State& state) {
    Registers stored{};
    for (int i = 0; i < count; ++i) stored[i] = r[sources[i]];
    stmatrix(row.locate(r, state).at, stored, count, is_transposed, site);
  });
}

void transpose_matrix(Decoder& in) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "trans", "b16"}) in.require(modifier);
  const Slot d = in.target();
  in.emit([=, a = in.source(kU32), site = in.site()](Word* r, State&) {
    const std::array<uint32_t, kWarpSize> all = warp_gather(kAllLanes, r[a], site);
    const int lane = Cluster::current().thread().lane();
    const auto half = [&](int i) {
      return all[(lane % 4 * 2 + i) * 4 + lane / 8] >> lane / 4 % 2 * 16 & 0xFFFF;
    };
    r[d] = half(1) << 16 | half(0);
  });
}

/// Takes a modifier such as m16n8k32, and returns N and the bytes of K.
std::pair<int, int> take_shape(Decoder& in, int m, DataType operand) {
  for (int n = 8; n <= kMaxTileCols; n += 8) {
    for (const int bytes : {32, 16}) {
      if (in.take(fmt::format("m{}n{}k{}", m, n, bytes / operand.bytes()))) return {n, bytes};
    }
  }
  throw Unmodelled{};
}

TensorForm take_form(Decoder& in) {
  const TensorForm form{in.type(), in.type(), in.type(), in.take("satfinite")};
  require(form.is_modelled());
  return form;
}

Tile gather_a(const Files& files, std::span<const Slot> slots) {
  Tile a{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (size_t i = 0; i < slots.size(); ++i)
      a[lane / 4 + i % 2 * 8][lane % 4 + i / 2 * 4] = files[lane][slots[i]];
  }
  return a;
}

/// Calls `visit(register, pair)` with the one or two registers that hold each pair of sums.
template <class Visit>
void for_each_pair(const Files& files, std::span<const Slot> slots, DataType type, Sums& sums,
                   Visit visit) {
  const size_t step = type.bits / 16;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    for (size_t i = 0; i < slots.size() / step; ++i)
      visit(files[lane][slots[i * step]], files[lane][slots[i * step + step - 1]],
            &sums[lane / 4 + i % 2 * 8][i / 2 * 8 + lane % 4 * 2]);
  }
}

void gather_sums(const Files& files, std::span<const Slot> slots, DataType type, Sums& sums) {
  for_each_pair(files, slots, type, sums, [&](Word first, Word second, uint32_t* pair) {
    pair[0] = first & type.mask();
    pair[1] = second >> (32 - type.bits) & type.mask();
  });
}

void scatter_sums(const Files& files, std::span<const Slot> slots, DataType type, Sums& sums,
                  Word mark) {
  for_each_pair(files, slots, type, sums, [&](Word& first, Word& second, const uint32_t* pair) {
    second = mark | pair[1];
    first = mark | (type.bits == 16 ? pair[1] << 16 | pair[0] : pair[0]);
  });
}

void multiply_in_warp(Decoder& in) {
  for (const char* modifier : {"sync", "aligned", "row", "col"}) in.require(modifier);
  const TensorForm form = take_form(in);
  const auto [n, bytes] = take_shape(in, kTileRows, form.a);
  require(in.type() == form.sum && n == 8 && (bytes == 32 || form.a.bits > 8 || !form.a.is_real()));
  const std::vector<Slot> d = in.targets(form.sum.bits / 8);
  const std::vector<Slot> a = in.sources(kU32, bytes / 8);
  const std::vector<Slot> b = in.sources(kU32, bytes / 16);
  in.emit([=, c = in.sources(kU32, d.size()), site = in.site()](Word* r, State&) {
    warp_collective(*r, site, [&](const Files& files) {
      std::array<OperandRow, 8> right{};
      for (int lane = 0; lane < kWarpSize; ++lane) {
        for (size_t i = 0; i < b.size(); ++i) right[lane / 4][lane % 4 + 4 * i] = files[lane][b[i]];
      }
      Sums sums;
      gather_sums(files, c, form.sum, sums);
      const Machine& machine = Machine::current();
      multiply_tile(form, machine.mma_rule(), machine.config().architecture, gather_a(files, a),
                    right, sums);
      scatter_sums(files, d, form.sum, sums, 0);
    });
  });
}

struct WarpgroupMultiply {
  TensorForm form;
  int n = 0;
  std::vector<Slot> d;
  std::vector<Slot> a;  ///< Its descriptor, or its four registers.
  Slot b = 0;
  Predicate accumulates = {};
  std::array<uint32_t, 2> negations = {};
  std::array<bool, 2> is_transposed = {};
  Site site;

  explicit WarpgroupMultiply(Decoder& in) : form(take_form(in)), site(in.site()) {
    int bytes = 0;
    std::tie(n, bytes) = take_shape(in, kWarpgroupWarps * kTileRows, form.a);
    d = in.targets(n * form.sum.bits / 64);
    a = in.sources(kU64);
    require(bytes == 32 && (a.size() == 1 || a.size() == 4));
    b = in.source(kU64);
    accumulates = in.predicate();
    if (!form.a.is_real()) return;
    const auto signs = static_cast<uint32_t>(kU32.mask() / form.a.mask() * form.a.sign_bit());
    for (uint32_t& negation : negations) negation = in.immediate() == 1 ? 0 : signs;
    for (int side = a.size() == 1 ? 0 : 1; side < 2 && form.a.bits == 16; ++side)
      is_transposed[side] = in.immediate() != 0;
  }

  /// Its sums are ready at once. Only the marks on them, and its reads, last until the wait.
  void perform(const Files& files, Word mark) const {
    const Word* const r = files[0];
    const int first_row = Cluster::current().thread().warp() % kWarpgroupWarps * kTileRows;
    const std::array operands{a.size() == 1
                                  ? SharedOperand{r[a[0]], first_row, kTileRows, is_transposed[0]}
                                  : SharedOperand{},
                              SharedOperand{r[b], 0, n, is_transposed[1]}};
    Tile left = a.size() == 1 ? Tile{} : gather_a(files, a);
    std::array<OperandRow, kMaxTileCols> all_rows;
    const std::array<std::span<OperandRow>, 2> sides{left, std::span(all_rows).first(n)};
    for (const int side : {0, 1}) {
      read_operand(operands[side], reinterpret_cast<uint8_t*>(sides[side].data()), site);
      if (negations[side] == 0) continue;
      for (OperandRow& row : sides[side]) {
        for (uint32_t& word : row) word ^= negations[side];
      }
    }
    Sums sums;
    if (accumulates.in(r)) {
      gather_sums(files, d, form.sum, sums);
    } else {
      for (SumRow& row : sums) std::fill_n(row.begin(), n, 0);
    }
    multiply_tile(form, rule_of(reference::Instruction::wgmma), 90, left, sides[1], sums);
    scatter_sums(files, d, form.sum, sums, mark);
    start_wgmma_reads(operands, site);
  }
};

void multiply_in_warpgroup(Decoder& in) {
  in.emit([multiply = WarpgroupMultiply(in)](Word* r, State& state) {
    check_wgmma_may_start(multiply.site);
    Multiplies& own = state.multiplies;
    if (own.in_flight.size() == kMaxInFlight)
      fault(Fault::Kind::race, "race: nothing waits for this wgmma", multiply.site);
    own.in_flight.push_back(multiply.site);
    warp_collective(*r, multiply.site, [&](const Files& files) {
      multiply.perform(files, Word{own.issued()} << kMarkShift);
    });
  });
}

void wait_for_groups(Decoder& in) {
  in.emit([pending = in.immediate(), site = in.site()](Word* r, State& state) {
    Multiplies& own = state.multiplies;
    warp_collective(*r, site, [](const Files&) {});
    if (own.group_ends.size() <= pending) return;
    const auto due = own.group_ends.end() - static_cast<int>(pending);
    const uint32_t count = due[-1];
    own.group_ends.erase(own.group_ends.begin(), due);
    wait_for_wgmma_reads(count, site);
    own.in_flight.erase(own.in_flight.begin(), own.in_flight.begin() + (count - own.completed));
    own.completed = count;
  });
}

void any_wgmma(Decoder& in) {
  in.require("sync");
  in.require("aligned");
  if (in.take("fence")) return in.emit([](Word*, State&) { wgmma_fence(); });
  if (in.take("commit_group"))
    return in.emit([](Word*, State& state) {
      state.multiplies.group_ends.push_back(state.multiplies.issued());
    });
  (in.choose({"wait_group", "mma_async"}) == 0 ? wait_for_groups : multiply_in_warpgroup)(in);
}

}  // namespace

void check_accumulator(Decoder& in, Slot slot) {
  in.emit([slot, site = in.site()](const Word* r, State& state) {
    const Multiplies& own = state.multiplies;
    const Word mark = r[slot] >> kMarkShift;
    // Triton promotes a sum before it commits the wgmma, and counts on ptxas to put a wait there.
    if (mark <= own.completed || own.group_ends.empty() || mark > own.group_ends.back()) return;
    if (!Cluster::current().launch.detects_races) return;
    fault(
        Fault::Kind::race,
        fmt::format("race: this reads an accumulator of the wgmma at {}, which is still in flight",
                    describe(own.in_flight[mark - own.completed - 1])),
        site);
  });
}

Opcodes matrix_opcodes() {
  return {{"ldmatrix", load_matrices},     {"mma", multiply_in_warp},
          {"movmatrix", transpose_matrix}, {"setmaxnreg", ignore},
          {"stmatrix", store_matrices},    {"wgmma", any_wgmma}};
}

}  // namespace fp8check::emulator::ptx
