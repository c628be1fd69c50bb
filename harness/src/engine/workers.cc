#include "engine/workers.h"

#include <fmt/core.h>
#include <omp.h>
#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "engine/messages.h"
#include "engine/watch.h"

namespace fp8check::harness {
namespace {

/// Opening a GPU is slow when many processes do it at once, and is no part of a case.
constexpr Seconds kStartUp{120};
/// Outside the kernel, only one that has damaged the process could keep it for this long.
constexpr Seconds kOutsideTheKernel{3600};
/// Well below what the slowest kernel manages.
constexpr double kCpuWorkPerSecond = 2e7;
constexpr double kGpuWorkPerSecond = 3e9;
constexpr int kInterpreterSlowdown = 30;
/// A wait that takes much longer than this was suspended.
constexpr std::chrono::milliseconds kLongestWait{100};

Outcome lost(Failure failure, const std::string& detour, std::string detail) {
  if (!detour.empty()) detail.insert(0, "On a probe like '" + detour + "', ");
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
  Watch::listener = [parent](bool is_on) {
    send(parent, Watched{is_on, is_on ? Detour::line : ""});
  };
  send(parent, Watched());
  while (const std::optional<Message> message = receive(parent)) {
    const auto& request = std::get<Request>(*message);
    const Subject& subject =
        own_subject != nullptr ? *own_subject : *std::bit_cast<const Subject*>(request.subject);
    const auto parse = [&](const std::string& line) {
      return parse_case(line, [&](const auto&...) { return subject.default_case(); });
    };
    Job job{0, &subject, parse(request.line), request.keep};
    std::ranges::transform(request.to_compile, back_inserter(job.to_compile), parse);
    send(parent, carry_out(job, device));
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

Seconds WorkerPool::limit_for(const Job& job) const {
  const Seconds usual =
      timeout_ + Seconds(work_of(job.spec) / (on_gpu_ ? kGpuWorkPerSecond : kCpuWorkPerSecond));
  return job.subject->is_interpreted && !on_gpu_ ? kInterpreterSlowdown * usual : usual;
}

void WorkerPool::submit(Job job) {
  Worker& worker = *std::ranges::find_if(workers_, [](const Worker& w) { return !w.job; });
  worker.is_starting = !worker.process;
  if (worker.is_starting) worker.process = start_();
  worker.started = Clock::now();
  worker.allowed = worker.is_starting ? kStartUp : kOutsideTheKernel;
  worker.waited = {};
  worker.detour.clear();
  Request request{reinterpret_cast<uintptr_t>(job.subject), to_text(job.spec), job.keep, {}};
  for (const Case& c : job.to_compile) request.to_compile.push_back(to_text(c));
  send(worker.process->channel(), request);
  worker.job = std::move(job);
}

Finished WorkerPool::finish(Worker& worker, Outcome outcome) const {
  if (outcome.device_lost || !trusts_workers_) worker.process.reset();
  return {*std::exchange(worker.job, std::nullopt), std::move(outcome),
          Clock::now() - worker.started};
}

std::optional<Finished> WorkerPool::read_from(Worker& worker) {
  std::optional<Message> message;
  try {
    message = receive(worker.process->channel());
  } catch (const Unsupported&) {
    throw;
  } catch (const std::exception& error) {
    if (trusts_workers_) throw;
    return finish(worker, lost(Failure::crash, worker.detour, error.what() + std::string("\n")));
  }
  if (!message) {
    const std::string cause = worker.process->cause_of_death();
    return finish(worker,
                  lost(Failure::crash, worker.detour, "the process crashed with " + cause + "\n"));
  }
  if (auto* const outcome = std::get_if<Outcome>(&*message))
    return finish(worker, std::move(*outcome));
  if (std::exchange(worker.is_starting, false)) worker.started = Clock::now();
  const Watched& watched = std::get<Watched>(*message);
  worker.allowed = watched.is_on ? limit_for(*worker.job) : kOutsideTheKernel;
  worker.detour = watched.detour;
  worker.waited = {};
  return std::nullopt;
}

std::optional<Finished> WorkerPool::poll() {
  std::vector<pollfd> sockets;
  sockets.reserve(workers_.size());
  for (const Worker& worker : workers_) {
    sockets.push_back({worker.job ? worker.process->channel().socket() : -1, POLLIN, 0});
  }
  const Clock::time_point began = Clock::now();
  if (::poll(sockets.data(), sockets.size(), kLongestWait.count()) < 0) return std::nullopt;
  const Seconds waited = std::min<Seconds>(Clock::now() - began, kLongestWait);
  for (Worker& worker : workers_) worker.waited += waited;

  for (size_t i = 0; i < workers_.size(); ++i) {
    Worker& worker = workers_[i];
    if (sockets[i].revents != 0) {
      if (std::optional<Finished> finished = read_from(worker)) return finished;
    } else if (worker.job && worker.waited >= worker.allowed) {
      return finish(
          worker, lost(Failure::hang, worker.detour,
                       fmt::format("it hung: no result after {:.1f} s\n", worker.allowed.count())));
    }
  }
  return std::nullopt;
}

}  // namespace fp8check::harness
