#include "engine/serving.h"

#include <algorithm>

#include "base/errors.h"

namespace fp8check::harness {
namespace {

constexpr size_t kRotatedBytes = size_t{200} << 20;
constexpr size_t kLeastCopies = 3;
constexpr size_t kMostCopies = 256;
constexpr int kLeastCalls = 12;
constexpr size_t kKeptAlignment = 1024;

}  // namespace

RotatingWeights::RotatingWeights(Trial& trial, std::string name)
    : trial_(trial), name_(std::move(name)) {
  const GuardedBuffer& weights = trial.buffer_of(name_);
  const size_t bytes = weights.span_bytes();
  if (bytes * kMostCopies <= kRotatedBytes)
    throw InputError("--serve needs weights of over 800 KiB, or the cache would hold them all");
  skew_ = reinterpret_cast<uintptr_t>(weights.data()) % kKeptAlignment;
  while (copies_.size() < std::max(kRotatedBytes / bytes + 1, kLeastCopies)) {
    copies_.push_back(trial.device().allocate(skew_ + bytes));
    trial.device().copy_in(copies_.back().data + skew_, weights.data(), bytes);
  }
}

RotatingWeights::~RotatingWeights() {
  for (const Region& copy : copies_) trial_.device().release(copy);
}

int RotatingWeights::calls() const {
  return static_cast<int>(round_up(kLeastCalls, std::ssize(copies_)));
}

Prepared RotatingWeights::prepare(const Subject& subject, const Case& c) const {
  std::vector<Prepared> on_each;
  for (const Region& copy : copies_) {
    Call call = trial_.call(c);
    for (Argument& tensor : call.tensors) {
      if (tensor.spec.name == name_) tensor.first_item.data = copy.data + skew_;
    }
    on_each.push_back(subject.prepare(call));
  }
  Prepared graphs = on_each.front();
  for (size_t algorithm = 0; algorithm < graphs.launches.size(); ++algorithm) {
    if (!graphs.launches[algorithm]().ok()) continue;
    graphs.launches[algorithm] = trial_.device().capture([&] {
      LaunchStatus status;
      for (int i = 0; i < calls() && status.ok(); ++i) {
        status = on_each[i % on_each.size()].launches.at(algorithm)();
      }
      return status;
    });
  }
  return graphs;
}

}  // namespace fp8check::harness
