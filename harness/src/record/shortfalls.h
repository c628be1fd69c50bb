// The ways in which a record holds too little evidence to pass.
#pragma once

#include "record/record.h"

namespace fp8check::harness {

/// Of a kernel's cases inside its domain.
inline constexpr int64_t kMaxRefusedPercent = 5;

struct Shortfall {
  enum class Kind : uint8_t { interrupted, shards, cases, nothing_checked, refusals, step };

  Kind kind;
  std::string text;     ///< It reads on from "incomplete: ", and may hold users' text.
  int64_t refused = 0;  ///< The refusals that the text counts.
};

/// Whether the record should hold every shard of its run, or only those that it names.
enum class Scope : uint8_t { whole_run, own_shards };

/// In the order of their kinds, which puts a cause before its effects.
std::vector<Shortfall> shortfalls_of(const Record& record, Scope scope);

/// The shards that a part lacks, numbered as its finest ones are.
std::vector<Shard> missing_shards(const Part& part);

/// Such as "seed 7, shard 1/4" or "cases.txt".
std::string describe(const Part& part);

}  // namespace fp8check::harness
