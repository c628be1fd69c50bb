#include "adapters/foreign.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "model/domain.h"
#include "ops/quantize/convention_probes.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxNameLength = 64;

/// What the interfaces cannot express.
std::string_view always(Operation operation) {
  if (operation == Operation::amax) return "blocks=0 amax=overwrite";
  if (operation == Operation::quantize) {
    return "blocks=0 transpose=none transposed.*=0 margin=0 history=16 position=0 warm_start=no "
           "scale=given,current amax=none,overwrite";
  }
  return "blocks=0 invariant=no workspace.offset=0 tile.*=0 split=0 multicast=auto "
         "bias=none,bf16,f16,f32 bias_scale.offset=0";
}

/// What few kernels offer, and so must be asked for.
std::string usual(Operation operation) {
  if (operation == Operation::amax) return "";
  return std::string("scales=random,pow2,one ") +
         (operation == Operation::gemm ? "out.type=bf16,f16,f32 accumulation=promoted"
                                       : "amax=none");
}

/// It goes into case lines and file names.
void check_name(const std::string& name) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           letter == '-';
  };
  if (!name.empty() && name.size() <= kMaxNameLength && std::ranges::all_of(name, is_plain)) return;
  throw InputError(
      fmt::format("the kernel's name {} is not 1 to 64 of a-z, 0-9, _ and -", in_quotes(name)));
}

/// For each scaling and accumulation: a usual shape, and one so deep and narrow that it invites a
/// split of K or a smaller instruction.
std::vector<Case> probes_within(const Limits& limits) {
  std::vector<Case> probes;
  for (const char* shape : {"m=128 n=128 k=1024", "m=16 n=32 k=4096"}) {
    for (const char* kind : {"", "accumulation=fast", "scaling=row",
                             "scaling=row accumulation=fast", "scaling=block"}) {
      const Case wanted = parse_case(
          fmt::format("gemm {} {} out.type=f32 bias=bf16 values=revealing", shape, kind));
      Case c = limits.nearest(wanted);
      c.values = Values::revealing;
      if (c.scaling == wanted.scaling && c.accumulation == wanted.accumulation) probes.push_back(c);
    }
  }
  return probes;
}

}  // namespace

kernels::Status status_with(kernels::Status::Code code, const char* argument, std::string reason) {
  thread_local std::string kept;
  kept = std::move(reason);
  return {code, argument, kept.c_str()};
}

Subject foreign_subject(const Foreign& kernel) {
  check_name(kernel.name);
  const Operation operation = kernel.operation;
  const bool is_gemm = operation == Operation::gemm;
  const auto limits = std::make_shared<const Limits>(
      operation, kernel.domain, kernel.usual + " " + usual(operation), always(operation));
  const Limits expressible(operation, "", "", always(operation));
  std::optional<Arithmetic> declared;
  if (is_gemm && !kernel.held_to.empty()) declared = reference::parse_arithmetic(kernel.held_to);

  Subject subject{
      .name = kernel.name,
      .summary = fmt::format("{}: {}", name_of(operation), kernel.domain),
      // Its tiles are unknown, so these are the ones that kernels have.
      .domain = {.operation = operation,
                 .row_edges = {8, 16, 32, 64, 128},
                 .col_edges = is_gemm ? std::vector<int64_t>{8, 16, 32, 64, 128, 256}
                                      : std::vector<int64_t>{4, 16, 128, 1024, 4096},
                 .k_edges = {16, 32, 64, 128, 512},
                 .steer = [limits](Case& c, Random& random) { limits->steer(c, random); },
                 .outside = [limits](const Case& c) { return limits->objection(c); }},
      .paths = {},
      .prepare =
          [=](Trial& trial) {
            Case c = trial.spec();
            if (!is_gemm && c.scaling != Scaling::tensor) c.source = ScaleSource::current;
            if (const std::string term = expressible.objection(c); !term.empty()) {
              return Prepared::refusal(status_with(kernels::Status::Code::invalid_argument,
                                                   "the interface has only", term));
            }
            Prepared prepared = kernel.prepare(trial, limits->objection(c).empty());
            prepared.arithmetic = declared;
            // Block scales need a promotion in each block, so any other is meant for other cases.
            const bool fits_blocks =
                declared && declared->promotion > 0 && reference::kBlock % declared->promotion == 0;
            if (c.scaling == Scaling::block && !fits_blocks) prepared.arithmetic.reset();
            return prepared;
          },
      .runs_on =
          [on_host = kernel.on_host](const DeviceInfo& device) { return device.is_gpu != on_host; },
      .is_peer = true};
  if (is_gemm) {
    subject.probes = probes_within(*limits);
  } else {
    Case large_enough = Case::defaults(operation);
    large_enough.rows = ConventionJudge::kProbeRows;
    large_enough.cols = ConventionJudge::kProbeCols;
    subject.probes = {limits->nearest(large_enough)};
    subject.judge = ConventionJudge(limits, kernel.held_to);
  }
  return subject;
}

}  // namespace fp8check::harness
