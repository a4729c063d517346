#include "fastls/core/parallel.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#endif

#include "fastls/core/interrupt.hpp"
#include "fastls/core/memory.hpp"

namespace fastls {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the serial stages between a fit's loops: waking a sleeper takes 50 us or so.
constexpr std::chrono::microseconds spin_time{300};

std::atomic<int> process_threads{1};
thread_local int thread_limit = 0;
thread_local double loop_seconds = 0, divided_seconds = 0;

/// Whether `done` came true within the spin time.
template <class Done>
bool spin_until(const Done& done) {
  const Clock::time_point deadline = Clock::now() + spin_time;
  do {
    for (int i = 0; i < 1000; ++i) {
      if (done()) return true;
    }
    std::this_thread::yield();
  } while (Clock::now() < deadline);
  return false;
}

class Loop {
 public:
  Loop(Index count, void (*task)(const void*, Index), const void* context, int helpers)
      : count_(count), task_(task), context_(context), seats_(helpers), failed_index_(count) {}

  void work() {
    for (Index i; (i = next_++) < count_;) {
      try {
        check_interrupt();
        task_(context_, i);
      } catch (...) {
        next_ = count_;
        const std::lock_guard<std::mutex> lock(failure_mutex_);
        if (i < failed_index_) failed_index_ = i, failure_ = std::current_exception();
      }
    }
  }
  void help() {
    if (seats_-- <= 0) return;
    InterruptWatch::current() = watch_;
    work();
    InterruptWatch::current() = nullptr;
  }
  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const Index count_;
  void (*const task_)(const void*, Index);
  const void* const context_;
  InterruptWatch* const watch_ = InterruptWatch::current();
  std::atomic<Index> next_{0};
  std::atomic<int> seats_;
  std::mutex failure_mutex_;
  Index failed_index_;
  std::exception_ptr failure_;
};

/// Serves one loop at a time. The caller works too, so a worker that wakes late delays nothing.
class Pool {
 public:
  void run(Loop& loop, int helpers) {
    if (helpers == 0 || taken_.exchange(true)) return loop.work();
    hire(helpers);
    loop_ = &loop;
    ++generation_;
    if (sleepers_ > 0) notify(work_posted_);
    loop.work();
    loop_ = nullptr;
    await_visitors();
    taken_ = false;
  }

 private:
  void notify(std::condition_variable& condition) {
    const std::lock_guard<std::mutex> lock(mutex_);
    condition.notify_all();
  }

  void hire(int count) {
    try {
      for (; workers_ < count; ++workers_)
        std::thread([this, seen = generation_.load()] { serve(seen); }).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give; those there are do the work.
    }
  }

  [[noreturn]] void serve(unsigned seen) {
    // glibc allocates thread-local data, ours and that of exceptions, at first use, and aborts if
    // memory has run out by then.
    release(allocate(1), 1);
    [[maybe_unused]] const volatile int exceptions = std::uncaught_exceptions();
    const auto posted = [&] { return generation_ != seen; };
    for (;;) {
      if (!spin_until(posted)) {
        std::unique_lock<std::mutex> lock(mutex_);
        ++sleepers_;
        work_posted_.wait(lock, posted);
        --sleepers_;
      }
      seen = generation_;
      ++visitors_;
      if (Loop* loop = loop_) loop->help();
      if (--visitors_ == 0 && caller_sleeps_) notify(visitors_left_);
    }
  }

  void await_visitors() {
    const auto left = [this] { return visitors_ == 0; };
    if (spin_until(left)) return;
    caller_sleeps_ = true;
    while (!left()) {
      // Only the caller can learn of an interruption, for the workers to see.
      if (InterruptWatch* watch = InterruptWatch::current()) watch->stopped();
      std::unique_lock<std::mutex> lock(mutex_);
      visitors_left_.wait_for(lock, std::chrono::milliseconds(50), left);
    }
    caller_sleeps_ = false;
  }

  std::atomic<bool> taken_{false}, caller_sleeps_{false};
  std::atomic<Loop*> loop_{nullptr};
  std::atomic<unsigned> generation_{0};
  std::atomic<int> visitors_{0}, sleepers_{0};
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable work_posted_, visitors_left_;
};

// Never destroyed, since its workers outlive main. A forked child has none of them, and starts anew.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

void set_process_threads(int count) { process_threads = count; }

int set_thread_limit(int count) { return std::exchange(thread_limit, count); }

int thread_count() {
  return thread_limit > 0 ? std::min<int>(thread_limit, process_threads) : process_threads.load();
}

std::pair<double, double> take_loop_times() {
  return {std::exchange(loop_seconds, 0), std::exchange(divided_seconds, 0)};
}

void run_tasks(Index count, void (*task)(const void*, Index), const void* context) {
  // A loop inside another stays on its thread, also where the outer one found the pool taken.
  thread_local bool inside_loop = false;
  const bool nested = std::exchange(inside_loop, true);
  const int helpers = nested ? 0 : static_cast<int>(std::min<Index>(thread_count(), count)) - 1;
  Loop loop(count, task, context, helpers);
  const Clock::time_point start = nested ? Clock::time_point{} : Clock::now();
  pool->run(loop, helpers);
  if (!nested) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    loop_seconds += seconds, divided_seconds += seconds * double(ceil_div(count, 32)) / double(count);
  }
  inside_loop = nested;
  loop.rethrow_failure();
}

}  // namespace fastls
