/// Threads. Tasks are cut by a problem's shape and never by the number of threads, so results do
/// not depend on that number.
#pragma once

#include <algorithm>
#include <utility>

#include "fastls/core/memory.hpp"

namespace fastls {

// Below this many flops, some 10 microseconds' worth, handing work to another core gains nothing.
inline constexpr double min_parallel_flops = 5e5;

void set_process_threads(int count);
/// Limits the calls made from this thread (0: no limit), and returns the limit before. For benchmarks and
/// tests, -n cuts the work as for n threads, and runs it on this one.
int set_thread_limit(int count);
int thread_count();
/// From 1 for the workers, and 0 for any other thread.
int thread_number();

/// For benchmarks: the seconds that this thread's parallel loops took since it last asked, and what
/// is left of those once each loop's tasks are dealt to 32 cores.
std::pair<double, double> take_loop_times();

void run_tasks(Index count, void (*task)(const void*, Index), const void* context);

/// Calls `task(i)` for each i below `count`: on all threads if `flops`, the total, is worth it and
/// no other call has them. Inside another loop, it gets the threads that are idle. Rethrows the exception of
/// the lowest i that threw.
template <class Task>
void parallel_for(Index count, double flops, const Task& task) {
  if (count > 1 && flops >= min_parallel_flops) {
    return run_tasks(
        count, [](const void* context, Index i) { (*static_cast<const Task*>(context))(i); }, &task);
  }
  for (Index i = 0; i < count; ++i) task(i);
}

/// Calls `task(first, size)` on consecutive ranges of at most `step` that cover [0, count).
template <class Task>
void parallel_ranges(Index count, Index step, double flops, const Task& task) {
  if (count <= step) return count > 0 ? task(Index{0}, count) : void();
  parallel_for(ceil_div(count, step), flops,
               [&](Index i) { task(i * step, std::min(step, count - i * step)); });
}

}  // namespace fastls
