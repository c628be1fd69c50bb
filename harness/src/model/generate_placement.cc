#include "model/generate_placement.h"

#include <algorithm>

#include "model/generate.h"

namespace fp8check::harness {
namespace {

/// Real faults hide behind a test that all buffers are aligned, so a third of the cases have every
/// buffer aligned, a third every buffer but one, and the rest anything.
enum class Alignment : uint8_t { all, all_but_one, any };

int64_t draw_odd_offset(Random& random) {
  return random.percent(60) ? random.pick({1, 1, 2, 4, 8}) : random.between(1, 15);
}

void draw_lines(Case& c, const TensorSpec& tensor, Alignment alignment, Random random) {
  const int64_t length = tensor.line_length(placement_of(tensor, c).layout);
  const int64_t aligned_ld = round_up(length, 16) + random.pick({0, 0, 0, 16, 48});
  const int64_t odd_ld = length + random.pick({0, 0, 1, 2, 4, 8, 3, 13, 31});
  const bool by_offset = random.percent(50);
  const bool by_ld = alignment == Alignment::any ? random.percent(70) : !by_offset;
  const bool is_odd = alignment != Alignment::all;
  const int64_t ld = is_odd && by_ld ? odd_ld : aligned_ld;
  c.set_number(tensor.key("ld"), ld == length ? 0 : ld);
  c.set_number(tensor.key("offset"),
               is_odd && by_offset ? draw_odd_offset(random) : 16 * random.between(0, 1));
}

void draw_lone_offset(Case& c, const std::string& key, Alignment alignment, Random random) {
  const bool moved =
      alignment == Alignment::all_but_one || (alignment == Alignment::any && random.percent(50));
  c.set_number(key, moved ? draw_odd_offset(random) : 0);
}

/// All but the alignment.
void draw_arrangement(Case& c, const TensorSpec& tensor, const Random& stream,
                      const std::set<std::string>& fixed_keys) {
  for (const KeyPtr& key : placement_keys(tensor)) {
    // A single column of scales has no lines to arrange.
    const bool is_matrix = !tensor.scales || tensor.scales->cols != ScaleSpec::kAll;
    if (!is_matrix || fixed_keys.contains(key->name)) continue;
    Random random = stream.fork(key->name);
    if (key->role == Key::Role::layout && random.percent(35)) {
      c.set(KeyName<Layout>{key->name}, Layout::col);
    }
    if (key->role == Key::Role::stride) c.set_number(key->name, random.pick({1, 1, 1, 2, 7}));
    if (key->role == Key::Role::gap) c.set_number(key->name, random.pick({0, 0, 0, 1, 3, 16}));
  }
}

}  // namespace

void draw_placements(Case& c, const Random& stream, const std::set<std::string>& fixed_keys) {
  const std::vector<TensorSpec> tensors = c.operation().tensors(c);
  // By its offset key: each buffer's tensor, or null for one of the subject's own.
  std::map<std::string, const TensorSpec*> buffers;
  for (const auto& [key, value] : c.settings()) {
    if (key->role == Key::Role::offset) buffers[key->name] = nullptr;
  }
  for (const TensorSpec& tensor : tensors) buffers.erase(tensor.key("offset"));
  for (const TensorSpec& tensor : tensors) {
    if (!tensor.is_present) continue;
    draw_arrangement(c, tensor, stream, fixed_keys);
    if (tensor.freedom.offset) buffers[tensor.key("offset")] = &tensor;
  }

  const Alignment style =
      stream.fork("alignment").pick({Alignment::all, Alignment::all_but_one, Alignment::any});
  // Each buffer draws a lot, so a new one changes this choice only where it wins.
  const auto odd_one = std::ranges::min_element(
      buffers, {}, [&](const auto& buffer) { return stream.fork(buffer.first).fork(0).next(); });
  for (const auto& [key, tensor] : buffers) {
    const Alignment alignment =
        style == Alignment::all_but_one && key != odd_one->first ? Alignment::all : style;
    if (tensor != nullptr && tensor->freedom.ld) {
      draw_lines(c, *tensor, alignment, stream.fork(key));
    } else {
      draw_lone_offset(c, key, alignment, stream.fork(key));
    }
  }
}

}  // namespace fp8check::harness
