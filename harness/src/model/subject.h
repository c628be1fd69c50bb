// A Subject is a kernel under test: one of ours, a library's, a plug-in's or a Python function.
#pragma once

#include "model/call.h"
#include "model/domain.h"
#include "model/generate.h"

namespace fp8check::harness {

struct Subject {
  std::string name;
  std::string summary;
  const Operation* operation = nullptr;
  /// Beside the operation's: a tile, a split, a configuration.
  Keys keys = {};
  GeneratorHints hints = {};
  /// Every path that it can report.
  std::vector<Path> paths = {};
  std::function<Prepared(const Call&)> prepare = {};
  std::function<bool(const DeviceInfo&)> runs_on = [](const DeviceInfo&) { return true; };
  /// Whether the probe recognised the instruction that it uses. If not, exact sums must stand in.
  std::function<bool(const DeviceInfo&)> has_model = [](const DeviceInfo&) { return true; };
  /// For a benchmark: the same call under other values of its own keys, where they are worth a try.
  std::function<std::vector<Case>(const Case&, const DeviceInfo&)> variants = {};

  // For other people's kernels.
  bool is_peer = false;          ///< It has a plan of its own, and is run only when named.
  bool is_told_scaling = false;  ///< It need not tell the kind of scales from their shapes.
  /// It is compiled for each kind of call as it comes, as Triton is, so a plan makes few kinds.
  bool compiles = false;
  /// Off a GPU its PTX is interpreted, which is slow, and finds endless loops by itself.
  bool is_interpreted = false;
  /// If it has device code that the emulator cannot get at: why not, and the remedy.
  std::string why_not_emulated = {};
  /// The cases that it takes, where those are known.
  std::shared_ptr<const Domain> domain = {};
  /// Set if it declared no domain: gives the same kernel with one that was found.
  std::function<Subject(const std::string& domain)> with_domain = {};
  /// The cases that a run starts with.
  std::vector<Case> probes = {};
  /// Takes the place of the operation's own judge.
  ProbingJudge judge = {};
  /// Compiles, in parallel, what these cases will need. It judges nothing.
  std::function<Jit(const std::vector<Case>&)> compile = {};
  std::string plugin = {};  ///< The library that it came from.

  /// With the operation's keys and its own.
  [[nodiscard]] Case default_case() const;
  [[nodiscard]] Case generate(const Random& random, double max_work) const {
    return harness::generate(default_case(), hints, random, max_work);
  }
  /// The terms of its domain that a case breaks, or nothing.
  [[nodiscard]] std::string terms_broken_by(const Case& c) const {
    return domain ? domain->terms_broken_by(c) : "";
  }

  /// The same case, with this subject's keys. Another subject's are kept only where they are set.
  [[nodiscard]] Case adopt(const Case& c) const;
  /// The first such key of an adopted case, or null.
  [[nodiscard]] const Key* unknown_key_in(const Case& c) const;
};

/// Whether a line that names no kernel is for this one. One of ours may do only a part of its
/// operation, which its domain says.
inline bool is_meant_by(const Case& c, const Subject& subject) {
  return subject.operation == &c.operation() &&
         (subject.is_peer || subject.terms_broken_by(c).empty());
}

}  // namespace fp8check::harness
