#include "model/file_as_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "base/text.h"
#include "model/result_file.h"

namespace fp8check::harness {
namespace {

/// Sides of 1 are passed over, since people save a column as a vector.
bool has_shape_of(const TensorSpec& tensor, Shape found) {
  Shape wanted = tensor.shape;
  for (Shape* shape : {&wanted, &found}) std::erase(*shape, 1);
  return wanted == found;
}

std::string describe_tensor(const TensorSpec& tensor) {
  return dtype_of(tensor.type) + " " + StoredTensor{{}, tensor.shape}.shape_text();
}

[[noreturn]] void refuse_tensor(const std::string& name, const StoredTensor& found,
                                const std::vector<std::string>& wanted) {
  throw InputError(fmt::format("tensor '{}' is {} {} but must be {}", name, in_quotes(found.dtype),
                               found.shape_text(), fmt::join(wanted, " or ")));
}

}  // namespace

const StoredTensor& FileAsCase::stored(const std::string& name) const {
  const auto found = file_.tensors.find(name);
  if (found == file_.tensors.end()) missing_tensor(name);
  return found->second;
}

const Shape& FileAsCase::shape_of(const std::string& name, size_t rank,
                                  std::string_view wanted) const {
  if (stored(name).shape.size() != rank) wrong_shape(name, stored(name), wanted);
  return stored(name).shape;
}

int32_t FileAsCase::integer(const std::string& name) const {
  const StoredTensor& found = stored(name);
  if (found.dtype != dtype_of(ElementType::i32) || found.elements() != 1)
    refuse_tensor(name, found, {"I32 []"});
  int32_t value = 0;
  std::memcpy(&value, found.data, sizeof value);
  return value;
}

void FileAsCase::choose_by(const std::string& name, const std::vector<std::string>& settings) {
  std::vector<std::string> of_its_type;
  std::vector<std::string> of_other_types;
  for (const std::string& words : settings) {
    const Case c = with_settings(case_, words);
    const std::vector<TensorSpec> tensors = c.operation().tensors(c);
    const TensorSpec& tensor = *std::ranges::find(tensors, name, &TensorSpec::name);
    if (!tensor.is_present && file_.tensors.contains(name)) continue;
    const bool has_its_type = tensor.is_present && dtype_of(tensor.type) == stored(name).dtype;
    if (!tensor.is_present || (has_its_type && has_shape_of(tensor, stored(name).shape))) {
      case_ = c;
      return;
    }
    std::vector<std::string>& list = has_its_type ? of_its_type : of_other_types;
    if (std::ranges::count(list, describe_tensor(tensor)) == 0)
      list.push_back(describe_tensor(tensor));
  }
  refuse_tensor(name, stored(name), of_its_type.empty() ? of_other_types : of_its_type);
}

void FileAsCase::choose_by(const std::string& name, std::string_view key) {
  std::vector<std::string> settings;
  for (const std::string& choice : find_key(case_, key).choices) {
    settings.push_back(fmt::format("{}={}", key, choice));
  }
  choose_by(name, settings);
}

StoredResult FileAsCase::judged_by(const Judge& judge,
                                   const std::function<void(const Matrices&)>& vet) const {
  if (const Objection objection = objection_to(case_)) throw InputError(*objection);
  StoredResult result{.description = to_text(case_) + "\n", .ignored = {}, .judge = {}};
  auto left = file_.tensors;
  Matrices inputs;
  std::map<std::string, MatrixView, std::less<>> outputs;
  for (const TensorSpec& tensor : case_.operation().tensors(case_)) {
    if (!tensor.is_present) continue;
    const StoredTensor& found = stored(tensor.name);
    if (found.dtype != dtype_of(tensor.type) || !has_shape_of(tensor, found.shape)) {
      refuse_tensor(tensor.name, found, {describe_tensor(tensor)});
    }
    left.erase(tensor.name);
    const MatrixView view{carrier_of(tensor.type), found.data,    tensor.items() * tensor.rows(),
                          tensor.cols(),           tensor.cols(), 1};
    if (tensor.access == Access::input) {
      inputs[tensor.name] = Matrix::copy_of(view);
    } else {
      outputs[tensor.name] = view;
      result.elements = std::max(result.elements, found.elements());
    }
  }
  if (result.elements == 0) throw InputError("its output is empty, so there is nothing to check");
  if (vet) vet(inputs);
  for (const auto& entry : left) result.ignored.push_back(entry.first);
  result.judge = [judge, c = case_, inputs = std::move(inputs), outputs, keeps_the_views = file_] {
    return judge({c, inputs, outputs});
  };
  return result;
}

std::vector<std::string> crossed(const std::vector<std::string>& left,
                                 const std::vector<std::string>& right) {
  std::vector<std::string> all;
  for (const std::string& first : left) {
    for (const std::string& second : right) all.push_back(fmt::format("{} {}", first, second));
  }
  return all;
}

}  // namespace fp8check::harness
