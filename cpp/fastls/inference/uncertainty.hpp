/// Which covariance of the coefficients is wanted, and the form in which it comes.
#pragma once

#include <cstdint>

#include "fastls/core/matrix.hpp"

namespace fastls {

struct CovarianceRequest {
  enum Kind : std::int8_t { none, classical, hc0, hc1, hc2, hc3, hac, cluster };

  Kind kind = none;
  Index lags = 0;
  const std::int64_t* clusters = nullptr;  // For each row of the table, below `cluster_count`.
  Index cluster_count = 0;

  explicit operator bool() const { return kind != none; }
  bool is_sandwich() const { return kind > classical; }
};

/// For q parameters, the intercept first, in the user's units. A target's covariance is sigma^2 F F'.
/// F is kept since x'(F F')x cancels where |F'x|^2 does not, and since F F' may overflow.
struct Uncertainty {
  /// What follows the q standard errors in a column of `errors`. The rank counts the intercept.
  enum Extra { sigma, degrees_of_freedom, rank, extras };

  Matrix errors;  // A column for each target.
  /// Each column is a q x q matrix, column-major: the `rank` columns of F, then a basis of the
  /// design's null space. There is one for each target, or one for all.
  Matrix roots;

  explicit operator bool() const { return errors.rows > 0; }
  Index parameters() const { return errors.rows - extras; }
  View root(Index target) const {
    return {roots.column(roots.cols == 1 ? 0 : target), parameters(), parameters(), parameters()};
  }
  /// Copies a target's q + extras errors, and the q * q entries of its root.
  void write(Index target, double* errors_out, double* root_out) const {
    std::copy_n(errors.column(target), errors.rows, errors_out);
    std::copy_n(root(target).data, roots.rows, root_out);
  }
};

}  // namespace fastls
