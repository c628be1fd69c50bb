#include "model/classes.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/key.h"

namespace fp8check::harness {
namespace {

using Classes = std::vector<CaseClass>;

constexpr int kSample = 2000;

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

void add_size(Classes& classes, const Key& key, const std::vector<int64_t>& edges) {
  const auto add = [&](const std::string& name, const std::function<bool(int64_t)>& holds) {
    classes.push_back({std::string(key.name), name,
                       [get = key.get, holds](const Case& c) { return holds(get(c)); }});
  };
  add("0", [](int64_t size) { return size == 0; });
  add("1", [](int64_t size) { return size == 1; });
  add("prime", is_prime);
  for (const int64_t edge : edges) {
    for (const int side : {-1, 0, 1}) {
      add(side == 0 ? fmt::format("{}i", edge) : fmt::format("{}i{:+}", edge, side),
          [=](int64_t size) { return size > 1 && (size - side) % edge == 0; });
    }
  }
}

void add_choices(Classes& classes, const Key& key, Operation operation) {
  for (int64_t value = 0; value < std::ssize(key.choices); ++value) {
    // Forced paths are counted as paths, ones are for people to type, and revealing for probes.
    const std::string_view name = key.choices[value];
    if (key.name == "multicast" || name == "ones" || name == "revealing") continue;
    Case example = Case::defaults(operation);
    key.set(example, value);
    if (objection_to(example)) continue;
    classes.push_back({std::string(key.name), std::string(key.choices[value]),
                       [get = key.get, value](const Case& c) { return get(c) == value; }});
  }
}

/// A misalignment counts only where it is the case's only one, since any other may mask it.
void add_lone_offset(Classes& classes, const Key& key, Operation operation) {
  const auto misaligned = [](const Key& k, const Case& c) {
    return (k.name.ends_with(".offset") || k.name.ends_with(".ld")) && k.get(c) % 16 != 0;
  };
  classes.push_back({"odd alone", std::string(key.name), [=](const Case& c) {
                       return misaligned(key, c) &&
                              std::ranges::count_if(keys_of(operation), [&](const Key& other) {
                                return misaligned(other, c);
                              }) == 1;
                     }});
}

}  // namespace

std::vector<CaseClass> classes_for(const Domain& domain) {
  Classes classes;
  const std::array edges{&domain.row_edges, &domain.col_edges, &domain.k_edges};
  size_t sizes = 0;
  for (const Key& key : keys_of(domain.operation)) {
    if (key.is_size) add_size(classes, key, *edges.at(sizes++));
    add_choices(classes, key, domain.operation);
  }
  for (const Key& key : keys_of(domain.operation)) {
    if (key.name.ends_with(".offset") || key.name.ends_with(".ld")) {
      add_lone_offset(classes, key, domain.operation);
    }
  }
  if (domain.operation == Operation::linear_backward) {
    for (int mask = 0; mask < 8; ++mask) {
      classes.push_back({"x, w, bias", fmt::format("{:03b}", mask), [mask](const Case& c) {
                           return 4 * c.wants_grad_x + 2 * c.wants_grad_w + c.wants_grad_bias ==
                                  mask;
                         }});
    }
  } else if (multiplies(domain.operation)) {
    classes.push_back({"bias.stride", "above 1", [](const Case& c) { return c.bias_stride > 1; }});
  } else if (domain.operation == Operation::quantize) {
    const auto delayed = [](const Case& c) { return c.source == ScaleSource::delayed; };
    classes.push_back(
        {"history", "1", [=](const Case& c) { return delayed(c) && c.history == 1; }});
    classes.push_back(
        {"history", "above 256", [=](const Case& c) { return delayed(c) && c.history > 256; }});
    classes.push_back({"history", "position outside",
                       [=](const Case& c) { return delayed(c) && c.position >= c.history; }});
  }
  if (domain.outside) {
    // Of a declared domain, only the classes that its generator can reach.
    std::vector<Case> sample(kSample);
    for (int i = 0; i < kSample; ++i) sample[i] = generate(domain, Random(i), 1e8);
    std::erase_if(classes, [&](const CaseClass& each) {
      return std::ranges::none_of(
          sample, [&](const Case& c) { return each.holds(c) && domain.outside(c).empty(); });
    });
  }
  return classes;
}

}  // namespace fp8check::harness
