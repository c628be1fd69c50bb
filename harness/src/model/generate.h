// Generators. Sizes come from a kernel's own tiles and thresholds, and each side of them.
#pragma once

#include <functional>
#include <vector>

#include "base/random.h"
#include "model/case.h"

namespace fp8check::harness {

struct Tile {
  int m;
  int n;
  int max_split = 1;
};

/// What the generator needs to know of a kernel.
struct Domain {
  Operation operation = Operation::gemm;
  /// Sizes at whose multiples the kernel changes its behaviour: along M or rows, N or cols, and K.
  std::vector<int64_t> row_edges = {};
  std::vector<int64_t> col_edges = {};
  std::vector<int64_t> k_edges = {};
  /// Paths that a case may force, to reach them at a small size.
  std::vector<Tile> tiles = {};
  bool multicasts = false;
  /// For a kernel that takes only some cases: moves a generated one among those.
  std::function<void(Case&, Random&)> steer = {};
  /// For a kernel that declares what it takes: the terms of that which a case breaks, or nothing.
  std::function<std::string(const Case&)> outside = {};
};

/// The next multiple of `step`, for generators and for a Domain's `steer`.
int64_t round_up(int64_t value, int64_t step);

/// Adds an amount to one of these keys, unless that makes the case unsound. A fast path's guard is
/// tested only by cases that meet all its conditions but one, and chance supplies even fewer of
/// those than of the cases that meet them all.
void step_aside(Case& c, Random& random,
                std::initializer_list<std::pair<std::string_view, int64_t>> steps);

/// A sound case whose work_of is about `max_work` at most.
Case generate(const Domain& domain, Random random, double max_work);

/// Moves the lines of one tensor so far apart that its offsets pass 2^32.
void spread_lines(Case& c, Random& random);

/// Makes every sum exact and every scale a power of two, so no instruction model is needed.
void make_exact(Case& c);

}  // namespace fp8check::harness
