// For an operation whose judge needs a case: finds the case that has the tensors of a result file.
#pragma once

#include "model/operation.h"

namespace fp8check::harness {

class FileAsCase {
 public:
  /// Whatever is amiss in the file is an InputError that names the tensor.
  FileAsCase(const Operation& operation, Safetensors file)
      : case_(operation), file_(std::move(file)) {}

  /// Of a tensor that must have `rank` sides. `wanted` names them, as in "[M,K]".
  [[nodiscard]] const Shape& shape_of(const std::string& name, size_t rank,
                                      std::string_view wanted) const;
  /// Of an I32 scalar.
  [[nodiscard]] int32_t integer(const std::string& name) const;
  /// Sets keys by words such as "m=2 n=3".
  void set(const std::string& settings) { case_ = with_settings(case_, settings); }
  /// Takes the first of these settings under which the case has that tensor as the file does.
  void choose_by(const std::string& name, const std::vector<std::string>& settings);
  /// Likewise for each choice of a key.
  void choose_by(const std::string& name, std::string_view key);

  using Judge = std::function<Judgement(const CallResult&)>;
  /// `vet` may refuse the inputs.
  [[nodiscard]] StoredResult judged_by(const Judge& judge,
                                       const std::function<void(const Matrices&)>& vet = {}) const;

 private:
  [[nodiscard]] const StoredTensor& stored(const std::string& name) const;

  Case case_;
  Safetensors file_;
};

/// Each of `left` with each of `right`.
std::vector<std::string> crossed(const std::vector<std::string>& left,
                                 const std::vector<std::string>& right);

}  // namespace fp8check::harness
