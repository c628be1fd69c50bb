// Someone else's kernel as a Subject, whether it comes from a plug-in, a test or Python.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

struct Foreign {
  std::string name;
  Operation operation = Operation::gemm;
  std::string domain;
  std::string held_to;  ///< The name of an Arithmetic or a Convention. If empty, it is found.
  bool on_host = false;
  /// Terms that hold unless the domain says otherwise, beside those of every foreign kernel.
  std::string usual = {};
  /// `inside` says whether the case is in its domain.
  std::function<Prepared(Trial&, bool inside)> prepare = {};
};

/// Throws if its name, its domain or what it is held to makes no sense.
Subject foreign_subject(const Foreign& kernel);

/// A status whose reason is good until the thread's next call of this.
kernels::Status status_with(kernels::Status::Code code, const char* argument, std::string reason);

}  // namespace fp8check::harness
