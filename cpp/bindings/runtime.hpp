/// Running the kernels from Python: the lock, Ctrl-C, threads and errors.
#pragma once

#include <pybind11/pybind11.h>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/table.hpp"

namespace fastls::bindings {

/// Whether a signal's handler raised. Takes the lock to ask.
bool signal_raised();

/// Calls `compute` with the GIL released and Ctrl-C watched for, unless its `entries` are so few
/// that this would take a good part of its time.
template <class Compute>
auto run_released(double entries, const Compute& compute) {
  constexpr double min_released_entries = 1024;
  if (entries < min_released_entries) return compute();
  const pybind11::gil_scoped_release released;
  const InterruptWatch watch(signal_raised);
  return compute();
}

inline double entries_of(const Dataset& data) {
  return double(data.rows.count) * double(data.x.cols + data.y.cols);
}

}  // namespace fastls::bindings
