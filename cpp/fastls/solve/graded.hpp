/// Least squares with weights so far apart that the heavy rows' rounding would swamp the light ones.
///
/// Rows are summarised in bands of similar weight. Rank, which does not depend on weights, is decided
/// with the bands brought to one size; the fit comes from a QR of the bands that is stable row by row.
#pragma once

#include "fastls/reduce/packer.hpp"
#include "fastls/solve/factorization.hpp"

namespace fastls {

// Weights this far apart can by themselves cause a condition at which refinement loses digits.
inline constexpr double stiff_weight_spread = 1e6, stiff_condition = 1e8;

/// Whether the ordinary factorisation is not good enough for such weights: it is nearly singular, or heavy
/// rows pin a column so far from 0, beside its spread, that refinement would see only them.
inline bool needs_grading(const Census& census, const Factorization& weighted) {
  const Basis& basis = weighted.basis;
  const auto pinned = [](const ColumnSize& size) {
    return size.centred > 0 && size.bound > stiff_condition * size.centred;
  };
  return census.weight_spread > stiff_weight_spread &&
         (basis.dependents() > 0 || basis.extremes.condition() > stiff_condition ||
          std::any_of(weighted.sizes.begin(), weighted.sizes.begin() + basis.predictors(), pinned));
}

// On a singular design, ridge's error is cond^2 * eps unless it is refined or graded.
inline constexpr double max_ridge_condition = 1e5;

/// Rows in working form that stand for those of similar weight, divided by `root`.
struct Band {
  Matrix rows;
  double root;  // Of about its heaviest weight.
};

/// From bands that are at hand, the heaviest first. If `kept` is set, it receives the triangle of the
/// weighted rows, with the sizes and condition of its `levelled`.
Solution solve_graded(const Coordinates& coordinates, Array<Band> bands, const Factorization& weighted,
                      Factorization* kept = nullptr);

/// A tiny penalty on a singular design is graded too: beside it, the rounding in the null space passes
/// for data. Gives nothing unless that is so. `data` is the triangle before `penalised` took the penalty.
std::optional<Solution> solve_barely_penalised(const Coordinates& coordinates, const Triangle& data,
                                               const Factorization& penalised);

/// Reads the rows once more. `weighted` is the ordinary factorisation, of which this keeps the
/// method, penalty and sizes.
Solution solve_graded(const Packer& packer, const Factorization& weighted, Factorization* kept = nullptr);

}  // namespace fastls
