/// A copy of a design's X in 16 bits an entry, for methods that multiply by it dozens of times.
#pragma once

#include "fastls/iterative/design.hpp"

namespace fastls {

/// Takes a quarter of the bytes of doubles, and so of the time to read them, whatever the data's layout.
class CoarseRows {
 public:
  explicit CoarseRows(const Design& design);

  /// X'X v to four or five digits, in one pass. Uses threads.
  Vector normal_product(const Vector& v) const;

 private:
  std::int32_t* row(Index i) const { return reinterpret_cast<std::int32_t*>(storage_.column(i)); }
  void set_row(Index i, const double* values);
  void add_rows(Index first, const float* v, float* sums) const;

  // Word k of a row has column k in its upper half, and column words_ + k in its lower.
  Index words_;
  Matrix storage_;
  Vector units_;  // Of each row's words.
};

}  // namespace fastls
