#include "fastls/many/lane_tile.hpp"

namespace fastls {
namespace {

constexpr int width = lane_count;

/// Where a tile takes the values of a table, row after row: `gap` vectors are skipped after each `run`.
struct Cursor {
  Lanes* next;
  Index run, gap, left = run;

  FASTLS_INLINE void put(Lanes value) {
    *next++ = value;
    if (--left == 0) next += gap, left = run;
  }
};

/// Reads `counts` adjacent values for each lane, and zeros from there up to `most`.
template <class T>
void interleave(const char* const* starts, const Index* ahead, const Index* counts, Index most,
                Cursor cursor) {
  const Index fewest = *std::min_element(counts, counts + width);
  Lanes square[width];
  Index i = 0;
  for (; i + width <= fewest; i += width) {
    FASTLS_UNROLL for (int lane = 0; lane < width; ++lane) {
      prefetch(starts[lane] + i * sizeof(T) + ahead[lane]);
      square[lane] = Lanes::convert<T>(starts[lane] + i * sizeof(T));
    }
    transpose(square);
    FASTLS_UNROLL for (int j = 0; j < width; ++j) cursor.put(square[j]);
  }
  for (; i < most; i += width) {
    FASTLS_UNROLL for (int lane = 0; lane < width; ++lane) {
      const Index count = std::min<Index>(counts[lane] - i, width);
      prefetch(starts[lane] + i * sizeof(T) + ahead[lane]);
      square[lane] = count > 0 ? Lanes::convert<T>(starts[lane] + i * sizeof(T), count) : Lanes::zero();
    }
    transpose(square);
    FASTLS_UNROLL for (int j = 0; j < width; ++j) {
      if (i + j < most) cursor.put(square[j]);
    }
  }
}

/// A loop this tight keeps far more misses in flight than the one that reads the rows.
void prefetch_rows(const char* data, Index stride, Index bytes, Rows rows) {
  for (Index i = 0; i < rows.count; ++i) {
    const char* const start = data + rows[i] * stride;
    prefetch(start), prefetch(start + bytes - 1);
  }
}

class Loader {
 public:
  Loader(const LaneSources& sources, const LaneSources* upcoming, Index rows, Index step)
      : sources_(sources), upcoming_(upcoming != nullptr ? *upcoming : sources), rows_(rows), step_(step) {}

  /// `offset_of(sources, lane)` is in bytes.
  template <class OffsetOf>
  void load(const Table& table, const OffsetOf& offset_of, Lanes* out) {
    for (int lane = 0; lane < width; ++lane)
      offsets_[lane] = offset_of(sources_, lane), next_offsets_[lane] = offset_of(upcoming_, lane);
    if (table.columns == nullptr && table.cols > 1) {
      if (table.dtype == Dtype::float64 && load_rows<double>(table, out)) return;
      if (table.dtype == Dtype::float32 && load_rows<float>(table, out)) return;
    }
    for (Index j = 0; j < table.cols; ++j) load_column(table.column(j), out + j);
  }

  /// Value by value, whatever the layout. The rows must rise.
  void load_lane(const Column& column, Index offset, int lane, Lanes* out) const {
    const Rows rows = rows_of(lane);
    const Index step = step_ * width, stride = column.stride;
    double* const target = scalars(out) + lane;
    for (Index first = 0, end = rows.count; first < rows.count; first = std::exchange(end, rows.count)) {
      const char* data = column.data + offset;
      if (column.parts != nullptr) {
        const ColumnPart& part = column.part_of(rows[first]);
        data = column.within(part).data;
        if (rows[end - 1] >= part.end) {
          for (end = first; rows[end] < part.end;) ++end;
        }
      }
      visit(column.dtype, [=](auto zero) {
        for (Index i = first; i < end; ++i) target[i * step] = read<decltype(zero)>(data + rows[i] * stride);
      });
    }
    for (Index i = rows.count; i < rows_; ++i) target[i * step] = 0;
  }

 private:
  const Rows& rows_of(int lane) const { return sources_.places[lane].rows; }
  bool is_listed() const { return rows_of(0).list != nullptr; }

  template <class T>
  void load_runs(const char* data, Index row_stride, Index run, Lanes* out) const {
    const char* starts[width];
    Index ahead[width], counts[width];
    for (int lane = 0; lane < width; ++lane) {
      const Index start = offsets_[lane] + rows_of(lane).first * row_stride;
      starts[lane] = data + start, counts[lane] = rows_of(lane).count * run;
      ahead[lane] = next_offsets_[lane] + upcoming_.places[lane].rows.first * row_stride - start;
    }
    interleave<T>(starts, ahead, counts, rows_ * run, {out, run, step_ - run});
  }

  /// Returns false unless each row is contiguous.
  template <class T>
  bool load_rows(const Table& table, Lanes* out) const {
    constexpr Index item = sizeof(T);
    if (table.column_stride != item) return false;
    if (!is_listed() && table.row_stride == table.cols * item)
      return load_runs<T>(table.data, table.row_stride, table.cols, out), true;
    const Index cols = table.cols, stride = table.row_stride, most = rows_, step = step_;
    const char* bases[width];
    Rows rows[width];
    for (int lane = 0; lane < width; ++lane)
      bases[lane] = table.data + offsets_[lane], rows[lane] = rows_of(lane);
    for (int lane = 0; lane < width; ++lane) prefetch_rows(bases[lane], stride, cols * item, rows[lane]);
    for (Index i = 0; i < most; ++i, out += step) {
      const char* starts[width];
      FASTLS_UNROLL for (int lane = 0; lane < width; ++lane) {
        starts[lane] = i < rows[lane].count ? bases[lane] + rows[lane][i] * stride : nullptr;
      }
      for (Index j = 0; j < cols; j += width) {
        const Index count = std::min<Index>(cols - j, width);
        Lanes square[width];
        FASTLS_UNROLL for (int lane = 0; lane < width; ++lane) square[lane] =
            starts[lane] != nullptr ? Lanes::convert<T>(starts[lane] + j * item, count) : Lanes::zero();
        transpose(square);
        FASTLS_UNROLL for (int c = 0; c < width; ++c) {
          if (c < count) out[j + c] = square[c];
        }
      }
    }
    return true;
  }

  /// Whether the lanes have the same rows, and each lies this many bytes after the one before.
  bool are_spaced(Index bytes) const {
    for (int lane = 1; lane < width; ++lane) {
      if (offsets_[lane] != offsets_[0] + lane * bytes || rows_of(lane).first != rows_of(0).first ||
          rows_of(lane).count != rows_)
        return false;
    }
    return rows_of(0).count == rows_;
  }

  template <class T>
  bool load_vectors(const Column& column, Lanes* out) const {
    if (column.parts != nullptr) return false;
    if (!is_listed() && column.stride == sizeof(T)) return load_runs<T>(column.data, sizeof(T), 1, out), true;
    if (!are_spaced(sizeof(T))) return false;
    const Rows rows = rows_of(0);
    for (Index i = 0; i < rows_; ++i) {
      const char* const row = column.data + rows[i] * column.stride;
      prefetch(row + next_offsets_[width - 1]);
      out[i * step_] = Lanes::convert<T>(row + offsets_[0]);
    }
    return true;
  }

  void load_column(const Column& column, Lanes* out) const {
    if (column.dtype == Dtype::float64 && load_vectors<double>(column, out)) return;
    if (column.dtype == Dtype::float32 && load_vectors<float>(column, out)) return;
    for (int lane = 0; lane < width; ++lane) load_lane(column, offsets_[lane], lane, out);
  }

  const LaneSources &sources_, &upcoming_;
  const Index rows_, step_;
  Index offsets_[width], next_offsets_[width];
};

}  // namespace

LaneTile::LaneTile(const Dataset& data, Index targets, Index max_rows)
    : features(data.x.cols),
      columns(features + targets),
      weights(max_rows),
      data_(data),
      values_(max_rows * columns) {}

void LaneTile::load(const LaneSources& sources, const LaneSources* upcoming) {
  double counts[width];
  Index fewest = rows = sources.places[0].rows.count;
  for (int lane = 0; lane < width; ++lane) {
    const Index count = sources.places[lane].rows.count;
    counts[lane] = double(count), rows = std::max(rows, count), fewest = std::min(fewest, count);
  }
  Loader loader(sources, upcoming, rows, columns);
  loader.load(data_.x, [](const LaneSources& from, int lane) { return from.places[lane].x; }, row(0));
  const Table& y = data_.y;
  if (y.columns == nullptr || y.cols == columns - features) {
    const auto offset_of = [&](const LaneSources& from, int lane) {
      return from.places[lane].y + from.first_targets[lane] * y.column_stride;
    };
    loader.load(y.column_range(0, columns - features), offset_of, row(0) + features);
  } else {
    for (int lane = 0; lane < width; ++lane)
      loader.load_lane(y.column(sources.first_targets[lane]), 0, lane, row(0) + features);
  }

  has_weights = data_.weighted() || fewest < rows;
  if (data_.weighted()) {
    const Table table{nullptr, rows, 1, 0, 0, Dtype::float64, &data_.weights};
    Loader(sources, upcoming, rows, 1)
        .load(
            table, [](const LaneSources& from, int lane) { return from.places[lane].weights; },
            weights.data());
  } else {
    const Lanes ends = Lanes::load(counts);
    for (Index i = 0; i < rows; ++i) weights[i] = (Lanes::all(double(i)) < ends) & Lanes::all(1);
  }
}

Lanes LaneTile::screen() {
  const Lanes infinite = Lanes::all(infinity), dropping = data_.drop_missing ? every_lane() : Lanes::zero();
  Lanes bad = Lanes::zero();
  for (Index i = 0; i < rows; ++i) {
    Lanes* const values = row(i);
    const Lanes weight = weights[i];
    Lanes mark = weight * Lanes::zero();
    bad = bad | (weight < Lanes::zero()) | (weight == infinite);
    for (Index j = 0; j < columns; ++j) {
      mark = multiply_add(values[j], Lanes::zero(), mark);
      bad = bad | (magnitude(values[j]) == infinite);
    }
    const Lanes finite = is_zero(mark), present = finite & is_positive(weight);
    bad = bad | unless(finite | dropping, every_lane());
    weights[i] = present & weight;
    for (Index j = 0; j < columns; ++j) values[j] = present & values[j];
  }
  has_weights = true;
  return bad;
}

void LaneTile::lower_lane(int lane, Index count, Index new_rows) {
  for (; rows < new_rows; ++rows) std::fill_n(row(rows), columns, weights[rows] = Lanes::zero());
  const auto shift = [&](Lanes* vectors, Index step) {
    double* const values = scalars(vectors) + lane;
    for (Index i = rows * step - 1; i >= 0; --i)
      values[i * width] = i < count * step ? 0 : values[(i - count * step) * width];
  };
  shift(row(0), columns), shift(weights.data(), 1);
}

}  // namespace fastls
