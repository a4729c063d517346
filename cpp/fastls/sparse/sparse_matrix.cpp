#include "fastls/sparse/sparse_matrix.hpp"

#include <atomic>
#include <cmath>
#include <stdexcept>
#include <string>

#include "fastls/core/status.hpp"

namespace fastls {
namespace {

[[noreturn]] void reject(const std::string& fault) {
  throw std::invalid_argument("X is a malformed sparse matrix: " + fault +
                              ". Build it again from its entries.");
}

[[noreturn]] void reject_index(const std::string& axis, Index entry, Index limit) {
  reject("stored entry " + std::to_string(entry) + " lies outside its " + std::to_string(limit) + " " + axis);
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

Compressed unchecked_lines(const SparseArrays& arrays) {
  const bool across = arrays.layout == SparseArrays::Layout::by_rows;
  const Compressed matrix{across ? arrays.rows : arrays.cols, across ? arrays.cols : arrays.rows,
                          const_cast<Index*>(arrays.outer), const_cast<Position*>(arrays.positions),
                          const_cast<double*>(arrays.values)};
  const Index* starts = arrays.outer;
  if (starts[0] != 0) reject("indptr does not start at 0");
  Index falls = 0;
  for (Index i = 0; i < matrix.lines; ++i) falls += starts[i + 1] < starts[i];
  if (falls > 0)
    reject("indptr falls at position " +
           std::to_string(std::is_sorted_until(starts, starts + matrix.lines + 1) - starts));
  if (matrix.entries() > arrays.stored)
    reject("indptr ends past its " + std::to_string(arrays.stored) + " stored entries");
  return matrix;
}

SparseMatrix::SparseMatrix(const SparseArrays& arrays)
    : rows(arrays.rows),
      cols(arrays.cols),
      dtype(arrays.dtype),
      across_(arrays.layout != SparseArrays::Layout::by_columns),
      given_(arrays.layout == SparseArrays::Layout::coordinates ? group_by_rows(arrays)
                                                                : unchecked_lines(arrays)) {
  if (!check_positions(given_, across_ ? "columns" : "rows")) given_ = put_in_order(given_, arrays.logical);
}

const Compressed& SparseMatrix::transposed() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!transposed_) transposed_ = given_.transposed();
  return *transposed_;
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

}  // namespace fastls
