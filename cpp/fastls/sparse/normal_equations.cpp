#include "fastls/sparse/normal_equations.hpp"

#include "fastls/core/double_double.hpp"
#include "fastls/core/interrupt.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/refine.hpp"
#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/pair_products.hpp"

namespace fastls {
namespace {

using Wide = Doubled<Lanes>;

FASTLS_INLINE Wide times(Wide a, Lanes b) {
  const Wide product = exact_product(a.high, b);
  return {product.high, multiply_add(a.low, b, product.low)};
}

/// As the dense exact_residuals, with a set of coefficients in each lane. There may be up to Lanes::width.
void find_residuals(const WorkingProblem& problem, View coefficients, const Index* targets,
                    const double* penalty, View gradient, double* squares) {
  const Coordinates& coordinates = problem.coordinates;
  const Index p = problem.features(), first = coordinates.first_feature(), count = coefficients.cols;
  const auto across = [&](auto entry) FASTLS_INLINE_LAMBDA {
    double values[Lanes::width] = {};
    for (Index t = 0; t < count; ++t) values[t] = entry(t);
    return Lanes::load(values);
  };
  // A feature that is itself the target has a coefficient of -1.
  Array<Lanes> negated(p);
  Wide constant{across([&](Index t) { return first ? -coefficients(0, t) : 0; }), Lanes::zero()};
  for (Index j = 0; j < p; ++j) {
    negated[j] = across([&](Index t) { return (targets[t] == first + j) - coefficients(first + j, t); });
    if (const double shift = coordinates.shift[first + j]; shift != 0)
      constant = constant + exact_product(negated[j], Lanes::all(shift));
  }
  const double* y[Lanes::width] = {};
  for (Index t = 0; t < count; ++t) {
    if (targets[t] >= first + p) y[t] = problem.y.column(targets[t] - first - p);
  }
  constant = constant +
             Wide{across([&](Index t) { return y[t] ? coordinates.shift[targets[t]] : 0; }), Lanes::zero()};

  // After the features' sums come those of the residuals and of their squares.
  const LineRuns runs(problem.x, 8 * p);
  Array<Array<Wide>> parts(runs.count());
  runs.for_each([&](Index run, Index begin, Index end) {
    const Wide zero{Lanes::zero(), Lanes::zero()};
    parts[run].assign(p + 2, zero);
    Wide *sums = parts[run].data(), total = zero, total_squares = zero;
    constexpr Index block = 64;
    double stripe[block][Lanes::width] = {};
    for (Index i = begin; i < end; ++i) {
      const Index slot = (i - begin) % block;
      for (Index t = 0; slot == 0 && t < count; ++t) {
        for (Index r = 0; y[t] != nullptr && r < std::min(block, end - i); ++r) stripe[r][t] = y[t][i + r];
      }
      const SparseColumn row = problem.x.line(i);
      fetch_after(row);
      Wide residual = constant + Wide{Lanes::load(stripe[slot]), Lanes::zero()};
      for (Index k = 0; k < row.count; ++k)
        residual = residual + exact_product(negated[row.rows[k]], Lanes::all(row.values[k]));
      residual = exact_sum(residual.high, residual.low);
      const Wide weighted = times(residual, Lanes::all(problem.weight(i)));
      for (Index k = 0; k < row.count; ++k)
        sums[row.rows[k]] = sums[row.rows[k]] + times(weighted, Lanes::all(row.values[k]));
      total = total + weighted;
      total_squares = total_squares + Wide{weighted.high * residual.high, Lanes::zero()};
    }
    sums[p] = total, sums[p + 1] = total_squares;
  });

  for (Index j = 0; j < p + 2; ++j) {
    Wide sum = parts[0][j];
    for (Index run = 1; run < runs.count(); ++run) sum = sum + parts[run][j];
    if (j < p && penalty != nullptr) {
      const Lanes coefficient = across([&](Index t) { return coefficients(first + j, t); });
      sum = sum + exact_product(Lanes::all(-penalty[first + j]), coefficient);
    }
    double values[Lanes::width];
    (sum.high + sum.low).store(values);
    for (Index t = 0; t < count; ++t) {
      if (j < p + first) gradient(j < p ? first + j : 0, t) = values[t];
      if (j == p + 1) squares[t] = values[t];
    }
  }
}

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
    Residuals residuals{Matrix(coefficients.rows, coefficients.cols), Vector(coefficients.cols)};
    for (Index t = 0; t < coefficients.cols; t += Lanes::width) {
      const Index count = std::min<Index>(Lanes::width, coefficients.cols - t);
      check_interrupt();
      find_residuals(problem, coefficients.column_range(t, count), targets + t, penalty,
                     residuals.gradient.column_range(t, count), &residuals.squares[t]);
    }
    return residuals;
  };
  Estimates estimates = estimate(coordinates, factored);
  if (!refine(coordinates, pass, factored, estimates, true)) return {};
  Solution solution = to_solution(coordinates, factored, std::move(estimates));
  problem.lower_lifted(solution.coef);
  return solution;
}

}  // namespace fastls
