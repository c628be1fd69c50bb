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

/// The check that a wrong case failed.
enum class Failure : uint8_t {
  none,
  wrong_bits,
  unsteady,  ///< Two runs gave different bits.
  guard,     ///< It wrote where it must not.
  race,
  unwritten_read,
  deadlock,
  divergence,
  barrier_misuse,
  misaligned,
  out_of_bounds,
  wrong_stream,
  graph_capture,
  launch,
  bad_instruction,
  hang,
  crash,
  warning,  ///< Under --strict.
};

constexpr std::string_view name_of(Failure failure) {
  switch (failure) {
    case Failure::none: return "";
    case Failure::wrong_bits: return "wrong bits";
    case Failure::unsteady: return "unsteady bits";
    case Failure::guard: return "guard";
    case Failure::race: return "race";
    case Failure::unwritten_read: return "unwritten read";
    case Failure::deadlock: return "deadlock";
    case Failure::divergence: return "divergence";
    case Failure::barrier_misuse: return "mbarrier misuse";
    case Failure::misaligned: return "alignment";
    case Failure::out_of_bounds: return "bounds";
    case Failure::wrong_stream: return "stream";
    case Failure::graph_capture: return "graph capture";
    case Failure::launch: return "launch";
    case Failure::bad_instruction: return "bad instruction";
    case Failure::hang: return "hang";
    case Failure::crash: return "crash";
    case Failure::warning: return "warning";
  }
  return "";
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
  /// The kernel's tile, or zero if it did not say.
  int64_t tile_rows = 0;
  int64_t tile_cols = 0;
};

/// A numerical habit that real libraries have, and that can hurt. The kernel still passes.
struct Warning {
  std::string habit;    ///< The same words for every case that shows it.
  std::string example;  ///< An input, and its effect.
};

struct Judgement {
  Verdict verdict = Verdict::exact;
  std::string arithmetic = {};      ///< Or the convention: the one that was declared or found.
  std::string detail = {};          ///< Lines for a person to read; empty if exact.
  std::vector<ErrorMap> maps = {};  ///< One for each wrong tensor.
  std::string diagnosis = {};       ///< One line on what the failure's pattern suggests.
  std::vector<Warning> warnings = {};
  /// Where a judge can tell faults apart: a label that two cases share if they fail alike.
  std::string fault = {};
  /// Set if the diagnosis may fit by chance: a label that fresh data must earn again.
  std::string conjecture = {};
  /// It is exact under an Arithmetic that lets each run add in an order of its own.
  bool order_is_open = false;
};

/// What --strict does: a result that passes with a warning becomes wrong. Returns whether it did.
inline bool fail_on_warnings(Judgement& judgement) {
  if (judgement.warnings.empty() || judgement.verdict == Verdict::wrong) return false;
  judgement.verdict = Verdict::wrong;
  judgement.fault = judgement.warnings.front().habit;
  judgement.diagnosis = "A strict check allows no warning: " + judgement.fault + ".";
  for (const Warning& warning : judgement.warnings) {
    judgement.detail += warning.habit + ": " + warning.example + "\n";
  }
  return true;
}

}  // namespace fp8check::harness
