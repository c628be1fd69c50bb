// The ways in which people save a GEMM's tensors, other than that of docs/verify.md.
#include <algorithm>

#include "base/errors.h"
#include "ops/gemm/result_file.h"

namespace fp8check::harness {
namespace {

/// The largest come first, so that a converted copy serves many readings.
constexpr std::array<std::string_view, 6> kRoles{"b", "a", "out", "scale_b", "scale_a", "bias"};
constexpr size_t kRequiredRoles = 3;
/// Each takes a millisecond or so to turn down.
constexpr int kMostReadings = 4096;

bool is_known_name(const std::string& name) {
  return std::ranges::count(kRoles, name) > 0 || name == "c" || name == "out_scale" ||
         name == "bias_scale";
}

bool could_be(std::string_view role, const StoredTensor& tensor, bool is_named_as_scales) {
  const bool is_narrow = tensor.type() ? is_fp8(*tensor.type()) : holds_bytes(tensor);
  if (role == "a" || role == "b")
    return is_narrow && tensor.shape.size() >= 2 && !is_named_as_scales;
  if (role == "out") return tensor.shape.size() >= 2 && !is_named_as_scales;
  return role == "bias" ? !is_named_as_scales && !is_narrow : is_named_as_scales || !is_narrow;
}

/// The tensors of unknown name that might be `role`, the likeliest first.
std::vector<std::string> stand_ins_for(std::string_view role, const Safetensors& file) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : file.tensors) {
    if (!is_known_name(name) && could_be(role, tensor, name.find("scale") != std::string::npos))
      names.push_back(name);
  }
  // Two scalar scales give the same product either way round.
  std::stable_partition(names.begin(), names.end(), [&](const std::string& name) {
    const bool is_of_weights = name.find("weight") != std::string::npos || name.starts_with('w') ||
                               name.starts_with("b_") || name.ends_with("_w");
    return is_of_weights == role.ends_with('b');
  });
  return names;
}

/// For one tensor: questions, each with the answers other than "as it is".
std::vector<Readings> questions_about(const std::string& role, const StoredTensor& tensor) {
  using enum Reading::Kind;
  const bool is_scale = role.starts_with("scale");
  const bool is_wide = tensor.type() && !is_fp8(*tensor.type());
  const Readings as_fp8{{dtype, role, "e4m3"}, {dtype, role, "e5m2"}};
  std::vector<Readings> questions;
  if (holds_bytes(tensor)) {
    questions.push_back(is_scale ? Readings{{dtype, role, "e8m0"}} : as_fp8);
  } else if (is_wide && (role == "a" || role == "b")) {
    questions.push_back(as_fp8);
  } else if (tensor.type() == Type::f32 && role == "out") {
    questions.push_back({{dtype, role, "bf16"}, {dtype, role, "f16"}, as_fp8[0], as_fp8[1]});
  }
  const size_t rank = tensor.shape.size();
  if (rank >= 2 && role != "a" && role != "bias" && tensor.elements() > 1) {
    questions.push_back({{transpose, role}});
  }
  if (is_scale) questions.push_back({{reciprocal, role}});
  return questions;
}

class ReadingWalk {
 public:
  explicit ReadingWalk(const ReadingVisitor& visit) : visit_(visit) {}

  void from_role(size_t index, const Safetensors& file) {
    if (visited_ >= kMostReadings) return;
    if (index == kRoles.size()) {
      ++visited_;
      return visit_(readings_, file);
    }
    const std::string role(kRoles.at(index));
    if (file.tensors.contains(role))
      return answer(questions_about(role, file.tensors.at(role)), index, file);
    for (const std::string& name : stand_ins_for(role, file)) {
      with({Reading::Kind::rename, name, role}, file,
           [&](const Safetensors& renamed) { from_role(index, renamed); });
    }
    if (index >= kRequiredRoles) from_role(index + 1, file);
  }

 private:
  void answer(std::span<const Readings> questions, size_t index, const Safetensors& file) {
    if (questions.empty()) return from_role(index + 1, file);
    const auto go_on = [&](const Safetensors& read) { answer(questions.subspan(1), index, read); };
    // Bytes and wide operands cannot be read as they are.
    const Reading& first = questions.front().front();
    if (first.kind != Reading::Kind::dtype || file.tensors.at(first.tensor).type() == Type::f32)
      go_on(file);
    for (const Reading& reading : questions.front()) with(reading, file, go_on);
  }

  void with(const Reading& reading, Safetensors file,
            const std::function<void(const Safetensors&)>& go_on) {
    if (visited_ >= kMostReadings) return;
    try {
      reading.apply_to(file);
    } catch (const InputError&) {
      return;
    }
    readings_.push_back(reading);
    go_on(file);
    readings_.pop_back();
  }

  const ReadingVisitor& visit_;
  Readings readings_;
  int visited_ = 0;
};

}  // namespace

void for_each_gemm_reading(const Safetensors& file, const ReadingVisitor& visit) {
  ReadingWalk(visit).from_role(0, file);
}

}  // namespace fp8check::harness
