#include "ops/registry.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "ops/batched_gemm/batched_gemm.h"
#include "ops/delayed_quantize/delayed_quantize.h"
#include "ops/dequantize/dequantize.h"
#include "ops/fused_quantize/fused_quantize.h"
#include "ops/gemm/gemm.h"
#include "ops/grouped_gemm/grouped_gemm.h"
#include "ops/linear/linear.h"
#include "ops/quantize/quantize.h"
#include "ops/routed_gemm/routed_gemm.h"

namespace fp8check::harness {

const std::vector<Module>& all_modules() {
  static const std::vector<Module> modules{
      gemm_module(),            //
      quantize_module(),        //
      amax_module(),            //
      fused_gemm_module(),      //
      linear_forward_module(),  //
      linear_backward_module(),
      batched_gemm_module(),
      grouped_gemm_module(),
      silu_mul_quantize_module(),
      rms_norm_quantize_module(),
      routed_gemm_module(),
      delayed_quantize_module(),
      dequantize_module(),
  };
  return modules;
}

const Module& module_of(const Operation& operation) {
  return *std::ranges::find(all_modules(), &operation, &Module::operation);
}

const Operation& find_operation(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Module& module : all_modules()) {
    if (module.operation->name == name) return *module.operation;
    names.emplace_back(module.operation->name);
  }
  throw InputError(fmt::format("unknown operation {}; it must be one of {}", in_quotes(name),
                               fmt::join(names, ", ")));
}

std::vector<Subject> make_subjects(KernelSource kernels) {
  std::vector<Subject> subjects;
  for (const Module& module : all_modules()) {
    if (module.subjects) std::ranges::copy(module.subjects(kernels), back_inserter(subjects));
  }
  return subjects;
}

const Keys& keys_of_our_subjects(const Operation& operation) {
  static const auto by_operation = [] {
    std::map<const Operation*, Keys> keys;
    for (const Module& module : all_modules()) keys[module.operation];
    for (const Subject& subject : make_subjects(nullptr)) {
      std::ranges::copy(subject.keys, back_inserter(keys[subject.operation]));
    }
    return keys;
  }();
  return by_operation.at(&operation);
}

}  // namespace fp8check::harness
