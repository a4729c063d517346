/// A matrix that is to be read many times. A line whose length the processor did not foresee takes twice
/// as long, so if most are such, they are sorted by length in a copy.
#pragma once

#include "fastls/sparse/compressed.hpp"

namespace fastls {

struct GroupedLines {
  explicit GroupedLines(const Compressed& matrix);

  /// The given matrix's number for a line of `x`.
  Index source(Index line) const { return order.empty() ? line : order[line]; }

  Compressed x;
  Array<Position> order;  // Empty if `x` is the given matrix.
  LineRuns runs;
};

}  // namespace fastls
