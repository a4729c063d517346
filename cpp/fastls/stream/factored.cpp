// Q is never stored, so a new y is solved by the seminormal equations R'R w = X'y. Refinement then
// takes that start to the same answer as it takes the first solve's.
#include "fastls/stream/factored.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/solve/direct.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/minimum_norm.hpp"
#include "fastls/solve/refine.hpp"
#include "fastls/solve/wide.hpp"
#include "fastls/stream/exact_gram.hpp"

namespace fastls {
namespace {

/// A factorisation of the predictors, with targets added. It borrows the triangle, since for a
/// nearly square X a copy would take as long as the solve.
struct WithTargets : Factorization {
  WithTargets(const Factorization& design, const ColumnSizes& all_sizes)
      : Factorization{design.method,
                      design.penalty,
                      design.sizes,
                      {design.basis.order, {}, {}, design.basis.extremes}} {
    for (Index j = length(sizes); j < length(all_sizes); ++j) {
      sizes.push_back(all_sizes[j]);
      basis.order.push_back(j);
      basis.leftover.push_back(0);
      if (!penalty.empty()) penalty.push_back(0);
    }
    static_cast<View&>(basis.lower) = design.basis.lower;
  }
  ~WithTargets() { basis.lower.data = nullptr; }
};

}  // namespace

Factored::Factored(const Dataset& design, double l2) : design_(design), census_(design) {
  options_.l2 = l2;
  if (census_.present == 0) return;
  if (design.rows.count >= design.x.cols + design.intercept) {
    prepare_tall();
  } else {
    prepare_wide();
  }
}

void Factored::prepare_wide() {
  const RidgePenalty penalty{options_.l2};
  wide_ = std::make_unique<DualFactors>();
  solve_wide(design_, census_, options_, penalty, wide_.get());
  if (wide_->method == Method::automatic) return wide_.reset();
  if (wide_->method == Method::cholesky) return;
  // `solve` takes huge columns out first, so they neither hide part of the rank nor swell the condition.
  const Solution afresh = solve_wide(design_, census_, options_, penalty);
  wide_condition_ = afresh.cond;
  if (afresh.rank != wide_->rank && wide_->method == Method::svd) wide_.reset();
}

void Factored::prepare_tall() {
  Options keeping = options_;
  keeping.keep_factorization = true;
  tall_ = solve_direct(design_, census_, keeping).factored;
  if (!tall_) return;
  const auto& [coordinates, factorization] = *tall_;
  const Basis& basis = factorization.basis;
  if (needs_grading(census_, factorization) || !(basis.extremes.condition() < max_refined_condition))
    return tall_.reset();
  Packer packer(design_, census_);
  packer.coordinates = coordinates;
  if (suits_gram(packer)) {
    for (Index j = 0; j < coordinates.predictors; ++j) bounds_.push_back(factorization.sizes[j].bound);
  }
  if (basis.dependents() == 0) return;

  Estimates relations = estimate(coordinates, factorization);
  if (factorization.method == Method::cholesky) refine(packer, factorization, relations, true);
  shortener_ = Matrix::zeros(coordinates.predictors, basis.rank());
  for (Index j = 0; j < basis.rank(); ++j) shortener_(basis.order[j], j) = 1;
  shorten(shortener_, coordinates, basis, factorization.sizes, std::move(relations.dependents));
}

bool Factored::suits_gram(const Packer& packer) const {
  // X must be far larger than it.
  constexpr Index max_predictors = 256, min_rows_per_predictor = 16, min_rows = 512;
  const Index predictors = packer.coordinates.predictors;
  if (predictors > max_predictors || packer.rows() < min_rows + min_rows_per_predictor * predictors ||
      design_.weighted() || design_.x.cols == 0 || packer.rows_in_place().data == nullptr)
    return false;
  const Factorization& factorization = tall_->factorization;
  double offset = 1;
  for (Index i = 0; i < factorization.basis.rank(); ++i) {
    // Refinement leaves such a column at its first estimate, which the one pass does not make.
    if (factorization.is_idle(factorization.basis.order[i])) return false;
    const ColumnSize& size = factorization.sizes[factorization.basis.order[i]];
    offset = std::max(offset, size.bound / size.centred);
  }
  return offset * factorization.basis.extremes.condition() <= ExactGram::max_condition;
}

bool Factored::has_large_residuals(const Estimates& estimates, double target_norm) const {
  const Basis& basis = tall_->factorization.basis;
  double terms = square(target_norm);
  for (Index j = 0; j < basis.rank(); ++j) terms += square(estimates.targets(0, j) * bounds_[basis.order[j]]);
  return estimates.squares[0] >= ExactGram::max_cancellation * terms;
}

void Factored::miss_gram(const Packer& packer) const {
  // It costs as much as some 2 + p / 7 second passes, so no number of solves loses much by it.
  if (++late_->misses != 8 + length(bounds_) / 4) return;
  try {
    late_->gram = std::make_shared<ExactGram>(packer), late_->ready = true;
  } catch (...) {
    late_->misses = 0;
    throw;
  }
}

std::optional<Solution> Factored::solve_by_refining(const Dataset& data) const {
  Packer packer(data, census_);
  Coordinates& coordinates = packer.coordinates;
  const Index predictors = coordinates.predictors, targets = coordinates.targets;
  std::copy_n(tall_->coordinates.scale.begin(), predictors, coordinates.scale.begin());
  std::copy_n(tall_->coordinates.shift.begin(), predictors, coordinates.shift.begin());
  Matrix products;
  ExactProducts exact;
  const bool suited = !bounds_.empty() && targets == 1, by_gram = suited && late_->ready;
  // Only the targets are measured anew.
  Vector squares(coordinates.columns(), 1.0), sums(coordinates.columns());
  do {
    products = by_gram ? target_products(packer, bounds_, exact) : target_products(packer);
    for (Index t = 0; t < targets; ++t)
      squares[predictors + t] = products(predictors, t), sums[predictors + t] = products(0, t);
  } while (packer.rescale(squares));
  if (data.intercept) squares[0] = sums[0] = square(tall_->factorization.sizes[0].norm);

  const WithTargets factorization(tall_->factorization, column_sizes(coordinates, squares, sums.data(), {}));
  const Basis& basis = factorization.basis;
  Estimates estimates{{}, Matrix(targets, basis.rank()), Vector(targets)};
  Vector start(basis.rank());
  for (Index t = 0; t < targets; ++t) {
    for (Index j = 0; j < basis.rank(); ++j) start[j] = products(basis.order[j], t);
    solve_lower(basis.lower, start.data());
    solve_lower_transposed(basis.lower, start.data());
    for (Index j = 0; j < basis.rank(); ++j) estimates.targets(t, j) = start[j];
  }
  basis.unshift(coordinates, estimates.targets, predictors);
  const auto gram_pass = [&](View coefficients, const Index*, const double*, const double* penalty) {
    return late_->gram->residuals(coordinates, exact, coefficients.data, penalty);
  };
  const double target_norm = factorization.sizes.back().bound;
  if (!(by_gram && refine(coordinates, gram_pass, factorization, estimates, true) &&
        has_large_residuals(estimates, target_norm))) {
    if (!refine(packer, factorization, estimates, factorization.method == Method::cholesky)) return {};
    if (suited && !by_gram && has_large_residuals(estimates, target_norm)) miss_gram(packer);
  }

  if (basis.dependents() == 0) return to_solution(coordinates, factorization, std::move(estimates));
  const Matrix shortest = Matrix::zeros(predictors, targets);
  add_product(shortest, 1, shortener_, transposed(estimates.targets));
  return to_solution(coordinates, factorization, shortest, estimates.squares);
}

Solution Factored::solve(const Table& y) const {
  Dataset data = design_;
  data.y = y;
  std::optional<Solution> solution;
  if (wide_) {
    solution = solve_wide(data, census_, options_, {options_.l2}, wide_.get());
    solution->cond = wide_condition_.value_or(solution->cond);
  } else if (tall_ && y.cols <= max_refined(tall_->coordinates.predictors)) {
    // With more targets, factoring again is the smaller part of the work.
    solution = solve_by_refining(data);
  }
  if (!solution) solution = solve_direct(data, census_, options_);
  solution->nobs = census_.present;
  score(*solution, data, census_);
  return std::move(*solution);
}

}  // namespace fastls
