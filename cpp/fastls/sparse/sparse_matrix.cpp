#include "fastls/sparse/sparse_matrix.hpp"

#include <atomic>
#include <cmath>
#include <stdexcept>
#include <string>

#include "fastls/core/status.hpp"
#include "fastls/sparse/bundle.hpp"

namespace fastls {
namespace {

constexpr Index task_entries = 64 * 1024;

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

/// The first values of an array, in place or in a copy that `keeper` holds beside what it held.
template <class T>
T* as_plain(const Column& array, Index count, std::shared_ptr<void>& keeper) {
  if (const T* values = in_place<T>(array)) return const_cast<T*>(values);
  T* copy = Allocator<T>().allocate(count);
  keeper.reset(copy, [count, earlier = keeper](T* block) { Allocator<T>().deallocate(block, count); });
  parallel_ranges(count, task_entries, 16.0 * count,
                  [&](Index first, Index size) { convert(array, first, size, copy + first); });
  return copy;
}

template <class T>
bool never_falls(const T* values, Index count) {
  std::atomic<bool> rising{true};
  parallel_ranges(count - 1, task_entries, 8.0 * count, [&](Index first, Index size) {
    T falls = 0;
    for (Index k = first; k < first + size; ++k) falls |= values[k + 1] < values[k];
    if (falls != 0) rising = false;
  });
  return rising;
}

void check_starts(const Compressed& matrix, Index stored) {
  const Index *starts = matrix.starts, *end = starts + matrix.lines + 1;
  if (starts[0] != 0) reject("indptr does not start at 0");
  if (!never_falls(starts, end - starts))
    reject("indptr falls at position " + std::to_string(std::is_sorted_until(starts, end) - starts));
  if (matrix.entries() > stored) reject("indptr ends past its " + std::to_string(stored) + " stored entries");
}

/// Where each line starts, given each entry's line in rising order.
Index* starts_of(const Position* lines, Index entries, Index count, std::shared_ptr<void>& keeper) {
  const auto storage = std::make_shared<std::pair<Indices, std::shared_ptr<void>>>(count + 1, keeper);
  Index* starts = storage->first.data();
  parallel_ranges(count, task_entries / 8, 16.0 * entries, [&](Index first, Index size) {
    const auto seek = [&](Index line) { return std::lower_bound(lines, lines + entries, line) - lines; };
    Index start = seek(first);
    for (Index k = start, end = seek(first + size); k < end; ++k) starts[lines[k] + 1] = k + 1;
    for (Index i = first + 1; i <= first + size; ++i) starts[i] = start = std::max(start, starts[i]);
  });
  keeper = storage;
  return starts;
}

/// Coordinates that are grouped by rows or by columns already are read in place. Returns whether `matrix`,
/// which comes with the entries and their columns, ends by rows.
bool group_coordinates(const SparseArrays& arrays, Compressed& matrix) {
  const Index entries = arrays.stored;
  Position *rows = as_plain<Position>(arrays.outer, entries, matrix.storage), *cols = matrix.positions;
  Indices chunks;
  for (Index k = 0; k < entries; k += task_entries / 8) chunks.push_back(k);
  chunks.push_back(entries);
  const Compressed chunked{length(chunks) - 1, arrays.rows, chunks.data(), rows, matrix.values};
  check_positions(chunked, "rows");
  if (never_falls(rows, entries)) {
    matrix.starts = starts_of(rows, entries, arrays.rows, matrix.storage);
  } else if (cols[0] >= 0 && cols[entries - 1] < arrays.cols && never_falls(cols, entries)) {
    matrix.starts = starts_of(cols, entries, arrays.cols, matrix.storage);
    matrix.positions = rows, std::swap(matrix.lines, matrix.width);
    return false;
  } else {
    check_positions({chunked.lines, arrays.cols, chunks.data(), cols}, "columns");
    matrix = chunked.regrouped(cols, arrays.cols);
  }
  return true;
}

/// Sorts by position, and keeps the order of equal ones.
void sort_line(SparseColumn line, Position* positions, double* values) {
  // Counting the smaller keys is vectorised, and has few branches to mispredict.
  constexpr Index width = Lanes::width, max_counted = 32 * width;
  if (line.count > max_counted) {
    Array<std::uint64_t> keys(line.count);
    for (Index k = 0; k < line.count; ++k) keys[k] = std::uint64_t(line.rows[k]) << 32 | std::uint64_t(k);
    std::sort(keys.begin(), keys.end());
    for (Index k = 0; k < line.count; ++k)
      positions[k] = Position(keys[k] >> 32), values[k] = line.values[std::uint32_t(keys[k])];
    return;
  }

  double keys[max_counted], ranks[max_counted];
  for (Index k = 0; k < round_up(line.count, 2 * width); k += width) {
    const Lanes rows = Lanes::convert<Position>(reinterpret_cast<const char*>(line.rows + k),
                                                std::clamp<Index>(line.count - k, 0, width));
    multiply_add(rows, Lanes::all(max_counted), Lanes::indices() + Lanes::all(double(k))).store(keys + k);
  }
  for (Index k = 0; k < line.count; k += 2 * width) {
    const Lanes left = Lanes::load(keys + k), right = Lanes::load(keys + k + width), one = Lanes::all(1);
    Lanes below_left = Lanes::zero(), below_right = Lanes::zero();
    for (Index other = 0; other < line.count; ++other) {
      const Lanes key = Lanes::all(keys[other]);
      below_left += (key < left) & one, below_right += (key < right) & one;
    }
    below_left.store(ranks + k), below_right.store(ranks + k + width);
  }
  for (Index k = 0; k < line.count; ++k)
    positions[Index(ranks[k])] = line.rows[k], values[Index(ranks[k])] = line.values[k];
}

/// Adds up the duplicates of a sorted line, and returns its new length.
Index merge_duplicates(Position* positions, double* values, Index count, bool logical) {
  Index kept = 0;
  for (Index k = 0; k < count; ++k) {
    if (kept > 0 && positions[kept - 1] == positions[k]) {
      values[kept - 1] = logical ? std::max(values[kept - 1], values[k]) : values[kept - 1] + values[k];
    } else {
      positions[kept] = positions[k], values[kept++] = values[k];
    }
  }
  return kept;
}

/// A copy with each line sorted, and its duplicates added up.
Compressed put_in_order(const Compressed& matrix, bool logical) {
  const Compressed result = Compressed::with_room(matrix.lines, matrix.width, matrix.entries());
  const LineRuns runs(matrix);
  Indices ends(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    Index place = matrix.starts[first];
    for (Index i = first; i < end; ++i) {
      const SparseColumn line = matrix.line(i);
      fetch_after(line);
      sort_line(line, result.positions + place, result.values + place);
      result.starts[i] = place;
      place += merge_duplicates(result.positions + place, result.values + place, line.count, logical);
    }
    ends[run] = place;
  });
  Index place = 0;
  for (Index run = 0; run < runs.count(); ++run) {
    const Index from = matrix.starts[runs.start(run)], gap = from - place;
    if (gap > 0) {
      std::copy(result.positions + from, result.positions + ends[run], result.positions + place);
      std::copy(result.values + from, result.values + ends[run], result.values + place);
      for (Index i = runs.start(run); i < runs.start(run + 1); ++i) result.starts[i] -= gap;
    }
    place = ends[run] - gap;
  }
  result.starts[matrix.lines] = place;
  return result;
}

}  // namespace

SparseMatrix::SparseMatrix(const SparseArrays& arrays)
    : rows(arrays.rows),
      cols(arrays.cols),
      dtype(arrays.values.dtype == Dtype::float32 ? Dtype::float32 : Dtype::float64),
      across_(arrays.layout == SparseArrays::Layout::by_rows),
      given_{arrays.lines(), arrays.width()} {
  given_.positions = as_plain<Position>(arrays.positions, arrays.stored, given_.storage);
  given_.values = as_plain<double>(arrays.values, arrays.stored, given_.storage);
  if (arrays.layout == SparseArrays::Layout::coordinates) {
    across_ = group_coordinates(arrays, given_);
  } else {
    given_.starts = as_plain<Index>(arrays.outer, given_.lines + 1, given_.storage);
    check_starts(given_, arrays.stored);
  }
  if (!check_positions(given_, across_ ? "columns" : "rows")) given_ = put_in_order(given_, arrays.logical);
}

SparseArrays SparseMatrix::arrays() const {
  const auto column = [](const auto* values, Dtype type) {
    return Column{reinterpret_cast<const char*>(values), sizeof(*values), type};
  };
  return {across_ ? SparseArrays::Layout::by_rows : SparseArrays::Layout::by_columns,
          rows,
          cols,
          entries(),
          column(given_.starts, Dtype::int64),
          column(given_.positions, Dtype::int32),
          column(given_.values, Dtype::float64),
          false};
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
