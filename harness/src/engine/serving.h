// Runs a kernel as a server does: back to back in a graph, over weights that outgrow the L2 cache.
#pragma once

#include "engine/trial.h"

namespace fp8check::harness {

class RotatingWeights {
 public:
  /// Copies that input of the trial as often as it takes.
  RotatingWeights(Trial& trial, std::string name);
  ~RotatingWeights();
  RotatingWeights(const RotatingWeights&) = delete;
  RotatingWeights& operator=(const RotatingWeights&) = delete;

  /// In each graph.
  [[nodiscard]] int calls() const;
  /// Each of its launches replays a graph, whose calls take the copies in turn.
  [[nodiscard]] Prepared prepare(const Subject& subject, const Case& c) const;

 private:
  Trial& trial_;
  std::string name_;
  std::vector<Region> copies_;
  size_t skew_ = 0;  ///< Each is aligned as the input is.
};

}  // namespace fp8check::harness
