#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fp8check::harness {

enum class Verdict : uint8_t {
  exact,    ///< Every bit equals the reference; any NaN equals any NaN.
  wrong,    ///< Other bits than declared, outside the bound, a touched guard, a crash or a hang.
  bounded,  ///< No known Arithmetic fits, but every element is inside the proven bound.
  refused,  ///< The kernel declined the case and wrote nothing.
};

inline constexpr std::array kVerdicts{Verdict::exact, Verdict::wrong, Verdict::bounded,
                                      Verdict::refused};

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"exact", "wrong", "bounded", "refused"};
  return kNames.at(static_cast<size_t>(verdict));
}

/// Where the wrong elements of a tensor lie. `Mismatches::map` draws one.
struct ErrorMap {
  static constexpr int kMaxCells = 64;  ///< Along each side.

  std::string tensor;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t cell_rows = 1;
  int64_t cell_cols = 1;
  /// A digit for each cell: 0 if none of it is wrong, 9 if all, and otherwise eighths, rounded up.
  std::vector<std::string> cells = {};
  /// The kernel's tile. If left at zero, a campaign takes it from the path "tile: 128x64".
  int64_t tile_rows = 0;
  int64_t tile_cols = 0;
};

struct Judgement {
  Verdict verdict = Verdict::exact;
  std::string arithmetic = {};      ///< Of a GEMM: the one that it was held to, or that was found.
  std::string detail = {};          ///< Lines for a person to read; empty if exact.
  std::vector<ErrorMap> maps = {};  ///< One for each wrong tensor.
  std::string diagnosis = {};       ///< One line on what the failure's pattern suggests.
};

}  // namespace fp8check::harness
