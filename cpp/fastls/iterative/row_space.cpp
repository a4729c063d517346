#include "fastls/iterative/row_space.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/condition.hpp"
#include "fastls/iterative/correlations.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/summary.hpp"

namespace fastls {
namespace {

// Of XX' with its penalty. Epsilon times this is about the default tolerance.
constexpr double max_condition = 2e6;
// A smaller share of a pivot marks a dependent row.
constexpr double least_pivot = 1e-10;

// Weights further apart need `solve`'s care for each row.
constexpr double max_weight_spread = 1e6;

/// Such a column makes r2 centred.
bool has_constant_column(const Dataset& data, const Census& census) {
  const Indices rows = present_rows(data, census);
  for (Index j = 0; j < data.x.cols && !rows.empty(); ++j) {
    const Column column = data.x.column(j);
    const double first = column[rows[0]];
    const auto is_same = [&](Index row) {
      return std::abs(column[row] - first) <= 4 * epsilon * std::abs(first);
    };
    if (first != 0 && std::all_of(rows.begin() + 1, rows.end(), is_same)) return true;
  }
  return false;
}

bool is_even_ridge(const PathRequest& request) {
  const Options& options = request.options;
  const auto is_ridge = [](Strength strength) { return strength.l1 == 0 && strength.l2 > 0; };
  return (request.strengths.empty()
              ? request.grid.l1_ratio == 0
              : std::all_of(request.strengths.begin(), request.strengths.end(), is_ridge)) &&
         options.method == Method::automatic && !options.is_iterative() && !options.standardize &&
         options.penalty_factor == nullptr && options.init == nullptr && !options.rcond;
}

}  // namespace

std::optional<RowSpace> RowSpace::of(const Dataset& data, const PathRequest& request) {
  const Index rows = data.x.rows, features = data.x.cols;
  // L takes some 3 n^3 flops of its own, and saves 300 flops' time on each entry of X, or more with folds.
  // A few fits on all rows save less.
  const bool few_fits = request.plan.contiguous == 0 && request.plan.splits.empty() &&
                        !request.strengths.empty() &&
                        (length(request.strengths) < 8 || request.fit_best_only);
  const bool pays = rows > 2 && features >= (few_fits ? 12 : 3) * rows + 64 &&
                    (100 * features >= rows * rows || request.plan.partition);
  if (!pays || data.x.columns != nullptr || data.drop_missing || !is_even_ridge(request)) return {};
  double least_l2 = request.strengths.empty() ? 0 : infinity;
  for (const Strength strength : request.strengths) least_l2 = std::min(least_l2, strength.l2);
  const Census census(data);
  const auto changes_r2 = [&](const Dataset& some) {
    return !data.intercept && !request.fit_best_only && has_constant_column(some, census);
  };
  if (census.weight_spread > max_weight_spread || changes_r2(data)) return {};
  RowSpace space(data);
  if (space.looks_singular() || !space.factor(least_l2 * census.weight_scale) || changes_r2(space.reduced()))
    return {};
  return space;
}

RowSpace::RowSpace(const Dataset& data) : data_(data), first_row_(data.x.cols, 1) {
  const Table turned = data.x.transposed();
  turned_.x = turned.column_range(data.intercept, turned.cols - data.intercept),
  turned_.rows = {0, turned.rows};
  load_column(turned.column(0), turned_.rows, first_row_.data);
}

/// Finds the usual causes before the products are wasted: a huge column, a repeated row, centred columns.
bool RowSpace::looks_singular() const {
  constexpr Index samples = 32;
  const Table& x = data_.x;
  const Matrix last_row(x.cols, 1);
  load_column(x.transposed().column(x.rows - 1), turned_.rows, last_row.data);
  if (data_.intercept) add_multiple(last_row.data, -1, first_row_.data, x.cols);
  const double squares = squared_norm(last_row.data, x.cols);
  Index notable = 0;
  for (Index j = 0; j < x.cols; ++j) notable += square(last_row.data[j]) * x.cols * 1e4 > squares;
  if (notable < x.rows) return true;

  Vector marks(x.rows);
  double sum = 0, size = 0;
  for (Index i = 0; i < x.rows; ++i) {
    for (Index k = 0; k < samples; ++k) marks[i] += x(i, k * (x.cols / samples)) * std::sqrt(k + 1.5);
    sum += marks[i], size += std::abs(marks[i]);
  }
  if (!(size < infinity) || (!data_.intercept && std::abs(sum) < 1e-6 * size)) return true;
  std::sort(marks.begin(), marks.end());
  return std::adjacent_find(marks.begin(), marks.end()) != marks.end();
}

Matrix RowSpace::factor_of_first(Index order, double least_l2) const {
  Dataset turned = turned_;
  turned.x = turned.x.column_range(0, order);
  const Census census(turned);
  Packer packer(turned, census);
  if (data_.intercept) packer.row_shift = first_row_.data;
  Matrix lower = gram_of(packer, 0).lower;
  Vector floors;
  double trace = 0, largest = 0;
  for (Index i = 0; i < order; ++i) {
    if (!(lower(i, i) > 1 / square(safe_size) && lower(i, i) < square(safe_size))) return {};
    floors.push_back(least_pivot * lower(i, i)), trace += lower(i, i),
        largest = std::max(largest, lower(i, i));
  }
  if (cholesky(lower, floors.data()) > 0) return {};
  if (trace > max_condition * least_l2 &&
      !(square(estimate_extremes(lower, Vector(order, std::sqrt(largest)).data()).condition()) <
        max_condition))
    return {};
  return lower;
}

bool RowSpace::factor(double least_l2) {
  constexpr Index trial_rows = 24;
  const Index order = turned_.x.cols;
  require_squares(order, 3);
  // All rows are no better conditioned than a few, which show at little cost if X is nearly of low rank.
  if (order > 6 * trial_rows && factor_of_first(trial_rows, least_l2 * trial_rows / order).data == nullptr)
    return false;
  const Matrix lower = factor_of_first(order, least_l2);
  if (lower.data == nullptr) return false;
  root_ = Matrix(data_.x.rows, data_.x.rows + 1);
  for_each_column(root_, [&](Index j) {
    std::fill_n(root_.column(j), root_.rows, 0.0);
    if (j < order) std::copy_n(&lower(j, j), order - j, &triangle()(j, j));
  });
  return true;
}

Dataset RowSpace::reduced() const {
  Dataset data = data_;
  data.x = Table::of(root_);
  return data;
}

void RowSpace::expand(const Array<Point*>& fits, const Array<double*>& places, Index stride) const {
  constexpr Index step = 256, group = 96;
  const Index order = turned_.x.cols, count = length(fits);
  if (count == 0) return;
  // The coefficients are a combination of X's rows.
  const Matrix duals = Matrix::zeros(count, root_.cols),
               shifted = Matrix::zeros(count, ceil_div(features(), step));
  for (Index c = 0; c < count; ++c) {
    const Sparse& coef = fits[c]->coef;
    for (Index i = 0; i < length(coef.support); ++i) duals(c, coef.support[i]) = coef.values[i];
  }
  solve_lower_transposed_rows(triangle(), duals.column_range(0, order));
  const Census census(turned_);
  Packer packer(turned_, census);
  if (data_.intercept) packer.row_shift = first_row_.data;
  parallel_ranges(features(), step, (16.0 + 2 * count) * order * features(), [&](Index first, Index size) {
    const Stripe stripe = packer.stripe(first, size);
    const Matrix storage(stripe.height, std::min(order, group)), found = Matrix::zeros(stripe.height, count);
    for (Index i = 0; i < order; i += group) {
      const View tile = packer.pack(stripe, i, storage.column_range(0, std::min(group, order - i)));
      add_product(found, 1, tile, transposed(duals).from(i, 0));
    }
    for (Index c = 0; c < count; ++c) {
      shifted(c, first / step) = dot(found.column(c), first_row_.data + first, size);
      for (Index j = 0; j < size; ++j) places[c][(first + j) * stride] = found(j, c);
    }
  });
  for (Index c = 0; c < count && data_.intercept; ++c) {
    for (Index part = 0; part < shifted.cols; ++part) fits[c]->intercept -= shifted(c, part);
  }
}

}  // namespace fastls
