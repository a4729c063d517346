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
thread_local int thread_limit = 0, own_number = 0;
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

class Loop;
thread_local const Loop* outermost = nullptr;  // Of the loops that this thread is working in.

class Loop {
 public:
  Loop(Index count, void (*task)(const void*, Index), const void* context)
      : count_(count), task_(task), context_(context), failed_index_(count) {}

  /// Returns false if no task was left.
  bool run_next() {
    const Index i = next_++;
    if (i >= count_) return false;
    try {
      check_interrupt();
      task_(context_, i);
    } catch (...) {
      next_ = count_;
      const std::lock_guard<std::mutex> lock(failure_mutex_);
      if (i < failed_index_) failed_index_ = i, failure_ = std::current_exception();
    }
    return true;
  }
  void work() {
    const Loop* const loop_before = std::exchange(outermost, &outer);
    InterruptWatch* const watch_before = std::exchange(InterruptWatch::current(), watch_);
    while (run_next()) {
    }
    outermost = loop_before, InterruptWatch::current() = watch_before;
  }
  Index unclaimed() const { return count_ - next_; }
  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

  const Loop& outer = outermost != nullptr ? *outermost : *this;
  int helpers = 0;  // Of an outer loop: so many workers serve it, and the loops inside it.

 private:
  const Index count_;
  void (*const task_)(const void*, Index);
  const void* const context_;
  InterruptWatch* const watch_ = InterruptWatch::current();
  std::atomic<Index> next_{0};
  std::mutex failure_mutex_;
  Index failed_index_;
  std::exception_ptr failure_;
};

/// Serves one outer loop at a time. Threads that find none of its tasks left help with the loops inside
/// the others' tasks. A loop's caller works too, so a worker that wakes late delays nothing.
class Pool {
 public:
  void run_outer(Loop& loop, int helpers) {
    if (helpers == 0 || posts_[0].taken.exchange(true)) return loop.work();
    hire(loop.helpers = helpers);
    share(loop, posts_[0]);
  }

  void run_inner(Loop& loop) {
    // No thread is idle while outer tasks are left.
    while (loop.outer.helpers == 0 || loop.outer.unclaimed() > 0) {
      if (!loop.run_next()) return;
    }
    for (Post& post : posts_) {
      if (loop.unclaimed() > 1 && !post.taken && !post.taken.exchange(true)) return share(loop, post);
    }
    loop.work();
  }

 private:
  /// Where a loop asks for help.
  struct Post {
    std::atomic<bool> taken{false};
    std::atomic<Loop*> loop{nullptr};
    std::atomic<int> visitors{0};
  };

  void share(Loop& loop, Post& post) {
    post.loop = &loop;
    unsigned seen = generation_++;
    if (sleepers_ > 0) notify(work_posted_);
    if (waiters_ > 0) notify(post_changed_);
    loop.work();
    post.loop = nullptr;
    // Inside a task, this thread may hold a lock that another task needs.
    const bool may_help = &loop == &loop.outer;
    while (post.visitors > 0) {
      if (may_help) seen = visit_posts(-1);
      await([&] { return post.visitors == 0 || (may_help && generation_ != seen); });
    }
    post.taken = false;
  }

  /// Returns the generation whose loops have no task left for this worker.
  unsigned visit_posts(int worker) {
    const unsigned seen = generation_;
    for (Post& post : posts_) {
      if (post.loop == nullptr) continue;
      ++post.visitors;
      if (Loop* loop = post.loop; loop != nullptr && worker < loop->outer.helpers) loop->work();
      if (--post.visitors == 0 && waiters_ > 0) notify(post_changed_);
    }
    return seen;
  }

  void notify(std::condition_variable& condition) {
    const std::lock_guard<std::mutex> lock(mutex_);
    condition.notify_all();
  }

  void hire(int count) {
    try {
      for (; workers_ < count; ++workers_) std::thread([this, worker = workers_] { serve(worker); }).detach();
    } catch (const std::exception&) {
      // The system has no more threads to give; those there are do the work.
    }
  }

  [[noreturn]] void serve(int worker) {
    // glibc allocates thread-local data, ours and that of exceptions, at first use, and aborts if
    // memory has run out by then.
    release(allocate(1), 1);
    own_number = worker + 1;
    [[maybe_unused]] const volatile int exceptions = std::uncaught_exceptions();
    for (;;) {
      const auto posted = [this, seen = visit_posts(worker)] { return generation_ != seen; };
      if (spin_until(posted)) continue;
      std::unique_lock<std::mutex> lock(mutex_);
      ++sleepers_;
      work_posted_.wait(lock, posted);
      --sleepers_;
    }
  }

  template <class Done>
  void await(const Done& done) {
    if (spin_until(done)) return;
    ++waiters_;
    while (!done()) {
      // Only the caller can learn of an interruption, for the workers to see.
      if (InterruptWatch* watch = InterruptWatch::current()) watch->stopped();
      std::unique_lock<std::mutex> lock(mutex_);
      post_changed_.wait_for(lock, std::chrono::milliseconds(50), done);
    }
    --waiters_;
  }

  Post posts_[32];  // The first is the outer loop's.
  std::atomic<unsigned> generation_{0};
  std::atomic<int> sleepers_{0}, waiters_{0};
  int workers_ = 0;
  std::mutex mutex_;
  std::condition_variable work_posted_, post_changed_;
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
  if (thread_limit < 0) return -thread_limit;
  return thread_limit > 0 ? std::min<int>(thread_limit, process_threads) : process_threads.load();
}

int thread_number() { return own_number; }

std::pair<double, double> take_loop_times() {
  return {std::exchange(loop_seconds, 0), std::exchange(divided_seconds, 0)};
}

void run_tasks(Index count, void (*task)(const void*, Index), const void* context) {
  Loop loop(count, task, context);
  const auto [seconds_before, divided_before] = take_loop_times();
  const Clock::time_point start = Clock::now();
  const int helpers = thread_limit < 0 ? 0 : thread_count() - 1;
  outermost != nullptr ? pool->run_inner(loop) : pool->run_outer(loop, helpers);
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  // With cores to spare, a task takes its serial part and what is left of its own loops.
  const double per_task = (seconds - loop_seconds + divided_seconds) / double(count);
  loop_seconds = seconds_before + seconds;
  divided_seconds = divided_before + std::max(seconds / 32, per_task * double(ceil_div(count, 32)));
  loop.rethrow_failure();
}

}  // namespace fastls
