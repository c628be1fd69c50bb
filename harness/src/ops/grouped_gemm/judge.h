// The verdict on the products of several groups, which one Arithmetic must explain.
#pragma once

#include <span>

#include "judge/product.h"
#include "model/outcome.h"

namespace fp8check::harness {

inline constexpr int64_t kMaxGroups = 4096;

struct GroupResult {
  ProductResult product;  ///< It may have no rows.
  std::string rows;       ///< Where they lie in `out`. It follows "whose rows are".
};

/// For consecutive rows, in `out` or in the group's own item of it.
inline std::string rows_from(int64_t first) { return "counted from " + std::to_string(first); }

Judgement judge_groups(std::span<const GroupResult> groups,
                       const std::optional<Arithmetic>& declared,
                       Promotion promotion = Promotion::advised,
                       Purpose purpose = Purpose::verdict);

}  // namespace fp8check::harness
