#include "fastls/sparse/shortest.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/sparse/light_rows.hpp"
#include "fastls/sparse/null_space.hpp"
#include "fastls/sparse/ranges.hpp"
#include "fastls/sparse/user_units.hpp"

namespace fastls {
namespace {

// Scaling columns that are this close in size would save ridge fewer steps than a probe costs.
constexpr double even_ratio = 2;

// A ridge penalty of this share of the squared norms settles the null vectors by itself, to 1e-8.
constexpr double decisive_penalty = 1e-5;

// Stiff weights are put to a test past this spread, or if LSMR met such a condition.
constexpr double lossy_spread = 1e8, lossy_condition = 1e3;

// Past this, the rounding of heavy rows moves a fit along the null vectors, where no row sees it.
constexpr double drifting_spread = 1e12;

Indices varying_features(const WorkingProblem& problem) {
  return indices_where(problem.features(),
                       [&](Index j) { return problem.norm[problem.feature_column(j)] > 0; });
}

class ShortestSearch {
 public:
  ShortestSearch(const WorkingProblem& problem, const LsmrLimits& limits, double tol)
      : problem_(problem),
        limits_(limits),
        tol_(tol),
        features_(varying_features(problem)),
        whole_{problem, problem.weights, Vector(problem.features()), {}},
        targets_(problem.y) {
    for_each_index(length(whole_.rows), 1, [&](Index i) { whole_.rows[i] = std::sqrt(whole_.rows[i]); });
    for_each_index(problem.features(), 1, [&](Index j) {
      whole_.columns[j] = reciprocal_or_0(problem.norm[problem.feature_column(j)]);
    });
    if (whole_.rows.empty() && !problem.coordinates.intercept) return;
    targets_ = centred_ = Matrix(targets_.rows, targets_.cols);
    for (Index t = 0; t < targets_.cols; ++t) {
      const double mean = problem.mean[problem.target_column(t)];
      for_each_index(targets_.rows, 0.5, [&](Index i) {
        targets_(i, t) = (problem.y(i, t) - mean) * (whole_.rows.empty() ? 1 : whole_.rows[i]);
      });
    }
  }

  Solution solve() {
    if (suits_user_units(problem_)) {
      Solution solution = settle(true);
      if (solution.status == Status::ok) return solution;
    }
    return settle(false);
  }

 private:
  LsmrResult fit(View targets, bool in_user_units) {
    if (in_user_units) return solve_in_user_units(problem_, features_, whole_.rows, targets, limits_);
    return problem_.penalty.empty() ? null_space_.shortest_fit(targets) : scaled_ridge();
  }

  Matrix residuals(const LsmrResult& result) const {
    return ScaledDesign{problem_, whole_.rows, Vector(problem_.features(), 1), {}}.times(result.z, targets_);
  }

  /// Least squares that rounding left short of `tol` is corrected by the fit of its own residuals. So is
  /// one with stiff weights, whose light rows count for too little in the test.
  Solution settle(bool in_user_units) {
    LsmrResult result = fit(targets_, in_user_units);
    Solution solution = finish(result, misfit_of(result));
    const bool stiff = problem_.weight_spread > stiff_weight_spread;
    bool doubtful = problem_.weight_spread > lossy_spread || result.condition > lossy_condition;
    if ((solution.status != Status::ok || stiff) && result.all_converged() && problem_.penalty.empty()) {
      const LsmrResult excess = fit(residuals(result), in_user_units);
      if (excess.all_converged()) {
        for (Index t = 0; t < targets_.cols; ++t) {
          add_multiple(result.z.column(t), -1, excess.z.column(t), result.z.rows);
          result.steps[t] += excess.steps[t];
        }
        solution = finish(result, measure_misfit(whole_, result.z, targets_));
      }
      doubtful |= !excess.all_converged();
    }
    if (solution.status == Status::ok && in_user_units && problem_.penalty.empty() &&
        problem_.weight_spread > drifting_spread) {
      LsmrResult projected = project_on_row_space(problem_, features_, result.z, limits_);
      result.z = std::move(projected.z), result.converged = std::move(projected.converged);
      solution = finish(result, measure_misfit(whole_, result.z, targets_));
    }
    // A hasty search has a direct method behind it.
    if (solution.status == Status::ok && stiff && doubtful &&
        !respects_light_rows(whole_, residuals(result), in_user_units, limits_, limits_.hasty ? 1e-8 : 1e-5))
      solution.statuses.assign(targets_.cols, solution.status = Status::not_converged);
    return solution;
  }

  LsmrResult scaled_ridge() {
    ScaledDesign damped = whole_;
    damped.damping.resize(problem_.features());
    const Index undecided = fold_indices(length(features_), 4, Index{0}, [&](Index i) {
      const Index j = features_[i], column = problem_.feature_column(j);
      damped.columns[j] = 1 / problem_.sizes[column].centred;
      damped.damping[j] = std::sqrt(problem_.penalty[column]) * damped.columns[j];
      return square(damped.damping[j]) < decisive_penalty;
    });
    LsmrLimits limits = limits_;
    limits.watch_noise = false;
    LsmrResult result = lsmr(damped, targets_, limits);
    damped.unscale(result.z);
    if (undecided >= 2 && result.all_converged()) null_space_.shorten_ridge(result);
    return result;
  }

  /// Where no small singular value can hide, LSMR's own account of the fit is exact to rounding, unless
  /// the residuals are nearly 0.
  Misfit misfit_of(const LsmrResult& result) const {
    constexpr double least_residual = 1e-3, max_condition = 30;
    Misfit misfit;
    for (Index t = 0; t < targets_.cols; ++t) {
      const double norm = problem_.norm[problem_.target_column(t)];
      if (!result.full_rank || result.condition > max_condition ||
          !(result.residual_norms[t] > least_residual * norm && result.gradient_norms[t] <= tol_ * norm))
        return measure_misfit(whole_, result.z, targets_);
      misfit.squares.push_back(square(result.residual_norms[t]));
      misfit.optimality.push_back(result.gradient_norms[t] / norm);
    }
    return misfit;
  }

  Solution finish(const LsmrResult& result, Misfit misfit) const {
    const Coordinates& coordinates = problem_.coordinates;
    const Index first = coordinates.first_feature();
    const Matrix coefficients(coordinates.predictors, targets_.cols);
    coefficients.row_range(first, result.z.rows).assign(result.z);
    for (Index t = 0; t < targets_.cols && coordinates.intercept; ++t) {
      const auto part = [&](Index j) { return problem_.sizes[first + j].mean * result.z(j, t); };
      coefficients(0, t) =
          problem_.sizes[problem_.target_column(t)].mean - fold_indices(result.z.rows, 1, 0.0, part);
    }
    Solution solution = to_solution(coordinates, problem_.unfactored, coefficients, misfit.squares);
    problem_.lower_lifted(solution.coef);
    for (Index t = 0; t < targets_.cols; ++t) {
      const bool converged =
          result.converged[t] && misfit.optimality[t] <= std::max(tol_, null_space_.gradient_noise());
      solution.statuses.push_back(converged ? Status::ok : Status::not_converged);
      if (!converged) solution.status = Status::not_converged;
    }
    solution.optimality = std::move(misfit.optimality), solution.n_iter = result.steps;
    solution.method = Method::lsmr, solution.cond = result.condition;
    return solution;
  }

  const WorkingProblem& problem_;
  const LsmrLimits limits_;
  const double tol_;
  const Indices features_;
  ScaledDesign whole_;  // Weighted, with columns of norm 1.
  Matrix centred_;
  View targets_;  // Weighted and centred.
  NullSpace null_space_{whole_, features_, limits_};
};

}  // namespace

bool has_even_columns(const WorkingProblem& problem) {
  const auto extreme = [&](double start, auto merge) {
    const auto size = [&](Index j) {
      return problem.norm[problem.feature_column(j)] > 0 ? user_size(problem, j) : start;
    };
    return fold_indices(problem.features(), 1, start, size, merge);
  };
  return extreme(0, larger_of) <= even_ratio * extreme(infinity, smaller_of);
}

bool suits_user_units(const WorkingProblem& problem) {
  if (problem.rows() >= problem.features()) return !problem.penalty.empty() && has_even_columns(problem);
  if (problem.penalty.empty()) return true;
  // Scaling spreads the many singular values that come of the penalty alone, unless that outweighs most
  // columns.
  const auto is_strong = [&](Index j) {
    return square(problem.norm[problem.feature_column(j)]) > problem.penalty[problem.feature_column(j)];
  };
  return fold_indices(problem.features(), 0.5, Index{0}, is_strong) > problem.rows() / 2;
}

Solution solve_by_lsmr(const WorkingProblem& problem, const LsmrLimits& limits, double tol) {
  return ShortestSearch(problem, limits, tol).solve();
}

}  // namespace fastls
