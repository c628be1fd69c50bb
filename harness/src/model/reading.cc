#include "model/reading.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

constexpr std::array<std::string_view, 4> kReadingFlags{"--rename", "--dtype", "--transpose",
                                                        "--reciprocal"};
/// In the order of ElementType.
constexpr std::array<std::string_view, 6> kReadableTypes{"e4m3", "e5m2", "bf16",
                                                         "f16",  "f32",  "e8m0"};

std::string_view flag_of(Reading::Kind kind) { return kReadingFlags.at(static_cast<size_t>(kind)); }

bool is_e8m0(const StoredTensor& tensor) { return tensor.dtype == dtype_of(ElementType::e8m0); }

void replace_elements(Safetensors& file, StoredTensor& tensor, Matrix values) {
  tensor.data =
      file.converted.emplace_back(std::make_shared<Matrix>(std::move(values)))->bytes().data();
}

void retype(Safetensors& file, StoredTensor& tensor, ElementType type) {
  const std::optional<Type> format = format_in(type);
  if (holds_bytes(tensor) || !format || !tensor.type()) {
    if (!holds_bytes(tensor) || bytes_of(carrier_of(type)) != 1) {
      throw InputError(fmt::format("its dtype {} cannot hold that type", in_quotes(tensor.dtype)));
    }
  } else {
    Matrix narrow(*format, 1, tensor.elements());
    const MatrixView wide{*tensor.type(), tensor.data};
    for (int64_t i = 0; i < narrow.cols(); ++i) {
      const float value = wide(0, i);
      narrow.set_bits(0, i, encode(*format, value, reference::Overflow::ieee));
      if (narrow(0, i) != value && !std::isnan(value)) {
        throw InputError(fmt::format("it holds {}, which is no value of that type", value));
      }
    }
    replace_elements(file, tensor, std::move(narrow));
  }
  tensor.dtype = dtype_of(type);
}

void transpose_items(Safetensors& file, StoredTensor& tensor) {
  const size_t rank = tensor.shape.size();
  if (rank < 2 || !(tensor.type() || is_e8m0(tensor))) {
    throw InputError(fmt::format("it is {} of shape {}, and no matrix of floats",
                                 in_quotes(tensor.dtype), tensor.shape_text()));
  }
  const int64_t rows = tensor.shape[rank - 2];
  const int64_t cols = tensor.shape[rank - 1];
  const MatrixView before{tensor.type().value_or(Type::e4m3), tensor.data, 1, tensor.elements()};
  Matrix after(before.type, 1, before.cols);
  for (int64_t start = 0; start < before.cols; start += rows * cols) {
    for (int64_t col = 0; col < cols; ++col) {
      for (int64_t row = 0; row < rows; ++row) {
        after.set_bits(0, start + col * rows + row, before.bits(0, start + row * cols + col));
      }
    }
  }
  std::swap(tensor.shape[rank - 2], tensor.shape[rank - 1]);
  replace_elements(file, tensor, std::move(after));
}

void invert(Safetensors& file, StoredTensor& tensor) {
  if (!tensor.type() && !is_e8m0(tensor)) {
    throw InputError(fmt::format("its dtype {} is not one of scales", in_quotes(tensor.dtype)));
  }
  Matrix scales(Type::f32, 1, tensor.elements());
  for (int64_t i = 0; i < scales.cols(); ++i) scales.set(0, i, 1 / scale_at(tensor, i));
  tensor.dtype = dtype_of(ElementType::f32);
  replace_elements(file, tensor, std::move(scales));
}

}  // namespace

Reading Reading::parse(Kind kind, const std::string& argument) {
  if (kind == Kind::transpose || kind == Kind::reciprocal) return {kind, argument};
  const size_t equals = argument.rfind('=');
  if (equals == std::string::npos || equals + 1 == argument.size()) {
    throw InputError(fmt::format("{} takes {}, and not {}", flag_of(kind),
                                 kind == Kind::rename ? "OLD=NEW" : "TENSOR=TYPE",
                                 in_quotes(argument)));
  }
  Reading reading{kind, argument.substr(0, equals), argument.substr(equals + 1)};
  if (kind == Kind::dtype && std::ranges::count(kReadableTypes, reading.value) == 0) {
    throw InputError(fmt::format("--dtype has the type {}, which must be one of {}",
                                 in_quotes(reading.value), fmt::join(kReadableTypes, ", ")));
  }
  return reading;
}

void Reading::apply_to(Safetensors& file) const {
  try {
    const auto found = file.tensors.find(tensor);
    if (found == file.tensors.end()) throw InputError("the file has no such tensor");
    switch (kind) {
      case Kind::rename:
        if (!file.tensors.emplace(value, found->second).second) {
          throw InputError(fmt::format("the file has a tensor {} already", in_quotes(value)));
        }
        file.tensors.erase(found);
        return;
      case Kind::dtype:
        return retype(file, found->second,
                      static_cast<ElementType>(std::ranges::find(kReadableTypes, value) -
                                               kReadableTypes.begin()));
      case Kind::transpose: return transpose_items(file, found->second);
      case Kind::reciprocal: return invert(file, found->second);
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", flags_for({*this}), error.what()));
  }
}

std::string describe(const Readings& readings) {
  constexpr std::array<std::string_view, 4> kVerbs{"is ", "holds ", "is transposed",
                                                   "holds multipliers, the reciprocals of scales"};
  std::vector<std::string> parts;
  for (const Reading& reading : readings) {
    parts.push_back(fmt::format("{} {}{}", reading.tensor,
                                kVerbs.at(static_cast<size_t>(reading.kind)), reading.value));
  }
  return printable(fmt::format("{}", fmt::join(parts, "; ")));
}

std::string flags_for(const Readings& readings) {
  std::vector<std::string> flags;
  for (const Reading& reading : readings) {
    flags.push_back(fmt::format("{} {}{}{}", flag_of(reading.kind), reading.tensor,
                                reading.value.empty() ? "" : "=", reading.value));
  }
  return printable(fmt::format("{}", fmt::join(flags, " ")));
}

bool holds_bytes(const StoredTensor& tensor) {
  return tensor.dtype == "U8" || tensor.dtype == "I8";
}

float scale_at(const StoredTensor& tensor, int64_t index) {
  const ElementType type = tensor.type() ? element_type(*tensor.type()) : ElementType::e8m0;
  return value_at(type, {carrier_of(type), tensor.data}, 0, index);
}

}  // namespace fp8check::harness
