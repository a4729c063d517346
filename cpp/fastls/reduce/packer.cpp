#include "fastls/reduce/packer.hpp"

#include <cmath>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/parallel.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

bool is_within(double value, double bound) { return value < bound && value > 1 / bound; }

}  // namespace

Packer::Packer(const Dataset& dataset, const Census& row_census)
    : data(dataset), census(row_census), known_finite_(dataset.drop_missing) {
  coordinates.intercept = data.intercept;
  coordinates.predictors = data.x.cols + coordinates.first_feature();
  coordinates.targets = data.y.cols;
  coordinates.weight_scale = census.weight_scale;
  const Index columns = coordinates.columns();
  coordinates.scale.assign(columns, 1.0);
  coordinates.shift.assign(columns, 0.0);
  coordinates.precision.resize(columns);
  // A shift reads three scattered values.
  parallel_ranges(columns, 512, data.intercept ? 512.0 * columns : 0, [&](Index first, Index count) {
    for (Index j = std::max(first, coordinates.first_feature()); j < first + count; ++j) {
      coordinates.precision[j] = precision_of(source(j).dtype);
      choose_shift(j);
    }
  });
}

Column Packer::source(Index column) const {
  return column < coordinates.predictors ? data.x.column(column - coordinates.first_feature())
                                         : data.y.column(column - coordinates.predictors);
}

void Packer::choose_shift(Index column) {
  if (!data.intercept || census.present == 0) return;
  const auto value = [&](int i) { return source(column)[data.rows[census.typical_rows[i]]]; };
  const double a = value(0), b = value(1), c = value(2);
  const double median = std::max(std::min(a, b), std::min(std::max(a, b), c));
  coordinates.shift[column] = median * coordinates.scale[column];
}

Stripe Packer::stripe(Index first, Index count) const {
  check_interrupt();
  Stripe stripe{first, count, round_up(count, Lanes::width), {}};
  if (!data.weighted() && census.dropped.empty()) return stripe;
  stripe.factors = Matrix(count, 2);
  double *weights = stripe.factors.column(0), *roots = stripe.factors.column(1);
  if (data.weighted()) {
    load_column(data.weights, data.rows.range(first, count), weights);
  } else {
    std::fill_n(weights, count, 1.0);
  }
  std::fill(weights + count, weights + stripe.height, 0.0);
  if (!census.dropped.empty()) {
    for (Index i = 0; i < count; ++i) weights[i] = census.dropped[first + i] ? 0 : weights[i];
  }
  for (Index i = 0; i < count; i += Lanes::width) {
    const Lanes scaled = Lanes::load(weights + i) * Lanes::all(census.weight_scale);
    const Lanes weight = (Lanes::all(least_scaled_weight) < scaled) & scaled;
    weight.store(weights + i);
    square_root(weight).store(roots + i);
  }
  return stripe;
}

View Packer::pack(const Stripe& stripe, Index first_column, View storage, Form form) const {
  // Long runs of a row are read faster, but leave many cores idle.
  const Index columns_per_task = storage.cols > 144 && thread_count() > 8 ? 32 : 256;
  const View tile = storage.row_range(0, stripe.height);
  parallel_ranges(tile.cols, columns_per_task, 16.0 * tile.rows * tile.cols, [&](Index first, Index count) {
    pack_serially(stripe, first_column + first, tile.column_range(first, count), form);
  });
  return tile;
}

void Packer::pack_serially(const Stripe& stripe, Index first_column, View tile, Form form) const {
  const Rows rows = data.rows.range(stripe.first, stripe.count);
  const auto load = [&](const Table& table, Index table_start) {
    const Index begin = std::max(first_column, table_start);
    const Index count = std::min(first_column + tile.cols, table_start + table.cols) - begin;
    if (count <= 0) return View{};
    const View part = tile.column_range(begin - first_column, count);
    load_block(table.column_range(begin - table_start, count), rows, part, &coordinates.scale[begin],
               form == Form::working && data.intercept ? &coordinates.shift[begin] : nullptr);
    return part;
  };
  if (data.intercept && first_column == 0) std::fill_n(tile.data, tile.rows, 1.0);
  const View features = load(data.x, coordinates.first_feature());
  load(data.y, coordinates.predictors);
  if (row_shift != nullptr) {
    for (Index j = 0; j < features.cols; ++j) {
      add_multiple(features.column(j), -coordinates.scale[first_column + j], row_shift + stripe.first,
                   stripe.count);
    }
  }

  if (stripe.weighted()) {
    // NaN in a row of weight 0 is still an error, so it stays to be noticed.
    const Lanes keep_nan = Lanes::zero() == Lanes::all(known_finite_ ? 1 : 0);
    const double* roots = stripe.roots();
    for (Index j = 0; j < tile.cols; ++j) {
      double* column = tile.column(j);
      for (Index i = 0; i < tile.rows; i += Lanes::width) {
        const Lanes value = Lanes::load(column + i), root = Lanes::load(roots + i),
                    present = Lanes::zero() < root;
        (form == Form::exact ? present & value : (present | keep_nan) & (value * root)).store(column + i);
      }
    }
  }
  if (const Index last = tile.rows - Lanes::width; stripe.count < tile.rows) {
    const Lanes real = Lanes::indices() < Lanes::all(double(stripe.count - last));
    for (Index j = 0; j < tile.cols; ++j) (real & Lanes::load(&tile(last, j))).store(&tile(last, j));
  }
}

View Packer::rows_in_place() const {
  const Table& x = data.x;
  const auto scale = coordinates.scale.begin();
  constexpr Index item = sizeof(double);
  const bool plain = x.columns == nullptr && x.dtype == Dtype::float64 && x.column_stride == item &&
                     x.row_stride == x.cols * item && data.rows.list == nullptr && row_shift == nullptr &&
                     census.dropped.empty() &&
                     std::all_of(scale, scale + coordinates.predictors, [](double s) { return s == 1; });
  return plain ? View{reinterpret_cast<double*>(const_cast<char*>(x.data)), x.cols, x.rows, x.cols} : View{};
}

double Packer::largest_magnitude(Index column) const {
  constexpr Index step = 1024;
  const Matrix values(std::min(step, rows()), 1);
  double largest = 0;
  for (Index first = 0; first < rows(); first += step) {
    const Stripe part = stripe(first, std::min(step, rows() - first));
    load_column(source(column), data.rows.range(first, part.count), values.data);
    for (Index i = 0; i < part.count; ++i) {
      // Halved, since roots reach 2. A dropped row's NaN loses the comparison.
      largest = std::max(largest, std::abs(values.data[i]) * (part.weighted() ? part.roots()[i] / 2 : 1));
    }
  }
  return largest;
}

bool Packer::rescale(const Vector& squares, const double* min_sizes) {
  bool changed = false;
  for (Index j = coordinates.first_feature(); j < length(squares); ++j) {
    if (is_within(squares[j], safe_squares)) continue;
    if (!std::isfinite(squares[j]) && !known_finite_) {
      find_missing(data);
      changed = known_finite_ = true;
    }
    const bool constant = squares[j] == 0 && is_within(std::abs(coordinates.shift[j]), safe_size);
    if (constant) continue;
    const double size = std::max(largest_magnitude(j), min_sizes != nullptr ? min_sizes[j] : 0);
    if (size == 0 || is_within(size * coordinates.scale[j], safe_size)) continue;
    const double scale = scale_to_one(size);
    changed |= scale != std::exchange(coordinates.scale[j], scale);
    choose_shift(j);
  }
  return changed;
}

}  // namespace fastls
