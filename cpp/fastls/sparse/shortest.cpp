#include "fastls/sparse/shortest.hpp"

#include <cmath>
#include <random>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/solve/factorization.hpp"
#include "fastls/sparse/user_units.hpp"

namespace fastls {
namespace {

// Scaling columns that are this close in size would save fewer steps than a probe costs.
constexpr double even_ratio = 2;

// Past this many null vectors, projecting by LSMR is cheaper than finding them all.
constexpr Index max_probes = 33;

// Past this, a probe keeps too much of the weak directions, and is solved a second time.
constexpr double max_single_probe_condition = 1e3;

// A ridge penalty of this share of the squared norms settles the null vectors by itself, to 1e-8.
constexpr double decisive_penalty = 1e-5;

// LSMR gives up on a design that has more columns than this which depend on others only through rounding.
constexpr Index max_set_aside = 16;

Indices varying_features(const WorkingProblem& problem) {
  Indices features;
  features.reserve(problem.features());
  for (Index j = 0; j < problem.features(); ++j) {
    if (problem.norm[problem.feature_column(j)] > 0) features.push_back(j);
  }
  return features;
}

bool are_even(const WorkingProblem& problem, const Indices& features) {
  double smallest = infinity, largest = 0;
  for (const Index j : features)
    smallest = std::min(smallest, user_size(problem, j)), largest = std::max(largest, user_size(problem, j));
  return largest <= even_ratio * smallest;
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
    for (double& weight : whole_.rows) weight = std::sqrt(weight);
    for (const Index j : features_) whole_.columns[j] = 1 / problem.norm[problem.feature_column(j)];
    if (whole_.rows.empty() && !problem.coordinates.intercept) return;
    targets_ = centred_ = Matrix(targets_.rows, targets_.cols);
    for (Index t = 0; t < targets_.cols; ++t) {
      const double mean = problem.mean[problem.target_column(t)];
      for (Index i = 0; i < targets_.rows; ++i)
        targets_(i, t) = (problem.y(i, t) - mean) * (whole_.rows.empty() ? 1 : whole_.rows[i]);
    }
  }

  Solution solve() {
    if (suits_user_units(problem_)) {
      Solution solution = settle([&](View targets) {
        return solve_in_user_units(problem_, features_, whole_.rows, targets, limits_);
      });
      if (solution.status == Status::ok) return solution;
    }
    return settle([&](View targets) {
      return problem_.penalty.empty() ? scaled_least_squares(targets) : scaled_ridge();
    });
  }

 private:
  /// Least squares that rounding left short of `tol` is corrected by the fit of its own residuals.
  template <class Route>
  Solution settle(const Route& route) {
    LsmrResult result = route(targets_);
    Solution solution = finish(result);
    if (solution.status == Status::ok || !result.all_converged() || !problem_.penalty.empty())
      return solution;
    const ScaledDesign unscaled{problem_, whole_.rows, Vector(problem_.features(), 1), {}};
    const LsmrResult excess = route(unscaled.times(result.z, targets_));
    if (!excess.all_converged()) return solution;
    for (Index t = 0; t < targets_.cols; ++t) {
      add_multiple(result.z.column(t), -1, excess.z.column(t), result.z.rows);
      result.steps[t] += excess.steps[t];
    }
    return finish(result);
  }

  LsmrResult scaled_least_squares(View targets) {
    // The first probe shares the targets' passes.
    const Index count = targets.cols;
    Matrix probe = random_probes(1);
    const Matrix right_sides(targets.rows, count + 1);
    right_sides.column_range(0, count).assign(targets);
    right_sides.column_range(count, 1).assign(whole_.times(probe));
    LsmrResult result = solve_independent(right_sides);
    add_multiple(probe.data, -1, result.z.column(count), probe.rows);
    const bool probed = result.converged[count] && (!is_ill_conditioned() || keep_null_part(probe));
    result.converged.resize(count), result.steps.resize(count);
    result.z = Matrix::copy_of(result.z.column_range(0, count));
    unscale(result.z, whole_.columns);
    if (!probed || !shorten(result, std::move(probe))) result.converged.assign(count, false);
    return result;
  }

  LsmrResult scaled_ridge() {
    ScaledDesign damped = whole_;
    damped.damping.resize(problem_.features());
    Index undecided = 0;
    for (const Index j : features_) {
      const Index column = problem_.feature_column(j);
      damped.columns[j] = 1 / problem_.sizes[column].centred;
      damped.damping[j] = std::sqrt(problem_.penalty[column]) * damped.columns[j];
      undecided += square(damped.damping[j]) < decisive_penalty;
    }
    LsmrLimits limits = limits_;
    limits.watch_noise = false;
    LsmrResult result = lsmr(damped, targets_, limits);
    unscale(result.z, damped.columns);
    if (undecided < 2 || !result.all_converged()) return result;

    // The minimiser has no part along a null vector.
    limits_.steps =
        std::min(limits_.steps, 4 * *std::max_element(result.steps.begin(), result.steps.end()) + 32);
    limits_.hasty = true;
    // A probe that is slower than that met small singular values, which the penalty does act on.
    std::optional<Matrix> nulls = probe_null_space(1);
    if (!nulls || !set_aside_.empty()) return result;
    // Once the null vectors are out, they no longer count in the condition.
    const double damped_condition = std::exchange(result.condition, std::min(result.condition, condition_));
    if (!shorten(result, std::move(*nulls))) result.condition = damped_condition;
    return result;
  }

  /// On the scaled columns, less those that are found to depend on others through rounding alone.
  LsmrResult solve_independent(View right_sides) {
    for (;;) {
      ScaledDesign design = whole_;
      for (const Index j : set_aside_) design.columns[j] = 0;
      LsmrResult result = lsmr(design, right_sides, limits_);
      condition_ = std::max(condition_, result.condition);
      null_noise_ = std::max(
          null_noise_,
          limits_.tolerance * std::max(1e3 * std::min(condition_, max_single_probe_condition), condition_));
      if (result.dependent < 0 || length(set_aside_) == max_set_aside) return result;
      set_aside_.push_back(result.dependent);
      const Index column = problem_.feature_column(result.dependent);
      null_noise_ = std::max(null_noise_, 4 * problem_.sizes[column].noise / problem_.norm[column]);
    }
  }

  /// No entry is near 0, so no column goes unprobed.
  Matrix random_probes(Index count) {
    Matrix probes = Matrix::zeros(problem_.features(), count);
    for (Index t = 0; t < count; ++t) {
      for (const Index j : features_) {
        const double uniform = double(random_() >> 11) * 0x1p-52 - 1;
        probes(j, t) = uniform + std::copysign(0.5, uniform);
      }
    }
    return probes;
  }

  bool is_ill_conditioned() const { return condition_ > max_single_probe_condition; }

  /// The null part of a vector is what LSMR cannot recover of it from its image.
  bool keep_null_part(View vectors) {
    const LsmrResult result = solve_independent(whole_.times(vectors));
    for (Index t = 0; t < vectors.cols; ++t)
      add_multiple(vectors.column(t), -1, result.z.column(t), vectors.rows);
    return result.all_converged();
  }

  /// Random null vectors of the scaled columns.
  std::optional<Matrix> probe_null_space(Index count) {
    Matrix probes = random_probes(count);
    if (!keep_null_part(probes) || (is_ill_conditioned() && !keep_null_part(probes))) return {};
    return probes;
  }

  /// The features that have a part in some of the null vectors.
  Indices involved_in(View nulls) const {
    Indices involved;
    for (const Index j : features_) {
      double largest = 0;
      for (Index t = 0; t < nulls.cols; ++t) largest = std::max(largest, std::abs(nulls(j, t)));
      if (largest > null_noise_) involved.push_back(j);
    }
    return involved;
  }

  /// Takes the null space out of the coefficients, given a first random vector of it. Returns whether it
  /// could.
  bool shorten(LsmrResult& result, Matrix nulls) {
    Indices involved = involved_in(nulls);
    if (involved.empty()) return true;
    const bool many = length(involved) > problem_.rows() + max_probes;
    while (!many && nulls.cols < max_probes) {
      const std::optional<Matrix> more = probe_null_space(max_bundle);
      if (!more) return false;
      Matrix all(nulls.rows, nulls.cols + more->cols);
      all.column_range(0, nulls.cols).assign(nulls), all.column_range(nulls.cols, more->cols).assign(*more);
      nulls = std::move(all), involved = involved_in(nulls);
      Matrix rows(nulls.cols, length(involved));
      for (Index i = 0; i < rows.cols; ++i) {
        for (Index t = 0; t < rows.rows; ++t) rows(t, i) = nulls(involved[i], t);
      }
      const PivotedQr echelon(std::move(rows), 0, length(involved), 8 * null_noise_);
      if (echelon.rank() < nulls.cols) return project_out(echelon, involved, result.z), true;
    }
    LsmrLimits limits = limits_;
    if (!set_aside_.empty()) limits.tolerance = null_noise_;
    const LsmrResult projected = project_on_row_space(problem_, involved, result.z, limits);
    if (!projected.all_converged()) return false;
    for (Index t = 0; t < result.z.cols; ++t) {
      for (const Index j : involved) result.z(j, t) = projected.z(j, t);
      result.steps[t] += projected.steps[t];
    }
    result.condition = std::max(result.condition, projected.condition);
    return true;
  }

  /// In echelon form each null vector has only the columns that it needs, and its noise can be zeroed.
  /// Left in, that would tie tiny columns, whose coefficients are huge, to unrelated ones.
  void project_out(const PivotedQr& echelon, const Indices& involved, View w) const {
    const Index nullity = echelon.rank(), count = length(involved);
    const auto feature = [&](Index i) { return involved[echelon.order()[i]]; };
    const auto unit = [&](Index i) {
      return problem_.coordinates.scale[problem_.feature_column(feature(i))];
    };
    const Matrix lower = echelon.lower();
    Matrix span = Matrix::copy_of(lower);
    solve_lower_transposed_rows(lower.row_range(0, nullity), span);
    for (Index d = 0; d < nullity; ++d) {
      const double noise = null_noise_ / std::min(std::abs(lower(nullity - 1, nullity - 1)), 1.0);
      double largest = 0;
      for (Index i = 0; i < count; ++i) {
        span(i, d) = std::abs(span(i, d)) > noise ? span(i, d) * whole_.columns[feature(i)] * unit(i) : 0;
        largest = std::max(largest, std::abs(span(i, d)));
      }
      multiply(span.column(d), 1 / largest, count);
    }
    const PivotedQr qr(std::move(span), 0, nullity, 0);
    Vector shortest(count);
    for (Index t = 0; t < w.cols; ++t) {
      for (Index i = 0; i < count; ++i) shortest[i] = w(feature(i), t) * unit(i);
      qr.apply_q_transposed(shortest.data());
      std::fill_n(shortest.begin(), qr.rank(), 0.0);
      qr.apply_q(shortest.data());
      for (Index i = 0; i < count; ++i) w(feature(i), t) = shortest[i] / unit(i);
    }
  }

  static void unscale(View z, const Vector& factors) {
    for (Index t = 0; t < z.cols; ++t) {
      for (Index j = 0; j < z.rows; ++j) z(j, t) *= factors[j];
    }
  }

  Solution finish(const LsmrResult& result) const {
    const Coordinates& coordinates = problem_.coordinates;
    const Index first = coordinates.first_feature();
    Misfit misfit = measure_misfit(whole_, result.z, targets_);
    const Matrix coefficients(coordinates.predictors, targets_.cols);
    coefficients.row_range(first, result.z.rows).assign(result.z);
    for (Index t = 0; t < targets_.cols && coordinates.intercept; ++t) {
      coefficients(0, t) = problem_.sizes[problem_.target_column(t)].mean;
      for (Index j = first; j < coefficients.rows; ++j)
        coefficients(0, t) -= problem_.sizes[j].mean * coefficients(j, t);
    }
    Solution solution = to_solution(coordinates, problem_.unfactored, coefficients, misfit.squares);
    for (Index t = 0; t < targets_.cols; ++t) {
      // A column that was set aside leaves a gradient as large as its noise.
      const bool converged =
          result.converged[t] && misfit.optimality[t] <= std::max(tol_, set_aside_.empty() ? 0 : null_noise_);
      solution.statuses.push_back(converged ? Status::ok : Status::not_converged);
      if (!converged) solution.status = Status::not_converged;
    }
    solution.optimality = std::move(misfit.optimality), solution.n_iter = result.steps;
    solution.method = Method::lsmr, solution.cond = result.condition;
    return solution;
  }

  const WorkingProblem& problem_;
  LsmrLimits limits_;
  const double tol_;
  const Indices features_;
  ScaledDesign whole_;  // Weighted, with columns of norm 1.
  Matrix centred_;
  View targets_;  // Weighted and centred.
  Indices set_aside_;
  double condition_ = 1;   // Of the scaled columns, less their null space.
  double null_noise_ = 0;  // Entries of a null vector below this may be error alone.
  std::mt19937_64 random_;
};

}  // namespace

bool suits_user_units(const WorkingProblem& problem) {
  if (problem.rows() >= problem.features()) return are_even(problem, varying_features(problem));
  if (problem.penalty.empty()) return true;
  // Scaling spreads the many singular values that come of the penalty alone, unless that outweighs most
  // columns.
  Index strong = 0;
  for (Index j = problem.feature_column(0); j < problem.coordinates.predictors; ++j)
    strong += square(problem.norm[j]) > problem.penalty[j];
  return strong > problem.rows() / 2;
}

Solution solve_by_lsmr(const WorkingProblem& problem, const LsmrLimits& limits, double tol) {
  return ShortestSearch(problem, limits, tol).solve();
}

}  // namespace fastls
