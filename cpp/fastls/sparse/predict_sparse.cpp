#include "fastls/sparse/predict_sparse.hpp"

#include <atomic>

#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

bool are_in_range(const Compressed& x, Index first, Index end) {
  std::uint32_t outside = 0;
  for (Index k = x.starts[first], last = x.starts[end]; k < last; ++k)
    outside |= std::uint32_t(x.positions[k]) >= std::uint32_t(x.width);
  return outside == 0;
}

/// The positions may be in any order, and unchecked. Returns whether they were in range and all is finite.
bool multiply_rows(const Compressed& x, View coef, const double* intercept, double* out) {
  // Few enough for the check to leave their positions in cache.
  constexpr Index block = 128;
  const Index targets = coef.cols;
  const Matrix by_feature = targets > 1 ? Matrix::transpose_of(coef) : Matrix();
  const auto multiply_row = [&](Index i) FASTLS_INLINE_LAMBDA {
    const SparseColumn row = x.line(i);
    if (targets == 1) {
      constexpr Index ahead = 512;
      prefetch(reinterpret_cast<const char*>(row.rows + 4 * ahead));
      prefetch(reinterpret_cast<const char*>(row.values + ahead));
      prefetch(reinterpret_cast<const char*>(row.values + ahead + line_doubles));
      out[i] = line_product(row, coef.data, intercept[0]);
      return;
    }
    double* sums = std::copy_n(intercept, targets, out + i * targets) - targets;
    for (Index k = 0; k < row.count && targets > 0; ++k)
      add_multiple(sums, row.values[k], by_feature.column(row.rows[k]), targets);
  };
  std::atomic<bool> clean{true};
  LineRuns(x).for_each([&](Index, Index first, Index end) {
    for (; first < end; first += block) {
      const Index last = std::min(first + block, end);
      if (!are_in_range(x, first, last)) return void(clean = false);
      for (Index i = first; i < last; ++i) multiply_row(i);
      if (!(squared_norm(out + first * targets, (last - first) * targets) < infinity)) clean = false;
    }
  });
  return clean;
}

bool multiply_columns(const Compressed& x, const double* coef, double intercept, double* out) {
  std::fill_n(out, x.width, intercept);
  for (Index j = 0; j < x.lines; ++j) {
    if (!are_in_range(x, j, j + 1)) return false;
    add_line(out, coef[j], x.line(j));
  }
  return squared_norm(out, x.width) < infinity;
}

bool multiply_entries(const SparseArrays& x, const double* coef, double intercept, double* out) {
  std::fill_n(out, x.rows, intercept);
  for (Index k = 0; k < x.stored; ++k) {
    const Index i = x.outer[k], j = x.positions[k];
    if (i < 0 || i >= x.rows || j < 0 || j >= x.cols) return false;
    out[i] += x.values[k] * coef[j];
  }
  return squared_norm(out, x.rows) < infinity;
}

}  // namespace

void predict(const SparseArrays& x, View coef, const double* intercept, bool nan_allowed, double* out) {
  // A product needs no order, and duplicates add up by themselves unless they are booleans.
  using Layout = SparseArrays::Layout;
  bool clean;
  if (x.logical || (x.layout != Layout::by_rows && coef.cols != 1)) {
    clean = multiply_rows(SparseMatrix(x).by_rows(), coef, intercept, out);
  } else if (x.layout == Layout::by_rows) {
    clean = multiply_rows(unchecked_lines(x), coef, intercept, out);
  } else if (x.layout == Layout::by_columns) {
    clean = multiply_columns(unchecked_lines(x), coef.data, intercept[0], out);
  } else {
    clean = multiply_entries(x, coef.data, intercept[0], out);
  }
  if (!clean) SparseMatrix(x).check_finite(nan_allowed);
}

}  // namespace fastls
