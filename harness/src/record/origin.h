// Where and when a record was made.
#pragma once

#include "device/device.h"
#include "record/record.h"

namespace fp8check::harness {

Machine machine_of(const DeviceInfo& device);

/// A record with no cases yet. Its commit is $FP8CHECK_COMMIT, or else that of the repository
/// around the working directory, which is where the kernels under test are taken to come from.
Record begin_record(const DeviceInfo& device);

}  // namespace fp8check::harness
