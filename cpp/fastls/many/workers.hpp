/// A parallel loop whose tasks need large working memory.
#pragma once

#include <atomic>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"

namespace fastls {

/// As parallel_for, but each thread calls `make_worker(i)` once, with its first i, and then `worker(i)` for
/// each that it takes, in rising order. Faulting in fresh memory for every task would cost as much as they
/// do.
template <class MakeWorker>
void parallel_workers(Index count, double flops, const MakeWorker& make_worker) {
  std::atomic<Index> next{0};
  // Seats beyond the threads find nothing left. They let a measurement on few cores show the loop's width.
  parallel_for(std::min<Index>(count, std::max(thread_count(), 32)), flops, [&](Index) {
    Index i = next++;
    if (i >= count) return;
    try {
      for (auto worker = make_worker(i); i < count; i = next++) check_interrupt(), worker(i);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace fastls
