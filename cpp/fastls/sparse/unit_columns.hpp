/// Sparse columns in a design's units. Each is `unit * entries - offset * ones`, so that centring fills
/// nothing, and the entries can be X's own.
#pragma once

#include <atomic>
#include <numeric>

#include "fastls/core/vectors.hpp"
#include "fastls/iterative/design.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/sparse/selection.hpp"
#include "fastls/sparse/working_problem.hpp"

namespace fastls {

/// Sets all that a design knows of single columns.
class UnitColumns : public Design {
 protected:
  static constexpr Index band_rows = 16384;  // What a task takes of a full column.

  /// X is copied only if rows are left out or weighted, or a column must be scaled or shifted.
  UnitColumns(const Compressed& x, const Dataset& data, const Census& census) {
    features = x.lines, targets = data.y.cols, rows = nobs = census.present;
    intercept = data.intercept, weight_scale = census.weight_scale, total_weight = census.total_weight;
    const Selection selection(data, census);
    const Index table_rows = data.y.rows, count = features + targets;
    const Matrix y(table_rows, targets);
    const std::unique_ptr<Position[]> every_row(new Position[table_rows]);
    parallel_ranges(table_rows, band_rows, 16.0 * table_rows * targets, [&](Index first, Index height) {
      load_block(data.y, {first, height}, y.row_range(first, height));
      std::iota(&every_row[first], &every_row[first] + height, Position(first));
    });
    const auto for_each_column = [&](const auto& body) {
      const LineRuns runs(x);
      parallel_for(targets + runs.count(), 32.0 * (x.entries() + targets * table_rows), [&](Index task) {
        if (task < targets)
          return body(features + task, SparseColumn{every_row.get(), y.column(task), table_rows});
        for (Index j = runs.start(task - targets); j < runs.start(task - targets + 1); ++j)
          body(j, x.line(j));
      });
    };

    Array<Spread> spreads(count);
    Indices lengths(count + 1, rows);
    std::atomic<bool> in_place{selection.place.empty() && selection.roots.empty()};
    units_.assign(count + 1, 1);
    norm.resize(count), mean.resize(count), deviation.resize(count), offsets_.resize(count + 1);
    const auto is_shifted = [&](const Spread& spread) {
      return intercept && std::abs(spread.mean) > max_offset * spread.deviation;
    };
    const auto scaled_norm = [&](const Spread& spread) {
      return std::sqrt(total_weight * (square(spread.deviation) + (intercept ? 0 : square(spread.mean))));
    };
    for_each_column([&](Index j, SparseColumn column) {
      const Spread& spread = spreads[j] = spread_of(column, selection);
      mean[j] = spread.mean / spread.scale, deviation[j] = spread.deviation / spread.scale;
      norm[j] = scaled_norm(spread) / spread.scale;
      lengths[j] = norm[j] == 0 ? 0 : is_shifted(spread) ? rows : spread.count;
      if (j < features && (spread.scale != 1 || (norm[j] > 0 && is_shifted(spread)))) in_place = false;
    });

    const auto with_lengths = [&](Index first, Index end) {
      return Compressed::with_lengths(Indices(lengths.begin() + first, lengths.begin() + end), rows);
    };
    columns_ = in_place ? x : with_lengths(0, features), full_columns_ = with_lengths(features, count + 1);
    ones_ = full_columns_.values + full_columns_.starts[targets];
    const double ones_unit = 1 / std::sqrt(total_weight);
    parallel_ranges(rows, band_rows, 16.0 * rows, [&](Index first, Index height) {
      for (Index row = first; row < first + height; ++row) ones_[row] = selection.root(row) * ones_unit;
      std::copy_n(&every_row[first], height, full_columns_.positions + full_columns_.starts[targets] + first);
    });
    for_each_column([&](Index j, SparseColumn column) {
      if (lengths[j] == 0) return void(units_[j] = 0);
      const Spread spread = spreads[j];
      const double unit = 1 / scaled_norm(spread);
      if (intercept) offsets_[j] = spread.mean * unit / ones_unit;
      if (j < features && in_place) return void(units_[j] = unit);
      const Compressed& target = j < features ? columns_ : full_columns_;
      const Index start = target.starts[j < features ? j : j - features];
      Position* positions = target.positions + start;
      double* values = target.values + start;
      if (is_shifted(spread)) {
        for (Index row = 0; row < rows; ++row)
          positions[row] = Position(row), values[row] = -spread.mean * selection.root(row) * unit;
        selection.for_each(column, [&](Position row, double value, double root) {
          values[row] = (value * spread.scale - spread.mean) * root * unit;
        });
        offsets_[j] = dot(values, ones_, rows);
      } else {
        selection.for_each(column, [&](Position row, double value, double root) {
          *positions++ = row, *values++ = value * spread.scale * root * unit;
        });
      }
    });
  }

  Compressed columns_;
  Compressed full_columns_;  // The targets and the ones.
  Vector units_, offsets_;
  double* ones_;  // Their values there.
};

}  // namespace fastls
