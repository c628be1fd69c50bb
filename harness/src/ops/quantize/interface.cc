#include "ops/quantize/interface.h"

#include "ops/quantize/convention_probes.h"

namespace fp8check::harness {
namespace {

/// A replay finds no domain, so it may bring a rare block that the usual probes never try.
ProbingJudge make_quantize_judge(const std::shared_ptr<const Domain>& domain,
                                 const std::string& held_to) {
  return [domain, held_to, usual = ConventionJudge(domain, held_to),
          by_block = std::map<std::string, ConventionJudge>()](const CallResult& result,
                                                               const Rerun& rerun) mutable {
    const Case& c = result.spec;
    if (group_shape(c).cols != 32 ||
        !domain->excludes(kBlockShape.name, c.number(kBlockShape.name)))
      return usual(result, rerun);
    const std::string block = to_text(*c.find(kBlockShape.name), c.value(kBlockShape.name));
    const auto own =
        std::make_shared<const Domain>(domain->defaults(), "scaling=block block=" + block);
    return by_block.try_emplace(block, own, held_to).first->second(result, rerun);
  };
}

}  // namespace

Interface amax_interface() {
  return {
      .always = "amax=overwrite",
      .implied = "x.layout=row",
      .edges = {{"rows", {8, 16, 32, 64, 128}}, {"cols", {4, 16, 128, 1024, 4096}}},
      .questions = {.start = "rows=256 cols=384 values=exact",
                    .choices = {{"x.type", kWideTypeNames}, {"x.layout", kLayoutNames}}},
      .probes = first_quantize_cases,
      .make_judge = [](const std::shared_ptr<const Domain>& domain, const std::string& held_to) {
        return ConventionJudge(domain, held_to);
      }};
}

Interface quantize_interface() {
  Interface interface = amax_interface();
  interface.always =
      "margin=0 history=16 position=0 warm_start=no "
      "scale=given,current amax=none,overwrite";
  interface.usual = "scales=random,pow2,one amax=none " + std::string(kUsualQuantizerOutputs);
  interface.terms_if_named = {{"transposed", "transpose=also"}};
  interface.implied += " scale.pad=0";
  interface.questions.start += " scales=pow2 amax=none";
  interface.questions.variants = {{"scaling=tensor scale=given"},
                                  {"scaling=tensor scale=current"},
                                  {"scaling=row"},
                                  {"scaling=block block=1x128"},
                                  {"scaling=block block=128x128"}};
  interface.questions.rare_variants = {{"scaling=block block=1x32"}, {"scaling=block block=32x32"}};
  std::vector<Questions::Choice>& choices = interface.questions.choices;
  choices.insert(choices.begin() + 1, {"out.type", kFp8TypeNames});
  interface.python_options = {{"scaling", [](const Case& c) {
                                 const std::string_view key = c[kScaling] == Scaling::block
                                                                  ? kBlockShape.name
                                                                  : kScaling.name;
                                 return to_text(*c.find(key), c.value(key));
                               }}};
  interface.make_judge = make_quantize_judge;
  interface.variant_keys = {"scaling"};
  interface.normalize = [](Case& c) {
    if (c[kScaling] != Scaling::tensor) c.set(kScaleSource, ScaleSource::current);
    if (c[kTranspose] != Transpose::none) return;
    for (const char* key : {"transposed.ld", "transposed.offset"}) c.set_number(key, 0);
  };
  return interface;
}

}  // namespace fp8check::harness
