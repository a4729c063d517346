#include "fastls/solve/dual.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

#include "fastls/reduce/residuals.hpp"
#include "fastls/solve/basis.hpp"
#include "fastls/solve/cutoff.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {
namespace {

// Rounding a step of the dual leaves (cond * eps)^2 in the residual, so past this the rows are whitened.
constexpr double max_dual_condition = 1e7;
constexpr int max_passes = 40;

// Up to this many targets, doubled precision costs little more than reading A.
constexpr Index max_exact_targets = 4;

using Outcome = DualSolution::Outcome;

class DualSolver {
 public:
  DualSolver(const DualProblem& problem, const Options& options, DualFactors& factors)
      : problem_(problem),
        options_(options),
        n_(problem.x.rows),
        transposed_{problem.x.transposed(), {}, {0, problem.x.cols}, {}},
        census_(transposed_),
        factors_(factors) {}

  DualSolution solve() {
    const Method method = options_.method;
    const bool cuts_ridge = options_.rcond && problem_.l2 > 0;
    if (method == Method::cholesky || (method == Method::automatic && !cuts_ridge && problem_.may_use_gram)) {
      Gram gram = gram_of(packer({}), 0);
      if (!measure(gram.column_squares())) return {Outcome::out_of_range, {}};
      if (factor(std::move(gram)) && iterate(Method::cholesky)) return finish();
    }
    if (method == Method::cholesky || !problem_.may_use_triangle) return {Outcome::unsuitable, {}};
    Triangle triangle = triangle_of(packer({}));
    if (!measure(triangle.column_squares())) return {Outcome::out_of_range, {}};
    if (is_centred()) {
      Vector row = problem_.centring;
      multiply(row.data(), stand_in_, n_);
      triangle.absorb({row.data(), 1, n_, 1});
    }
    const bool by_triangle = method == Method::qr || (method == Method::automatic && !cuts_ridge);
    const bool solved =
        (by_triangle && factor(triangle) && iterate(Method::qr)) ||
        (method != Method::qr && problem_.may_use_svd && decompose(triangle) && iterate(Method::svd));
    return solved ? finish() : DualSolution{Outcome::unsuitable, {}};
  }

  DualSolution solve_again() {
    solution_.rank = factors_.rank, solution_.cond = factors_.cond;
    return {iterate(factors_.method) ? Outcome::solved : Outcome::unsuitable, std::move(solution_)};
  }

 private:
  bool is_centred() const { return !problem_.centring.empty(); }

  /// Takes the stand-in out of the singular values.
  DualSolution finish() {
    Vector& values = solution_.singular_values;
    const auto nearer = [&](double a, double b) { return std::abs(a - stand_in_) < std::abs(b - stand_in_); };
    if (is_centred() && !values.empty()) values.erase(std::min_element(values.begin(), values.end(), nearer));
    return {Outcome::solved, std::move(solution_)};
  }

  /// Of A', with the coefficients so far for its targets.
  Packer packer(View coefficients) const {
    Dataset data = transposed_;
    data.y = Table::of(coefficients);
    Packer packer(data, census_);
    std::fill_n(packer.coordinates.scale.begin(), n_, problem_.scale);
    packer.row_shift = problem_.mean;
    return packer;
  }

  bool measure(Vector squares) {
    squares_ = std::move(squares);
    const double mean = std::accumulate(squares_.begin(), squares_.end(), 0.0) / double(n_);
    // Centring leaves a singular value of 0. One from the midst of the others stands in for it.
    stand_in_ = is_centred() ? std::sqrt(mean) : 0;
    return mean + problem_.l2 < 1e100 && mean + problem_.l2 > 1e-100;
  }

  double noise(Index row) const {
    return problem_.min_noise +
           problem_.precision * (std::sqrt(squares_[row]) +
                                 (is_centred() ? problem_.offset * std::abs(problem_.centring[row]) : 0));
  }

  bool factor(Gram&& gram) {
    for (Index j = 0; j < n_; ++j) {
      gram.lower(j, j) += problem_.l2;
      if (is_centred())
        add_multiple(&gram.lower(j, j), square(stand_in_) * problem_.centring[j], &problem_.centring[j],
                     n_ - j);
    }
    lower_ = gram_basis(std::move(gram), {}, 0).lower;
    return lower_.data != nullptr && has_full_rank(gram_condition_limit(options_));
  }

  bool factor(const Triangle& triangle) {
    Triangle penalised = triangle.copy();
    if (problem_.l2 > 0) penalised.absorb_penalty(Vector(n_, problem_.l2).data());
    lower_ = std::move(penalised.lower);
    return has_full_rank(max_dual_condition);
  }

  bool has_full_rank(double max_condition) {
    Vector norms(n_);
    double worst_noise = 0;
    for (Index i = 0; i < n_; ++i) {
      norms[i] = std::sqrt(squares_[i] + problem_.l2 +
                           (is_centred() ? square(stand_in_ * problem_.centring[i]) : 0));
      worst_noise = std::max(worst_noise, noise(i) / norms[i]);
    }
    const Extremes extremes = estimate_extremes(lower_, norms.data());
    solution_.cond = extremes.condition();
    solution_.rank = n_ - is_centred();
    if (!(solution_.cond <= max_condition)) return false;
    if (problem_.l2 > 0) return true;
    if (!options_.rcond && !(extremes.smallest > 8 * worst_noise)) return false;
    if (options_.rcond || options_.with_singular_values)
      solution_.singular_values = singular_values(Matrix::copy_of(lower_));
    return !options_.rcond || rank_by_cutoff(solution_.singular_values, *options_.rcond) == n_;
  }

  bool decompose(const Triangle& triangle) {
    svd_ = FactoredSvd(Matrix::transpose_of(triangle.lower), false);
    const Vector& values = solution_.singular_values = svd_.values;
    double cutoff = options_.rcond.value_or(factorisation_noise) * values[0];
    const auto condition = [&](Index count) {
      return count > 0
                 ? std::sqrt((square(values[0]) + problem_.l2) / (square(values[count - 1]) + problem_.l2))
                 : 1;
    };
    // A penalty that is not tiny makes rounding in the null space harmless.
    const bool by_noise = !options_.rcond && (problem_.l2 == 0 || condition(n_) > max_dual_condition);
    for (Index i = 0; i < n_ && by_noise; ++i) cutoff = std::max(cutoff, noise(i));
    const Index kept = options_.rcond || by_noise ? count_above(values, cutoff) : n_;
    svd_.values.resize(kept);
    solution_.rank = kept - (stand_in_ > cutoff);
    solution_.cond = condition(kept);
    if (!options_.rcond && kept < n_) {
      // By Wedin's theorem, the noise can turn the null space this far.
      const double angle = kept > 0 ? 16 * cutoff / values[kept - 1] : infinity;
      // A wider angle could hide, by chance, the one small column that adds to the rank. Then, as where the
      // values fall without a gap, no column may lose more than its own rounding.
      const double max_angle = std::max(1e-6, 4096 * problem_.precision),
                   rounding = 8 * (factorisation_noise + problem_.precision);
      if (!is_null_for_each_column(svd_.v.range(kept, n_ - kept), angle < max_angle ? angle : rounding))
        return false;
    }
    if (solution_.cond <= max_dual_condition) return true;
    if (problem_.may_whiten) whiten();
    return problem_.may_whiten;
  }

  /// Calls `body(first, tile, products)` on all threads, for tiles of A' and their products with
  /// `directions`.
  template <class Body>
  void for_each_projection(View directions, const Body& body) const {
    const Packer tiles = packer({});
    parallel_ranges(
        tiles.rows(), 64, 2.0 * tiles.rows() * n_ * (directions.cols + 8), [&](Index first, Index count) {
          const Matrix storage(count, n_), products = Matrix::zeros(count, directions.cols);
          const View tile = tiles.pack(tiles.stripe(first, count), 0, storage).row_range(0, count);
          add_product(products, 1, tile, directions);
          body(first, tile, products);
        });
  }

  double whitening_factor(Index i) const { return 1 / std::sqrt(square(svd_.values[i]) + problem_.l2); }

  /// Combines the rows of [A, stand-in, sqrt(l2) I] into nearly orthonormal ones, which have the same
  /// shortest solution. Each column is rounded only by its own size.
  void whiten() {
    const Index p = problem_.x.cols, kept = length(svd_.values), slack = problem_.l2 > 0 ? kept : 0;
    const Matrix directions = svd_.v.range(0, kept);
    const View whitened = factors_.whitened = Matrix(p + 1 + slack, kept);
    whitened.row_range(p, 1 + slack).fill(0);
    for (Index i = 0; i < kept; ++i) {
      multiply(directions.column(i), whitening_factor(i), n_);
      if (is_centred()) whitened(p, i) = stand_in_ * dot(directions.column(i), problem_.centring.data(), n_);
      if (slack > 0) whitened(p + 1 + i, i) = std::sqrt(problem_.l2) * whitening_factor(i);
    }
    for_each_projection(directions, [&](Index first, View, View products) {
      whitened.row_range(first, products.rows).assign(products);
    });
    factors_.of_whitened = std::make_unique<DualFactors>();
  }

  /// The second round gives a huge column's tiny coefficient its digits.
  bool solve_whitened() {
    const Index p = problem_.x.cols, targets = problem_.y.cols, kept = length(svd_.values);
    const Matrix total = Matrix::zeros(factors_.whitened.rows, targets);
    Matrix residuals = Matrix::copy_of(problem_.y);
    Vector bounds = row_norms();
    for (int round = 0; round < 2; ++round) {
      DualProblem whitened{Table::of(factors_.whitened).transposed(), nullptr, 1,
                           svd_.v.dots(kept, residuals)};
      whitened.may_whiten = false;
      for (Index t = 0; t < targets; ++t) {
        if (problem_.l2 > 0)
          add_multiple(whitened.y.column(t), -std::sqrt(problem_.l2), &total(p + 1, t), kept);
        for (Index i = 0; i < kept; ++i) whitened.y(i, t) *= whitening_factor(i);
      }
      const DualSolution step = solve_dual(whitened, {}, factors_.of_whitened.get());
      if (step.outcome != Outcome::solved) return false;
      for (Index t = 0; t < targets; ++t) {
        add_multiple(total.column(t), 1, step.solution.coef.column(t), total.rows);
        bounds[n_ + t] = std::sqrt(squared_norm(total.column(t), p));
      }
      solution_.coef = Matrix::copy_of(total.row_range(0, p));
      residuals = take_step(Matrix::zeros(n_, targets), bounds, true);
    }
    return true;
  }

  /// A column that is tiny beside the others may add to the rank without showing in the singular values.
  bool is_null_for_each_column(View directions, double angle) const {
    std::atomic<bool> null{true};
    for_each_projection(directions, [&](Index, View tile, View products) {
      // Largest entries and not norms, whose squares could underflow.
      Vector allowed(tile.rows);
      for (Index j = 0; j < n_; ++j) {
        for (Index i = 0; i < tile.rows; ++i) allowed[i] = std::max(allowed[i], angle * std::abs(tile(i, j)));
      }
      for (Index j = 0; j < products.cols; ++j) {
        for (Index i = 0; i < tile.rows; ++i) {
          if (std::abs(products(i, j)) > allowed[i]) null = false;
        }
      }
    });
    return null;
  }

  void remove_centring(View columns) const {
    for (Index t = 0; t < columns.cols && is_centred(); ++t) {
      add_multiple(columns.column(t), -dot(columns.column(t), problem_.centring.data(), n_),
                   problem_.centring.data(), n_);
    }
  }

  /// (A A' + l2 I)^-1 times `columns`.
  Matrix inverse_times(View columns, Method method) const {
    Matrix result;
    if (method == Method::svd) {
      const Matrix rotated = svd_.v.dots(length(svd_.values), columns);
      for (Index t = 0; t < columns.cols; ++t) {
        for (Index i = 0; i < rotated.rows; ++i) rotated(i, t) /= square(svd_.values[i]) + problem_.l2;
      }
      result = svd_.v.combine(rotated);
    } else if (columns.cols == 1) {
      result = Matrix::copy_of(columns);
      solve_lower(lower_, result.data);
      solve_lower_transposed(lower_, result.data);
    } else {
      const Matrix rows = Matrix::transpose_of(columns);
      solve_lower_rows(lower_, rows);
      solve_lower_transposed_rows(lower_, rows);
      result = Matrix::transpose_of(rows);
    }
    remove_centring(result);
    return result;
  }

  /// With room after them for the coefficients'.
  Vector row_norms() const {
    Vector norms(n_ + problem_.y.cols);
    for (Index i = 0; i < n_; ++i) norms[i] = std::sqrt(squares_[i]);
    return norms;
  }

  /// One pass subtracts A'step from the coefficients, and finds the residuals from the same tiles.
  Matrix take_step(View step, Vector& bounds, bool exact) {
    const Packer tiles = packer(solution_.coef);
    Indices columns(step.cols);
    std::iota(columns.begin(), columns.end(), n_);
    const Residuals sums =
        exact ? exact_residuals(tiles, step, columns.data(), bounds.data(), nullptr, solution_.coef)
              : plain_residuals(tiles, step, solution_.coef);
    Matrix residuals = Matrix::copy_of(problem_.y);
    solution_.residual_norm.resize(step.cols);
    for (Index t = 0; t < step.cols; ++t) {
      bounds[n_ + t] = std::sqrt(sums.squares[t]);
      add_multiple(residuals.column(t), -1, sums.gradient.column(t), n_);
      remove_centring(residuals.column_range(t, 1));
      solution_.residual_norm[t] = std::sqrt(squared_norm(residuals.column(t), n_));
    }
    return residuals;
  }

  bool iterate(Method method) {
    solution_.method = method;
    if (factors_.of_whitened) return solve_whitened();
    const Index targets = problem_.y.cols;
    const double contraction =
        4 * epsilon * (method == Method::cholesky ? square(solution_.cond) : solution_.cond);
    const bool exact = targets <= max_exact_targets || solution_.cond > options_.max_gram_condition;
    solution_.coef = Matrix::zeros(problem_.x.cols, targets);
    Vector bounds = row_norms(), first_change(targets), last_change(targets, infinity);
    const Matrix dual = Matrix::zeros(n_, targets);
    Matrix unexplained = Matrix::copy_of(problem_.y);

    for (int pass = 0; pass < max_passes; ++pass) {
      const Matrix step = inverse_times(unexplained, method);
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
      if (stalled) return method != Method::cholesky && pass > 0;
      unexplained = take_step(step, bounds, exact);
      if (finished) return true;
      for (Index t = 0; t < targets; ++t) {
        add_multiple(dual.column(t), -1, step.column(t), n_);
        add_multiple(unexplained.column(t), -problem_.l2, dual.column(t), n_);
      }
    }
    return method != Method::cholesky;
  }

  const DualProblem& problem_;
  const Options& options_;
  const Index n_;
  const Dataset transposed_;
  const Census census_;
  DualFactors& factors_;
  Vector& squares_ = factors_.squares;
  Matrix& lower_ = factors_.lower;
  FactoredSvd& svd_ = factors_.svd;
  double stand_in_ = 0;
  Solution solution_;
};

}  // namespace

DualSolution solve_dual(const DualProblem& problem, const Options& options, DualFactors* kept) {
  if (kept != nullptr && kept->method != Method::automatic)
    return DualSolver(problem, options, *kept).solve_again();
  DualFactors factors;
  DualSolution dual = DualSolver(problem, options, factors).solve();
  if (kept != nullptr && dual.outcome == Outcome::solved) {
    factors.method = dual.solution.method;
    factors.rank = dual.solution.rank, factors.cond = dual.solution.cond;
    *kept = std::move(factors);
  }
  return dual;
}

}  // namespace fastls
