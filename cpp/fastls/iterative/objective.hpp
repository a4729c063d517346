/// One target's objective in a design's units, and the way back to the user's.
#pragma once

#include "fastls/iterative/design.hpp"
#include "fastls/solve/solution.hpp"

namespace fastls {

struct Strength {
  double l1 = 0, l2 = 0;
};

/// One target's fit at one strength, in the user's units.
struct Point {
  Sparse coef;
  double intercept = 0, residual_norm = 0, rss = 0, r2 = 0, optimality = 0;
  Index n_iter = 0;
  Status status = Status::ok;
  Method method = Method::active_set;
};

/// Of some sets of coefficients, with a column or entry for each.
struct Evaluation {
  Matrix products;  // Of every column with the residual.
  Vector squares;   // Of the residual.
};

/// Keeps references to its arguments.
class Objective {
 public:
  Objective(const Design& design, const Options& options, Index target);

  /// A strength in the design's units.
  struct Level {
    double threshold, root_ridge;
  };
  Level level(Strength strength) const;
  double threshold(Index column, Level level) const {
    return std::min(level.threshold * shares_[column], overwhelming);
  }
  Penalty penalty(Index column, Level level) const {
    const double root = level.root_ridge * root_shares_[column];
    Penalty result{threshold(column, level), root * root};
    if (!lower_.empty()) result.lower = lower_[column], result.upper = upper_[column];
    if (root > overwhelming) result = {0, 0, result.clamp(0), result.clamp(0)};
    return result;
  }
  /// The l1 at which a column's threshold is `threshold`; 0 if it is not penalised.
  double l1_for(Index column, double threshold) const;
  /// The root of a column's ridge at an l2 of 1.
  double root_ridge(Index column) const { return root_shares_[column]; }

  /// The target's squared norm: 1, or 0 if it is all zeros.
  double target_squares() const { return design.norm[design.features + target] > 0; }
  /// From coefficients in the user's units, or null for zeros. The result is within the bounds.
  Sparse from_user(const double* coef) const;
  /// Of a fit that is within the bounds.
  Sparse from_user(const Sparse& coef) const;
  Point to_user(const Sparse& u, double squares) const;

  Matrix residual(Sparse u) const;
  /// In one pass, or none if the design has a Gram. Columns' `products` are optional.
  Evaluation evaluate(const Array<const Sparse*>& sets, bool with_products = true) const;
  /// Of the residual, given its `products` with the columns of u's support. Reads the rows if that cancels.
  double squares_from_products(const Sparse& u, const double* products) const;
  double optimality(const Sparse& u, const double* products, Level level) const;

  const Design& design;
  const Options& options;
  const Index target;
  double unit;  // What the target was divided by.

 private:
  // Past this threshold or root of a ridge, a coefficient is 0 to working precision, and products would
  // overflow.
  static constexpr double overwhelming = 1e100;

  Matrix residuals(const Array<const Sparse*>& sets) const;
  double user_bound(Index column, double value) const;

  Vector shares_, root_shares_, lower_, upper_;
  double total_norm_;
};

/// Of a point for each target. `histories` may be empty.
Solution to_solution(const Design& design, const Array<Point>& points, const Array<Vector>& histories);

}  // namespace fastls
