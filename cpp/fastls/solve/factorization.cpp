#include "fastls/solve/factorization.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/solve/minimum_norm.hpp"

namespace fastls {
namespace {

// A difference that is less than this share of its terms has lost too many digits.
constexpr double max_cancellation = 1e-4;

/// With L = D U S V' and D the columns' norms, the coefficients are Z V S^-1 U' D^-1.
Matrix coefficients_by_svd(const Coordinates& coordinates, const Factorization& factorization) {
  const Basis& basis = factorization.basis;
  const Index rank = basis.rank(), targets = coordinates.targets;
  const auto norm = [&](Index i) { return factorization.sizes[basis.order[i]].norm; };
  Matrix scaled(rank, rank);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = 0; i < rank; ++i) scaled(i, j) = basis.lower(i, j) / norm(i);
  }
  Matrix rows = Matrix::copy_of(basis.lower.row_range(coordinates.predictors, targets));
  const Matrix by_svd = FactoredSvd(std::move(scaled)).solve_transposed_rows(rows, rank);
  if (!factorization.penalty.empty()) solve_lower_transposed_rows(basis.triangle(), rows);
  for (Index j = 0; j < rank; ++j) {
    for (Index t = 0; t < targets && !factorization.is_idle(basis.order[j]); ++t)
      rows(t, j) = by_svd(t, j) / norm(j);
  }
  basis.unshift(coordinates, rows, coordinates.predictors);
  return rows;
}

}  // namespace

Estimates estimate(const Coordinates& coordinates, const Factorization& factorization) {
  const Basis& basis = factorization.basis;
  const Index predictors = coordinates.predictors;
  Estimates estimates{{}, {}, basis.leftover};
  if (basis.dependents() > 0)
    estimates.dependents = basis.coefficients(coordinates, basis.rank(), basis.dependents());
  estimates.targets = factorization.method == Method::svd
                          ? coefficients_by_svd(coordinates, factorization)
                          : basis.coefficients(coordinates, predictors, coordinates.targets);
  for (Index t = 0; t < coordinates.targets; ++t) {
    double& squares = estimates.squares[t];
    const double terms =
        factorization.method == Method::cholesky ? square(factorization.sizes[predictors + t].norm) : squares;
    for (Index j = 0; j < basis.rank() && !factorization.penalty.empty(); ++j) {
      squares -= factorization.penalty[basis.order[j]] * square(estimates.targets(t, j));
    }
    if (squares < max_cancellation * terms) squares = not_a_number;
  }
  return estimates;
}

Solution to_solution(const Coordinates& coordinates, const Factorization& factorization, View coefficients,
                     const Vector& squares) {
  const Index first = coordinates.first_feature(), predictors = coordinates.predictors,
              targets = coordinates.targets;
  Solution solution;
  solution.method = factorization.method;
  solution.coef = Matrix(predictors - first, targets);
  solution.intercept.resize(targets), solution.residual_norm.resize(targets),
      solution.total_norm.resize(targets);
  for (Index t = 0; t < targets; ++t) {
    const double scale = coordinates.scale[predictors + t];
    for (Index j = first; j < predictors; ++j) {
      // Adding 0 turns -0 into 0. The ratio of scales may overflow where the coefficient does not.
      const double value = coefficients(j, t) + 0.0, ratio = coordinates.scale[j] / scale;
      solution.coef(j - first, t) = ratio < infinity ? value * ratio : value * coordinates.scale[j] / scale;
    }
    if (coordinates.intercept) solution.intercept[t] = coefficients(0, t) / scale;
    solution.residual_norm[t] = std::sqrt(std::max(squares[t], 0.0)) / scale;
    solution.total_norm[t] = factorization.sizes[predictors + t].centred / scale;
  }
  if (factorization.penalty.empty()) {
    solution.rank = factorization.basis.rank() - first;
    solution.cond = factorization.basis.extremes.condition();
  }
  return solution;
}

Solution to_solution(const Coordinates& coordinates, const Factorization& factorization,
                     Estimates&& estimates) {
  const Basis& basis = factorization.basis;
  const Matrix coefficients = basis.scatter(estimates.targets);
  if (basis.dependents() > 0)
    shorten(coefficients, coordinates, basis, factorization.sizes, std::move(estimates.dependents));
  return to_solution(coordinates, factorization, coefficients, estimates.squares);
}

}  // namespace fastls
