#include "ops/fused_quantize/subjects.h"

#include "ops/quantize/subjects.h"

namespace fp8check::harness {
namespace {

kernels::QuantizedOutput quantized_output_of(const Call& call) {
  return {to_kernels(call.spec[kOutType]),
          {call.data("out"), call.placement("out").ld},
          call.spec[kInBlocks] ? kernels::ScaleMode::block_1x128 : kernels::ScaleMode::row,
          call.data<float>("scale"),
          call.placement("scale").layout,
          call.placement("scale").ld};
}

Subject fused_subject(const Operation& operation, const char* summary,
                      const std::vector<std::string>& inputs,
                      const std::function<Prepared(const Call&)>& prepare) {
  return {.name = operation.name,
          .summary = summary,
          .operation = &operation,
          .keys = {max_blocks_key()},
          .hints = {team_edges(), std::bind_front(steer_to_plain_rows, inputs)},
          .prepare = [prepare](const Call& call) {
            Prepared prepared = prepare(call);
            prepared.rules.has_our_formula = true;
            return prepared;
          }};
}

}  // namespace

Subject silu_mul_subject(const Operation& operation, KernelSource kernels) {
  return fused_subject(
      operation, "SiLU-mul, quantized by rows or by blocks", {"gate", "up"}, [=](const Call& call) {
        return prepare_call(kernels(call.device.is_gpu).silu_mul_quantize, call,
                            {input_of(call, "gate"), call.data("up"), call.placement("up").ld,
                             quantized_output_of(call), max_blocks_of(call)});
      });
}

Subject rms_norm_subject(const Operation& operation, KernelSource kernels) {
  return fused_subject(
      operation, "RMSNorm, quantized by rows or by blocks", {"x", "weight"}, [=](const Call& call) {
        return prepare_call(kernels(call.device.is_gpu).rms_norm_quantize, call,
                            {input_of(call, "x"), call.data("weight"), call.inputs.at("eps")(0, 0),
                             quantized_output_of(call), max_blocks_of(call)});
      });
}

}  // namespace fp8check::harness
