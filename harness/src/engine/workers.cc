#include "engine/workers.h"

#include <fmt/core.h>
#include <omp.h>
#include <poll.h>

#include <algorithm>
#include <utility>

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

Outcome lost(Failure failure, std::string detail) {
  Outcome outcome = Outcome::wrong(failure, std::move(detail));
  outcome.device_lost = true;
  return outcome;
}

WorkerPool::StartWorker forking(const Target& target, int workers) {
  return [target, workers] {
    return std::make_unique<Child>([&](const Channel& parent) {
      omp_set_num_threads(std::max(1, omp_get_max_threads() / workers));
      forward_errors(parent, [&] { serve_jobs(parent, *target.open()); });
    });
  };
}

}  // namespace

void serve_jobs(const Channel& parent, Device& device, const Subject* own_subject) {
  // Each starts the time allowed for a case anew.
  heartbeat = [parent, next = Clock::time_point()]() mutable {
    if (Clock::now() < next) return;
    send(parent, Heartbeat());
    next = after(Seconds(0.1));
  };
  heartbeat();
  while (const std::optional<Message> message = receive(parent)) {
    const auto& request = std::get<Request>(*message);
    const Subject& subject =
        own_subject != nullptr ? *own_subject : *std::bit_cast<const Subject*>(request.subject);
    const Case c = parse_case(request.line, [&](const auto&...) { return subject.default_case(); });
    send(parent, check(subject, c, device, request.keep));
  }
}

WorkerPool::WorkerPool(StartWorker start, bool on_gpu, int workers, Seconds timeout)
    : start_(std::move(start)), on_gpu_(on_gpu), timeout_(timeout), workers_(workers) {}

WorkerPool::WorkerPool(const Target& target, int workers, Seconds timeout)
    : WorkerPool(forking(target, workers), target.info.is_gpu, workers, timeout) {}

bool WorkerPool::has_room() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) { return !worker.job; });
}

bool WorkerPool::is_idle() const {
  return std::ranges::none_of(workers_,
                              [](const Worker& worker) { return worker.job.has_value(); });
}

Seconds WorkerPool::limit_for(const Case& c) const {
  return timeout_ +
         Seconds(work_of(c) / (on_gpu_ ? kReferenceWorkPerSecond : kEmulatedWorkPerSecond));
}

void WorkerPool::submit(Job job) {
  Worker& worker = *std::ranges::find_if(workers_, [](const Worker& w) { return !w.job; });
  const Seconds allowed = worker.process ? limit_for(job.spec) : kStartUp;
  if (!worker.process) worker.process = start_();
  worker.started = Clock::now();
  worker.deadline = after(allowed);
  send(worker.process->channel(),
       Request{reinterpret_cast<uintptr_t>(job.subject), to_text(job.spec), job.keep});
  worker.job = std::move(job);
}

Finished WorkerPool::finish(Worker& worker, Outcome outcome) {
  if (outcome.device_lost) worker.process.reset();
  return {*std::exchange(worker.job, std::nullopt), std::move(outcome),
          Clock::now() - worker.started};
}

std::optional<Finished> WorkerPool::read_from(Worker& worker) {
  std::optional<Message> message = receive(worker.process->channel());
  if (!message) {
    const std::string cause = worker.process->cause_of_death();
    return finish(worker, lost(Failure::crash, "the process crashed with " + cause + "\n"));
  }
  if (auto* const outcome = std::get_if<Outcome>(&*message))
    return finish(worker, std::move(*outcome));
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
      return finish(worker, lost(Failure::hang, fmt::format("it hung: no result after {:.1f} s\n",
                                                            limit_for(worker.job->spec).count())));
    }
  }
  return std::nullopt;
}

}  // namespace fp8check::harness
