// Cases at given sizes: those of production, and the user's own. Their tensors are dense and
// aligned where the kernel allows, as a model's are, and a kernel of ours chooses its own tiling.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// Each size of each of its groups, and on a GPU offsets past 2^31.
std::vector<Case> production_cases(const Subject& subject, const DeviceInfo& device,
                                   const Random& random);

/// `shape` gives the last sizes of the operation. If it leaves out the one before them, which is
/// the number of tokens in a model, several are tried. Nothing if it has too many sizes. Throws
/// InputError if the subject's domain has no such case.
std::vector<Case> cases_of_shape(const Subject& subject, const DeviceInfo& device,
                                 const Shape& shape, const Random& random);

}  // namespace fp8check::harness
