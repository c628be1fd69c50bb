#include "engine/workers.h"

#include <fmt/core.h>
#include <omp.h>
#include <poll.h>

#include <algorithm>

#include "engine/messages.h"
#include "judge/heartbeat.h"

namespace fp8check::harness {
namespace {

/// Opening a GPU is slow when many processes do it at once, and is no part of a case.
constexpr Seconds kStartUp{120};
/// Well below what one core manages, for the emulator and for the reference alone.
constexpr double kEmulatedWorkPerSecond = 2e7;
constexpr double kReferenceWorkPerSecond = 3e8;

Clock::time_point after(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

Outcome lost(std::string detail) {
  Outcome outcome{{Verdict::wrong, "", std::move(detail)}};
  outcome.device_lost = true;
  return outcome;
}

}  // namespace

WorkerPool::WorkerPool(const Target& target, int workers, Seconds timeout)
    : target_(target), timeout_(timeout), workers_(workers) {}

bool WorkerPool::has_room() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) { return !worker.job; });
}

bool WorkerPool::is_idle() const {
  return std::ranges::none_of(workers_,
                              [](const Worker& worker) { return worker.job.has_value(); });
}

Seconds WorkerPool::limit_for(const Case& c) const {
  return timeout_ + Seconds(work_of(c) / (target_.info.is_gpu ? kReferenceWorkPerSecond
                                                              : kEmulatedWorkPerSecond));
}

void WorkerPool::serve(const Channel& parent) const {
  omp_set_num_threads(std::max(1, omp_get_max_threads() / static_cast<int>(workers_.size())));
  forward_errors(parent, [&] {
    const std::unique_ptr<Device> device = target_.open();
    // Each such message starts the time allowed for a case anew.
    heartbeat = [&parent, next = Clock::time_point()]() mutable {
      if (Clock::now() < next) return;
      send_json(parent, {{"ready", true}});
      next = after(Seconds(0.1));
    };
    heartbeat();
    while (const auto text = parent.receive()) {
      const Json request = Json::parse(*text);
      const auto* const subject =
          std::bit_cast<const Subject*>(request["subject"].get<uintptr_t>());
      send_json(parent, check(*subject, parse_case(request["case"].get<std::string>()), *device,
                              request["save_as"].get<std::string>()));
    }
  });
}

void WorkerPool::submit(Job job) {
  Worker& worker = *std::ranges::find_if(workers_, [](const Worker& w) { return !w.job; });
  worker.started = Clock::now();
  worker.deadline = after(worker.process ? limit_for(job.spec) : kStartUp);
  if (!worker.process)
    worker.process = std::make_unique<Child>([this](const Channel& parent) { serve(parent); });
  send_json(worker.process->channel(), {{"subject", reinterpret_cast<uintptr_t>(job.subject)},
                                        {"case", to_text(job.spec)},
                                        {"save_as", job.save_as.string()}});
  worker.job = std::move(job);
}

Finished WorkerPool::finish(Worker& worker, const Outcome& outcome) {
  if (outcome.device_lost) worker.process.reset();
  return {*std::exchange(worker.job, std::nullopt), outcome, Clock::now() - worker.started};
}

std::optional<Finished> WorkerPool::read_from(Worker& worker) {
  const auto text = worker.process->channel().receive();
  if (!text)
    return finish(worker,
                  lost("the process crashed with " + worker.process->cause_of_death() + "\n"));
  const Json message = parse_message(*text);
  if (!message.contains("ready")) return finish(worker, message.get<Outcome>());
  worker.started = Clock::now();
  worker.deadline = after(limit_for(worker.job->spec));
  return std::nullopt;
}

std::optional<Finished> WorkerPool::poll() {
  std::vector<pollfd> sockets;
  Clock::time_point until = after(Seconds(1));
  for (const Worker& worker : workers_) {
    sockets.push_back({worker.job ? worker.process->channel().socket() : -1, POLLIN, 0});
    if (worker.job) until = std::min(until, worker.deadline);
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count();
  if (::poll(sockets.data(), sockets.size(), std::max(0, static_cast<int>(wait))) < 0)
    return std::nullopt;

  for (size_t i = 0; i < workers_.size(); ++i) {
    Worker& worker = workers_[i];
    if (sockets[i].revents != 0) return read_from(worker);
    if (worker.job && Clock::now() >= worker.deadline) {
      return finish(worker, lost(fmt::format("it hung: no result after {:.1f} s\n",
                                             limit_for(worker.job->spec).count())));
    }
  }
  return std::nullopt;
}

Outcome WorkerPool::run(Job job) {
  submit(std::move(job));
  for (;;) {
    if (const auto finished = poll()) return finished->outcome;
  }
}

}  // namespace fp8check::harness
