#include "model/generate.h"

#include <algorithm>

#include "fp8check/reference/matrix.h"
#include "model/key.h"

namespace fp8check::harness {
namespace {

constexpr std::array<int64_t, 16> kPrimes{2,  3,  5,   7,   13,  17,  31,   37,
                                          61, 67, 127, 131, 257, 521, 1031, 4099};

int64_t draw_size(Random& random, const std::vector<int64_t>& edges) {
  const int64_t kind = random.between(0, 99);
  if (kind < 2) return 0;
  if (kind < 8) return 1;
  if (kind < 20) return random.pick(kPrimes);
  if (kind < 35) return 16 * random.between(1, 24);
  if (kind < 55) return random.between(1, int64_t{4} << random.between(0, 12));
  const int64_t edge = random.pick(edges);
  const int64_t multiple = random.pick({1, 1, 1, 2, 2, 3, 4, 5});
  return edge * multiple + random.pick({-1, 0, 0, 1});
}

/// Draws until the work fits, so that no size is cut to a value that means nothing to the kernel.
void draw_shape(Case& c, const Domain& domain, Random& random, double max_work) {
  // The longest rows and the deepest K fit only beside small sizes, and would else be rare.
  const bool gemm = multiplies(c.operation);
  const int64_t at_least =
      random.percent(10) ? (gemm ? domain.k_edges : domain.col_edges).back() : 0;
  for (int attempt = 0; attempt < 1000; ++attempt) {
    (gemm ? c.m : c.rows) = draw_size(random, domain.row_edges);
    (gemm ? c.n : c.cols) = draw_size(random, domain.col_edges);
    if (gemm) c.k = draw_size(random, domain.k_edges);
    if ((gemm ? c.k : c.cols) >= at_least && work_of(c) <= max_work) return;
  }
  c.m = c.n = c.k = c.rows = c.cols = 1;
}

/// Real faults hide behind a test that all buffers are aligned, so a third of the cases have every
/// buffer aligned, a third every buffer but one, and the rest anything.
class Placer {
 public:
  Placer(Random& random, int buffers)
      : random_(random),
        style_(random.pick({Style::aligned, Style::all_but_one, Style::anything})),
        odd_one_(random.between(0, buffers - 1)) {}

  void place(Tensor& tensor, int64_t length) {
    const int64_t aligned_ld = round_up(length, 16) + random_.pick({0, 0, 0, 16, 48});
    const int64_t odd_ld = length + random_.pick({0, 0, 1, 2, 4, 8, 3, 13, 31});
    const Style style = next_style();
    const bool by_offset = random_.percent(50);
    const bool by_ld = style == Style::anything ? random_.percent(70) : !by_offset;
    tensor.offset =
        style != Style::aligned && by_offset ? draw_offset() : 16 * random_.between(0, 1);
    tensor.ld = style != Style::aligned && by_ld ? odd_ld : aligned_ld;
    if (tensor.ld == length) tensor.ld = 0;
  }

  void place(int64_t& offset) {
    const Style style = next_style();
    const bool moved =
        style == Style::all_but_one || (style == Style::anything && random_.percent(50));
    offset = moved ? draw_offset() : 0;
  }

 private:
  enum class Style : uint8_t { aligned, all_but_one, anything };

  Style next_style() {
    return style_ == Style::all_but_one && odd_one_-- != 0 ? Style::aligned : style_;
  }
  int64_t draw_offset() {
    return random_.percent(60) ? random_.pick({1, 1, 2, 4, 8}) : random_.between(1, 15);
  }

  Random& random_;
  Style style_;
  int64_t odd_one_;
};

Type draw_fp8(Random& random) { return random.percent(60) ? Type::e4m3 : Type::e5m2; }
Layout draw_layout(Random& random) { return random.percent(65) ? Layout::row : Layout::col; }

void draw_forced_path(Case& c, const Domain& domain, Random& random) {
  if (domain.tiles.empty() || random.percent(25)) return;
  const Tile tile = random.pick(domain.tiles);
  c.tile_m = tile.m;
  c.tile_n = tile.n;
  if (tile.max_split > 1 && !c.invariant && random.percent(35)) {
    c.split = static_cast<int>(random.between(2, tile.max_split));
  } else if (domain.multicasts) {
    c.multicast = random.pick({Multicast::none, Multicast::a, Multicast::b});
    c.split = 1;
  }
}

void draw_operands(Case& c, Random& random) {
  c.a.type = draw_fp8(random);
  c.b.type = draw_fp8(random);
  c.a.layout = draw_layout(random);
  c.b.layout = draw_layout(random);
  c.out.type = random.pick({Type::bf16, Type::bf16, Type::bf16, Type::f16, Type::f16, Type::f32,
                            Type::f32, Type::f32, Type::e4m3, Type::e5m2});
}

void draw_bias(Case& c, Random& random) {
  if (!random.percent(50)) return;
  c.bias = random.pick({Bias::bf16, Bias::bf16, Bias::f16, Bias::f32, Bias::e4m3, Bias::e5m2});
  c.bias_stride = random.pick({1, 1, 1, 2, 7});
}

void draw_gemm(Case& c, const Domain& domain, Random& random) {
  draw_operands(c, random);
  if (c.scaling == Scaling::block) {
    c.scale_a.layout = draw_layout(random);
    c.scale_b.layout = draw_layout(random);
  } else if (random.percent(40)) {
    c.accumulation = Accumulation::fast;
  }
  draw_bias(c, random);
  c.invariant = random.percent(10);
  draw_forced_path(c, domain, random);

  Placer placer(random, 9);
  placer.place(c.a, line_length(c.a, c.m, c.k));
  placer.place(c.b, line_length(c.b, c.n, c.k));
  placer.place(c.out, c.n);
  for (int64_t* offset : {&c.scale_a.offset, &c.scale_b.offset, &c.bias_offset,
                          &c.bias_scale_offset, &c.out_scale_offset, &c.workspace_offset}) {
    placer.place(*offset);
  }
}

void draw_gradients(Case& c, Random& random, Placer& placer) {
  c.g.type = draw_fp8(random);
  c.g.layout = draw_layout(random);
  c.out.type = random.pick({Type::bf16, Type::bf16, Type::f16, Type::f32, Type::f32});
  for (bool* wanted : {&c.wants_grad_x, &c.wants_grad_w, &c.wants_grad_bias}) {
    *wanted = random.percent(70);
  }
  placer.place(c.g, line_length(c.g, c.m, c.n));
  placer.place(c.grad_x, c.k);
  placer.place(c.grad_w, c.k);
}

/// The fused GEMM, and both passes of a linear layer.
void draw_linear(Case& c, const Domain& domain, Random& random) {
  draw_operands(c, random);
  draw_forced_path(c, domain, random);
  c.amax =
      random.pick({AmaxSlot::overwrite, AmaxSlot::overwrite, AmaxSlot::accumulate, AmaxSlot::none});
  Placer placer(random, 9);
  placer.place(c.a, line_length(c.a, c.m, c.k));
  placer.place(c.b, line_length(c.b, c.n, c.k));
  for (int64_t* offset : {&c.scale.offset, &c.amax_offset, &c.bias_offset}) placer.place(*offset);
  if (c.operation == Operation::linear_backward) {
    draw_gradients(c, random, placer);
  } else {
    draw_bias(c, random);
    placer.place(c.out, c.n);
    placer.place(c.bias_scale_offset);
    placer.place(c.out_scale_offset);
  }
  if (c.operation == Operation::fused_gemm) {
    if (random.percent(30)) c.accumulation = Accumulation::fast;
  } else {
    c.route = random.pick({Route::workspace, Route::fused, Route::saved});
    c.invariant = random.percent(10);
    placer.place(c.workspace_offset);
  }
}

void draw_input(Case& c, Random& random, Placer& placer) {
  c.x.type = random.pick({Type::bf16, Type::f16, Type::f32});
  c.amax = random.percent(30) ? AmaxSlot::accumulate : AmaxSlot::overwrite;
  placer.place(c.x, c.cols);
  placer.place(c.amax_offset);
}

void draw_quantize(Case& c, Random& random) {
  Placer placer(random, 5);
  draw_input(c, random, placer);
  if (random.percent(20)) c.amax = AmaxSlot::none;
  c.out.type = draw_fp8(random);
  c.margin = random.pick({0, 0, 0, 1, 2, -1, 9});
  if (c.scaling == Scaling::tensor) {
    c.source = random.pick({ScaleSource::given, ScaleSource::current, ScaleSource::delayed});
  } else if (c.scaling == Scaling::block) {
    c.square_blocks = random.percent(50);
    c.scale.layout = draw_layout(random);
  }
  if (c.source == ScaleSource::delayed) {
    c.history = random.pick({1, 2, 4, 16, 31, 32, 33, 255, 256, 257, 1024, 4096});
    c.position = random.pick({int64_t{0}, c.history - int64_t{1}, random.between(0, c.history),
                              c.history + int64_t{2}, int64_t{0xFFFFFFFF}});
    // From a stream of its own, which leaves the rest of a seed's case as it is.
    c.warm_start =
        random.fork(0).pick({WarmStart::no, WarmStart::no, WarmStart::idle, WarmStart::needed});
  }
  placer.place(c.out, c.cols);
  placer.place(c.scale.offset);
  if (random.percent(35)) {
    c.transpose = random.percent(75) ? Transpose::also : Transpose::only;
    placer.place(c.transposed, c.rows);
  }
}

}  // namespace

int64_t round_up(int64_t value, int64_t step) { return reference::ceil_div(value, step) * step; }

Case generate(const Domain& domain, Random random, double max_work) {
  Case c = Case::defaults(domain.operation);
  draw_shape(c, domain, random, max_work);
  c.seed = random.between(0, 999'999);
  c.values = random.pick({Values::normal, Values::normal, Values::normal, Values::normal,
                          Values::wide, Values::cancelling, Values::ties, Values::subnormal,
                          Values::saturating, Values::special, Values::exact});
  c.poison = random.pick({Poison::nan, Poison::huge});
  c.fence = random.pick({Fence::none, Fence::none, Fence::end, Fence::end, Fence::start});
  if (random.percent(35)) c.max_blocks = random.pick({1, 2, 2, 3, 4});

  if (c.operation == Operation::amax) {
    Placer placer(random, 2);
    draw_input(c, random, placer);
  } else {
    if (c.operation == Operation::gemm || c.operation == Operation::quantize) {
      c.scaling = random.pick({Scaling::tensor, Scaling::tensor, Scaling::row, Scaling::block});
    }
    c.scales = random.pick({ScaleValues::random, ScaleValues::random, ScaleValues::random,
                            ScaleValues::random, ScaleValues::pow2, ScaleValues::extreme});
    // Any other scale moves ties and exact sums off their marks.
    if ((c.values == Values::ties || c.values == Values::exact) && random.percent(80)) {
      c.scales = random.pick({ScaleValues::pow2, ScaleValues::one});
    }
    if (c.operation == Operation::quantize) {
      draw_quantize(c, random);
    } else {
      (c.operation == Operation::gemm ? draw_gemm : draw_linear)(c, domain, random);
    }
  }
  if (Random own = random.fork(1); own.percent(15)) {
    c.way = own.pick({Way::repeat, Way::stream, Way::graph});
  }
  if (domain.steer) domain.steer(c, random);
  return c;
}

void step_aside(Case& c, Random& random,
                std::initializer_list<std::pair<std::string_view, int64_t>> steps) {
  const auto [name, amount] = random.pick(steps);
  const Key& key = find_key(c.operation, name);
  Case moved = c;
  key.set(moved, key.get(c) + amount);
  if (key.get(moved) >= key.min && !objection_to(moved)) c = moved;
}

void spread_lines(Case& c, Random& random) {
  std::vector<const Key*> strides;
  for (const Key& key : keys_of(c.operation)) {
    if (key.name.ends_with(".ld") || key.name.ends_with(".stride")) strides.push_back(&key);
  }
  if (strides.empty()) return;
  const Key& key = *random.pick(strides);
  const int64_t skew = random.pick({0, 16, 1});
  Case spread = c;
  for (int bits = 32; bits >= 20; --bits) {
    key.set(spread, (int64_t{1} << bits) + skew);
    if (objection_to(spread)) continue;
    c = spread;
    return;
  }
}

void make_exact(Case& c) {
  c.values = Values::exact;
  c.scales = ScaleValues::pow2;
}

}  // namespace fp8check::harness
