#include "engine/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "engine/campaign.h"
#include "engine/large_cases.h"
#include "engine/small_cases.h"
#include "model/production.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxShapes = 1000;

double usual_work_on(const DeviceInfo& device) { return device.is_gpu ? 3e8 : 3e7; }

Random stream_of(const Subject& subject, const PlanOptions& options) {
  return Random(options.seed).fork("plan").fork(subject.operation->name);
}

std::vector<Case> cases_of_shapes(const Subject& subject, const DeviceInfo& device,
                                  const PlanOptions& options) {
  std::vector<Case> cases;
  for (const Shape& shape : options.shapes) {
    const Random random = stream_of(subject, options).fork("shapes").fork(cases.size());
    std::ranges::move(cases_of_shape(subject, device, shape, random), back_inserter(cases));
  }
  for (Case& c : cases) c.kernel = subject.name;
  return cases;
}

void check_shapes(const std::vector<const Subject*>& subjects, const std::vector<Shape>& shapes) {
  if (shapes.size() > kMaxShapes) {
    throw InputError(fmt::format("there are more shapes than the limit of {}", kMaxShapes));
  }
  size_t most = 0;
  for (const Subject* subject : subjects)
    most = std::max(most, size_keys(*subject->operation).size());
  const auto is_size = [](int64_t size) { return size >= 1 && size <= kMaxSize; };
  for (const Shape& shape : shapes) {
    if (shape.size() >= 2 && shape.size() <= most && std::ranges::all_of(shape, is_size)) continue;
    throw InputError(fmt::format("the shape {} must have {} sizes, each from 1 to 2^34",
                                 fmt::join(shape, "x"),
                                 most > 2 ? fmt::format("2 to {}", most) : "2"));
  }
}

}  // namespace

Plan plan_for(const Subject& subject, const DeviceInfo& device, const PlanOptions& options) {
  const Random stream = stream_of(subject, options);
  // Another's kernel is searched for its arithmetic, which takes several times as long.
  const double usual_work = usual_work_on(device) / (subject.is_peer ? 4 : 1);
  std::vector<Case> small =
      small_cases(subject, stream.fork("small"), options.max_work.value_or(usual_work));
  Random rare = stream.fork("far lines");
  for (size_t i = 0; i < small.size(); ++i) {
    // The gaps between lines cost the emulator only addresses, but a GPU tens of gigabytes.
    if (!device.is_gpu && !subject.is_peer && i % 8 == 0) {
      small.push_back(small[i / 8]);
      spread_lines(small.back(), rare);
    }
  }

  Plan plan;
  std::set<std::string> lines;
  const auto add = [&](Case c) {
    c.kernel = subject.name;
    if (!subject.has_model(device) && plan.cases.size() % 2 == 0) make_exact(c);
    if (lines.insert(to_text(c)).second) plan.cases.push_back(std::move(c));
  };
  std::ranges::for_each(subject.probes, add);
  std::ranges::for_each(small, add);
  std::ranges::for_each(cases_of_shapes(subject, device, options), add);
  for (const Case& c : production_cases(subject, device, stream.fork("production"))) {
    if (work_of(c) <= options.max_work.value_or(work_of(c))) add(c);
  }
  return plan;
}

Schedule::Schedule(std::vector<const Subject*> subjects, DeviceInfo device, PlanOptions options)
    : subjects_(std::move(subjects)), device_(std::move(device)), options_(std::move(options)) {
  check_shapes(subjects_, options_.shapes);
  const bool is_random = options_.cases || options_.is_endless;
  for (const Subject* subject : subjects_) {
    for (const Case& c : is_random ? cases_of_shapes(*subject, device_, options_)
                                   : plan_for(*subject, device_, options_).cases) {
      fixed_.push_back({std::ssize(fixed_), subject, c});
    }
  }
}

std::optional<int64_t> Schedule::size() const {
  if (options_.is_endless) return std::nullopt;
  return std::ssize(fixed_) + options_.cases.value_or(0);
}

double Schedule::max_work() const { return options_.max_work.value_or(usual_work_on(device_)); }

std::optional<Job> Schedule::job(int64_t index) const {
  if (index < std::ssize(fixed_)) return fixed_[index];
  if (index >= size().value_or(index + 1)) return std::nullopt;
  Job job = generate_job(subjects_, device_, options_.seed, index - std::ssize(fixed_), max_work());
  job.index = index;
  return job;
}

}  // namespace fp8check::harness
