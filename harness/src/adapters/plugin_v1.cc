#include "adapters/plugin_v1.h"

#include "ops/quantize/quantize.h"
#include "ops/shared/product.h"

namespace fp8check::harness {
namespace {

static_assert(FP8CHECK_BLOCK == static_cast<int>(Scaling::block));

fp8check_tensor v1_tensor(const Call& call, std::string_view name) {
  const Argument* const tensor = call.find(name);
  if (tensor == nullptr) return {};
  const MatrixView& view = tensor->first_item;
  return {tensor->data(), static_cast<int32_t>(view.type), view.rows, view.cols, view.row_stride,
          view.col_stride};
}

template <class Arguments>
std::function<const char*()> bound(const char* (*function)(const Arguments*),
                                   const Arguments& given) {
  return [=] { return function(&given); };
}

}  // namespace

std::vector<std::string> v1_operations(const fp8check_kernel& kernel) {
  std::vector<std::string> names;
  if (kernel.gemm != nullptr) names.emplace_back("gemm");
  if (kernel.quantize != nullptr) names.emplace_back("quantize");
  if (kernel.amax != nullptr) names.emplace_back("amax");
  return names;
}

std::string withheld_from_v1(const fp8check_kernel& kernel) {
  if (kernel.gemm != nullptr) return kUsualOperandScales + std::string(" accumulate=no");
  return kernel.quantize != nullptr ? kUsualQuantizerOutputs : "";
}

std::function<const char*()> bind_v1(const fp8check_kernel& kernel, const Call& call,
                                     void* stream) {
  const Case& c = call.spec;
  const auto tensor = [&](std::string_view name) { return v1_tensor(call, name); };
  if (kernel.amax != nullptr) return bound(kernel.amax, {tensor("x"), tensor("amax"), stream});
  const auto scaling = static_cast<int32_t>(c[kScaling]);
  if (kernel.gemm != nullptr) {
    return bound(kernel.gemm,
                 {c[kM], c[kN], c[kK], tensor("a"), tensor("b"), tensor("out"), tensor("bias"),
                  tensor("scale_a"), tensor("scale_b"), tensor("out_scale"), scaling,
                  c[kAccumulation] == Accumulation::fast ? 1 : 0, stream});
  }
  const bool is_given = call.find("scale")->spec.access == Access::input;
  return bound(kernel.quantize,
               {tensor("x"), tensor("out"), tensor("scale"), tensor("amax"), is_given ? 1 : 0,
                scaling, c[kBlockShape] == BlockShape::square_of_128 ? 128 : 1, stream});
}

}  // namespace fp8check::harness
