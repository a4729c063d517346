/// How a fit can fail. Numerical trouble is a value, which stays in its own problem; bad input is
/// an exception, which ends the call.
#pragma once

#include <cstdint>

#include "fastls/core/memory.hpp"

namespace fastls {

/// The values of Python's fastls.Status.
enum class Status : std::int8_t { ok, no_rows, singular, not_converged };

/// NaN, infinity or a negative weight. `row` counts in the table, not among the rows in use.
struct BadValue {
  const char* argument;
  Index row, column;
  double value;
};

}  // namespace fastls
