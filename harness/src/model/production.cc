#include "model/production.h"

#include <algorithm>

namespace fp8check::harness {
namespace {

/// Beside a long side: more than one vector, and ragged.
constexpr int64_t kShortSide = 19;
constexpr int64_t kLargeSize = 1024;

double most_work_on(const DeviceInfo& device, const Subject& subject) {
  if (device.is_gpu) return subject.default_case().find(kRepeats.name) != nullptr ? 1e12 : 5e9;
  // Without a GPU, ours run on the emulator, which is far slower than code made for a CPU.
  return subject.is_peer ? 1.1e9 : 2e8;
}

/// Each size spans a few tiles or pipeline stages, and then `rest`.
Shape several_tiles(const Subject& subject, int64_t rest) {
  Shape sizes;
  for (const std::string& key : size_keys(*subject.operation)) {
    const auto edges = subject.hints.edges.find(key);
    const bool is_tiled = edges != subject.hints.edges.end() && edges->second.back() >= 64;
    sizes.push_back(is_tiled ? std::min<int64_t>(edges->second.back(), 512) + 128 + rest : 2);
  }
  return sizes;
}

}  // namespace

std::vector<std::string> size_keys(const Operation& operation) {
  std::vector<std::string> names;
  for (const KeyPtr& key : operation.keys) {
    if (key->role == Key::Role::size && key->kind == Key::Kind::number) names.push_back(key->name);
  }
  return names;
}

Case with_sizes(Case c, const Shape& sizes) {
  const std::vector<std::string> names = size_keys(c.operation());
  for (size_t i = 0; i < names.size(); ++i) c.set_number(names[i], sizes.at(i));
  return c;
}

std::vector<SizeGroup> size_groups(const Subject& subject, const DeviceInfo& device) {
  const Operation& operation = *subject.operation;
  std::vector<SizeGroup> groups{{"several tiles", {several_tiles(subject, 16)}, true},
                                {"several ragged tiles", {several_tiles(subject, 19)}, true}};
  if (operation.production_sizes) {
    std::ranges::copy(operation.production_sizes(device.is_gpu), back_inserter(groups));
  }
  const std::vector<std::string> names = size_keys(operation);
  for (size_t i = 0; i < names.size(); ++i) {
    SizeGroup& group = groups.emplace_back(SizeGroup{"long " + names[i]});
    // A grid has at most 65535 blocks in y and z.
    for (const int64_t side : {4115, 16400, device.is_gpu ? 65555 : 0, 65536}) {
      if (side > 0) group.sizes.emplace_back(names.size(), kShortSide)[i] = side;
    }
  }
  const Case defaults = subject.default_case();
  const double most = most_work_on(device, subject);
  for (SizeGroup& group : groups) {
    std::erase_if(group.sizes,
                  [&](const Shape& sizes) { return work_of(with_sizes(defaults, sizes)) > most; });
  }
  std::erase_if(groups, [](const SizeGroup& group) { return group.sizes.empty(); });
  return groups;
}

Shape one_short_of_tiles(const Subject& subject) {
  Shape sizes = several_tiles(subject, -1);
  const std::vector<std::string> names = size_keys(*subject.operation);
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == subject.operation->tail.key) sizes[i] = several_tiles(subject, 16)[i];
  }
  return sizes;
}

bool reaches(const Case& c, const Shape& sizes) {
  const std::vector<std::string> names = size_keys(c.operation());
  const int64_t large = std::min(kLargeSize, std::ranges::max(sizes));
  for (size_t i = 0; i < names.size(); ++i) {
    if (sizes[i] >= large && !is_near(c.number(names[i]), sizes[i])) return false;
  }
  return true;
}

bool has_far_offsets(const Case& c, Access access) {
  return std::ranges::any_of(c.operation().tensors(c), [&](const TensorSpec& tensor) {
    const Placement place = placement_of(tensor, c);
    const int64_t lines = tensor.items() * tensor.lines_in_an_item(place.layout);
    const int64_t pitch = std::max(place.ld, tensor.line_length(place.layout));
    return tensor.is_present && tensor.access == access && tensor.line_length(place.layout) > 0 &&
           (lines - 1) * pitch >= kFarOffset;
  });
}

std::vector<CaseClass> production_classes(const Subject& subject, const DeviceInfo& device) {
  constexpr const char* kGroup = "production";
  std::vector<CaseClass> classes;
  for (const SizeGroup& group : size_groups(subject, device)) {
    classes.push_back({kGroup, group.name, [all = group.sizes](const Case& c) {
                         return std::ranges::any_of(all, std::bind_front(reaches, std::cref(c)));
                       }});
  }
  if (!plans_far_offsets(subject, device)) return classes;
  const Case defaults = subject.default_case();
  const bool may_be_dense = device.is_gpu && defaults.find(kRepeats.name) != nullptr;
  const auto add_far = [&](const char* name, Access access) {
    const auto can_be_far = [&](const TensorSpec& tensor) {
      return tensor.access == access && tensor.shape.size() >= 2 &&
             (tensor.freedom.ld || may_be_dense);
    };
    if (std::ranges::none_of(subject.operation->tensors(defaults), can_be_far)) return;
    classes.push_back(
        {kGroup, name, [access](const Case& c) { return has_far_offsets(c, access); }});
  };
  add_far("an input past 2^31", Access::input);
  add_far("an output past 2^31", Access::output);
  return classes;
}

}  // namespace fp8check::harness
