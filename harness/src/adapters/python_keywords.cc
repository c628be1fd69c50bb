#include "adapters/python_keywords.h"

#include <algorithm>

namespace fp8check::harness {
namespace {

/// The output that a function returns, or writes into if it names it.
constexpr std::string_view kOut = "out";

}  // namespace

PythonKeywords python_keywords(const Operation& operation) {
  PythonKeywords keywords;
  bool has_out = false;
  for (const TensorSpec& tensor : operation.tensors(Case(operation))) {
    has_out |= tensor.name == kOut;
    if (tensor.offer == Offer::on_request) {
      keywords.on_request.push_back(tensor.name);
    } else if (tensor.access == Access::input && tensor.offer != Offer::never) {
      keywords.standard.push_back(tensor.name);
    }
  }
  if (has_out) {
    keywords.standard.emplace_back("out_dtype");
    keywords.on_request.emplace(keywords.on_request.begin(), kOut);
  }
  for (const PythonOption& option : operation.interface.python_options) {
    keywords.on_request.push_back(option.name);
  }
  return keywords;
}

std::string terms_for_parameters(const Operation& operation,
                                 const std::set<std::string>& parameters) {
  const Case defaults(operation);
  std::string terms;
  for (const auto& [keyword, its_terms] : operation.interface.terms_if_named) {
    if (parameters.contains(keyword)) terms += " " + its_terms;
  }
  for (const auto& [keyword, its_terms] : operation.interface.terms_unless_named) {
    if (!parameters.contains(keyword)) terms += " " + its_terms;
  }
  for (const TensorSpec& tensor : operation.tensors(defaults)) {
    if (parameters.contains(tensor.name)) continue;
    if (tensor.name == kOut) {
      // What it returns is copied there, so the place would test nothing.
      for (const KeyPtr& key : placement_keys(tensor)) {
        terms += " " + key->name + "=" + to_text(*key, key->fallback);
      }
    }
    const Key* const key = defaults.find(tensor.name);
    if (tensor.offer == Offer::optional && key != nullptr &&
        std::ranges::count(key->choices, "none") > 0) {
      terms += " " + tensor.name + "=none";
    }
  }
  return terms;
}

}  // namespace fp8check::harness
