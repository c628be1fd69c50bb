// Barriers, mbarriers and fences.
#include "barriers.h"
#include "ptx/instructions/locations.h"
#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

// Lanes may come to these from different instructions.
constexpr int kAnyWarpBarrier = -1;
constexpr int kAnyBlockBarrier = -2;

void barrier_of_cluster(Decoder& in) {
  in.take("aligned");
  const Site site = in.site();
  if (in.choose({"arrive", "wait"}) == 1) {
    in.take("acquire");
    return in.emit([site](Word*, State&) { cluster_wait(site); });
  }
  in.emit([site, releases = in.take_any({"release", "relaxed"}) != 1](Word*, State&) {
    cluster_arrive(releases, site);
  });
}

void barrier_of_block(Decoder& in) {
  enum class Kind : uint8_t { sync, arrive, count, all, any };
  in.take("cta");
  const bool is_aligned = in.take("aligned") || in.opcode() == "bar";
  const bool reduces = in.take("red");
  const auto kind = static_cast<Kind>(reduces ? 2 + in.choose({"popc", "and", "or"})
                                              : in.choose({"sync", "arrive"}));
  if (reduces) in.type();
  const Slot d = reduces ? in.target() : Builder::kSink;
  const Slot id = in.source(kU32);
  const Slot threads =
      in.operands_left() > (reduces ? 1 : 0) ? in.source(kU32) : in.builder.constant(0);
  const Predicate vote = reduces ? in.predicate() : Predicate{Builder::kSink, false};
  const int identity = is_aligned ? in.identity() : kAnyBlockBarrier - static_cast<int>(kind);
  in.emit([=, site = in.site()](Word* r, State&) {
    BarrierArrival arrival{static_cast<uint32_t>(r[id]), static_cast<uint32_t>(r[threads]),
                           identity, kind != Kind::arrive, vote.in(r)};
    block_barrier(arrival, site);
    r[d] = kind == Kind::count ? arrival.votes
           : (kind == Kind::all ? arrival.votes == arrival.voters : arrival.votes > 0) ? 1
                                                                                       : 0;
  });
}

void any_barrier(Decoder& in) {
  if (in.take("cluster")) return barrier_of_cluster(in);
  if (!in.take("warp")) return barrier_of_block(in);
  in.require("sync");
  in.emit([members = in.source(kU32), site = in.site()](Word* r, State&) {
    warp_barrier(r[members], kAnyWarpBarrier, site);
  });
}

void arrive(Decoder& in, StateSpace space, bool drops, bool releases) {
  const bool expects_bytes = in.take("expect_tx");
  in.take("noComplete");
  const Slot token = in.peek().kind == Operand::Kind::address ? Builder::kSink : in.target();
  const Address address = in.address(space);
  const Slot amount = in.operands_left() > 0 ? in.source(kU32) : in.builder.constant(1);
  in.emit([=, site = in.site()](Word* r, State& state) {
    const auto value = static_cast<int32_t>(r[amount]);
    r[token] = mbarrier_arrive(
        address.shared(r, state, site),
        {expects_bytes ? 1 : value, expects_bytes ? value : 0, releases, drops}, site);
  });
}

/// A thread may look once and go on. One that looks again is parked, as it would only spin.
void try_wait(Decoder& in, StateSpace space) {
  in.take("parity");
  const Slot d = in.target();
  const Address address = in.address(space);
  const Slot phase = in.source(kU64);
  if (in.operands_left() > 0) in.operand();
  in.emit([=, site = in.site()](Word* r, State& state) {
    const Shared barrier = address.shared(r, state, site);
    const uint32_t parity = r[phase] % 2;
    bool is_done = mbarrier_test(barrier, parity, site);
    if (!is_done && ++state.failed_waits > 1) {
      Cluster::current().poll(use_mbarrier(barrier, site).waiting, "an mbarrier", site);
      is_done = mbarrier_test(barrier, parity, site);
    }
    if (is_done) state.failed_waits = 0;
    r[d] = is_done ? 1 : 0;
  });
}

void any_mbarrier(Decoder& in) {
  const StateSpace space = in.space();
  const std::optional<Ordering> ordering = take_ordering(in);
  in.require("b64");
  if (const int drops = in.take_any({"arrive", "arrive_drop"}); drops >= 0)
    return arrive(in, space, drops == 1, !ordering || ordering->releases);
  if (in.take_any({"try_wait", "test_wait"}) >= 0) return try_wait(in, space);

  const int kind = in.choose({"inval", "init", "expect_tx", "complete_tx"});
  const Address address = in.address(space);
  in.emit([=, amount = kind > 0 ? in.source(kU32) : Builder::kSink, site = in.site()](
              Word* r, State& state) {
    const Shared barrier = address.shared(r, state, site);
    const auto value = static_cast<int32_t>(r[amount]);
    if (kind == 0) return mbarrier_invalidate(barrier, site);
    if (kind == 1) return mbarrier_init(barrier, value, site);
    use_mbarrier(barrier, site);
    mbarrier_complete_bytes(barrier, kind == 2 ? -int64_t{value} : value, site);
  });
}

void any_fence(Decoder& in) {
  if (in.take("proxy")) {
    const bool is_for_shared = in.take("async") && !in.take("global");
    if (is_for_shared) in.emit([](Word*, State&) { fence_async_proxy(); });
    if (in.take("tensormap::generic") && in.take("acquire")) {
      in.emit([map = in.address({})](Word* r, State& state) {
        state.run.unacquired_maps.erase(map.locate(r, state).at);
      });
    }
  } else if (in.take("mbarrier_init")) {
    in.emit([](Word*, State&) { fence_mbarrier_init(); });
  } else {
    in.emit([](Word*, State&) {
      fence();
      fence_mbarrier_init();
    });
  }
  ignore(in);
}

void order_grids(Decoder& in) {
  if (in.choose({"wait", "launch_dependents"}) == 0)
    in.emit([](Word*, State&) { wait_for_earlier_grid(); });
}

}  // namespace

Opcodes barrier_opcodes() {
  return {{"bar", any_barrier},       {"barrier", any_barrier},
          {"fence", any_fence},       {"griddepcontrol", order_grids},
          {"mbarrier", any_mbarrier}, {"membar", any_fence},
          {"nanosleep", ignore}};
}

}  // namespace fp8check::emulator::ptx
