// A pattern in one case's numbers may be chance, so a diagnosis is tried on fresh data.
#pragma once

#include <optional>

#include "model/outcome.h"

namespace fp8check::harness {

/// Runs a case. Nothing if it lies outside the kernel's domain, or time is up.
using CaseRunner = std::function<std::optional<Outcome>(const Case&)>;

/// A diagnosis that the bits have proven, that the same call keeps earning on different data, or
/// that other sizes show. Otherwise it is empty.
std::string diagnose_failure(const Case& failing, const Outcome& first, const CaseRunner& run);

/// Whether two diagnoses say the same of groups, under whatever numbers.
bool agree_on_groups(std::string first, std::string second);

}  // namespace fp8check::harness
