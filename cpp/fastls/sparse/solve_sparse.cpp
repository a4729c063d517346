#include "fastls/sparse/solve_sparse.hpp"

#include "fastls/core/vectors.hpp"
#include "fastls/iterative/penalised.hpp"
#include "fastls/solve/direct.hpp"
#include "fastls/solve/graded.hpp"
#include "fastls/sparse/dual_lsmr.hpp"
#include "fastls/sparse/normal_equations.hpp"
#include "fastls/sparse/ranges.hpp"
#include "fastls/sparse/shortest.hpp"
#include "fastls/sparse/sparse_design.hpp"
#include "fastls/sparse/survey.hpp"

namespace fastls {
namespace {

// A direct method is out of reach past a few minutes of one core.
constexpr double max_direct_cost = 2e11;
// The dense solver of wide problems copies its rows. Past a tile's size that is no way to save time, but
// only a last resort for what LSMR cannot solve, up to 256 MB.
constexpr double max_tile_entries = 0x1p17, max_wide_entries = 0x1p25;
// Within this cost, the last digits of a direct method are worth more than any time that LSMR may save.
constexpr double negligible_cost = 2e5;
// Past this, LSMR's error is no longer small, and a direct method is better whatever it costs.
constexpr double max_lsmr_condition = 1e5;
// LSMR seldom does with fewer.
constexpr Index least_steps = 20;

/// Rough times in nanoseconds of one core. They depend on the problem alone, and so does the choice.
struct Costs {
  /// `pairs` counts those of entries that share a row.
  Costs(double n, double p, double entries, double pairs, const Dataset& data, const Options& options)
      : max_iter(options.max_iter) {
    constexpr double flops_per_nanosecond = 70;
    const double k = data.y.cols, bundles = k > 3 ? 2 * ceil_div(data.y.cols, max_bundle) : 1;
    step = (0.35 * entries + n + 4 * p) * bundles + 500;
    const bool tall = n >= p + data.intercept;
    if ((tall || options.l2 > 0) && p <= max_direct_order) {
      gram = (p < 500 ? 0.4 : 1.5) * pairs + p * p * (p / 3 / flops_per_nanosecond + 4 + k) + 12 * step;
    }
    const double order = std::min(n, p);
    if (tall ? p <= max_direct_order : n * p <= max_wide_entries) {
      dense = (n * p + order * order / 3) * ((order + 8 * k) / flops_per_nanosecond + 1) + 8 * entries;
    }
    unpacks = !tall && n * p > std::max(max_tile_entries, 2 * entries);
    if (gram > max_direct_cost) gram = infinity;
    if (dense > max_direct_cost) dense = infinity;
  }

  /// LSMR may spend what a direct method would, so a wrong guess at most doubles the time.
  Index steps_before(double cost) const {
    return cost < negligible_cost ? 0 : Index(std::min(cost / step, double(max_iter)));
  }
  double dense_if_small() const { return unpacks ? infinity : dense; }

  Index max_iter;
  double step;
  double gram = infinity, dense = infinity;
  bool unpacks;  // Whether the dense solver would take much more memory than X does.
};

/// The dense solver, which unpacks a tile at a time and has a way for every ill-conditioned design.
Solution solve_by_tiles(const SparseMatrix& x, const Indices& features, Dataset data, const Census& census,
                        const Options& options) {
  Array<SparseColumn> stored(features.size());
  Array<Column> columns(features.size());
  for (Index j = 0; j < length(features); ++j) {
    stored[j] = x.by_columns().line(features[j]);
    columns[j] = {nullptr, 0, x.dtype, &stored[j]};
  }
  data.x = {nullptr, x.rows, length(features), 0, 0, x.dtype, columns.data()};
  return solve_direct(data, census, options);
}

double pairs_in_rows(const Compressed& x) {
  double pairs = 0;
  const Index stride = ceil_div(x.lines, 1024);
  for (Index i = 0; i < x.lines; i += stride) pairs += square(x.line(i).count) / 2 * stride;
  return pairs;
}

/// Whether the penalty outweighs most columns, but not some large ones: only scaling those evens the
/// spectrum.
bool has_few_strong_columns(const SparseMatrix& x, double l2) {
  constexpr double outlier_ratio = 4;
  constexpr Index harmless_outliers = 16;
  const Compressed* columns = x.is_given_by_rows() ? nullptr : &x.by_columns();
  Array<Sums> sums = columns ? Array<Sums>(x.cols) : survey(x.by_rows(), {});
  const auto column_squares = [&](Index j) {
    if (columns != nullptr) sums[j].squares = squared_norm(columns->line(j).values, columns->line(j).count);
    return sums[j].squares;
  };
  const double row_squares = fold_indices(x.cols, columns ? 10 : 1, 0.0, column_squares) / double(x.rows);
  const auto above = [&](double limit) {
    return fold_indices(x.cols, 0.3, Index{0}, [&](Index j) { return sums[j].squares > limit; });
  };
  return above(l2) <= x.rows / 2 && above(outlier_ratio * (row_squares + l2)) > harmless_outliers;
}

std::optional<Solution> try_dual(const SparseMatrix& x, const Dataset& data, const Census& census,
                                 const Options& options) {
  if (x.rows >= x.cols || (options.l2 > 0 && census.weight_spread > stiff_weight_spread)) return {};
  const double entries = x.entries();
  const Costs costs(x.rows, x.cols, entries, square(entries) / (2 * x.rows), data, options);
  const Index steps = costs.steps_before(std::min(costs.gram, costs.dense_if_small()));
  const double l2 = options.l2 * census.weight_scale * (census.present / census.total_weight);
  if (steps < least_steps || (l2 > 0 && has_few_strong_columns(x, l2))) return {};
  // A transpose of its own can be freed as soon as it is sorted.
  return solve_by_dual_lsmr(x.is_given_by_rows() ? x.by_rows().transposed() : x.by_columns(), data, census,
                            options, steps);
}

Solution solve_least_squares(const SparseMatrix& x, const WorkingProblem& problem, const Dataset& data,
                             const Census& census, const Options& options) {
  if (problem.features() == 0) return solve_by_tiles(x, {}, data, census, options);
  const Costs costs(problem.rows(), problem.features(), problem.x.entries(), pairs_in_rows(problem.x), data,
                    options);
  const Index likely_steps = least_steps * (suits_user_units(problem) || has_even_columns(problem) ? 1 : 3);
  const auto try_lsmr_before = [&](double cost) -> std::optional<Solution> {
    const Index steps = costs.steps_before(cost);
    if (steps < likely_steps) return {};
    Solution solution = solve_by_lsmr(problem, {steps, true}, options.tol);
    if (solution.status != Status::ok || solution.cond > max_lsmr_condition) return {};
    return solution;
  };
  std::optional<Solution> solution;
  if (costs.gram < costs.dense) {
    solution = try_lsmr_before(costs.gram);
    if (!solution) solution = solve_normal_equations(problem, census, options);
    if (solution) return std::move(*solution);
  }
  if (costs.dense == infinity) return solve_by_lsmr(problem, {options.max_iter, false}, options.tol);
  solution = try_lsmr_before(costs.dense_if_small());
  return solution ? std::move(*solution) : solve_by_tiles(x, problem.kept, data, census, options);
}

bool has_constant_column(const SparseMatrix& x, const Dataset& data, const Census& census) {
  const Index typical = census.typical_rows[0];
  const auto is_constant = [&](Index j) {
    const double value = x(typical, j);
    Index i = 0;
    while (value != 0 && i < x.rows && (x(i, j) == value || census.weight(data, i) == 0)) ++i;
    return i == x.rows;
  };
  if (x.is_given_by_rows()) {
    const SparseColumn row = x.by_rows().line(typical);
    return std::any_of(row.rows, row.rows + row.count, is_constant);
  }
  const Compressed& columns = x.by_columns();
  for (Index j = 0; j < x.cols; ++j) {
    if (columns.line(j).count >= census.present && is_constant(j)) return true;
  }
  return false;
}

}  // namespace

Solution solve_sparse(const SparseMatrix& x, const Dataset& data, const Options& options) {
  if (options.is_iterative()) {
    const std::unique_ptr<Design> design = sparse_designs(x, data, options.l1)(nullptr);
    return design ? solve_penalised(*design, options) : Solution::failed(Status::no_rows);
  }
  const Census census(data);
  if (census.present == 0) return Solution::failed(Status::no_rows);
  std::optional<Solution> solution = try_dual(x, data, census, options);
  if (!solution) {
    const WorkingProblem problem(x, data, census, options.l2);
    solution = solve_least_squares(x, problem, data, census, options);
    solution->coef = problem.restore_columns(solution->coef);
  }
  solution->nobs = census.present, solution->rank = -1, solution->cond = not_a_number;

  // All that the score needs of X is whether it has a constant column.
  double one = 1;
  Dataset scored = data;
  if (!data.intercept && has_constant_column(x, data, census))
    scored.x = {reinterpret_cast<const char*>(&one), x.rows, 1};
  score(*solution, scored, census);
  return std::move(*solution);
}

}  // namespace fastls
