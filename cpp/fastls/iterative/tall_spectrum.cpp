#include "fastls/iterative/tall_spectrum.hpp"

#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/condition.hpp"
#include "fastls/factor/eigensystem.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/factor/svd.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

// A smaller pivot leaves a Gram's coefficients under 9 digits. The other marks dependent columns.
constexpr double doubtful_pivot = 1e-6, triangle_noise = 1e-13;

/// Stands in for an l2 of 0: it changes no fit, but still picks the shortest of many.
double vanishing_penalty(const Objective& objective) {
  constexpr double vanishing_root = 1e-10;
  double largest = 0;
  for (Index j = 0; j < objective.design.features; ++j) largest = std::max(largest, objective.root_ridge(j));
  return square(vanishing_root * reciprocal_or_0(largest));
}

}  // namespace

TallSpectrum::TallSpectrum(const Objective& objective, double least, double most, Form form,
                           double least_pivot)
    : objective_(objective), design_(objective.design), least_(least), form_(form), order_(design_.features) {
  const Index features = design_.features;
  if (least == 0 && form != Form::alone) least_ = least = vanishing_penalty(objective);
  Vector roots(features);
  std::iota(order_.begin(), order_.end(), 0);
  // A column of zeros is given a penalty, so that it does not look dependent.
  for (Index j = 0; j < features; ++j)
    roots[j] = design_.norm[j] > 0 ? std::min(std::sqrt(least) * objective.root_ridge(j), 1e150) : 1;
  if (least_pivot < infinity) lower_ = by_cholesky(roots, least_pivot);
  by_gram_ = lower_.data != nullptr;
  if (!by_gram_) lower_ = by_pivoted_qr(roots);

  const Index rank = lower_.cols;
  curvature_ = rank == features;
  for (Index j = 0; j < rank; ++j) curvature_ = std::min(curvature_, square(lower_(j, j)));
  if (objective.options.sure_fits_only) {
    // Pivots can overstate it.
    Vector norms(rank);
    for (Index j = 0; j < rank; ++j)
      norms[j] = std::hypot(double(design_.norm[order_[j]] > 0), roots[order_[j]]);
    curvature_ = std::min(curvature_, square(estimate_extremes(lower_, norms.data()).smallest));
  }
  targets_ = Matrix::transpose_of(lower_.row_range(features, design_.targets));
  shares_.assign(rank, 0.0);
  if (form != Form::alone) decompose(roots, most / least);
}

Matrix TallSpectrum::coefficients(const Array<RidgeFit>& fits) const {
  const Index rank = lower_.cols;
  Matrix filtered(rank, length(fits));
  for (Index c = 0; c < filtered.cols; ++c) {
    std::copy_n(targets_.column(fits[c].target), rank, filtered.column(c));
    filter(fits[c].l2, filtered.column(c));
  }
  if (form_ == Form::alone) return in_columns(filtered);
  Matrix found = Matrix::zeros(design_.features, filtered.cols);
  add_product(found, 1, basis_, filtered);
  return found;
}

/// At best, the least curvature is all penalty, and grows with it. A sure fit cannot count on that.
double TallSpectrum::curvature(double l2) const {
  return l2 > least_ && !objective_.options.sure_fits_only ? curvature_ * (l2 / least_) : curvature_;
}

void TallSpectrum::decompose(const Vector& roots, double ratio) {
  const Index rank = lower_.cols;
  Matrix scaled = transposed_inverse(lower_), turn;
  Vector ordered(rank), squares(rank);
  for (Index j = 0; j < rank; ++j) ordered[j] = roots[order_[j]];
  for_each_column(scaled, [&](Index j) {
    for (Index i = 0; i <= j; ++i) scaled(i, j) *= ordered[i];
    if (design_.norm[order_[j]] == 0) scaled(j, j) = 0;
    squares[j] = squared_norm(scaled.column(j), j + 1);
  });
  const double largest = rank > 0 ? *std::max_element(squares.begin(), squares.end()) : 0;
  // From its own eigenvalues, S^2 is good only to epsilon times the largest, which the ratio magnifies.
  if (form_ == Form::band && largest * ratio <= std::sqrt(max_band_ratio)) {
    Matrix squared = zeros_in_parallel(rank, rank);
    add_gram(squared, scaled), mirror(squared);
    Eigensystem found = eigensystem(std::move(squared));
    for (Index k = 0; k < rank; ++k) shares_[k] = std::max(found.values[k], 0.0);
    turn = std::move(found.vectors);
  } else {
    const FactoredSvd found(std::move(scaled), false);
    for (Index k = 0; k < rank; ++k) shares_[k] = square(found.values[k]);
    turn = found.v.range(0, rank), form_ = Form::exact;
  }
  const Matrix unturned = std::exchange(targets_, Matrix::zeros(rank, design_.targets));
  add_dots_in_parallel(targets_, turn, unturned);
  basis_ = in_columns(turn);
}

Matrix TallSpectrum::in_columns(View columns, bool solved) const {
  const Index rank = lower_.cols;
  Matrix found = zeros_in_parallel(design_.features, columns.cols);
  parallel_ranges(columns.cols, 32, (rank + 32.0) * rank * columns.cols, [&](Index first, Index count) {
    const Matrix rows = Matrix::transpose_of(columns.column_range(first, count));
    if (!solved) solve_lower_transposed_rows(lower_.row_range(0, rank), rows);
    for (Index j = 0; j < rank; ++j) {
      for (Index c = 0; c < count && design_.norm[order_[j]] > 0; ++c)
        found(order_[j], first + c) = rows(c, j);
    }
  });
  return found;
}

/// Empty if a pivot is in doubt.
Matrix TallSpectrum::by_cholesky(const Vector& roots, double least_pivot) const {
  const Index features = design_.features;
  Matrix lower = zeros_in_parallel(features + design_.targets, features);
  if (!design_.has_gram()) design_.products(design_.all(), 0, lower.row_range(0, features));
  for_each_column(lower, [&](Index j) {
    if (design_.has_gram()) std::copy_n(&design_.gram(j, j), features - j, &lower(j, j));
    for (Index t = 0; t < design_.targets; ++t) lower(features + t, j) = design_.correlations(j, t);
    lower(j, j) += square(roots[j]);
  });
  if (cholesky(lower, Vector(features, least_pivot).data()) > 0) return {};
  return lower;
}

Matrix TallSpectrum::by_pivoted_qr(const Vector& roots) {
  const Index rows = design_.rows, features = design_.features, columns = features + design_.targets;
  const Chunks chunks(rows, 256, 2.0 * rows * (features + 8) * columns, rows / (16 * features + 256));
  const auto summarise = [&](Index chunk) {
    Triangle triangle(features, design_.targets);
    for (Index j = 0; j < features && chunk == 0; ++j) triangle.lower(j, j) = roots[j];
    const Matrix tile(chunks.stripe_rows(), columns);
    chunks.for_each_range(chunk, [&](Index first, Index count) {
      check_interrupt();
      design_.load({0, columns}, first, tile.row_range(0, count));
      tile.row_range(count, tile.rows - count).fill(0);
      triangle.absorb(tile);
    });
    return triangle;
  };
  const auto merge = [](Triangle& into, const Triangle& from) { into.merge(from); };
  const Matrix lower = chunks.reduce(summarise, merge, 4 * square(features) * columns).lower;
  const PivotedQr qr(Matrix::transpose_of(lower), 0, features, triangle_noise);
  order_ = qr.order();
  return qr.lower();
}

void TallSpectrum::filter(double l2, double* values) const {
  const double excess = l2 > least_ ? l2 / least_ - 1 : 0;
  for (Index k = 0; k < lower_.cols; ++k) values[k] /= 1 + excess * shares_[k];
}

std::unique_ptr<RidgeSpectrum> tall_spectrum(const Objective& objective, double least, double most) {
  using Form = TallSpectrum::Form;
  return std::make_unique<TallSpectrum>(objective, least, most, least == most ? Form::alone : Form::band,
                                        doubtful_pivot);
}

}  // namespace fastls
