#include <cmath>
#include <iostream>

#include "fp8check/check.h"

const char* largest(const fp8check_amax* call) {
  const auto* const x = static_cast<const float*>(call->x.data);
  float amax = 0;
  for (int64_t i = 0; i < call->x.rows * call->x.cols; ++i) {
    if (std::abs(x[i]) > amax) amax = std::abs(x[i]);
  }
  *static_cast<float*>(call->amax.data) = amax;
  return nullptr;
}

int main() {
  const fp8check::Report report =
      fp8check::check({.domain = "x.type=f32 x.ld=0 unchecked", .amax = largest, .on_host = 1});
  std::cout << report.text;
  return report.passed ? 0 : 1;
}
