// Shuffles, votes and reductions among the lanes of a warp.
#include "ptx/instructions/atomics.h"

namespace fp8check::emulator::ptx {
namespace {

/// Lanes may come to these from different instructions, if they are of one kind.
enum Exchange : int { kShuffle = -10, kVote = -20, kMatch = -30, kReduce = -40, kElect = -50 };

struct Gathered {
  std::array<Word, kWarpSize> values;
  uint32_t members;  ///< Less those that have exited.
};

/// Each lane puts in a value, and the last to come works out `result(all, lane)` for each.
template <class Result>
Word exchange(int kind, Word members, Word value, Word argument, Site site, Result result) {
  struct Lane {
    Word value;
    Word argument;
  } mine{value, argument};
  collective(members, kind, mine, site, [&](const auto& lanes) {
    Gathered all{{}, 0};
    for (int lane = 0; lane < kWarpSize; ++lane) {
      // PTX leaves the value of an absent lane undefined.
      all.values[lane] = lanes[lane] != nullptr ? lanes[lane]->value : kAllLanes;
      if (lanes[lane] != nullptr) all.members |= 1U << lane;
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      if (lanes[lane] != nullptr) lanes[lane]->value = result(all, lane, lanes[lane]->argument);
    }
  });
  return mine.value;
}

uint32_t lanes_with(const Gathered& all, Word value) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    lanes |= (all.values[lane] == value ? 1U : 0) << lane;
  return lanes & all.members;
}

void shuffle_lanes(Decoder& in) {
  enum Mode : int { kUp, kDown, kButterfly, kIndexed };
  in.require("sync");
  in.require("b32");
  const int mode = in.choose({"up", "down", "bfly", "idx"});
  const std::array<Slot, 2> targets = in.target_pair();
  const std::array from{in.source(kU32), in.source(kU32), in.source(kU32), in.source(kU32)};
  in.emit([=, site = in.site()](Word* r, State&) {
    const auto [value, distance, limits, members] = from;
    const int lane = Cluster::current().thread().lane();
    const auto b = static_cast<int>(r[distance] % kWarpSize);
    const auto segment = static_cast<int>((r[limits] >> 8) % kWarpSize);
    const int limit = (lane & segment) | (static_cast<int>(r[limits] % kWarpSize) & ~segment);
    const int source = mode == kUp          ? lane - b
                       : mode == kDown      ? lane + b
                       : mode == kButterfly ? lane ^ b
                                            : (lane & segment) | (b & ~segment);
    const bool is_inside = mode == kUp ? source >= limit : source <= limit;
    r[targets[0]] =
        exchange(kShuffle + mode, r[members], r[value] & kU32.mask(), is_inside ? source : lane,
                 site, [](const Gathered& all, int, Word wanted) { return all.values[wanted]; });
    r[targets[1]] = is_inside ? 1 : 0;
  });
}

void vote(Decoder& in) {
  in.require("sync");
  in.type();
  const int mode = in.choose({"ballot", "all", "any", "uni"});
  const Slot d = in.target();
  const Predicate flag = in.predicate();
  in.emit([=, members = in.source(kU32), site = in.site()](Word* r, State&) {
    r[d] = exchange(kVote + mode, r[members], flag.in(r) ? 1 : 0, 0, site,
                    [&](const Gathered& all, int, Word) {
                      const uint32_t ayes = lanes_with(all, 1);
                      return std::array<Word, 4>{ayes, ayes == all.members, ayes != 0,
                                                 ayes == 0 || ayes == all.members}[mode];
                    });
  });
}

void match(Decoder& in) {
  in.require("sync");
  const bool needs_all = in.choose({"any", "all"}) == 1;
  const DataType t = in.type(is_one_integer);
  const std::array<Slot, 2> targets = in.target_pair();
  const Slot a = in.source(t);
  in.emit([=, members = in.source(kU32), site = in.site()](Word* r, State&) {
    const Word alike = exchange(kMatch + (needs_all ? 1 : 0), r[members], r[a] & t.mask(), 0, site,
                                [&](const Gathered& all, int lane, Word) {
                                  const uint32_t lanes = lanes_with(all, all.values[lane]);
                                  return needs_all && lanes != all.members ? 0 : lanes;
                                });
    r[targets[0]] = alike;
    r[targets[1]] = alike != 0 ? 1 : 0;
  });
}

void reduce_lanes(Decoder& in) {
  in.require("sync");
  const Combination combination(in, in.type(is_word));
  const Slot d = in.target();
  const Slot a = in.source(kU32);
  in.emit([=, members = in.source(kU32), site = in.site()](Word* r, State&) {
    std::optional<Word> total;
    r[d] = exchange(kReduce, r[members], r[a] & kU32.mask(), 0, site,
                    [&](const Gathered& all, int first, Word) {
                      if (total) return *total;
                      total = all.values[first];
                      for (int lane = first + 1; lane < kWarpSize; ++lane) {
                        if ((all.members >> lane & 1) != 0)
                          total =
                              combination.of_integers(*total, all.values[lane], 0) & kU32.mask();
                      }
                      return *total;
                    });
  });
}

void elect(Decoder& in) {
  in.require("sync");
  const std::array<Slot, 2> targets = in.target_pair();
  in.emit([=, members = in.source(kU32), site = in.site()](Word* r, State&) {
    const Word leader =
        exchange(kElect, r[members], 0, 0, site,
                 [](const Gathered& all, int, Word) { return std::countr_zero(all.members); });
    r[targets[0]] = leader;
    r[targets[1]] = static_cast<int>(leader) == Cluster::current().thread().lane() ? 1 : 0;
  });
}

/// The lanes that can come here without this one going on.
void active_mask(Decoder& in) {
  in.require("b32");
  in.emit([d = in.target()](const Step* step, Word* r, State& state) {
    const Thread& self = Cluster::current().thread();
    auto& gatherings = state.run.gatherings;
    const std::pair<const Warp*, const void*> key{&self.block->warps[self.warp()], step};
    std::shared_ptr<uint32_t>& open = gatherings[key];
    if (!open) open = std::make_shared<uint32_t>();
    const std::shared_ptr<uint32_t> lanes = open;
    *lanes |= 1U << self.lane();
    Cluster::current().yield();
    if (const auto found = gatherings.find(key);
        found != gatherings.end() && found->second == lanes)
      gatherings.erase(found);
    r[d] = *lanes;
    return step + 1;
  });
}

}  // namespace

Opcodes lane_opcodes() {
  return {{"activemask", active_mask}, {"elect", elect},        {"match", match},
          {"redux", reduce_lanes},     {"shfl", shuffle_lanes}, {"vote", vote}};
}

}  // namespace fp8check::emulator::ptx
