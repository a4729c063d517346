#include "fastls/solve/deflation.hpp"

#include <cmath>
#include <functional>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {

namespace {

/// The heavy columns' coefficients are so small that an error of eps beside the others can be all of
/// them. Their own rows give them their digits back.
void settle_heavy_rows(View rows, View y, const Indices& heavy, View coef) {
  if (rows.rows == 0) return;
  const Matrix block(rows.rows, length(heavy)), residuals = Matrix::copy_of(y);
  for (Index j = 0; j < block.cols; ++j) std::copy_n(rows.column(heavy[j]), rows.rows, block.column(j));
  add_product(residuals, -1, rows, coef);
  const Dataset data = dataset_of(block, residuals);
  const Matrix step = solve_tall(data, Census(data), {}, {}).coef;
  for (Index t = 0; t < coef.cols; ++t) {
    for (Index j = 0; j < block.cols; ++j) coef(heavy[j], t) += step(j, t);
  }
}

}  // namespace

Indices find_heavy_columns(const Vector& norms, Index rows) {
  constexpr double heavy_ratio = 1e3;
  Vector sorted = norms;
  const Index usable =
      std::min<Index>(rows, std::count_if(norms.begin(), norms.end(), [](double norm) { return norm > 0; }));
  if (usable == 0) return {};
  std::nth_element(sorted.begin(), sorted.begin() + usable - 1, sorted.end(), std::greater<>());
  Indices heavy;
  for (Index j = 0; j < length(norms); ++j) {
    if (norms[j] > heavy_ratio * sorted[usable - 1]) heavy.push_back(j);
  }
  return heavy;
}

std::optional<Solution> solve_by_deflation(View a, const DualProblem& problem, const Indices& heavy,
                                           const Vector& noise, const Options& options) {
  // The direction that centring took out is rotated into the first row, which is dropped.
  const Index n = a.rows, first = problem.is_centred(), count = first + length(heavy);
  Matrix block(n, count);
  std::copy(problem.centring.begin(), problem.centring.end(), block.data);
  for (Index i = first; i < count; ++i) std::copy_n(a.column(heavy[i - first]), n, block.column(i));
  Vector floors(count);
  for (Index i = first; i < count; ++i) floors[i] = 2 * noise[heavy[i - first]];
  const PivotedQr qr(std::move(block), first, count, 0, floors.data());
  const Index rank = qr.rank();
  if (rank >= n) return {};
  const Matrix lower = qr.lower();
  const auto column_of = [&](Index pivot) { return heavy[qr.order()[pivot] - first]; };
  double heavy_noise = 0, leak = 0;
  for (Index i = first; i < rank; ++i) {
    // A column's own noise counts, and so does that of the columns taken out of it.
    const double norm = std::sqrt(squared_norm(a.column(column_of(i)), n));
    heavy_noise = std::max(heavy_noise, noise[column_of(i)] / norm);
    leak = std::max(leak, heavy_noise * norm / std::abs(lower(i, i)));
    if (!(leak < 1.0 / 16)) return {};
  }

  for (const Index j : heavy) std::fill_n(a.column(j), n, 0.0);
  Vector squares(a.cols);
  parallel_ranges(a.cols, 64, 8.0 * n * a.cols * rank, [&](Index start, Index size) {
    for (Index j = start; j < start + size; ++j) {
      squares[j] = squared_norm(a.column(j), n);
      qr.apply_q_transposed(a.column(j));
    }
  });
  Matrix y = Matrix::copy_of(problem.y);
  for (Index t = 0; t < y.cols; ++t) qr.apply_q_transposed(y.column(t));
  double light_squares = 0, light_noise = 0;
  for (Index j = 0; j < a.cols; ++j)
    light_squares += squares[j], light_noise += squares[j] > 0 ? square(noise[j]) : 0;
  if (light_squares == 0) return {};

  for (Index i = first; i < rank; ++i) {
    for (Index j = i; j < count; ++j) a(i, column_of(j)) = lower(j, i);
    const double factor = std::min(1.0, std::sqrt(light_squares / double(n)) / std::abs(lower(i, i)));
    for (Index j = 0; j < a.cols; ++j) a(i, j) *= factor;
    for (Index t = 0; t < y.cols; ++t) y(i, t) *= factor;
  }
  DualProblem deflated{Table::of(a.row_range(first, n - first)), nullptr, 1,
                       Matrix::copy_of(y.row_range(first, n - first))};
  // Rotation may leave nothing of a row but rounding, to which the heavy columns' adds by turning it.
  deflated.min_noise = (std::sqrt(light_noise) + leak * std::sqrt(light_squares)) / std::sqrt(double(n));
  DualSolution dual = solve_dual(deflated, options);
  if (dual.outcome != DualSolution::Outcome::solved) return {};
  settle_heavy_rows(a.row_range(first, rank - first), y.row_range(first, rank - first), heavy,
                    dual.solution.coef);
  dual.solution.singular_values.clear();  // They are not the problem's.
  return std::move(dual.solution);
}

}  // namespace fastls
