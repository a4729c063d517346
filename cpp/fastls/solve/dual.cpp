#include "fastls/solve/dual.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/reduce/residuals.hpp"
#include "fastls/solve/dual_factoring.hpp"
#include "fastls/solve/weak_columns.hpp"

namespace fastls {
namespace {

constexpr int max_passes = 40;
// As a share of y, at a condition of 1.
constexpr double max_unexplained = 1e-13;

// Up to this many targets, doubled precision costs little more than reading A.
constexpr Index max_exact_targets = 4;

// Up to this, the triangle's steps as a rule leave less than their bound, and no whitening is needed.
constexpr double max_tried_condition = 3e10;

using Outcome = DualSolution::Outcome;

/// Finds the coefficients from factors that are at hand, in passes over A.
class DualSolver {
 public:
  DualSolver(const DualProblem& problem, const DualTiles& tiles, const Options& options,
             const DualFactors& factors)
      : problem_(problem), tiles_(tiles), options_(options), n_(problem.x.rows), factors_(factors) {}

  DualSolution solve() {
    solution_.method = factors_.method, solution_.rank = factors_.rank, solution_.cond = factors_.cond;
    solution_.coef = Matrix::zeros(problem_.x.cols, problem_.y.cols);
    const bool solved = factors_.of_whitened ? solve_whitened() : iterate();
    return {solved ? Outcome::solved : Outcome::unsuitable, std::move(solution_)};
  }

 private:
  void remove_centring(View columns) const {
    for (Index t = 0; t < columns.cols && problem_.is_centred(); ++t) {
      add_multiple(columns.column(t), -dot(columns.column(t), problem_.centring.data(), n_),
                   problem_.centring.data(), n_);
    }
  }

  /// (A A' + l2 I)^-1 times `columns`.
  Matrix inverse_times(View columns) const {
    Matrix result;
    if (factors_.method == Method::svd) {
      const Matrix rotated = factors_.svd.v.dots(length(factors_.svd.values), columns);
      for (Index t = 0; t < columns.cols; ++t) {
        for (Index i = 0; i < rotated.rows; ++i)
          rotated(i, t) /= square(factors_.svd.values[i]) + problem_.l2;
      }
      result = factors_.svd.v.combine(rotated);
    } else {
      result = Matrix(n_, columns.cols);
      const Matrix rows(columns.cols, n_);

      // One target is solved along its own entries, and many side by side.
      const auto entry = [&](Index i, Index t) -> double& {
        return columns.cols == 1 ? rows.data[i] : rows(t, i);
      };
      for (Index t = 0; t < columns.cols; ++t) {
        for (Index i = 0; i < n_; ++i) entry(i, t) = columns(factors_.row_at(i), t);
      }
      if (columns.cols == 1) {
        solve_lower(factors_.lower, rows.data);
        solve_lower_transposed(factors_.lower, rows.data);
      } else {
        solve_lower_rows(factors_.lower, rows);
        solve_lower_transposed_rows(factors_.lower, rows);
      }
      for (Index t = 0; t < columns.cols; ++t) {
        for (Index i = 0; i < n_; ++i) result(factors_.row_at(i), t) = entry(i, t);
      }
    }
    remove_centring(result);
    return result;
  }

  /// With room after them for the coefficients'.
  Vector row_norms() const {
    Vector norms(n_ + problem_.y.cols);
    for (Index i = 0; i < n_; ++i) norms[i] = std::sqrt(factors_.squares[i]);
    return norms;
  }

  /// One pass subtracts A'step from the coefficients, and finds the residuals from the same tiles.
  Matrix take_step(View step, Vector& bounds, bool exact) {
    const Packer tiles = tiles_.packer(solution_.coef);
    Indices columns(step.cols);
    std::iota(columns.begin(), columns.end(), n_);
    const Residuals sums = exact ? exact_residuals(tiles, step, columns.data(), bounds.data(), nullptr,
                                                   solution_.coef, problem_.y)
                                 : plain_residuals(tiles, step, solution_.coef);
    Matrix residuals = exact ? Matrix::zeros(n_, step.cols) : Matrix::copy_of(problem_.y);
    solution_.residual_norm.resize(step.cols);
    for (Index t = 0; t < step.cols; ++t) {
      bounds[n_ + t] = std::sqrt(sums.squares[t]);
      add_multiple(residuals.column(t), -1, sums.gradient.column(t), n_);
      remove_centring(residuals.column_range(t, 1));
      solution_.residual_norm[t] = std::sqrt(squared_norm(residuals.column(t), n_));
    }
    return residuals;
  }

  /// Whether `left`, the squares that a target has unexplained, is at most `share` of the terms that make it
  /// up.
  bool is_rounding(double left, Index target, double share) {
    double terms = squared_norm(problem_.y.column(target), n_);
    if (left <= square(share) * terms) return true;
    if (column_squares_.empty()) column_squares_ = tiles_.column_squares();
    for (Index j = 0; j < problem_.x.cols; ++j)
      terms += column_squares_[j] * square(solution_.coef(j, target));
    return left <= square(share) * terms;
  }

  bool iterate() {
    const Method method = factors_.method;
    const Index targets = problem_.y.cols;
    const double contraction =
        4 * epsilon *
        (method == Method::cholesky ? square(factors_.cond)
                                    : std::max(factors_.cond, square(factors_.gram_condition)));
    const bool on_trial = method == Method::qr && factors_.cond > max_dual_condition;
    const double allowed_share = on_trial ? 2 * epsilon : max_unexplained * factors_.cond;
    const bool exact = targets <= max_exact_targets || factors_.cond > options_.max_gram_condition;
    Vector bounds = row_norms(), first_change(targets), last_change(targets, infinity),
           last_left(targets, infinity);
    const Matrix dual = Matrix::zeros(n_, targets);
    Matrix unexplained = Matrix::copy_of(problem_.y);
    bool explained = false;

    for (int pass = 0; pass < max_passes; ++pass) {
      const Matrix step = inverse_times(unexplained);
      bool finished = true, stalled = false;
      for (Index t = 0; t < targets; ++t) {
        const double change = std::sqrt(std::abs(dot(step.column(t), unexplained.column(t), n_)));
        if (pass == 0) first_change[t] = change;
        const bool settled = std::min(contraction, 1.0) * change <= 16 * epsilon * first_change[t];
        stalled |= !settled && !(change < 0.5 * last_change[t]);
        finished &= settled;
        last_change[t] = change;
        multiply(step.column(t), -1, n_);
      }
      // The part of y that a truncated or penalised fit leaves out sets a floor under the changes.
      if (stalled) break;
      unexplained = take_step(step, bounds, exact);
      explained = true;
      for (Index t = 0; t < targets; ++t) {
        add_multiple(dual.column(t), -1, step.column(t), n_);
        add_multiple(unexplained.column(t), -problem_.l2, dual.column(t), n_);
        // A change that is nothing beside the other coefficients can still matter to that of a huge entry.
        const double left = squared_norm(unexplained.column(t), n_);
        const bool is_small = method == Method::svd || is_rounding(left, t, allowed_share);
        finished &= is_small || !(left < last_left[t] / 4);
        explained &= is_small;
        last_left[t] = left;
      }
      if (finished) return explained;
    }
    return explained && method != Method::cholesky && !on_trial;
  }

  /// The whitened rows lie off A's by cond * eps. So they only correct a first step that is exactly in A's
  /// row space, and then give a huge column's tiny coefficient its digits.
  bool solve_whitened() {
    const Index p = problem_.x.cols, targets = problem_.y.cols, kept = length(factors_.svd.values);
    const double root = std::sqrt(problem_.l2);
    Vector bounds = row_norms();
    const Matrix first_step = inverse_times(problem_.y);
    for (Index t = 0; t < targets; ++t) multiply(first_step.column(t), -1, n_);
    Matrix residuals = take_step(first_step, bounds, true);
    // What the penalty explains of y, along the singular vectors.
    const Matrix explained = factors_.svd.v.dots(kept, first_step);
    for (Index t = 0; t < targets; ++t) multiply(explained.column(t), -problem_.l2, kept);
    for (int round = 0; round < 2; ++round) {
      DualProblem whitened{Table::of(factors_.whitened).transposed(), nullptr, 1,
                           factors_.svd.v.dots(kept, residuals)};
      whitened.may_whiten = false;
      for (Index t = 0; t < targets; ++t) {
        for (Index i = 0; i < kept; ++i)
          whitened.y(i, t) = (whitened.y(i, t) - explained(i, t)) * factors_.whitening_factor(i, problem_.l2);
      }
      const DualSolution step = solve_dual(whitened, {}, factors_.of_whitened.get());
      if (step.outcome != Outcome::solved) return false;
      for (Index t = 0; t < targets; ++t) {
        add_multiple(solution_.coef.column(t), 1, step.solution.coef.column(t), p);
        if (root > 0) add_multiple(explained.column(t), root, &step.solution.coef(p + 1, t), kept);
        bounds[n_ + t] = std::sqrt(squared_norm(solution_.coef.column(t), p));
      }
      residuals = take_step(Matrix::zeros(n_, targets), bounds, true);
    }
    return true;
  }

  const DualProblem& problem_;
  const DualTiles& tiles_;
  const Options& options_;
  const Index n_;
  const DualFactors& factors_;
  Solution solution_;
  Vector column_squares_;
};

}  // namespace

DualSolution solve_dual(const DualProblem& problem, const Options& options, DualFactors* kept) {
  const DualTiles tiles(problem);
  if (kept != nullptr && kept->method != Method::automatic)
    return DualSolver(problem, tiles, options, *kept).solve();
  DualFactors factors;
  DualFactoring factoring(problem, tiles, options, factors);
  DualSolution dual{Outcome::unsuitable, {}};
  const auto solves = [&] {
    dual = DualSolver(problem, tiles, options, factors).solve();
    if (dual.outcome != Outcome::solved) return false;
    dual.solution.singular_values = factoring.take_singular_values();
    if (kept != nullptr) *kept = std::move(factors);
    return true;
  };

  const Method method = options.method;
  // Only the SVD can cut a penalised A.
  const bool may_choose = method == Method::automatic && !(options.rcond && problem.l2 > 0);
  if (method == Method::cholesky || (may_choose && problem.may_use_gram)) {
    Gram gram = gram_of(tiles.packer(), 0);
    if (!factoring.measure(gram.column_squares())) return {Outcome::out_of_range, {}};
    if (may_choose && problem.spare_gram != nullptr &&
        is_worth_completing(problem.x.cols, problem.x.rows, options))
      *problem.spare_gram = SpareGram(gram.lower);
    if (factoring.by_cholesky(std::move(gram)) && solves()) return dual;
  }
  if (method == Method::cholesky || !problem.may_use_triangle) return dual;
  std::optional<Triangle> triangle = factoring.complete_spare_gram();
  if (!triangle) {
    triangle = triangle_of(tiles.packer());
    if (!factoring.measure(triangle->column_squares())) return {Outcome::out_of_range, {}};
  }
  factoring.add_stand_in(*triangle);
  // Kept factors must serve any y, with nothing to fall back on.
  const bool may_try = kept == nullptr && problem.may_use_svd && problem.l2 == 0;
  if ((method == Method::qr || may_choose) &&
      factoring.by_qr(*triangle, may_try ? max_tried_condition : max_dual_condition) && solves())
    return dual;
  if (method != Method::qr && problem.may_use_svd && factoring.by_svd(*triangle)) solves();
  return dual;
}

}  // namespace fastls
