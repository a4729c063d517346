/// Running the kernels from Python: the lock, Ctrl-C, threads and errors.
#pragma once

#include <pybind11/pybind11.h>

#include <optional>
#include <type_traits>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/table.hpp"

namespace fastls::bindings {

/// Calls `task(context)` with the GIL released and, on the main thread, Ctrl-C watched for.
void call_released(void (*task)(const void*), const void* context);

/// Returns `compute()`, called so unless its `entries` are so few that this would take a good part
/// of its time.
template <class Compute>
auto run_released(double entries, const Compute& compute) {
  constexpr double min_released_entries = 1024;
  if (entries < min_released_entries) return compute();
  if constexpr (std::is_void_v<decltype(compute())>) {
    call_released([](const void* context) { (*static_cast<const Compute*>(context))(); }, &compute);
  } else {
    std::optional<decltype(compute())> result;
    run_released(entries, [&] { result.emplace(compute()); });
    return std::move(*result);
  }
}

inline double entries_of(const Dataset& data) {
  return double(data.rows.count) * double(data.x.cols + data.y.cols);
}

}  // namespace fastls::bindings
