#include "ops/shared/keys.h"

namespace fp8check::harness {

KeyMaker<Type> type_key(KeyName<Type> name) {
  return choice_key(name, {"e4m3", "e5m2", "bf16", "f16", "f32"}).by_default(Type::bf16);
}

KeyMaker<Type> fp8_key(KeyName<Type> name) {
  return choice_key(name, kFp8TypeNames).sometimes(40, Type::e5m2);
}

KeyPtr scaling_key() {
  return choice_key(kScaling, {"tensor", "row", "block"})
      .one_of({Scaling::tensor, Scaling::tensor, Scaling::row, Scaling::block});
}

KeyPtr scale_type_key(KeyName<ScaleType> name) { return choice_key(name, {"f32", "bf16", "e8m0"}); }

KeyPtr packing_key(KeyName<Packing> name) {
  return choice_key(name, {"none", "packed", "swizzled"});
}

KeyMaker<AmaxSlot> amax_key() { return choice_key(kAmax, {"overwrite", "accumulate", "none"}); }

std::optional<float> earlier_amax(const CallResult& result, const std::string& name) {
  if (!result.inputs.contains(name)) return std::nullopt;
  return result.inputs.at(name)(0, 0);
}

}  // namespace fp8check::harness
