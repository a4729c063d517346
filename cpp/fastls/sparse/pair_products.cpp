#include "fastls/sparse/pair_products.hpp"

#include <numeric>

#include "fastls/core/interrupt.hpp"

namespace fastls {
namespace {

/// Cuts the features into ranges whose columns of the Gram take about the same work.
Indices balanced_bands(const Compressed& x, Index bands) {
  constexpr Index samples = 1024;
  Vector work(x.width);
  for (Index i = 0; i < x.lines && bands > 1; i += ceil_div(x.lines, samples)) {
    const SparseColumn row = x.line(i);
    for (Index k = 0; k < row.count; ++k) work[row.rows[k]] += double(row.count - k + 2);
  }
  std::partial_sum(work.begin(), work.end(), work.begin());
  Indices bounds(bands + 1, x.width);
  for (Index band = 0; band < bands; ++band)
    bounds[band] =
        std::lower_bound(work.begin(), work.end(), work.back() * double(band) / double(bands)) - work.begin();
  return bounds;
}

/// Adds some rows' products to the Gram's columns for the features from `low` up to `high`.
void add_rows(const Compressed& x, const Vector& weights, View targets_by_column, Index first, Index end,
              Index low, Index high, View lower) {
  const Index p = x.width, targets = targets_by_column.cols;
  Vector y(targets);
  for (Index i = first; i < end; ++i) {
    const SparseColumn row = x.line(i);
    if (i % 256 == 0 || row.count > 256) check_interrupt();
    for (Index t = 0; t < targets; ++t) y[t] = targets_by_column(i, t);
    const double weight = weights.empty() ? 1 : weights[i];
    Index k = 0;
    while (k < row.count && row.rows[k] < low) ++k;
    for (; k < row.count && row.rows[k] < high; ++k) {
      const double factor = weight * row.values[k];
      double* column = lower.column(row.rows[k]);
      add_line(column, factor, {row.rows + k, row.values + k, row.count - k});
      for (Index t = 0; t < targets; ++t) column[p + t] += factor * y[t];
    }
  }
}

}  // namespace

void add_pair_products(const Compressed& x, const Vector& weights, View y, View products) {
  const Index p = x.width;
  if (p == 0) return;
  // An entry's sum does not depend on the bands, so those may follow the number of threads.
  const LineRuns runs(x, 4 * products.rows * p);
  const Index bands = ceil_div(thread_count(), runs.count());
  const Indices bounds = balanced_bands(x, bands);
  Array<Matrix> parts(runs.count() - 1);
  for (Matrix& part : parts) part = Matrix::zeros(products.rows, p);
  parallel_for(runs.count() * bands, 128.0 * x.entries(), [&](Index task) {
    const Index run = task / bands, band = task % bands;
    add_rows(x, weights, y, runs.start(run), runs.start(run + 1), bounds[band], bounds[band + 1],
             run == 0 ? products : parts[run - 1]);
  });
  for (const Matrix& part : parts) {
    for (Index j = 0; j < p; ++j) {
      for (Index i = j; i < part.rows; ++i) products(i, j) += part(i, j);
    }
  }
}

}  // namespace fastls
