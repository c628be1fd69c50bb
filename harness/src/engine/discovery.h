// Finds what a kernel takes, by asking it one thing at a time on easy numbers.
//
// A kernel with no declared domain may refuse any case. Knowing which saves cases, and keeps a kind
// of scale that it was never meant for from broadcasting into a result at a lucky shape.
#pragma once

#include "engine/executor.h"

namespace fp8check::harness {

struct Discovery {
  /// The kernel, confined to the domain that was found. After a failure, it starts with that case.
  Subject subject;
  std::string domain = {};  ///< Empty if it takes everything or nothing, or after a failure.
  /// A question that it got wrong, which ended the search.
  std::optional<Finished> failure = {};
};

/// For a subject that has `with_domain`.
Discovery discover_domain(const Subject& subject, Executor& executor);

}  // namespace fp8check::harness
