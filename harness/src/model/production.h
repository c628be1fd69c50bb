// The sizes at which kernels are used. Generated cases stay far below them, so that they are quick.
#pragma once

#include "model/subject.h"

namespace fp8check::harness {

/// An operation may have this key. Its inputs then repeat a small corner, so that its judge takes
/// little time over an output of any size.
inline constexpr KeyName<bool> kRepeats{"repeats"};
/// A case of more work than this is given repeating inputs, and keeps them as it shrinks.
inline constexpr double kMaxWorkWithoutRepeats = 3e8;

/// The first offset that a signed 32-bit index cannot hold.
inline constexpr int64_t kFarOffset = int64_t{1} << 31;

/// The names of the keys that a SizeGroup gives values for.
std::vector<std::string> size_keys(const Operation& operation);
Case with_sizes(Case c, const Shape& sizes);

/// The operation's own groups and those that every operation has, less the sizes that would take
/// too long on the device.
std::vector<SizeGroup> size_groups(const Subject& subject, const DeviceInfo& device);

/// Several tiles, of which the last lacks one line each way. The tail's size keeps lines aligned.
Shape one_short_of_tiles(const Subject& subject);

/// A domain may have rounded it up.
inline bool is_near(int64_t size, int64_t wanted) { return size >= wanted && size < wanted + 256; }
/// Whether the case has the large ones among `sizes`. A domain may have ruled out the others.
bool reaches(const Case& c, const Shape& sizes);

/// Whether a line of some tensor with this access starts at kFarOffset or later.
bool has_far_offsets(const Case& c, Access access);

/// On the emulator our own kernels get them among their generated cases instead.
inline bool plans_far_offsets(const Subject& subject, const DeviceInfo& device) {
  return device.is_gpu || subject.is_peer;
}

/// One for each group, and those for far offsets.
std::vector<CaseClass> production_classes(const Subject& subject, const DeviceInfo& device);

}  // namespace fp8check::harness
