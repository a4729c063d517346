#include "fastls/sparse/normal_equations.hpp"

#include "fastls/solve/graded.hpp"
#include "fastls/solve/refine.hpp"
#include "fastls/sparse/pair_products.hpp"
#include "fastls/sparse/sparse_residuals.hpp"

namespace fastls {
namespace {

/// Of the ones, the features and the targets.
Gram gram_of(const WorkingProblem& problem) {
  const Index p = problem.features(), targets = problem.targets(),
              first = problem.coordinates.first_feature();
  Gram gram(first + p, targets);
  add_pair_products(problem.x, problem.weights, problem.y, gram.lower.block(first, first, p + targets, p));
  for (Index j = 0; first && j < gram.lower.rows; ++j)
    gram.lower(j, 0) = square(problem.sizes[0].norm) * (j == 0 ? 1 : problem.mean[j]);
  for (Index t = 0; t < targets; ++t) gram.target_squares[t] = square(problem.sizes[first + p + t].norm);
  return gram;
}

}  // namespace

std::optional<Solution> solve_normal_equations(const WorkingProblem& problem, const Census& census,
                                               const Options& options) {
  const Coordinates& coordinates = problem.coordinates;
  Gram gram = gram_of(problem);
  for (Index j = 0; j < coordinates.predictors && !problem.penalty.empty(); ++j)
    gram.lower(j, j) += problem.penalty[j];
  Factorization factored{Method::cholesky, problem.penalty, problem.sizes,
                         gram_basis(std::move(gram), problem.sizes, coordinates.predictors)};
  Basis& basis = factored.basis;
  if (!basis.measure(coordinates, factored.sizes) ||
      !(basis.extremes.condition() <= options.max_gram_condition))
    return {};
  if (census.weight_spread > stiff_weight_spread && basis.dependents() > 0) return {};

  const auto pass = [&](View coefficients, const Index* targets, const double*, const double* penalty) {
    return sparse_residuals(problem, coefficients, targets, penalty);
  };
  Estimates estimates = estimate(coordinates, factored);
  if (!refine(coordinates, pass, factored, estimates, true)) return {};
  Solution solution = to_solution(coordinates, factored, std::move(estimates));
  problem.lower_lifted(solution.coef);
  return solution;
}

}  // namespace fastls
