// What the pattern of a failure suggests, in a line. These need no knowledge of the operation.
#pragma once

#include "judge/mismatches.h"

namespace fp8check::harness {

/// Empty if the pattern suggests nothing.
struct Diagnosis {
  std::string text = {};
  std::string conjecture = {};  ///< As in a Judgement.

  explicit operator bool() const { return !text.empty(); }

  void attach_to(Judgement& judgement) const {
    judgement.diagnosis = text;
    judgement.conjecture = conjecture;
  }
};

inline constexpr const char* kSignedAmax =
    "Its amax is the largest value, and not the largest magnitude.";
/// The conjectures of wrong elements that are all a step nearer zero, and that equal the poison.
inline constexpr const char* kTruncation = "truncation";
inline constexpr const char* kUnwritten = "poison";

Diagnosis diagnose_tensor(const reference::MatrixView& actual, const Mismatches& wrong);

/// That the wrong elements still hold their poison.
Diagnosis diagnose_unwritten(reference::Type type, const Mismatches& wrong);
/// Adds that they lie in the last rows or columns, if they do.
Diagnosis with_its_place(Diagnosis cause, const reference::MatrixView& out,
                         const Mismatches& wrong);

}  // namespace fp8check::harness
