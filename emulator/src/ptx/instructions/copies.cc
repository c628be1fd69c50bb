// cp.async, the copy engine, and tensor maps.
#include <cstring>

#include "barriers.h"
#include "ptx/instructions/atomics.h"
#include "ptx/instructions/locations.h"
#include "tma.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMapAlignment = 64;

void copy_by_thread(Decoder& in) {
  const bool has_policy = take_cache_hints(in);
  const Address target = in.address(in.space());
  const Address source = in.address(in.space());
  const Word bytes = in.immediate();
  require(bytes == 4 || bytes == 8 || bytes == 16);
  const bool is_cut = in.operands_left() > (has_policy ? 1 : 0);
  const bool may_be_ignored = is_cut && in.peek().is_predicate;
  const Slot cut = is_cut ? in.source(kU32) : in.builder.constant(bytes);
  if (has_policy) in.operand();
  in.emit([=, site = in.site()](Word* r, State& state) {
    const Word source_bytes = !may_be_ignored ? r[cut] : r[cut] != 0 ? 0 : bytes;
    cp_async(target.shared(r, state, site), source.locate(r, state).pointer(),
             static_cast<int>(bytes), static_cast<int>(source_bytes), site);
  });
}

void arrive_after_copies(Decoder& in) {
  in.require("arrive");
  in.require("b64");
  in.emit([adds_one = !in.take("noinc"), address = in.address(in.space()), site = in.site()](
              Word* r, State& state) {
    const Shared barrier = address.shared(r, state, site);
    if (adds_one) ++use_mbarrier(barrier, site).pending;
    mbarrier_arrive_after_cp_async(barrier, site);
  });
}

TiledMap read_map(Location location, State& state, Site site) {
  if (location.space == Space::local || location.at % kMapAlignment != 0)
    fault(Fault::Kind::misaligned,
          "misaligned address: a tensor map must be at a multiple of 64, and not in local memory",
          site);
  std::array<std::byte, sizeof(TiledMap)> bytes;
  for (size_t at = 0; at < bytes.size(); at += kCellBytes)
    std::memcpy(&bytes[at],
                reach({location.space, location.at + at}, kCellBytes, Use::read, state, site),
                kCellBytes);
  return std::bit_cast<TiledMap>(bytes);
}

/// The global side of a bulk copy: a box of a tensor, or a run of bytes.
struct GlobalSide {
  Address address;
  std::vector<Slot> corner = {};
  Slot bytes = 0;

  GlobalSide(Decoder& in, int rank) : address(in.address_for(in.peek(), {})) {
    const Operand& operand = in.operand();
    require(operand.parts.size() == (rank > 0 ? 2 : 1));
    if (rank > 0) corner = in.sources_for(operand.parts[1], kU32, rank);
  }

  struct Resolved {
    std::vector<Chunk> chunks;
    TiledMap map = {};
  };
  Resolved resolve(Shared shared, const Word* r, State& state, Site site) const {
    const Location location = address.locate(r, state);
    if (corner.empty()) return {chunks_of_run(location.pointer(), shared, r[bytes], site)};
    const TiledMap map = read_map(location, state, site);
    if (const auto& maps = state.run.unacquired_maps; maps.contains(location.at)) {
      fault(Fault::Kind::race,
            "race: no proxy fence acquires this tensor map after its write at " +
                describe(maps.at(location.at)),
            site);
    }
    if (map.rank != corner.size())
      fault(Fault::Kind::bad_instruction, "its tensor map has another rank, or is none", site);
    BoxCorner at{};
    std::ranges::transform(corner, at.begin(),
                           [&](Slot slot) { return static_cast<int32_t>(r[slot]); });
    return {chunks_of_box(map, at, shared, site), map};
  }
};

void load_in_bulk(Decoder& in, int rank, StateSpace space) {
  in.require("mbarrier::complete_tx::bytes");
  const Address target = in.address(space);
  GlobalSide source(in, rank);
  if (rank == 0) source.bytes = in.source(kU32);
  const Address barrier = in.address(space);
  const Slot ranks = in.take("multicast::cluster") ? in.source(kU32) : in.builder.constant(0);
  in.emit([=, site = in.site()](Word* r, State& state) {
    const auto [chunks, map] = source.resolve(target.shared(r, state, site), r, state, site);
    bulk_load(chunks, map.fills_with_nan != 0, barrier.shared(r, state, site), r[ranks], site);
  });
}

DataType type_of(const TiledMap& map) {
  constexpr std::array kNames{"u8",  "u16", "u32", "s32",  "u64", "s64",
                              "f16", "f32", "f64", "bf16", "f32"};
  return *type_named(kNames.at(static_cast<size_t>(map.element)));
}

void store_in_bulk(Decoder& in, int rank, StateSpace space, bool reduces) {
  in.require("bulk_group");
  std::optional<Combination> combination;
  if (reduces) combination = rank == 0 ? Combination(in) : Combination(in, kU32);
  GlobalSide target(in, rank);
  const Address source = in.address(space);
  if (rank == 0) target.bytes = in.source(kU32);
  in.emit([=, site = in.site()](Word* r, State& state) {
    GlobalSide::Resolved resolved = target.resolve(source.shared(r, state, site), r, state, site);
    if (!combination) return bulk_store(std::move(resolved.chunks), {}, site);
    const auto reduce = [flushes = resolved.map.element == TiledMap::Element::f32_ftz,
                         by = rank == 0 ? *combination : combination->of(type_of(resolved.map))](
                            std::byte* into, const std::byte* from, size_t bytes) {
      for (size_t at = 0; at < bytes; at += by.type().bytes()) {
        Word value = 0;
        std::memcpy(&value, from + at, by.type().bytes());
        by.apply(into + at, value, 0, flushes);
      }
    };
    bulk_store(std::move(resolved.chunks), reduce, site);
  });
}

void copy_between_blocks(Decoder& in, StateSpace to, StateSpace from) {
  in.require("mbarrier::complete_tx::bytes");
  const Address target = in.address(to);
  const Address source = in.address(from);
  const Slot bytes = in.source(kU32);
  in.emit([=, barrier = in.address(to), site = in.site()](Word* r, State& state) {
    copy_to_block(target.shared(r, state, site), source.shared(r, state, site), r[bytes],
                  barrier.shared(r, state, site), site);
  });
}

void copy_in_bulk(Decoder& in) {
  if (in.take("prefetch")) return ignore(in);
  if (in.take("commit_group")) return in.emit([](Word*, State&) { tma_store_commit(); });
  if (in.take("wait_group")) {
    return in.emit([for_writes = !in.take("read"), pending = static_cast<int>(in.immediate())](
                       Word*, State&) { bulk_store_wait(pending, for_writes); });
  }
  const bool reduces = in.take("reduce");
  const int rank = in.take("tensor") ? 1 + in.choose({"1d", "2d", "3d", "4d", "5d"}) : 0;
  in.take("tile");
  const bool has_policy = take_cache_hints(in);
  const StateSpace to = in.space();
  const StateSpace from = in.space();
  require(to.space == Space::global || (to.space == Space::shared && !reduces));
  if (to.space == Space::global) {
    store_in_bulk(in, rank, from, reduces);
  } else if (from.space == Space::global) {
    load_in_bulk(in, rank, to);
  } else {
    copy_between_blocks(in, to, from);
  }
  if (has_policy) in.operand();
}

void copy_asynchronously(Decoder& in) {
  in.require("async");
  if (in.take("bulk")) return copy_in_bulk(in);
  if (in.take("mbarrier")) return arrive_after_copies(in);
  if (in.take("commit_group")) return in.emit([](Word*, State&) { cp_async_commit(); });
  const int waits = in.take_any({"wait_group", "wait_all"});
  if (waits < 0) return copy_by_thread(in);
  in.emit([waits, pending = waits == 0 ? static_cast<int>(in.immediate()) : 0](Word*, State&) {
    if (waits == 1) cp_async_commit();
    cp_async_wait(pending);
  });
}

void replace_in_map(Decoder& in) {
  struct Field {
    std::string_view name;
    size_t offset;
    size_t bytes;
    size_t count = 1;
  };
  static constexpr std::array<Field, 10> kFields{
      {{"global_address", offsetof(TiledMap, address), 8},
       {"rank", offsetof(TiledMap, rank), 1},
       {"elemtype", offsetof(TiledMap, element), 1},
       {"interleave_layout", offsetof(TiledMap, interleave), 1},
       {"swizzle_mode", offsetof(TiledMap, swizzle), 1},
       {"fill_mode", offsetof(TiledMap, fills_with_nan), 1},
       {"global_dim", offsetof(TiledMap, sizes), 8, 5},
       {"global_stride", offsetof(TiledMap, strides), 8, 4},
       {"box_dim", offsetof(TiledMap, box), 4, 5},
       {"element_stride", offsetof(TiledMap, steps), 4, 5}}};
  in.require("tile");
  in.require("b1024");
  const DataType t = in.type(is_one_integer);
  const auto* const field =
      std::ranges::find_if(kFields, [&](const Field& each) { return in.take(each.name); });
  require(field != kFields.end());
  Address address = in.address(in.space());
  const Word index = field->count > 1 ? in.immediate() : 0;
  const Slot from = in.source(t);
  if (index >= field->count) return;  // CUTLASS sets five strides, of which a map has four.
  address.offset += field->offset + index * field->bytes;
  in.emit([=, site = in.site()](Word* r, State& state) {
    Word value = r[from] & t.mask();
    if (field->name == "rank") ++value;
    // PTX numbers three of the types otherwise than the driver.
    if (field->name == "elemtype" && value >= 8 && value <= 10) value = value == 8 ? 10 : value - 1;
    store_at(address.locate(r, state), &value, field->bytes, state, site);
  });
}

void publish_map(Decoder& in) {
  const Address target = in.address(in.space());
  const Address source = in.address(in.space());
  ignore(in);
  in.emit([=, identity = in.identity(), site = in.site()](Word* r, State& state) {
    warp_barrier(kAllLanes, identity, site);
    const Thread& self = Cluster::current().thread();
    if (self.lane() == std::countr_one(self.block->warps[self.warp()].absent)) {
      const auto bytes = std::bit_cast<std::array<std::byte, sizeof(TiledMap)>>(
          read_map(source.locate(r, state), state, site));
      for (size_t at = 0; at < bytes.size(); at += kCellBytes)
        store_global(target.locate(r, state).pointer() + at, &bytes[at], kCellBytes, site);
      state.run.unacquired_maps.insert_or_assign(target.locate(r, state).at, site);
    }
    warp_barrier(kAllLanes, identity, site);
  });
}

void change_map(Decoder& in) {
  (in.choose({"replace", "cp_fenceproxy"}) == 0 ? replace_in_map : publish_map)(in);
}

}  // namespace

Opcodes copy_opcodes() { return {{"cp", copy_asynchronously}, {"tensormap", change_map}}; }

}  // namespace fp8check::emulator::ptx
