#include "fastls/solve/tall.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/reduce/residuals.hpp"
#include "fastls/solve/cutoff.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/refine.hpp"
#include "fastls/solve/sample.hpp"
#include "fastls/solve/weak_columns.hpp"

namespace fastls {
namespace {

class TallSolver {
 public:
  TallSolver(const Dataset& data, const Census& census, const Options& options, const RidgePenalty& penalty)
      : packer_(data, census), options_(options), penalty_(penalty) {}

  /// Gives nothing if the Gram cannot be trusted.
  std::optional<Solution> by_gram() {
    const Index predictors = coordinates_.predictors, spare = max_refined(predictors) - coordinates_.targets;
    // Too many targets to refine wait for a second pass, which makes the factorisation itself accurate.
    const bool two_passes = spare < 0;
    Gram gram;
    do {
      gram = gram_of(packer_, two_passes ? 0 : coordinates_.targets);
    } while (!measure(gram.column_squares(), gram.lower.data));
    for (Index j = 0; j < predictors && penalty_; ++j) gram.lower(j, j) += factored_.penalty[j];

    if (!two_passes && !penalty_ && packer_.census.weight_spread <= stiff_weight_spread &&
        is_worth_completing(packer_.rows(), predictors, options_))
      spare_gram_ = SpareGram(gram.lower);

    const bool may_be_deficient = options_.method == Method::automatic && !options_.rcond && !two_passes;
    Basis& basis = factored_.basis =
        gram_basis(std::move(gram), factored_.sizes, may_be_deficient ? spare : 0);
    if (basis.lower.data == nullptr) return {};
    const bool clear_of_noise = basis.measure(coordinates_, factored_.sizes) || options_.rcond;
    if (!clear_of_noise || !(basis.extremes.condition() <= gram_condition_limit(options_, predictors)))
      return {};
    if (options_.method == Method::automatic) {
      const bool unrefined_ridge = two_passes && penalty_ && basis.extremes.condition() > max_ridge_condition;
      if (unrefined_ridge || wants_grading()) return {};
    }
    factored_.method = Method::cholesky;

    if (two_passes) {
      Gram second = gram_of(packer_, coordinates_.targets, basis.triangle());
      Vector squares = second.column_squares();
      for (Index j = 0; j < predictors; ++j)
        squares[j] = square(factored_.sizes[j].norm) - (penalty_ ? factored_.penalty[j] : 0);
      if (!refactor(std::move(second))) return {};
      if (!measure(std::move(squares), basis.lower.data)) return by_gram();
    }
    if (options_.rcond && rank_by_rcond(basis.lower) < packer_.data.x.cols) return {};
    Estimates estimates = estimate(coordinates_, factored_);
    if (!two_passes && !refine(packer_, factored_, estimates, true)) return {};
    if (options_.keep_factorization && basis.dependents() > 0) restate_dependents(estimates.dependents);
    return finish(std::move(estimates));
  }

  /// After `by_gram` has given up. Gives nothing where that has left no Gram, or the triangle is needed.
  std::optional<Solution> by_second_pass() {
    if (!spare_gram_) return {};
    std::optional<CompletedGram> completed = complete_gram(packer_, std::move(spare_gram_), options_);
    if (!completed) return {};
    factored_.method = Method::qr;
    Basis& basis = completed->basis;
    if (options_.rcond) {
      Triangle triangle = completed->triangle();
      if (const Index rank = rank_by_rcond(triangle.lower, basis.order); rank < packer_.data.x.cols)
        return truncate(triangle, rank, basis.order);
      basis.measure(coordinates_, factored_.sizes);
    } else {
      basis = checked_basis(coordinates_, std::move(basis), factored_.sizes);
    }
    factored_.basis = std::move(basis);
    Estimates estimates = estimate(coordinates_, factored_);
    if (!refine(packer_, factored_, estimates, false, completed->condition)) return {};
    return finish(std::move(estimates));
  }

  Solution by_triangle() {
    factored_.method = options_.method == Method::svd ? Method::svd : Method::qr;
    Basis& basis = factored_.basis;
    Triangle unpenalised;
    if (packer_.rows() < coordinates_.predictors && !penalty_ && !options_.rcond) {
      factor_rows();
    } else {
      Triangle triangle;
      do {
        triangle = triangle_of(packer_);
      } while (!measure(triangle.column_squares(), triangle.lower.data));
      if (options_.rcond) {
        if (const Index rank = rank_by_rcond(triangle.lower); rank < packer_.data.x.cols)
          return truncate(triangle, rank);
      }
      if (penalty_) {
        unpenalised = triangle.copy();
        triangle.absorb_penalty(factored_.penalty.data());
      }
      if (options_.rcond) {
        basis = full_basis(std::move(triangle));
        basis.measure(coordinates_, factored_.sizes);
      } else {
        basis = triangle_basis(coordinates_, std::move(triangle), factored_.sizes);
      }
    }

    const double condition = basis.extremes.condition();
    if (wants_grading()) {
      return unless_qr_is_singular(keep_factorization(solve_graded(packer_, factored_)));
    }
    if (penalty_) {
      if (std::optional<Solution> solution = solve_barely_penalised(coordinates_, unpenalised, factored_))
        return std::move(*solution);
    }
    Estimates estimates = estimate(coordinates_, factored_);
    if (coordinates_.targets <= max_refined(coordinates_.predictors) && condition < max_refined_condition) {
      // Stalling leaves the last good step in place, which is backward stable still.
      refine(packer_, factored_, estimates, false);
    }
    return unless_qr_is_singular(finish(std::move(estimates)));
  }

 private:
  bool wants_grading() const { return !options_.rcond && needs_grading(packer_.census, factored_); }

  Solution unless_qr_is_singular(Solution solution) const {
    const bool singular = !penalty_ && solution.rank < packer_.data.x.cols;
    return singular && options_.method == Method::qr ? Solution::failed(Status::singular)
                                                     : std::move(solution);
  }

  /// Sets the penalty and the sizes from a pass's sums, or rescales and returns false.
  bool measure(Vector squares, const double* products) {
    factored_.penalty = penalty_.diagonal(coordinates_);
    if (penalty_) add_multiple(squares.data(), 1, factored_.penalty.data(), length(squares));
    if (packer_.rescale(squares, penalty_ ? penalty_.unscaled_roots(coordinates_).data() : nullptr))
      return false;
    factored_.sizes = column_sizes(coordinates_, squares, products, factored_.penalty);
    return true;
  }

  /// CholeskyQR2: the Gram of A L'^-1 is nearly the identity, and its factor corrects L.
  bool refactor(Gram&& second) {
    Basis& basis = factored_.basis;
    const Index size = coordinates_.predictors;
    if (penalty_) {
      const Matrix rows = Matrix::zeros(size, size);
      for (Index j = 0; j < size; ++j) rows(j, j) = std::sqrt(factored_.penalty[j]);
      solve_lower_rows(basis.triangle(), rows);
      add_gram(second.lower.row_range(0, size), rows);
    }
    Basis corrected = gram_basis(std::move(second), factored_.sizes, 0);
    if (corrected.lower.data == nullptr) return false;
    const Matrix product = Matrix::zeros(size, size);
    constexpr Index step = 48;
    for (Index j = 0; j < size; j += step) {
      const Index rest = size - j;
      add_product(product.block(j, j, rest, std::min(step, rest)), 1, basis.lower.block(j, j, rest, rest),
                  corrected.lower.block(j, j, rest, rest));
    }
    corrected.triangle().assign(product);
    corrected.extremes = basis.extremes;
    basis = std::move(corrected);
    return true;
  }

  /// Cholesky sets a column aside before it has seen the later ones, on which that may faintly depend too.
  void restate_dependents(View refined) {
    const Basis& basis = factored_.basis;
    const Matrix relations = Matrix::copy_of(refined);
    basis.unshift(coordinates_, relations, basis.rank(), -1);
    const View rows = basis.lower.row_range(basis.rank(), basis.dependents());
    rows.fill(0);
    add_product(rows, 1, relations, basis.triangle());
  }

  /// With fewer rows than columns, the rows are their own smallest summary.
  void factor_rows() {
    Matrix rows;
    Vector squares(coordinates_.columns());
    do {
      rows = equivalent_rows(packer_);
      for (Index j = 0; j < rows.cols; ++j) squares[j] = squared_norm(rows.column(j), rows.rows);
    } while (packer_.rescale(squares));
    factored_.sizes = column_sizes(coordinates_, rows, {});
    factored_.basis = reveal_basis(coordinates_, std::move(rows), factored_.sizes);
    factored_.basis.measure(coordinates_, factored_.sizes);
  }

  /// Of a triangle in tile order, or else in `order`.
  Index rank_by_rcond(View lower, const Indices& order = {}) {
    Coordinates ordered = coordinates_;
    for (Index j = 0; j < length(order); ++j) ordered.scale[j] = coordinates_.scale[order[j]];
    spectrum_ = DesignSpectrum(ordered, lower, *options_.rcond);
    Index pivots = 0;
    for (Index j = coordinates_.first_feature(); j < lower.cols; ++j) pivots += lower(j, j) != 0;
    const Index rank = rank_by_cutoff(spectrum_.values, *options_.rcond);
    // Whatever the cutoff, a pivot of 0 shows that the smallest value is rounding alone.
    return rank == packer_.data.x.cols && pivots < rank
               ? std::min(rank - 1, rank_by_cutoff(spectrum_.values, epsilon))
               : rank;
  }

  /// Of the basis, unless a triangle of all the predictors would be larger than X.
  void find_singular_values() {
    const Basis& basis = factored_.basis;
    if (basis.dependents() == 0 && std::is_sorted(basis.order.begin(), basis.order.end())) {
      spectrum_ = DesignSpectrum(coordinates_, basis.lower);
    } else if (packer_.rows() >= coordinates_.predictors) {
      Triangle unpivoted(coordinates_.predictors, coordinates_.targets);
      unpivoted.absorb(basis.rows());
      spectrum_ = DesignSpectrum(coordinates_, unpivoted.lower);
    }
  }

  Solution truncate(Triangle& triangle, Index rank, Indices order = {}) {
    if (options_.method == Method::qr) return Solution::failed(Status::singular);

    factored_.method = Method::svd;
    const Truncation truncation(coordinates_, triangle, spectrum_, rank);
    Estimates estimates;
    if (penalty_) {
      Triangle truncated = truncation.triangle();
      truncated.absorb_penalty(factored_.penalty.data());
      factored_.basis = triangle_basis(coordinates_, std::move(truncated), factored_.sizes);
      estimates = estimate(coordinates_, factored_);
    } else {
      estimates.targets = truncation.coefficients();
      factored_.basis = full_basis(std::move(triangle));
      if (!order.empty()) factored_.basis.order = std::move(order);
      factored_.basis.unshift(coordinates_, estimates.targets, coordinates_.predictors);
      if (rank > 0) factored_.basis.extremes = {spectrum_.values[rank - 1], spectrum_.values[0]};
    }
    estimates.squares.assign(coordinates_.targets, not_a_number);
    Solution solution = finish(std::move(estimates));
    if (!penalty_) solution.rank = rank;
    solution.factored = nullptr;
    return solution;
  }

  Solution finish(Estimates&& estimates) {
    const auto is_unknown = [](double squares) { return std::isnan(squares); };
    if (std::any_of(estimates.squares.begin(), estimates.squares.end(), is_unknown)) {
      const Matrix rows = Matrix::copy_of(estimates.targets);
      factored_.basis.unshift(coordinates_, rows, coordinates_.predictors, -1);
      estimates.squares = plain_residuals(packer_, factored_.basis.scatter(rows)).squares;
    }
    if (options_.with_singular_values && !options_.rcond) find_singular_values();
    Solution solution = to_solution(coordinates_, factored_, std::move(estimates));
    solution.singular_values = std::move(spectrum_.values);
    return keep_factorization(std::move(solution));
  }

  Solution keep_factorization(Solution solution) {
    if (!options_.keep_factorization) return solution;
    solution.factored = std::make_shared<FactoredDesign>(FactoredDesign{coordinates_, std::move(factored_)});
    return solution;
  }

  Packer packer_;
  const Coordinates& coordinates_ = packer_.coordinates;
  const Options& options_;
  const RidgePenalty& penalty_;
  Factorization factored_;
  DesignSpectrum spectrum_;
  SpareGram spare_gram_;
};

}  // namespace

Solution solve_tall(const Dataset& data, const Census& census, const Options& options,
                    const RidgePenalty& penalty) {
  if (options.method == Method::cholesky && options.rcond && penalty) {
    // The cutoff is on X alone, whose singular values a penalised Gram does not show.
    if (Solution plain = solve_tall(data, census, options, {}); plain.status != Status::ok) return plain;
    Options uncut = options;
    uncut.rcond.reset();
    return solve_tall(data, census, uncut, penalty);
  }
  TallSolver solver(data, census, options, penalty);
  // Nearly square matrices are seldom conditioned well enough for a Gram to give singular values.
  const Index min_rows = options.with_singular_values ? data.x.cols + data.x.cols / 4
                         : penalty                    ? 0
                                                      : data.x.cols + data.intercept;
  const bool gram_may_do =
      options.method == Method::automatic && census.present >= min_rows &&
      (penalty ? !options.rcond
               : !sample_rules_out_gram(data, gram_condition_limit(options, data.x.cols + data.intercept)));
  if (gram_may_do || options.method == Method::cholesky) {
    if (std::optional<Solution> solution = solver.by_gram()) return std::move(*solution);
    if (options.method == Method::cholesky) return Solution::failed(Status::singular);
    if (std::optional<Solution> solution = solver.by_second_pass()) return std::move(*solution);
  }
  return solver.by_triangle();
}

}  // namespace fastls
