#include "fastls/sparse/user_units.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/solve/direct.hpp"

namespace fastls {
namespace {

// Each heavy column is one more target. Below the ratio, leaving it in costs fewer steps than that.
constexpr Index max_heavy = 127;
constexpr double heavy_ratio = 128;

// A charge this small changes no digit that LSMR has, and keeps its errors from being fitted.
constexpr double least_charge = 1e-7;

struct Evened {
  ScaledDesign design;
  Indices heavy;
  Vector shrinkage;  // Of each heavy column.
};

Evened even_out(const WorkingProblem& problem, const Indices& features, Vector rows) {
  Evened evened{{problem, std::move(rows), Vector(problem.features()), {}}, {}, {}};
  if (features.empty()) return evened;
  Vector sizes;
  sizes.reserve(features.size());
  for (const Index j : features) sizes.push_back(user_size(problem, j));
  Vector largest(std::min(max_heavy, length(sizes) / 2) + 1);
  std::partial_sort_copy(sizes.begin(), sizes.end(), largest.begin(), largest.end(), std::greater<>());
  const double reference = largest.back();
  for (const Index j : features) {
    const double size = user_size(problem, j);
    const bool heavy = size > heavy_ratio * reference;
    evened.design.columns[j] =
        1 / (problem.coordinates.scale[problem.feature_column(j)] * (heavy ? size : reference));
    if (heavy) evened.heavy.push_back(j), evened.shrinkage.push_back(reference / size);
  }
  return evened;
}

Matrix dense_fit(View x, View y) {
  const Dataset data{Table::of(x), Table::of(y), {0, x.rows}, {}};
  return solve_direct(data, Census(data), {}).coef;
}

/// The heavy columns are q r, to within their noise, and q is orthonormal. As targets of their own, two that
/// nearly agree, such as a start and an end time, would lose their difference in LSMR's error.
struct HeavyBasis {
  explicit HeavyBasis(const Evened& evened) {
    const WorkingProblem& problem = evened.design.problem;
    const Index heavy = length(evened.heavy);
    const Matrix picks = Matrix::zeros(problem.features(), heavy);
    for (Index i = 0; i < heavy; ++i) picks(evened.heavy[i], i) = 1;
    Matrix columns = evened.design.times(picks);
    Vector noise(heavy);
    for (Index i = 0; i < heavy; ++i) {
      const auto& size = problem.sizes[problem.feature_column(evened.heavy[i])];
      noise[i] = std::min(2 * size.noise / size.centred, 0.5) *
                 std::sqrt(squared_norm(columns.column(i), columns.rows));
      multiply(columns.column(i), 1 / noise[i], columns.rows);
    }
    const PivotedQr qr(std::move(columns), 0, heavy, 1);
    const Matrix lower = qr.lower();
    q = Matrix::zeros(problem.rows(), qr.rank()), r = Matrix(qr.rank(), heavy);
    for (Index k = 0; k < qr.rank(); ++k) {
      q(k, k) = 1, qr.apply_q(q.column(k));
      for (Index i = 0; i < heavy; ++i)
        r(k, qr.order()[i]) =
            i < qr.rank() || std::abs(lower(i, k)) > 1 ? lower(i, k) * noise[qr.order()[i]] : 0;
    }
  }

  /// The shortest coefficients with which the columns, times `sizes`, give q parts.
  Matrix shortest(const Vector& sizes, View parts) const {
    const Matrix sized = Matrix::copy_of(r);
    for (Index i = 0; i < r.cols; ++i) multiply(sized.column(i), sizes[i], r.rows);
    return dense_fit(sized, parts);
  }

  Matrix q, r;
};

/// A column of size 1/e is the same as two copies, of sizes 1 and sqrt(1/e^2 - 1). If the second copies
/// predict q t, the other coefficients are those for the target less t times those for q.
/// So t minimises a small quadratic. `solved` has the targets' coefficients and then q's.
Matrix discharge(const Evened& evened, const HeavyBasis& basis, View right_sides, View solved,
                 double damping) {
  const Index heavy = length(evened.heavy), rank = basis.q.cols, targets = solved.cols - rank,
              p = solved.rows;
  const Index residual_rows = damping > 0 ? right_sides.rows : 0;
  const Matrix costs = Matrix::zeros(p + residual_rows + heavy + rank, solved.cols);
  costs.row_range(0, p).assign(solved);
  if (damping > 0) {
    const Matrix residuals = evened.design.times(solved, right_sides);
    for (Index t = 0; t < costs.cols; ++t)
      add_multiple(&costs(p, t), 1 / damping, residuals.column(t), residual_rows);
  }
  Vector sizes(heavy), second_sizes(heavy);
  for (Index i = 0; i < heavy; ++i)
    sizes[i] = 1 / evened.shrinkage[i],
    second_sizes[i] = sizes[i] * std::sqrt(1 - square(evened.shrinkage[i]));
  const Matrix identity = Matrix::zeros(rank, rank);
  for (Index k = 0; k < rank; ++k)
    identity(k, k) = 1, costs(costs.rows - rank + k, targets + k) = least_charge;
  costs.block(p + residual_rows, targets, heavy, rank).assign(basis.shortest(second_sizes, identity));
  const Matrix parts = dense_fit(costs.column_range(targets, rank), costs.column_range(0, targets));
  Matrix z = Matrix::copy_of(solved.column_range(0, targets));
  add_product(z, -1, solved.column_range(targets, rank), parts);

  // Both copies' parts are shared out again among the whole columns.
  for (Index t = 0; t < targets; ++t) {
    for (Index i = 0; i < heavy; ++i)
      add_multiple(parts.column(t), z(evened.heavy[i], t), basis.r.column(i), rank);
  }
  const Matrix shares = basis.shortest(sizes, parts);
  for (Index t = 0; t < targets; ++t) {
    for (Index i = 0; i < heavy; ++i) z(evened.heavy[i], t) = shares(i, t) * sizes[i];
  }
  return z;
}

/// What gives each row of the design a norm of about 1.
Vector row_factors(const ScaledDesign& design) {
  const WorkingProblem& problem = design.problem;
  double mean_squares = 0;
  for (Index j = 0; j < problem.features(); ++j)
    mean_squares += square(design.means()[j] * design.columns[j]);
  Vector factors(problem.rows());
  LineRuns(problem.x).for_each([&](Index, Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const SparseColumn row = problem.x.line(i);
      double squares = mean_squares;
      for (Index k = 0; k < row.count; ++k) squares += square(row.values[k] * design.columns[row.rows[k]]);
      factors[i] = squares > 0 ? 1 / std::sqrt(squares) : 0;
    }
  });
  return factors;
}

LsmrResult solve_evened(const Evened& evened, View targets, double damping, const LsmrLimits& limits) {
  const ScaledDesign& design = evened.design;
  LsmrResult result;
  if (evened.heavy.empty()) {
    result = lsmr(design, targets, limits);
  } else {
    const HeavyBasis basis(evened);
    const Matrix right_sides(targets.rows, targets.cols + basis.q.cols);
    right_sides.column_range(0, targets.cols).assign(targets);
    right_sides.column_range(targets.cols, basis.q.cols).assign(basis.q);
    result = lsmr(design, right_sides, limits);
    result.z = discharge(evened, basis, right_sides, result.z, damping);
    result.converged.assign(targets.cols, result.all_converged());
    result.steps.resize(targets.cols);
  }
  design.unscale(result.z);
  return result;
}

}  // namespace

LsmrResult solve_in_user_units(const WorkingProblem& problem, const Indices& features, Vector rows,
                               View targets, const LsmrLimits& limits) {
  Evened evened = even_out(problem, features, std::move(rows));
  double damping = 0;
  if (!problem.penalty.empty()) {
    for (const Index j : features)
      damping =
          std::max(damping, std::sqrt(problem.penalty[problem.feature_column(j)]) * evened.design.columns[j]);
    evened.design.damping.assign(problem.features(), damping);
  }
  LsmrLimits eased = limits;
  eased.may_ease = evened.heavy.empty();
  return solve_evened(evened, targets, damping, eased);
}

LsmrResult project_on_row_space(const WorkingProblem& problem, const Indices& features, View w,
                                LsmrLimits limits) {
  // The equations can all be met, so their weights may be whatever converges fastest.
  Evened evened = even_out(problem, features, {});
  evened.design.rows = row_factors(evened.design);
  limits.watch_noise = false;
  const Matrix z = Matrix::zeros(w.rows, w.cols);
  for (Index t = 0; t < w.cols; ++t) {
    for (const Index j : features) z(j, t) = w(j, t) / evened.design.columns[j];
  }
  return solve_evened(evened, evened.design.times(z), 0, limits);
}

}  // namespace fastls
