/// Householder QR with column and row pivoting (Powell and Reid). It reveals rank, and it is stable
/// row by row, however the rows differ in size. It makes a pass over the matrix for each column.
#pragma once

#include "fastls/core/matrix.hpp"

namespace fastls {

class PivotedQr {
 public:
  /// Pivots on the first `forced` columns in turn, then on the largest of the first `candidates`,
  /// while that has a norm above `floor`. Later columns are only reflected. If `noise` is set, what is
  /// left of column j becomes 0 once its norm is down to noise[j].
  PivotedQr(Matrix matrix, Index forced, Index candidates, double floor, const double* noise = nullptr);

  Index rank() const { return length(steps_); }
  /// The original place of each column.
  const Indices& order() const { return order_; }
  /// R', with `rank` columns and a row for each column of the matrix, in pivot order.
  Matrix lower() const;
  /// The squared norm of what the first `kept` pivots leave of the column that is now at `column`,
  /// which must not be a pivot itself.
  double leftover_squares(Index column, Index kept) const;

  void apply_q(double* x) const;
  void apply_q_transposed(double* x) const;

 private:
  struct Step {
    Index pivot_row;
    double diagonal, divisor;  // The reflector I - v v' / divisor has v where its column was.
  };
  void reflect(Index step, double* x) const;

  Matrix matrix_;
  Indices order_;
  Array<Step> steps_;
};

}  // namespace fastls
