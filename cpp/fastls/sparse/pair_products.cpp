#include "fastls/sparse/pair_products.hpp"

#include <numeric>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/sparse/banded_entries.hpp"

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

// Rows up to this long have code of their own: each turn of a loop over their entries would be a surprise.
constexpr int max_unrolled = 16;

template <int Length>
void add_short_row(const Position* positions, const double* given, double weight, const View& y, Index row,
                   const View& out) {
  const View lower = out;
  Index places[Length + 1];
  double values[Length + 1];
  FASTLS_UNROLL for (int k = 0; k < Length; ++k) places[k] = positions[k], values[k] = given[k];
  FASTLS_UNROLL for (int k = 0; k < Length; ++k) {
    double* const column = lower.column(places[k]);
    const double factor = weight * values[k];
    FASTLS_UNROLL for (int e = k; e < Length; ++e) column[places[e]] += factor * values[e];
  }
  for (Index t = 0; t < y.cols; ++t) {
    const double target = y(row, t);
    FASTLS_UNROLL for (int k = 0; k < Length; ++k) lower(lower.rows - y.cols + t, places[k]) +=
        weight * values[k] * target;
  }
}

template <int... Lengths>
constexpr auto short_row_adders(std::integer_sequence<int, Lengths...>) {
  return std::array{add_short_row<Lengths>...};
}

/// Adds some rows' products to the Gram's columns for the features from `low` up to `high`.
void add_rows(const Compressed& x, const Vector& weights, View targets_by_column, Index first, Index end,
              Index low, Index high, View lower) {
  const Index p = x.width, targets = targets_by_column.cols;
  Vector y(targets);
  for (Index i = first; i < end; ++i) {
    const SparseColumn row = x.line(i);
    if (i % 256 == 0 || row.count > 256) check_interrupt();
    const double weight = weights.empty() ? 1 : weights[i];
    fetch_after(row);
    if (row.count <= max_unrolled && high - low == p) {
      static constexpr auto by_length = short_row_adders(std::make_integer_sequence<int, max_unrolled + 1>{});
      by_length[row.count](row.rows, row.values, weight, targets_by_column, i, lower);
      continue;
    }
    for (Index t = 0; t < targets; ++t) y[t] = targets_by_column(i, t);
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

/// The same for a band of short rows, most of which have no entry in it.
void add_band(const Compressed& x, const Vector& weights, View y, const BandedEntries& banded, Index first,
              Index end, Index band, View lower) {
  banded.for_each(first, end, band, [&](const BandedEntries::Entry& entry) {
    const SparseColumn row = x.line(entry.line());
    if (entry.line() % 256 == 0) check_interrupt();
    Index k = 0;
    for (Index other = 0; other < row.count; ++other) k += row.rows[other] < entry.position();
    const double factor = (weights.empty() ? 1 : weights[entry.line()]) * entry.value;
    double* column = lower.column(entry.position());
    add_line(column, factor, {row.rows + k, row.values + k, row.count - k});
    for (Index t = 0; t < y.cols; ++t) column[x.width + t] += factor * y(entry.line(), t);
  });
}

}  // namespace

void add_pair_products(const Compressed& x, const Vector& weights, View y, View products) {
  const Index p = x.width;
  if (p == 0) return;
  // An entry's sum does not depend on the bands, so those may follow the number of threads.
  const LineRuns segments(x);
  const Index runs = LineRuns(x, 4 * products.rows * p).count(), each = segments.count() / runs,
              bands = std::min(ceil_div(thread_count(), runs), BandedEntries::max_bands);
  const Indices bounds = balanced_bands(x, bands);
  std::optional<BandedEntries> banded;
  if (BandedEntries::bands_for(x, segments, runs) > 1 && x.entries() < bands * x.lines)
    banded = BandedEntries::of(x, segments, bounds);
  Array<Matrix> parts(runs - 1);
  for (Matrix& part : parts) part = Matrix(products.rows, p);
  parallel_for(runs * bands, 128.0 * x.entries(), [&](Index task) {
    const Index run = task / bands, band = task % bands, low = bounds[band], high = bounds[band + 1];
    const View lower = run == 0 ? products : parts[run - 1];
    if (run > 0) lower.column_range(low, high - low).fill(0);
    if (banded) return add_band(x, weights, y, *banded, run * each, (run + 1) * each, band, lower);
    add_rows(x, weights, y, segments.start(run * each), segments.start((run + 1) * each), low, high, lower);
  });
  parallel_ranges(p, 8, 8.0 * length(parts) * p * products.rows, [&](Index first, Index count) {
    for (const Matrix& part : parts) {
      for (Index j = first; j < first + count; ++j)
        add_multiple(&products(j, j), 1, &part(j, j), part.rows - j);
    }
  });
}

}  // namespace fastls
