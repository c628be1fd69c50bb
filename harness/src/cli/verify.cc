// `fp8check verify`.
#include <fmt/format.h>

#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "judge/judge_product.h"
#include "ops/gemm/result_file.h"

namespace fp8check::harness {
namespace {

std::string describe(const GemmResult& result) {
  const GemmProblem& p = result.problem;
  const auto is_vector = [](const std::optional<MatrixView>& scales) {
    return scales && scales->rows > 1;
  };
  const char* const scales = p.block_scales                                 ? ", block scales"
                             : is_vector(p.scale_a) || is_vector(p.scale_b) ? ", row scales"
                             : p.scale_a || p.scale_b                       ? ", tensor scales"
                                                                            : "";
  return fmt::format("{}M={} N={} K={}, {} x {} -> {}{}{}{}\n",
                     result.batch > 1 ? fmt::format("{} of ", result.batch) : "", p.m(), p.n(),
                     p.k(), name_of(p.a.type), name_of(p.b.type), name_of(p.out_type), scales,
                     p.bias ? ", bias" : "", p.c ? ", starting from c" : "");
}

}  // namespace

int verify_command(const VerifyOptions& options) {
  std::optional<Arithmetic> declared;
  if (options.arithmetic) declared = reference::parse_arithmetic(*options.arithmetic);
  const ResultFile file = read_result_file(options.file);
  if (declared) validate(file.result.problem, *declared);

  std::cout << describe(file.result);
  for (const std::string& name : file.ignored)
    std::cout << "ignoring tensor " << in_quotes(name) << "\n";
  std::cout.flush();
  const Judgement judgement =
      declared ? judge_declared(file.result, *declared) : judge_undeclared(file.result);
  if (judgement.verdict == Verdict::exact) {
    std::cout << fmt::format("exact: all {} elements, under {}\n", file.result.elements(),
                             judgement.arithmetic);
    return kExitExact;
  }
  std::cout << judgement.detail;
  if (judgement.verdict == Verdict::wrong) {
    std::cout << "wrong\n";
    return kExitWrong;
  }
  std::cout << (options.accept_bounded ? "bounded, and accepted\n"
                                       : "bounded: not a pass without --accept bounded\n");
  return options.accept_bounded ? kExitExact : kExitBounded;
}

}  // namespace fp8check::harness
