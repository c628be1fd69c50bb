#include "cli/selftest.h"

#include "errors.h"

namespace fp8check::harness {

int selftest_command(const SelftestOptions& /*options*/) {
  throw InputError("this build has no planted faults");
}

}  // namespace fp8check::harness
