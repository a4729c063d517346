#include "fastls/factor/pivoted_qr.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/parts.hpp"

namespace fastls {
namespace {

/// The first, by magnitude.
Index place_of_largest(const double* values, Index count) {
  Lanes largest = Lanes::zero(), places = Lanes::zero();
  for_each_vector(count, [&](Index i, auto load, auto) {
    const Lanes size = magnitude(load(values + i)), is_larger = largest < size;
    places = Lanes::select(is_larger, Lanes::indices() + Lanes::all(double(i)), places);
    largest = Lanes::select(is_larger, size, largest);
  });
  return Index(
      Lanes::select(largest == Lanes::all(largest.largest()), places, Lanes::all(infinity)).smallest());
}

/// Applies I - v v' / divisor, where v is 0 above `step`, and gives the squares that are left below it.
/// They are summed afresh while the columns are in cache: updating them would cancel.
template <int Columns>
void reflect_columns(View part, Index step, const double* v, double divisor, double* squares) {
  const Index top = step / Lanes::width * Lanes::width, rows = part.rows, stride = part.stride;
  double* const columns = part.data;
  Lanes sums[Columns], multiples[Columns];
  FASTLS_UNROLL for (int c = 0; c < Columns; ++c) sums[c] = Lanes::zero();
  for (Index i = top; i < rows; i += Lanes::width) {
    const Lanes entries = Lanes::load(v + i);
    FASTLS_UNROLL for (int c = 0; c < Columns; ++c) sums[c] =
        multiply_add(entries, Lanes::load(columns + i + c * stride), sums[c]);
  }
  FASTLS_UNROLL for (int c = 0; c < Columns; ++c) multiples[c] = Lanes::all(sums[c].sum() / divisor);
  const auto update = [&](Index i, auto&& accumulate) FASTLS_INLINE_LAMBDA {
    const Lanes entries = Lanes::load(v + i);
    FASTLS_UNROLL for (int c = 0; c < Columns; ++c) {
      const Lanes value = subtract_product(entries, multiples[c], Lanes::load(columns + i + c * stride));
      value.store(columns + i + c * stride);
      accumulate(sums[c], value);
    }
  };
  const Lanes is_below = Lanes::all(double(step - top)) < Lanes::indices();
  update(top, [&](Lanes& sum, Lanes value) { sum = is_below & (value * value); });
  for (Index i = top + Lanes::width; i < rows; i += Lanes::width)
    update(i, [](Lanes& sum, Lanes value) { sum = multiply_add(value, value, sum); });
  FASTLS_UNROLL for (int c = 0; c < Columns; ++c) squares[c] = sums[c].sum();
}

}  // namespace

PivotedQr::PivotedQr(Matrix matrix, Index forced, Index candidates, double floor, const double* noise)
    : matrix_(std::move(matrix)), order_(matrix_.cols) {
  const Index rows = matrix_.rows, cols = matrix_.cols;
  std::iota(order_.begin(), order_.end(), 0);
  Vector squares(cols);
  for (Index j = 0; j < cols; ++j) squares[j] = squared_norm(matrix_.column(j), rows);
  matrix_.clear_padding();
  const Matrix v = Matrix::zeros(rows, 1);
  steps_.reserve(std::min(rows, candidates));

  for (Index k = 0; k < std::min(rows, candidates); ++k) {
    const Index best = k < forced ? k : k + place_of_largest(&squares[k], candidates - k);
    if (!(squares[best] > (k < forced ? 0 : square(floor)))) break;
    double* column = matrix_.column(k);
    if (best != k) std::swap_ranges(column, column + rows, matrix_.column(best));
    std::swap(order_[k], order_[best]);

    const Index pivot_row = k + place_of_largest(column + k, rows - k);
    std::swap(column[k], column[pivot_row]);
    const double norm = std::copysign(std::sqrt(squares[best]), column[k]);
    column[k] += norm;
    steps_.push_back({pivot_row, -norm, norm * column[k]});

    const Index height = rows - k, rest = cols - k - 1;
    std::copy_n(column + k, height, v.data + k);
    constexpr Index group = vector_registers >= 32 ? 8 : 4;
    const Index parts = parts_for(height * rest), step = round_up(ceil_div(rest, parts), group);
    for_each_part(parts, [&](Index part) {
      const Index begin = k + 1 + part * step, end = std::min(begin + step, cols);
      for (Index j = begin; j < end && pivot_row != k; ++j) std::swap(matrix_(k, j), matrix_(pivot_row, j));
      for (Index j = begin; j < end; j += group) {
        with_constant<group>(end - j, [&](auto columns) {
          reflect_columns<columns>(matrix_.column_range(j, columns), k, v.data, steps_[k].divisor,
                                   &squares[j]);
        });
      }
      for (Index j = begin; j < end && noise != nullptr; ++j) {
        if (!(squares[j] > square(noise[order_[j]])))
          std::fill_n(&matrix_(k, j) + 1, height - 1, squares[j] = 0);
      }
    });
    v(k, 0) = 0;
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
