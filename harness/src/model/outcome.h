// What came of one call of a kernel.
#pragma once

#include "fp8check/emulator/coverage.h"
#include "fp8check/reference/arithmetic.h"
#include "fp8check/reference/convention.h"
#include "model/tensor_spec.h"
#include "model/verdict.h"

namespace fp8check::harness {

/// A branch that a kernel took, such as {"store", "TMA"}.
struct Path {
  std::string group;
  std::string name;

  friend bool operator==(const Path&, const Path&) = default;
};

inline std::string to_text(const Path& path) { return path.group + ": " + path.name; }

/// The part of the output that one block computes. Zero if the kernel does not say.
struct Tile {
  int64_t rows = 0;
  int64_t cols = 0;
};

/// A kernel with several configurations, such as an autotuned one, which the key `config` chooses
/// among.
struct Tuned {
  std::string name;
  int64_t configs = 1;
  /// Another than the case's, if the kernel rules that one out for this call.
  int64_t used = 0;
  std::string text = {};  ///< The one that was used, in the kernel's own words.
};

/// What a call showed of a kernel that is put together as it runs.
struct Jit {
  bool compiles = false;  ///< It may compile anew for other sizes or alignments.
  double seconds = 0;     ///< Spent compiling.
  std::vector<Tuned> tuned = {};
};

struct Outcome : Judgement {
  Failure failure = Failure::none;
  std::vector<Path> paths = {};
  uint64_t digest = 0;       ///< Of the outputs; 0 if there were none to read.
  bool device_lost = false;  ///< After a fault, a CUDA context is of no more use.
  Matrices outputs = {};     ///< Only where they were asked for.
  Jit jit = {};
  bool launched_ptx = false;         ///< On the emulator.
  emulator::Coverage coverage = {};  ///< Only where it was asked for.
  /// If a judge speaks of one of its probes: that one's case, less the operation's name. Unless the
  /// verdict is exact, it is reported and shrunk in place of the case that ran.
  std::string probe = {};

  static Outcome wrong(Failure failure, std::string detail) {
    return {{Verdict::wrong, "", std::move(detail)}, failure};
  }
  static Outcome refused(const std::string& reason) {
    return {{Verdict::refused, "", reason + "\n"}};
  }
};

/// Why a judge is asked.
enum class Purpose : uint8_t {
  verdict,
  hypothesis,   ///< The inputs are a guess at what the kernel read. Only the verdict matters.
  one_of_many,  ///< Other runs gave other bits. Unless the order is open, that is wrong.
};

/// What a kernel was given and what it wrote, for a judge.
struct CallResult {
  const Case& spec;
  const Matrices& inputs;  ///< With the first values of the outputs that have some.
  std::map<std::string, MatrixView, std::less<>> outputs;
  /// A product of many rows may be judged on one row in this many.
  int64_t row_step = 1;
  Purpose purpose = Purpose::verdict;
  /// Those of a Python function. It was passed each option that it names.
  std::vector<std::string> parameters = {};
};

/// What to make of a narrow accumulator that is never promoted: nothing, a warning, or a failure.
enum class Promotion : uint8_t { waived, advised, required };

/// What a kernel declares, and is held to.
struct Rules {
  /// By the name of the output. A product that has none is searched for one.
  std::map<std::string, reference::Arithmetic, std::less<>> arithmetics = {};
  reference::Convention convention = {};
  Promotion promotion = Promotion::waived;
  /// Where an operation allows an interval, it has the very bits of the reference's formula.
  bool has_our_formula = false;

  [[nodiscard]] std::optional<reference::Arithmetic> arithmetic_of(std::string_view output) const {
    const auto found = arithmetics.find(output);
    return found != arithmetics.end() ? std::optional(found->second) : std::nullopt;
  }
};

/// Runs the kernel on other inputs. If all goes well the verdict is exact, and the outcome holds
/// the outputs, which have not been judged.
using Rerun = std::function<Outcome(const Case&, Matrices inputs)>;

/// A judge that may ask the kernel further questions.
using ProbingJudge = std::function<Outcome(const CallResult&, const Rerun&)>;

}  // namespace fp8check::harness
