#include "fastls/factor/pivoted_qr.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {

PivotedQr::PivotedQr(Matrix matrix, Index forced, Index candidates, double floor, const double* noise)
    : matrix_(std::move(matrix)), order_(matrix_.cols) {
  const Index rows = matrix_.rows, cols = matrix_.cols;
  std::iota(order_.begin(), order_.end(), 0);
  Vector squares(cols);
  for (Index j = 0; j < cols; ++j) squares[j] = squared_norm(matrix_.column(j), rows);

  for (Index k = 0; k < std::min(rows, candidates); ++k) {
    const Index best =
        k < forced ? k : std::max_element(&squares[k], squares.data() + candidates) - squares.data();
    if (!(squares[best] > (k < forced ? 0 : square(floor)))) break;
    double* column = matrix_.column(k);
    if (best != k) std::swap_ranges(column, column + rows, matrix_.column(best));
    std::swap(order_[k], order_[best]);

    const auto is_smaller = [](double a, double b) { return std::abs(a) < std::abs(b); };
    const Index pivot_row = std::max_element(column + k, column + rows, is_smaller) - column;
    std::swap(column[k], column[pivot_row]);
    const double norm = std::copysign(std::sqrt(squares[best]), column[k]);
    column[k] += norm;
    steps_.push_back({pivot_row, -norm, norm * column[k]});

    // Norms are summed afresh while the column is in cache: updating them would cancel.
    const Index height = rows - k, rest = cols - k - 1;
    constexpr Index entries_per_task = 1 << 14;
    parallel_ranges(rest, ceil_div(entries_per_task, height), 16.0 * height * rest,
                    [&](Index first, Index count) {
                      for (Index j = k + 1 + first; j <= k + first + count; ++j) {
                        double* other = matrix_.column(j);
                        std::swap(other[k], other[pivot_row]);
                        reflect(k, other);
                        squares[j] = squared_norm(other + k + 1, height - 1);
                        if (noise == nullptr || squares[j] > square(noise[order_[j]])) continue;
                        std::fill_n(other + k + 1, height - 1, squares[j] = 0);
                      }
                    });
  }
}

void PivotedQr::reflect(Index step, double* x) const {
  const double* v = &matrix_(step, step);
  const Index height = matrix_.rows - step;
  add_multiple(x + step, -dot(v, x + step, height) / steps_[step].divisor, v, height);
}

Matrix PivotedQr::lower() const {
  Matrix lower = Matrix::transpose_of(matrix_.row_range(0, rank()));
  for (Index k = 0; k < rank(); ++k) {
    std::fill_n(lower.column(k), k, 0.0);
    lower(k, k) = steps_[k].diagonal;
  }
  return lower;
}

double PivotedQr::leftover_squares(Index column, Index kept) const {
  return squared_norm(matrix_.column(column) + kept, matrix_.rows - kept);
}

void PivotedQr::apply_q(double* x) const {
  for (Index k = rank() - 1; k >= 0; --k) {
    reflect(k, x);
    std::swap(x[k], x[steps_[k].pivot_row]);
  }
}

void PivotedQr::apply_q_transposed(double* x) const {
  for (Index k = 0; k < rank(); ++k) {
    std::swap(x[k], x[steps_[k].pivot_row]);
    reflect(k, x);
  }
}

}  // namespace fastls
