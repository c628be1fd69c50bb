// Someone else's kernel as a Subject, whether it comes from a plug-in, a test or Python.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

struct Foreign {
  std::string name;
  const Operation* operation = nullptr;
  /// Without one, it takes every case until its domain has been found.
  std::optional<std::string> domain = {};
  std::string held_to = {};  ///< The name of an Arithmetic or a Convention. If empty, it is found.
  bool on_host = false;
  /// Terms that hold unless the domain says otherwise, beside the operation's usual ones.
  std::string usual = {};
  Keys keys = {};
  std::vector<std::string> parameters = {};  ///< Those of a Python function.
  /// `inside` says whether the case is in its domain.
  std::function<Prepared(const Call&, bool inside)> prepare = {};
  std::function<Jit(const std::vector<Case>&)> compile = {};
  bool domain_was_found = false;
  bool is_interpreted = false;  ///< Its launches go to the emulator.
  std::string withheld = {};    ///< Terms for what its interface cannot pass.
};

/// Throws if its name, its domain or what it is held to makes no sense.
Subject foreign_subject(const Foreign& kernel);

/// Reads "stages=2,3,4 swizzle=on,off": keys with their choices, the default first. Throws
/// InputError.
Keys parse_own_keys(const Operation& operation, std::string_view text);

}  // namespace fp8check::harness
