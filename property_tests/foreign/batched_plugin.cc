// Batched GEMMs in plain CPU code: a right one, and two with the faults that only a batch can have.
#include "foreign/v2_kernels.h"

namespace {

using namespace v2_kernels;

template <bool kMovesScales>
const char* batched(const fp8check_call* call) {
  if (is(call, "scaling", "block")) return "no block scales";
  for (int64_t item = 0; item < number(call, "batch"); ++item) {
    multiply(call, number(call, "k"), item, kMovesScales ? item : 0);
  }
  return nullptr;
}

/// Takes the distance between the items of `a` from its shape.
const char* packed(const fp8check_call* call) {
  fp8check_argument a = *fp8check_find_tensor(call, "a");
  const std::array strides{a.shape[1] * a.strides[1], a.strides[1], a.strides[2]};
  a.strides = strides.data();
  std::vector tensors(call->tensors, call->tensors + call->tensor_count);
  std::ranges::replace(tensors, fp8check_find_tensor(call, "a"), &a);
  fp8check_call changed = *call;
  changed.tensors = tensors.data();
  return batched<true>(&changed);
}

constexpr fp8check_kernel kernel(const char* name, const char* domain,
                                 const char* (*run)(const fp8check_call*)) {
  return {.name = name, .domain = domain, .on_host = 1, .operation = "batched_gemm", .run = run};
}

constexpr const char* kDomain = "scaling=tensor,row shared_scales=no,yes a.layout=row m<=40 n<=40";

}  // namespace

FP8CHECK_PLUGIN(kernel("right", kDomain, batched<true>), kernel("found", nullptr, batched<true>),
                kernel("first_scales", kDomain, batched<false>), kernel("packed", kDomain, packed))
