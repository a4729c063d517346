/// The data as the penalised solvers see it, whatever holds it.
///
/// Columns are numbered X's first, then the targets. Each is weighted (times the root of its row's
/// scaled weight), centred if there is an intercept, and divided by its norm. A column of norm 0 is
/// all zeros. In these units, a gradient is what `optimality` measures.
#pragma once

#include <functional>
#include <memory>

#include "fastls/core/table.hpp"
#include "fastls/iterative/penalty.hpp"

namespace fastls {

struct Options;
struct Solution;

/// Some columns: a range of them or of a list, in any order.
using Subset = Rows;

inline Subset subset_of(const Indices& list) { return {0, length(list), list.data()}; }

/// Coefficients that are 0 outside `support`.
struct Sparse {
  Indices support;
  Vector values;

  void add(Index column, double value) {
    if (value != 0) support.push_back(column), values.push_back(value);
  }
};

// So many numbers may be held, however small the data.
inline constexpr double negligible_entries = 8e6;

/// Throws std::bad_alloc now if so many square matrices will not fit, and not after the long work on the
/// first.
inline void require_squares(Index order, Index count) {
  constexpr Index max_quick_order = 500;
  if (order > max_quick_order) Matrix(order, order * count);
}

/// The methods may be called from several threads at once, and may use threads themselves.
class Design {
 public:
  virtual ~Design() = default;

  /// Writes rows [first_row, first_row + out.rows) of the columns, which may include targets and
  /// `ones()`. `out` is whole columns of a Matrix.
  virtual void load(Subset columns, Index first_row, View out) const = 0;
  /// out += X[:, set] coefficients.
  virtual void add_combinations(Subset set, View coefficients, View out) const = 0;
  /// out = X[:, set]' vectors. With an intercept, the vectors are centred as the columns are.
  virtual void correlate(Subset set, View vectors, View out) const = 0;
  /// out(i, j) = the product of columns set[known + i] and set[j], at least for j <= known + i.
  /// `out` comes as zeros. A design without a `gram` must override this.
  virtual void products(Subset set, Index known, View out) const {
    for (Index j = 0; j < out.cols; ++j) {
      for (Index i = 0; i < out.rows; ++i) out(i, j) = gram(set[known + i], set[j]);
    }
  }

  /// Adds the lower triangle of the sum of weights[i] x x' over the columns x of `set`. The upper is scratch.
  virtual void add_outer_products(Subset set, const double* weights, View lower) const;
  /// Writes rows [first_row, first_row + out.rows) of a product.
  using RowProducts = std::function<void(Index first_row, View out)>;
  /// Of X times `factors`, which must outlive the result.
  virtual RowProducts rows_times(View factors) const;

  /// For designs that `sweeps`: a pass of coordinate descent. In turn, u[i] becomes
  /// penalties[i].minimiser(u[i] + column set[i]' residual), and the residual follows.
  virtual void sweep(Subset /*set*/, const Penalty* /*penalties*/, double* /*u*/,
                     double* /*residual*/) const {}
  /// For the same designs: adds about the diagonal of what `add_outer_products` would.
  virtual void add_row_squares(Subset /*set*/, const double* /*weights*/, double* /*sums*/) const {}

  bool has_gram() const { return gram.cols == features; }
  Subset all() const { return {0, features}; }
  /// The column of the weights' roots, with norm 1. It is never centred.
  Index ones() const { return features + targets; }

  Index features = 0, targets = 0;
  Index rows = 0;      // The length of a column. Absent rows may stay in, as zeros.
  double entries = 0;  // How many values a pass over X reads. Memory is kept in proportion.
  Index nobs = 0;
  bool intercept = false;
  bool sweeps = false;  // Sparse columns are cheaper to sweep than to multiply together.
  double weight_scale = 1, total_weight = 0;  // As in Census.

  // For every column, in the user's units.
  Vector norm;             // What it was divided by: exactly 0 if centring leaves nothing.
  Vector mean, deviation;  // Weighted, also without an intercept. A constant has a deviation of exactly 0.

  Matrix correlations;  // X'y.
  Matrix gram;          // X'X with both triangles, where that is cheap. Otherwise empty.

  Indices likely;  // If not empty, the columns for a working set to start with.

  /// Where the data is at hand: `solve` on the same rows.
  std::function<Solution(const Options&)> solve_directly;
};

/// Makes the design of some rows of a dataset, which are listed in rising order, or of all if the list
/// is null. It may keep a pointer to the list. Gives null if none of the rows is present.
using DesignOfRows = std::function<std::unique_ptr<Design>(const Indices* rows)>;

}  // namespace fastls
