#include "fastls/reduce/census.hpp"

#include <cmath>

#include "fastls/core/lanes.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/status.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

/// marks[i] becomes NaN if row i has a value that is not finite.
void mark_non_finite(const Table& table, Rows rows, View block, double* marks) {
  for (Index first = 0; first < table.cols; first += block.cols) {
    const Index count = std::min(block.cols, table.cols - first);
    load_block(table.column_range(first, count), rows, block);
    for (Index i = 0; i < rows.count; i += Lanes::width) {
      Lanes mark = Lanes::load(marks + i);
      for (Index j = 0; j < count; ++j) mark += Lanes::load(&block(i, j)) * Lanes::zero();
      mark.store(marks + i);
    }
  }
}

void check_row(const Table& table, const char* argument, Index row, bool nan_allowed) {
  for (Index j = 0; j < table.cols; ++j) {
    const double value = table(row, j);
    if (std::isinf(value) || (std::isnan(value) && !nan_allowed)) throw BadValue{argument, row, j, value};
  }
}

struct WeightTally {
  double count = 0, mean = 0, largest = 0, smallest = infinity;
};

/// `dropped`, if not null, is read and added to.
WeightTally tally_weights(const Dataset& data, Index first, Index count, std::uint8_t* dropped) {
  Matrix buffer(count, 1);
  double* weights = buffer.data;
  load_column(data.weights, data.rows.range(first, count), weights);
  std::fill(weights + count, weights + round_up(count, Lanes::width), 0.0);
  Lanes faults = Lanes::zero();
  for (Index i = 0; i < count; i += Lanes::width) {
    const Lanes weight = Lanes::load(weights + i);
    faults += magnitude(weight) - weight;
  }
  if (faults.sum() != 0 || dropped != nullptr) {
    for (Index i = 0; i < count; ++i) {
      if (std::isnan(weights[i]) && dropped != nullptr) {
        dropped[first + i] = true;
      } else if (!(weights[i] >= 0 && weights[i] < infinity)) {
        throw BadValue{"weights", data.rows[first + i], 0, weights[i]};
      }
      if (dropped != nullptr && dropped[first + i]) weights[i] = 0;
    }
  }
  // A mean, since the sum may overflow.
  const Lanes share = Lanes::all(1.0 / double(data.rows.count));
  Lanes present = Lanes::zero(), mean = present, largest = present, smallest = Lanes::all(infinity);
  for (Index i = 0; i < count; i += Lanes::width) {
    const Lanes weight = Lanes::load(weights + i), positive = Lanes::zero() < weight;
    present += positive & Lanes::all(1);
    mean = multiply_add(weight, share, mean);
    largest = larger(largest, weight);
    smallest = smaller(smallest, Lanes::select(positive, weight, smallest));
  }
  return {present.sum(), mean.sum(), largest.largest(), smallest.smallest()};
}

}  // namespace

Array<std::uint8_t> find_missing(const Dataset& data) {
  constexpr Index block_rows = 128, block_columns = 32, rows_per_task = 8 * block_rows;
  const Index n = data.rows.count;
  Array<std::uint8_t> missing(n);
  parallel_ranges(n, rows_per_task, 16.0 * n * (data.x.cols + data.y.cols), [&](Index start, Index size) {
    const Matrix block(block_rows, block_columns);
    for (Index first = start; first < start + size; first += block_rows) {
      const Rows rows = data.rows.range(first, std::min(block_rows, start + size - first));
      double marks[block_rows] = {};
      mark_non_finite(data.x, rows, block, marks);
      mark_non_finite(data.y, rows, block, marks);
      for (Index i = 0; i < rows.count; ++i) {
        if (marks[i] == 0) continue;
        check_row(data.x, "X", rows[i], data.drop_missing);
        check_row(data.y, "y", rows[i], data.drop_missing);
        missing[first + i] = true;
      }
    }
  });
  if (std::find(missing.begin(), missing.end(), 1) == missing.end()) missing.clear();
  return missing;
}

Census::Census(const Dataset& data) {
  const Index n = data.rows.count;
  if (data.drop_missing) dropped = find_missing(data);
  if (data.weighted()) {
    constexpr Index step = 4096;
    if (data.drop_missing) dropped.resize(n);
    Array<WeightTally> parts(ceil_div(n, step));
    parallel_ranges(n, step, 32.0 * n, [&](Index first, Index count) {
      parts[first / step] = tally_weights(data, first, count, data.drop_missing ? dropped.data() : nullptr);
    });
    WeightTally all;
    for (const WeightTally& part : parts) {
      all = {all.count + part.count, all.mean + part.mean, std::max(all.largest, part.largest),
             std::min(all.smallest, part.smallest)};
    }
    present = static_cast<Index>(all.count);
    if (present == 0) return;
    weight_scale = std::ldexp(1.0, -2 * std::max(std::ilogb(all.largest) / 2, -500));
    total_weight = all.mean * weight_scale * double(n);
    weight_spread = all.largest / all.smallest;
  } else {
    present = n - std::count(dropped.begin(), dropped.end(), 1);
    total_weight = double(present);
    if (present == 0) return;
  }

  // Just under the mean, which rounding may have put above every weight.
  const double threshold = 0.5 * total_weight / double(n);
  const auto is_typical = [&](Index row) { return weight(data, row) > threshold; };
  auto& [first, middle, last] = typical_rows;
  for (first = 0; first < n - 1 && !is_typical(first);) ++first;
  for (last = n - 1; last > first && !is_typical(last);) --last;
  for (middle = (first + last) / 2; middle < last && !is_typical(middle);) ++middle;
}

}  // namespace fastls
