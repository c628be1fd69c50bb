// What fp8check.reference calls. Every tensor is on the host, with any strides.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include "fp8check/reference/quantize.h"
#include "judge/judge_product.h"
#include "tensor.h"

namespace fp8check::python {
namespace {

using reference::GemmProblem;

/// The tensors that a GemmProblem views.
struct Problem {
  Tensor a;
  Tensor b;
  MaybeTensor scale_a;
  MaybeTensor scale_b;
  bool block_scales;
  MaybeTensor bias;
  float out_scale;

  [[nodiscard]] GemmProblem with_output(const Tensor& out) const {
    const GemmProblem problem{.a = view_of(a),
                              .b = view_of(b),
                              .scale_a = view_of(scale_a),
                              .scale_b = view_of(scale_b),
                              .block_scales = block_scales,
                              .bias = view_of(bias),
                              .out_type = view_of(out).type,
                              .out_scale = out_scale};
    validate(problem);
    return problem;
  }

  void compute(const Tensor& out, const std::string& arithmetic) const {
    const nb::gil_scoped_release unlocked;
    store(out, reference::gemm(with_output(out), reference::parse_arithmetic(arithmetic)));
  }

  /// The verdict, the Arithmetic, the detail and the diagnosis.
  [[nodiscard]] auto judge(const Tensor& out, const std::string& arithmetic) const {
    const nb::gil_scoped_release unlocked;
    const harness::ProductResult result{
        .problem = with_output(out), .out = view_of(out), .stands_alone = true};
    const harness::Judgement found =
        arithmetic.empty()
            ? harness::judge_undeclared(result)
            : harness::judge_declared(result, reference::parse_arithmetic(arithmetic));
    return std::tuple(std::string(name_of(found.verdict)), found.arithmetic, found.detail,
                      found.diagnosis);
  }
};

/// `granularity` is negative if `scale` is given.
void quantize(const Tensor& x, const Tensor& out, const Tensor& scale, int granularity,
              const std::string& convention_name) {
  const reference::Convention convention = reference::parse_convention(convention_name);
  const reference::Type fp8 = view_of(out).type;
  if (granularity < 0) {
    return store(out, quantize_under(convention, view_of(x), fp8, view_of(scale)(0, 0)));
  }
  const reference::Quantized result = quantize_current_under(
      convention, view_of(x), fp8, static_cast<reference::Granularity>(granularity));
  store(out, result.values);
  store(scale, result.scales);
}

}  // namespace

void bind_reference(nb::module_& module) {
  nb::class_<Problem>(module, "Problem")
      .def(nb::init<Tensor, Tensor, MaybeTensor, MaybeTensor, bool, MaybeTensor, float>())
      .def("compute", &Problem::compute)
      .def("judge", &Problem::judge);
  module.def("reference_quantize", quantize);
  module.def("reference_amax", [](const Tensor& x, const std::string& convention) {
    return amax_under(reference::parse_convention(convention), view_of(x));
  });
}

}  // namespace fp8check::python
