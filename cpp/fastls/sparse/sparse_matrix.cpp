#include "fastls/sparse/sparse_matrix.hpp"

#include <atomic>
#include <cmath>
#include <stdexcept>
#include <string>

#include "fastls/core/status.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

[[noreturn]] void reject(const std::string& fault) {
  throw std::invalid_argument("X is a malformed sparse matrix: " + fault +
                              ". Build it again from its entries.");
}

[[noreturn]] void reject_index(const std::string& axis, Index entry, Index limit) {
  reject("stored entry " + std::to_string(entry) + " lies outside its " + std::to_string(limit) + " " + axis);
}

void check_starts(const Compressed& matrix, Index stored) {
  if (matrix.starts[0] != 0) reject("indptr does not start at 0");
  const Index* end = matrix.starts + matrix.lines + 1;
  if (const Index* fall = std::is_sorted_until<const Index*>(matrix.starts, end); fall != end)
    reject("indptr falls at position " + std::to_string(fall - matrix.starts));
  if (matrix.entries() > stored) reject("indptr ends past its " + std::to_string(stored) + " stored entries");
}

/// Returns whether the positions rise within every line.
bool check_positions(const Compressed& matrix, const char* axis) {
  std::atomic<bool> rising{true};
  LineRuns(matrix).for_each([&](Index, Index first, Index end) {
    const Position* positions = matrix.positions;
    const Index begin = matrix.starts[first], last = matrix.starts[end];
    if (begin == last) return;
    // One loop over all the lines is vectorised. The falls from one line to the next are taken off after.
    auto largest = std::uint32_t(positions[begin]);
    Index falls = 0;
    for (Index k = begin + 1; k < last; ++k) {
      largest = std::max(largest, std::uint32_t(positions[k]));
      falls += positions[k] <= positions[k - 1];
    }
    for (Index k = begin; largest >= matrix.width; ++k) {
      if (positions[k] < 0 || positions[k] >= matrix.width) reject_index(axis, k, matrix.width);
    }
    for (Index i = first + 1; i < end; ++i) {
      const Index k = matrix.starts[i];
      if (k > begin && k < matrix.starts[i + 1]) falls -= positions[k] <= positions[k - 1];
    }
    if (falls > 0) rising = false;
  });
  return rising;
}

Compressed group_by_rows(const SparseArrays& arrays) {
  Indices lengths(arrays.rows);
  for (Index k = 0; k < arrays.stored; ++k) {
    if (arrays.outer[k] < 0 || arrays.outer[k] >= arrays.rows) reject_index("rows", k, arrays.rows);
    if (arrays.positions[k] < 0 || arrays.positions[k] >= arrays.cols)
      reject_index("columns", k, arrays.cols);
    ++lengths[arrays.outer[k]];
  }
  const Compressed matrix = Compressed::with_lengths(lengths, arrays.cols);
  for (Index k = 0; k < arrays.stored; ++k) {
    const Index row = arrays.outer[k], place = matrix.starts[row + 1] - lengths[row]--;
    matrix.positions[place] = arrays.positions[k], matrix.values[place] = arrays.values[k];
  }
  return matrix;
}

/// keys[r] becomes the position of the r-th entry in order, times 2^32, plus its place in the line.
void sort_line(SparseColumn line, Array<std::uint64_t>& keys) {
  keys.resize(line.count);
  const auto key = [&](Index k) { return std::uint64_t(line.rows[k]) << 32 | std::uint64_t(k); };
  // Counting the smaller keys has no branches to mispredict.
  constexpr Index max_counted = 64;
  if (line.count > max_counted) {
    for (Index k = 0; k < line.count; ++k) keys[k] = key(k);
    return std::sort(keys.begin(), keys.end());
  }
  std::uint64_t unsorted[max_counted];
  for (Index k = 0; k < line.count; ++k) unsorted[k] = key(k);
  for (Index k = 0; k < line.count; ++k) {
    Index rank = 0;
    for (Index other = 0; other < line.count; ++other) rank += unsorted[other] < unsorted[k];
    keys[rank] = unsorted[k];
  }
}

/// A copy with each line sorted, and its duplicates added up.
Compressed put_in_order(const Compressed& matrix, bool logical) {
  Indices lengths(matrix.lines);
  for (Index i = 0; i < matrix.lines; ++i) lengths[i] = matrix.line(i).count;
  const Compressed result = Compressed::with_lengths(lengths, matrix.width);
  LineRuns(matrix).for_each([&](Index, Index first, Index end) {
    Array<std::uint64_t> keys;
    for (Index i = first; i < end; ++i) {
      const SparseColumn line = matrix.line(i);
      sort_line(line, keys);
      Position* positions = result.positions + result.starts[i];
      double* values = result.values + result.starts[i];
      Index count = 0;
      for (const std::uint64_t key : keys) {
        const auto position = Position(key >> 32);
        const double value = line.values[std::uint32_t(key)];
        if (count > 0 && positions[count - 1] == position) {
          values[count - 1] = logical ? std::max(values[count - 1], value) : values[count - 1] + value;
        } else {
          positions[count] = position, values[count++] = value;
        }
      }
      lengths[i] = count;
    }
  });
  for (Index i = 0; i < matrix.lines; ++i) {
    const Index from = matrix.starts[i], to = result.starts[i];
    result.starts[i + 1] = to + lengths[i];
    if (to == from) continue;
    std::copy_n(result.positions + from, lengths[i], result.positions + to);
    std::copy_n(result.values + from, lengths[i], result.values + to);
  }
  return result;
}

}  // namespace

SparseMatrix::SparseMatrix(const SparseArrays& arrays)
    : rows(arrays.rows),
      cols(arrays.cols),
      dtype(arrays.dtype),
      came_by_columns(arrays.layout == SparseArrays::Layout::by_columns) {
  const bool across = !came_by_columns;
  Compressed matrix{across ? rows : cols, across ? cols : rows, const_cast<Index*>(arrays.outer),
                    const_cast<Position*>(arrays.positions), const_cast<double*>(arrays.values)};
  if (arrays.layout == SparseArrays::Layout::coordinates) {
    matrix = group_by_rows(arrays);
  } else {
    check_starts(matrix, arrays.stored);
  }
  if (!check_positions(matrix, across ? "columns" : "rows")) matrix = put_in_order(matrix, arrays.logical);
  (across ? by_rows_ : by_columns_) = std::move(matrix);
}

const Compressed& SparseMatrix::by_rows() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!by_rows_) by_rows_ = by_columns_->transposed();
  return *by_rows_;
}

const Compressed& SparseMatrix::by_columns() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!by_columns_) by_columns_ = by_rows_->transposed();
  return *by_columns_;
}

void SparseMatrix::check_finite(bool nan_allowed) const {
  const Compressed& matrix = by_rows();
  for (Index i = 0; i < rows; ++i) {
    const SparseColumn row = matrix.line(i);
    for (Index k = 0; k < row.count; ++k) {
      const double value = row.values[k];
      if (std::isinf(value) || (std::isnan(value) && !nan_allowed))
        throw BadValue{"X", i, row.rows[k], value};
    }
  }
}

void predict(const SparseMatrix& x, View coef, const double* intercept, bool nan_allowed, double* out) {
  const Index targets = coef.cols;
  if (x.came_by_columns && targets == 1) {
    const Compressed& columns = x.by_columns();
    std::fill_n(out, x.rows, intercept[0]);
    for (Index j = 0; j < x.cols; ++j) add_line(out, coef.data[j], columns.line(j));
    if (!(squared_norm(out, x.rows) < infinity)) x.check_finite(nan_allowed);
    return;
  }
  const Compressed& matrix = x.by_rows();
  const Matrix by_feature = targets > 1 ? Matrix::transpose_of(coef) : Matrix();
  std::atomic<bool> suspicious{false};
  LineRuns(matrix).for_each([&](Index, Index first, Index end) {
    for (Index i = first; i < end; ++i) {
      const SparseColumn row = matrix.line(i);
      if (targets == 1) {
        out[i] = line_product(row, coef.data, intercept[0]);
        continue;
      }
      double* sums = std::copy_n(intercept, targets, out + i * targets) - targets;
      for (Index k = 0; k < row.count && targets > 0; ++k)
        add_multiple(sums, row.values[k], by_feature.column(row.rows[k]), targets);
    }
    if (!(squared_norm(out + first * targets, (end - first) * targets) < infinity)) suspicious = true;
  });
  if (suspicious) x.check_finite(nan_allowed);
}

}  // namespace fastls
