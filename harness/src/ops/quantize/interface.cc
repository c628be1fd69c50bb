#include "ops/quantize/interface.h"

#include "ops/quantize/convention_probes.h"

namespace fp8check::harness {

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
      "transpose=none transposed.*=0 margin=0 history=16 position=0 warm_start=no "
      "scale=given,current amax=none,overwrite";
  interface.usual = "scales=random,pow2,one amax=none";
  interface.implied += " scale.pad=0";
  interface.questions.start += " scales=pow2 amax=none";
  interface.questions.variants = {{"scaling=tensor scale=given"},
                                  {"scaling=tensor scale=current"},
                                  {"scaling=row"},
                                  {"scaling=block block=1x128"},
                                  {"scaling=block block=128x128"}};
  std::vector<Questions::Choice>& choices = interface.questions.choices;
  choices.insert(choices.begin() + 1, {"out.type", kFp8TypeNames});
  interface.python_options = {{"scaling", [](const Case& c) {
                                 const std::string_view key = c[kScaling] == Scaling::block
                                                                  ? kBlockShape.name
                                                                  : kScaling.name;
                                 return to_text(*c.find(key), c.value(key));
                               }}};
  interface.variant_keys = {"scaling"};
  interface.normalize = [](Case& c) {
    if (c[kScaling] != Scaling::tensor) c.set(kScaleSource, ScaleSource::current);
  };
  return interface;
}

}  // namespace fp8check::harness
