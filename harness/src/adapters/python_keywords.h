// The keywords that a Python function is called with, which come from its operation's tensors.
#pragma once

#include <set>

#include "model/operation.h"

namespace fp8check::harness {

struct PythonKeywords {
  std::vector<std::string> standard;    ///< A function that takes **kwargs gets all of these.
  std::vector<std::string> on_request;  ///< It gets these only if it names them.
};

PythonKeywords python_keywords(const Operation& operation);

/// The terms that keep cases within what a function with these parameters can be asked.
std::string terms_for_parameters(const Operation& operation,
                                 const std::set<std::string>& parameters);

}  // namespace fp8check::harness
