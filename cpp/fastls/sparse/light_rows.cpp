// Known coefficients are added to the fit's residuals and solved for. They come back changed if the fit was
// wrong, and also if LSMR is blind to something that a row can see.
#include "fastls/sparse/light_rows.hpp"

#include <random>

#include "fastls/core/vectors.hpp"
#include "fastls/sparse/ranges.hpp"
#include "fastls/sparse/user_units.hpp"

namespace fastls {
namespace {

/// The total weight of the rows that have each.
Vector feature_weights(const WorkingProblem& problem) {
  Vector weights(problem.features());
  for (Index i = 0; i < problem.rows(); ++i) {
    const SparseColumn row = problem.x.line(i);
    for (Index k = 0; k < row.count; ++k) weights[row.rows[k]] += row.values[k] != 0 ? problem.weights[i] : 0;
  }
  return weights;
}

/// Those with so little penalty that light rows may have a say.
Indices loose_features(const WorkingProblem& problem) {
  constexpr double firm_penalty = 1e-10;
  return indices_where(problem.features(), [&](Index j) {
    const Index column = problem.feature_column(j);
    return (problem.penalty.empty() ? 0 : problem.penalty[column]) <
           firm_penalty * square(problem.norm[column]);
  });
}

/// Each gives terms of about 1 in the heaviest rows that have its feature, however light those are.
Matrix random_coefficients(const WorkingProblem& problem, const Indices& features) {
  const Vector weights = feature_weights(problem);
  Matrix coefficients = Matrix::zeros(problem.features(), 1);
  std::mt19937_64 random;
  for (const Index j : features) {
    const double uniform = double(random() >> 11) * 0x1p-52 - 1;
    coefficients(j, 0) = (uniform + std::copysign(0.5, uniform)) * std::sqrt(weights[j]) /
                         problem.norm[problem.feature_column(j)];
  }
  return coefficients;
}

bool no_row_sees(const ScaledDesign& design, const double* error, const double* known, double tolerance) {
  const WorkingProblem& problem = design.problem;
  const double offset = dot(error, design.means(), problem.features());
  const auto mean_term = [&](Index j) { return square(design.means()[j] * known[j]); };
  const double mean_size = std::sqrt(fold_indices(problem.features(), 1, 0.0, mean_term));
  const auto is_blind = [&](Index i) {
    const SparseColumn row = problem.x.line(i);
    double size = mean_size;
    for (Index k = 0; k < row.count; ++k) size += std::abs(row.values[k] * known[row.rows[k]]);
    return std::abs(line_product(row, error, -offset)) <= tolerance * size;
  };
  return fold_indices(problem.rows(), 10, true, is_blind, std::logical_and<>());
}

}  // namespace

Indices light_features(const WorkingProblem& problem) {
  constexpr double light_ratio = 1e10;
  if (!(problem.weight_spread > light_ratio)) return {};
  const Vector weights = feature_weights(problem);
  const double light = *std::max_element(problem.weights.begin(), problem.weights.end()) / light_ratio;
  return indices_where(problem.features(), [&](Index j) {
    return weights[j] < light && problem.norm[problem.feature_column(j)] > 0;
  });
}

bool respects_light_rows(const ScaledDesign& whole, View residuals, bool in_user_units, LsmrLimits limits,
                         double tolerance) {
  const WorkingProblem& problem = whole.problem;
  const Indices features = loose_features(problem);
  if (features.empty()) return true;
  ScaledDesign loose{problem, whole.rows, Vector(problem.features()), {}};
  for (const Index j : features) loose.columns[j] = whole.columns[j];
  const ScaledDesign unscaled{problem, whole.rows, Vector(problem.features(), 1), {}};

  const Matrix known = random_coefficients(problem, features), error = Matrix::copy_of(known);
  Matrix target = unscaled.times(known);
  const double size = std::sqrt(squared_norm(target.data, target.rows));
  for (Index t = 0; t < residuals.cols; ++t) {
    // Unequal shares, since one target may be another's negative.
    const double share = reciprocal_or_0(problem.norm[problem.target_column(t)]) / std::sqrt(double(t + 1));
    add_multiple(target.data, size * share, residuals.column(t), target.rows);
  }

  const bool ridge = !problem.penalty.empty();
  limits.watch_noise = false, limits.may_ease = in_user_units;
  const auto solve = [&] {
    if (in_user_units && !ridge) return solve_in_user_units(problem, features, whole.rows, target, limits);
    LsmrResult result = lsmr(loose, target, limits);
    loose.unscale(result.z);
    return result;
  };
  // Least squares gets the correction that the fit had.
  for (int run = 0; run < (ridge ? 1 : 2); ++run) {
    const LsmrResult found = solve();
    add_multiple(error.data, run == 0 ? -1 : 1, found.z.data, error.rows);
    if (no_row_sees(whole, error.data, known.data, tolerance)) return true;
    if (!found.all_converged()) break;
    target = unscaled.times(found.z, target);
  }
  return false;
}

}  // namespace fastls
