#include "device/probe.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "device/guarded_buffer.h"

namespace fp8check::harness {
namespace {

using reference::Instruction;
using reference::kInstructionK;

/// For each pair of formats. Two different models disagree on about one output in ten.
constexpr int64_t kIdentifyingOutputs = 4096;

kernels::ProbeShape shape_of(Probed instruction) {
  return instruction == Probed::mma ? kernels::kMmaShape : kernels::kWgmmaShape;
}

/// A row's codes come from one window of magnitudes, so that terms both overlap and fall apart.
void draw_row(Matrix& operand, int64_t row, Random random) {
  const reference::Format& format = format_of(operand.type());
  const int64_t width = random.pick<int64_t>({8, 24, 48, format.max_code});
  const int64_t least = random.between(0, format.max_code - width);
  const int zeros = random.pick({0, 0, 0, 0, 30, 90, 100});
  const int negatives = random.pick({50, 50, 50, 0, 100});
  for (int k = 0; k < kInstructionK; ++k) {
    const int64_t code = random.percent(zeros) ? 0 : least + random.between(0, width);
    operand.set_bits(row, k, code | (random.percent(negatives) ? 0x80 : 0));
  }
  if (!random.percent(2)) return;
  const int64_t k = random.between(0, kInstructionK - 1);
  operand.set_bits(row, k,
                   random.between(format.max_code + 1, 0x7F) | (operand.bits(row, k) & 0x80));
}

uint32_t draw_c(Random& random) {
  const auto bits = static_cast<uint32_t>(random.next());
  const int64_t kind = random.between(0, 99);
  if (kind < 10) return bits & 0x80000000;                                    // A zero.
  if (kind < 14) return bits & (0x80000000 | 0x7FFFFF >> (bits >> 23 & 15));  // A subnormal.
  if (kind < 15) return (bits & 0x80400000) | 0x7F800000;                     // Inf or NaN.
  if (kind < 25) return bits;
  return (bits & 0x807FFFFF) | random.between(127 - 30, 127 + 32)
                                   << 23;  // Within the products' range.
}

Recording draw_inputs(kernels::ProbeShape shape, int64_t batch, uint64_t round) {
  const auto fp8 = [](uint64_t bit) { return bit != 0 ? Type::e5m2 : Type::e4m3; };
  Recording r{{fp8(round & 2), batch * shape.m, kInstructionK},
              {fp8(round & 1), batch * shape.n, kInstructionK},
              {Type::f32, batch * shape.m, shape.n},
              {},
              batch};
  const Random stream(round);
#pragma omp parallel for if (batch > 64)
  for (int64_t row = 0; row < r.a.rows(); ++row) {
    draw_row(r.a, row, stream.fork(3 * row));
    if (row < r.b.rows()) draw_row(r.b, row, stream.fork(3 * row + 1));
    Random random = stream.fork(3 * row + 2);
    for (int col = 0; col < shape.n; ++col) r.c.set_bits(row, col, draw_c(random));
  }
  return r;
}

bool follows(const Recording& recording, Instruction model) {
  const Matrix expected = recording.under(model);
  for (int64_t row = 0; row < expected.rows(); ++row) {
    for (int64_t col = 0; col < expected.cols(); ++col) {
      if (!same_value(Type::f32, expected.bits(row, col), recording.out.bits(row, col)))
        return false;
    }
  }
  return true;
}

std::optional<Instruction> identify(Device& device, Probed instruction) {
  std::vector<Instruction> fitting(reference::kInstructions.begin(),
                                   reference::kInstructions.end());
  for (uint64_t round = 0; round < 4; ++round) {
    const Recording recording =
        record(device, instruction, kIdentifyingOutputs / outputs_of(instruction), round);
    std::erase_if(fitting, [&](Instruction model) { return !follows(recording, model); });
  }
  return fitting.empty() ? std::nullopt : std::optional(fitting.front());
}

}  // namespace

std::string_view name_of(Probed instruction) {
  return instruction == Probed::mma ? "mma.sync" : "wgmma";
}

std::vector<Probed> instructions_of(const DeviceInfo& device) {
  if (device.has_wgmma()) return {Probed::mma, Probed::wgmma};
  return {Probed::mma};
}

int64_t outputs_of(Probed instruction) {
  return int64_t{shape_of(instruction).m} * shape_of(instruction).n;
}

Matrix Recording::under(Instruction model) const {
  std::vector<float> sums(c.rows() * c.cols());
  std::memcpy(sums.data(), c.bytes().data(), c.bytes().size());
  const int64_t m = a.rows() / batch;
  const int64_t n = b.rows() / batch;
#pragma omp parallel for if (batch > 64)
  for (int64_t i = 0; i < batch; ++i) {
    multiply_accumulate(rule_of(model), a.view().select_rows(i * m, m),
                        b.view().select_rows(i * n, n), &sums[i * m * n], n);
  }
  return Matrix::copy_of({Type::f32, sums.data(), c.rows(), c.cols(), c.cols()});
}

Recording record(Device& device, Probed instruction, int64_t batch, uint64_t round) {
  Recording r = draw_inputs(shape_of(instruction), batch, round);
  const auto input = [&](const char* name, const Matrix& values) {
    return GuardedBuffer(
        device, {name, element_type(values.type()), {values.rows(), values.cols()}}, {}, &values);
  };
  const GuardedBuffer a = input("a", r.a);
  const GuardedBuffer b = input("b", r.b);
  const GuardedBuffer c = input("c", r.c);
  GuardedBuffer out(device, {"out", ElementType::f32, {r.c.rows(), r.c.cols()}, Access::output}, {},
                    nullptr);
  out.send();

  const kernels::ProbeKernels probes = device.probe_kernels();
  const kernels::Status status = (instruction == Probed::mma ? probes.mma : probes.wgmma)(
      {to_kernels(r.a.type()), to_kernels(r.b.type()), static_cast<int>(batch), a.data<uint8_t>(),
       b.data<uint8_t>(), c.data<float>(), out.data<float>()},
      device.stream());
  const std::optional<DeviceFault> fault = device.finish();
  const std::string failure = !status.ok() ? status.reason
                              : fault      ? fault->message
                                           : out.receive(true);
  if (!failure.empty()) {
    throw std::runtime_error("the " + std::string(name_of(instruction)) +
                             " probe failed: " + failure);
  }
  r.out = Matrix::copy_of(out.received());
  return r;
}

void identify_instructions(Device& device) {
  device.info().mma = identify(device, Probed::mma);
  if (device.info().has_wgmma()) device.info().wgmma = identify(device, Probed::wgmma);
}

}  // namespace fp8check::harness
