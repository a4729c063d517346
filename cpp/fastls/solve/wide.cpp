#include "fastls/solve/wide.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/solve/deflation.hpp"
#include "fastls/solve/direct.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/solve/spare_gram.hpp"
#include "fastls/solve/tall.hpp"
#include "fastls/solve/wide_form.hpp"

namespace fastls {
namespace {

using Outcome = DualSolution::Outcome;

Solution solve_dense(View x, View y, const Options& options, const RidgePenalty& penalty = {}) {
  const Dataset data = dataset_of(x, y);
  return solve_direct(data, Census(data), options, penalty);
}

/// Ridge is the shortest solution of [A, sqrt(l2) I] w = y, whose last coefficients are the residuals
/// over sqrt(l2). Takes those out of one. `leftover` adds to their squares.
Solution without_slack(Solution solution, const DualProblem& problem, const Vector& leftover) {
  const Index p = problem.x.cols, n = solution.coef.rows - p;
  for (Index t = 0; t < solution.coef.cols; ++t) {
    double* slack = solution.coef.column(t) + p;
    multiply(slack, std::sqrt(problem.l2), n);
    solution.residual_norm[t] = std::sqrt(squared_norm(slack, n) + leftover[t]);
  }
  solution.coef = Matrix::copy_of(solution.coef.row_range(0, p));
  return solution;
}

std::optional<Solution> solve_deflated(const WideForm& form, const Options& options) {
  const DualProblem& problem = form.problem;
  const Index n = problem.x.rows, p = problem.x.cols, slack = problem.l2 > 0 ? n : 0;
  Vector norms(p + slack, std::sqrt(problem.l2)), noise(p + slack);
  form.measure_columns(norms.data(), noise.data());
  const Indices heavy = find_heavy_columns(norms, n);
  if (heavy.empty()) return {};
  const Matrix a = form.gather_features(slack);
  for (Index i = 0; i < slack; ++i) a(i, p + i) = norms[p + i];
  std::optional<Solution> solution = solve_by_deflation(a, problem, heavy, noise, options);
  if (!solution || slack == 0) return solution;
  // Only a well-conditioned form shows that no rounding is being fitted.
  if (solution->cond > options.max_gram_condition || solution->rank < n - problem.is_centred()) return {};
  return without_slack(std::move(*solution), problem, Vector(problem.y.cols));
}

/// The rows of [A | y] reduced to A's rank, so that a tiny penalty does not fit their rounding.
Matrix independent_rows(const WideForm& form, Vector& leftover) {
  const DualProblem& problem = form.problem;
  const Index p = problem.x.cols, targets = problem.y.cols, first = problem.is_centred();
  Coordinates coordinates{first == 1, first + p, targets};
  coordinates.shift.resize(coordinates.columns());
  coordinates.precision.assign(coordinates.columns(), precision_of(Dtype::float64));
  Matrix rows(problem.x.rows, coordinates.columns());
  std::copy(problem.centring.begin(), problem.centring.end(), rows.data);
  rows.column_range(first, p).assign(form.gather_features());
  rows.column_range(first + p, targets).assign(problem.y);
  const ColumnSizes sizes = column_sizes(coordinates, rows, {});
  const Basis basis = reveal_basis(coordinates, std::move(rows), sizes);
  leftover = basis.leftover;
  return Matrix::copy_of(basis.rows().block(first, first, basis.rank() - first, p + targets));
}

Solution solve_ridge_by_pivoting(const WideForm& form, Method method) {
  const DualProblem& problem = form.problem;
  Vector leftover;
  const Matrix rows = independent_rows(form, leftover);
  const Index n = rows.rows, p = problem.x.cols;
  const Matrix augmented = Matrix::zeros(n, p + n);
  augmented.column_range(0, p).assign(rows);
  for (Index i = 0; i < n; ++i) augmented(i, p + i) = std::sqrt(problem.l2);
  const Dataset data = dataset_of(augmented, rows.column_range(p, problem.y.cols));
  Options plain;
  if (method == Method::svd) plain.method = method;
  return without_slack(solve_tall(data, Census(data), plain, {}), problem, leftover);
}

/// Takes the unpenalised columns out of the others and of y, and fits them to what is left at the end.
Solution solve_partly_penalised(const WideForm& form, const Options& options) {
  const DualProblem& problem = form.problem;
  const Index n = problem.x.rows, targets = problem.y.cols, count = length(form.penalised);
  const Matrix free(n, length(form.free)), others(n, count + targets);
  for (Index j = 0; j < free.cols; ++j) load_column(problem.x.column(form.free[j]), {0, n}, free.column(j));
  for (Index j = 0; j < count; ++j)
    load_column(problem.x.column(form.penalised[j]), {0, n}, others.column(j));
  others.column_range(count, targets).assign(problem.y);
  const Matrix explained = solve_dense(free, others, {}).coef;
  add_product(others, -1, free, explained);

  Solution solution =
      solve_dense(others.column_range(0, count), others.column_range(count, targets), options, {problem.l2});
  if (solution.status != Status::ok) return solution;
  const View free_coef = explained.column_range(count, targets);
  add_product(free_coef, -1, explained.column_range(0, count), solution.coef);
  Matrix coef(problem.x.cols, targets);
  for (Index t = 0; t < targets; ++t) {
    for (Index j = 0; j < free.cols; ++j) coef(form.free[j], t) = free_coef(j, t);
    for (Index j = 0; j < count; ++j) coef(form.penalised[j], t) = solution.coef(j, t);
  }
  solution.coef = std::move(coef);
  return solution;
}

/// Tries the forms that need one scale for all the columns, the quickest first.
std::optional<Solution> solve_posed(WideForm& form, bool stiff, const Options& options, DualFactors* kept) {
  const bool may_deflate = !options.rcond && !stiff;
  // Deflation is quicker than the triangle and more exact, but leaves no factors to keep.
  const bool deflate_first = may_deflate && kept == nullptr &&
                             (options.method == Method::automatic || options.method == Method::svd);
  const bool is_factored = kept != nullptr && kept->method != Method::automatic;
  bool surveyed = is_factored ? kept->surveyed : form.needs_survey();
  SpareGram spare_gram;
  const bool may_complete = kept == nullptr && !stiff;
  for (;; surveyed = true) {
    form.pose(surveyed);
    if (form.spans_too_far() && !options.rcond && options.method != Method::cholesky) return {};
    if (!form.free.empty()) return solve_partly_penalised(form, options);
    form.problem.may_use_triangle = !deflate_first, form.problem.may_use_svd = !stiff;
    form.problem.spare_gram = may_complete && form.problem.l2 == 0 ? &spare_gram : nullptr;
    DualSolution dual = solve_dual(form.problem, options, kept);
    if (kept != nullptr && !is_factored) kept->surveyed = surveyed;
    if (dual.outcome == Outcome::solved) return std::move(dual.solution);
    if (dual.outcome == Outcome::unsuitable || surveyed) break;
  }
  if (options.method == Method::cholesky) return Solution::failed(Status::singular);
  const double gram_scale = form.scale();
  if (!surveyed) form.pose(true);
  if (stiff || form.spans_too_far()) return {};
  if (may_deflate) {
    if (std::optional<Solution> solution = solve_deflated(form, options)) return solution;
  }
  if (deflate_first) {
    form.problem.may_use_gram = false, form.problem.may_use_triangle = true;
    spare_gram.rescale(form.scale() / gram_scale);
    form.problem.spare_gram = &spare_gram;
    DualSolution dual = solve_dual(form.problem, options);
    if (dual.outcome == Outcome::solved) return std::move(dual.solution);
  }
  if (form.problem.l2 == 0) return {};
  return solve_ridge_by_pivoting(form, options.method);
}

}  // namespace

Solution solve_wide(const Dataset& data, const Census& census, const Options& options,
                    const RidgePenalty& penalty, DualFactors* kept) {
  const bool needs_full_rank = options.method == Method::cholesky || options.method == Method::qr;
  if (needs_full_rank && (!penalty || options.rcond)) {
    find_missing(data);
    return Solution::failed(Status::singular);
  }
  // The cutoff is on X as given, which an uneven penalty would have us rescale.
  if (options.rcond && !penalty.is_uniform()) return solve_tall(data, census, options, penalty);
  {
    // An SVD would take the light rows for rounding.
    const bool stiff = census.weight_spread > stiff_weight_spread && !options.rcond;
    WideForm form(data, census, penalty);
    if (std::optional<Solution> solution = solve_posed(form, stiff, options, kept))
      return form.restore(std::move(*solution));
  }
  // Pivoting on the columns does not mind their units. With a cutoff, only a matrix of zeros gets here.
  Options uncut = options;
  uncut.rcond.reset();
  Solution solution = solve_tall(data, census, uncut, penalty);
  if (options.rcond) solution.singular_values.resize(census.present);
  return solution;
}

}  // namespace fastls
