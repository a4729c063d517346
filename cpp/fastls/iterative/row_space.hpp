/// Ridge with an even penalty sees only the products of X's rows. With XX' = LL', a wide X can give way to
/// the square L: one pass takes the place of all the work on each column, for every fold and penalty.
#pragma once

#include "fastls/iterative/validation.hpp"

namespace fastls {

class RowSpace {
 public:
  /// Empty unless the request is such a ridge, X is wide enough to gain, and XX' loses few digits.
  static std::optional<RowSpace> of(const Dataset& data, const PathRequest& request);

  /// With L for X. Valid while this lives.
  Dataset reduced() const;
  Index features() const { return data_.x.cols; }
  /// Writes fit i's coefficient of X's column j to places[i][j * stride], and corrects its intercept.
  void expand(const Array<Point*>& fits, const Array<double*>& places, Index stride) const;

 private:
  explicit RowSpace(const Dataset& data);
  bool looks_singular() const;
  /// Empty if it would lose too many digits.
  Matrix factor_of_first(Index order, double least_l2) const;
  bool factor(double least_l2);
  View triangle() const { return root_.block(data_.intercept, 0, turned_.x.cols, turned_.x.cols); }

  Dataset data_, turned_;  // The second has X', less the first row if there is an intercept.
  Matrix first_row_;       // With an intercept, it is taken from all rows.
  Matrix root_;            // L, and columns of zeros that keep it wide.
};

}  // namespace fastls
