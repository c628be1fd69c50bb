// The accesses to memory that a later one could still race with.
#pragma once

#include <array>
#include <unordered_map>
#include <utility>

#include "fp8check/emulator/instructions.h"
#include "order.h"

namespace fp8check::emulator {

/// No access is wider, and each is aligned to its size, so it lies in one cell.
inline constexpr size_t kCellBytes = 16;

/// The bytes of its cell that an access covers.
constexpr uint16_t mask_of(uintptr_t address, size_t bytes) {
  return static_cast<uint16_t>(((1U << bytes) - 1) << address % kCellBytes);
}

struct Access {
  Use use;
  uint8_t rank;
  uint16_t thread;
  Stamp stamp;
  Site site;

  [[nodiscard]] uint32_t block() const { return stamp.cluster + rank; }
};

/// The heads of a cell's lists in a History.
struct Cell {
  uint32_t writes = 0;
  uint32_t reads = 0;
  uint32_t atomics = 0;
  /// Bytes with a read that nothing can come after, so that further reads tell nothing new.
  uint16_t read_for_good = 0;
};

/// For each byte: its last write, and every read and atomic since.
class History {
 public:
  struct Entry {
    Access access;
    uint16_t mask;
    uint32_t next;
  };

  /// Calls `visit` with each entry of a list that has bytes in `mask`.
  template <class Visit>
  void for_each(uint32_t list, uint16_t mask, Visit visit) {
    for (; list != 0; list = entries_[list].next) {
      if ((entries_[list].mask & mask) != 0) visit(entries_[list]);
    }
  }

  /// The same, newest first, until `test` is true of one.
  template <class Test>
  bool any_of(uint32_t list, uint16_t mask, Test test) {
    for (; list != 0; list = entries_[list].next) {
      if ((entries_[list].mask & mask) != 0 && test(entries_[list])) return true;
    }
    return false;
  }

  /// The write that has exactly these bytes, if none has only some of them. No two share a byte.
  Entry* sole_write(uint32_t list, uint16_t mask) {
    while (list != 0 && (entries_[list].mask & mask) == 0) list = entries_[list].next;
    return list != 0 && entries_[list].mask == mask ? &entries_[list] : nullptr;
  }

  void add(uint32_t& list, uint16_t mask, const Access& access) {
    Entry& head = entries_[list];
    if (list != 0 && stands_for(head.access, access)) {
      head.mask |= mask;
      return;
    }
    if (free_ == 0) {
      free_ = static_cast<uint32_t>(entries_.size());
      entries_.emplace_back();
    }
    const uint32_t index = free_;
    free_ = entries_[index].next;
    entries_[index] = {access, mask, list};
    list = index;
  }

  /// Takes these bytes out of each entry of a list.
  void forget(uint32_t& list, uint16_t mask) {
    trim(list, [&](const Entry& /*entry*/) { return mask; });
  }

  /// When another cluster comes to read, keeps one earlier read of each byte. A write races with
  /// that as it would with the rest, unless flags order it, and an input would else grow a list as
  /// long as the grid. Returns those bytes.
  uint16_t thin_out(uint32_t& reads, uint32_t cluster) {
    if (reads == 0 || entries_[reads].access.stamp.cluster == cluster) return 0;
    uint16_t kept = 0;
    trim(reads, [&](const Entry& entry) {
      if (entry.access.stamp.cluster == cluster) return uint16_t{0};
      return std::exchange(kept, static_cast<uint16_t>(kept | entry.mask));
    });
    return kept;
  }

 private:
  template <class BytesToDrop>
  void trim(uint32_t& list, BytesToDrop bytes_to_drop) {
    for (uint32_t* link = &list; *link != 0;) {
      const uint32_t index = *link;
      Entry& entry = entries_[index];
      entry.mask &= ~bytes_to_drop(entry);
      if (entry.mask != 0) {
        link = &entry.next;
        continue;
      }
      *link = entry.next;
      entry.next = free_;
      free_ = index;
    }
  }

  /// Any write races with a read that lasts the launch, so one entry serves all of those.
  static bool stands_for(const Access& kept, const Access& next) {
    // The instructions of an unrolled loop have one place in the source.
    const bool is_unrolled = next.site.kind == Site::Kind::ptx &&
                             kept.site.file == next.site.file && *next.site.file != 0;
    if (kept.use != next.use || (kept.site.line != next.site.line && !is_unrolled)) return false;
    if (next.stamp.time == kNever) return next.use == Use::constant_read;
    return kept.stamp.time == next.stamp.time && kept.stamp.agent == next.stamp.agent &&
           kept.stamp.cluster == next.stamp.cluster;
  }

  std::vector<Entry> entries_{1};  ///< Index 0 ends a list.
  uint32_t free_ = 0;
};

/// The cells of global memory, made a page at a time.
class GlobalCells {
 public:
  Cell& at(uintptr_t address) {
    if (const uintptr_t number = address / kPageBytes; number != last_number_) {
      last_number_ = number;
      last_page_ = &pages_[number];
    }
    return (*last_page_)[address % kPageBytes / kCellBytes];
  }

 private:
  static constexpr size_t kPageBytes = 1024;
  using Page = std::array<Cell, kPageBytes / kCellBytes>;

  std::unordered_map<uintptr_t, Page> pages_;
  uintptr_t last_number_ = std::numeric_limits<uintptr_t>::max();
  Page* last_page_ = nullptr;
};

}  // namespace fp8check::emulator
