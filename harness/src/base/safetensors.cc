#include "base/safetensors.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMaxTensorFileBytes = uint64_t{16} << 30;
constexpr uint64_t kMaxHeaderBytes = 1 << 20;
constexpr int kMaxNesting = 4;
constexpr size_t kMaxRank = 8;
constexpr std::array<std::string_view, 7> kDtypes{"F8_E4M3", "F8_E5M2", "BF16", "F16",
                                                  "F32",     "F8_E8M0", "I32"};

/// Nothing for a dtype that no operation has.
std::optional<int> element_bytes(const std::string& dtype) {
  if (dtype == "U8" || dtype == "I8") return 1;
  const auto* const found = std::ranges::find(kDtypes, dtype);
  if (found == kDtypes.end()) return std::nullopt;
  return bytes_of(carrier_of(static_cast<ElementType>(found - kDtypes.begin())));
}

std::shared_ptr<const std::byte> map_file(const std::filesystem::path& path, uint64_t& size) {
  std::error_code error;
  size = std::filesystem::file_size(path, error);
  if (error)
    throw InputError(error == std::errc::not_supported ? "it is not a regular file"
                                                       : error.message());
  if (size > kMaxTensorFileBytes) throw InputError("it is larger than the limit of 16 GiB");
  if (size < sizeof(uint64_t)) {
    throw InputError(fmt::format("it is truncated: {} bytes cannot hold a header", size));
  }
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw InputError(std::strerror(errno));
  void* const data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (data == MAP_FAILED) throw InputError(std::strerror(cause));
  return {static_cast<const std::byte*>(data), [=](const std::byte*) { munmap(data, size); }};
}

Json parse_header(std::string_view text) {
  std::set<std::string> names;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kMaxNesting) throw InputError("its header nests deeper than the limit of 4");
    if (depth == 1 && event == Json::parse_event_t::key &&
        !names.insert(parsed.get<std::string>()).second) {
      throw InputError(
          fmt::format("it has two tensors named {}", in_quotes(parsed.get<std::string>())));
    }
    return true;
  };
  Json header = Json::parse(text, watch, false);
  if (!header.is_object()) throw InputError("its header is not a valid JSON object");
  return header;
}

std::vector<int64_t> read_counts(const Json& entry, const char* key) {
  const auto is_count = [](const Json& value) {
    return value.is_number_unsigned() && value.get<uint64_t>() <= uint64_t{1} << 62;
  };
  if (!entry.contains(key) || !entry[key].is_array() || entry[key].size() > kMaxRank ||
      !std::all_of(entry[key].begin(), entry[key].end(), is_count)) {
    throw InputError(fmt::format("its {} is not a short list of non-negative integers", key));
  }
  return entry[key];
}

/// Says what a file is that has no safetensors header, where its first bytes tell.
std::string other_format(std::string_view start) {
  constexpr const char* kFromTorch =
      "safetensors.torch.save_file(torch.load(FILE), 'result.safetensors')";
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x93NUMPY")) {
    return fmt::format(
        "it was written by torch.save (.pt) or NumPy (.npz, .npy). Save the tensors again, each "
        "under its name, "
        "as with {}. NumPy has no FP8: for its arrays use safetensors.numpy.save_file, with FP8 "
        "viewed as uint8, and pass --dtype a=e4m3 --dtype b=e4m3",
        kFromTorch);
  }
  if (start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return fmt::format("it is a pickle, as from torch.save. Convert it with {}", kFromTorch);
  }
  return "no JSON header follows its first eight bytes";
}

using ByteRange = std::pair<int64_t, int64_t>;

ByteRange read_entry(const Json& entry, int64_t data_bytes, StoredTensor& tensor) {
  if (!entry.is_object() || !entry.contains("dtype") || !entry["dtype"].is_string()) {
    throw InputError("it has no dtype");
  }
  tensor.dtype = entry["dtype"];
  tensor.shape = read_counts(entry, "shape");
  const std::vector<int64_t> offsets = read_counts(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1]) {
    throw InputError("its data_offsets are not a beginning and an end");
  }
  double claimed = 1;
  for (const int64_t side : tensor.shape)
    claimed *= static_cast<double>(std::max<int64_t>(side, 1));
  if (claimed > 0x1p50)
    throw InputError(fmt::format("its shape {} is too large", tensor.shape_text()));
  if (offsets[1] > data_bytes) {
    throw InputError(fmt::format("it ends at byte {} of the data, and the file is truncated at {}",
                                 offsets[1], data_bytes));
  }
  if (const auto bytes = element_bytes(tensor.dtype)) {
    const int64_t needed = tensor.elements() * *bytes;
    if (needed != offsets[1] - offsets[0]) {
      throw InputError(fmt::format("shape {} of {} needs {} bytes, but its offsets hold {}",
                                   tensor.shape_text(), tensor.dtype, needed,
                                   offsets[1] - offsets[0]));
    }
  }
  return {offsets[0], offsets[1]};
}

/// The format wants every byte of the data in exactly one tensor.
void check_tiling(std::vector<std::pair<ByteRange, std::string>> ranges, int64_t data_bytes) {
  std::ranges::sort(ranges);
  int64_t covered = 0;
  for (const auto& [range, name] : ranges) {
    if (range.first != covered) {
      throw InputError(fmt::format("tensor {} {} the one before it", in_quotes(name),
                                   range.first < covered ? "overlaps" : "leaves a gap after"));
    }
    covered = range.second;
  }
  if (covered != data_bytes) {
    throw InputError(fmt::format("it has {} bytes after its last tensor", data_bytes - covered));
  }
}

}  // namespace

std::string dtype_of(ElementType type) {
  return std::string(kDtypes.at(static_cast<size_t>(type)));
}

std::optional<Type> StoredTensor::type() const {
  const auto* const found = std::ranges::find(kDtypes, dtype);
  if (found == kDtypes.end()) return std::nullopt;
  return format_in(static_cast<ElementType>(found - kDtypes.begin()));
}

int64_t StoredTensor::elements() const {
  int64_t count = 1;
  for (const int64_t side : shape) count *= side;
  return count;
}

int64_t StoredTensor::bytes() const { return elements() * element_bytes(dtype).value_or(0); }

std::string StoredTensor::shape_text() const { return fmt::format("[{}]", fmt::join(shape, ",")); }

Safetensors read_safetensors(const std::filesystem::path& path) {
  uint64_t size = 0;
  Safetensors file{{}, map_file(path, size)};
  uint64_t header_bytes = 0;
  std::memcpy(&header_bytes, file.mapping.get(), sizeof header_bytes);
  const std::byte* const header = file.mapping.get() + sizeof header_bytes;
  size -= sizeof header_bytes;
  if (size > 0 && *header != std::byte{'{'}) {
    throw InputError(
        "it is not a safetensors file: " +
        other_format({reinterpret_cast<const char*>(file.mapping.get()), sizeof header_bytes}));
  }
  if (header_bytes > kMaxHeaderBytes) {
    throw InputError(
        fmt::format("its header claims {} bytes, past the limit of 1 MiB", header_bytes));
  }
  if (header_bytes > size) {
    throw InputError(
        fmt::format("it is truncated: {} of its header's {} bytes", size, header_bytes));
  }

  const auto data_bytes = static_cast<int64_t>(size - header_bytes);
  const Json entries = parse_header({reinterpret_cast<const char*>(header), header_bytes});
  std::vector<std::pair<ByteRange, std::string>> ranges;
  for (const auto& entry : entries.items()) {
    if (entry.key() == "__metadata__") continue;
    StoredTensor& tensor = file.tensors[entry.key()];
    try {
      ranges.emplace_back(read_entry(entry.value(), data_bytes, tensor), entry.key());
    } catch (const InputError& error) {
      throw InputError(fmt::format("tensor {}: {}", in_quotes(entry.key()), error.what()));
    }
    tensor.data = header + header_bytes + ranges.back().first.first;
  }
  check_tiling(ranges, data_bytes);
  return file;
}

void write_safetensors(const std::filesystem::path& path,
                       const std::map<std::string, StoredTensor>& tensors,
                       const std::map<std::string, std::string>& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  std::string data;
  // The widest elements go first, which keeps every tensor aligned for readers that map the file.
  for (const int width : {4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (element_bytes(tensor.dtype).value() != width) continue;
      const size_t begin = data.size();
      data.append(reinterpret_cast<const char*>(tensor.data), tensor.elements() * width);
      header[name] = {
          {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
    }
  }
  std::string text = header.dump();
  text.append(-text.size() % 8, ' ');
  const uint64_t length = text.size();
  write_file(path,
             std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data);
}

}  // namespace fp8check::harness
