#include "fastls/sparse/working_problem.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/moments.hpp"

namespace fastls {
namespace {

/// Of a column's entries. All but the count are weighted.
struct Sums {
  double sum = 0, squares = 0, magnitudes = 0, count = 0;

  void add(const Sums& other) {
    sum += other.sum, squares += other.squares, magnitudes += other.magnitudes, count += other.count;
  }
};

Array<Sums> survey(const Compressed& x, const Vector& weights) {
  const LineRuns runs(x, 4 * x.width);
  Array<Array<Sums>> parts(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    parts[run].resize(x.width);
    Sums* sums = parts[run].data();
    for (Index i = first; i < end; ++i) {
      const SparseColumn row = x.line(i);
      const double weight = weights.empty() ? 1 : weights[i];
      for (Index k = 0; k < row.count; ++k) {
        const double value = row.values[k], weighted = weight * value;
        sums[row.rows[k]].add({weighted, weighted * value, std::abs(weighted), 1});
      }
    }
  });
  for (Index run = 1; run < runs.count(); ++run) {
    for (Index j = 0; j < x.width; ++j) parts[0][j].add(parts[run][j]);
  }
  return std::move(parts[0]);
}

/// The listed rows and kept columns of x, as value * scale - shift. Those two have an entry for each kept
/// one.
Compressed rewrite(const Compressed& x, Rows rows, const Indices& kept, const double* scale,
                   const double* shift) {
  Array<Position> feature_of(x.width, -1), shifted;
  for (Index j = 0; j < length(kept); ++j) {
    feature_of[kept[j]] = Position(j);
    if (shift[j] != 0) shifted.push_back(Position(j));
  }
  shifted.push_back(Position(length(kept)));
  const auto for_each_entry = [&](Index i, auto&& emit) {
    const SparseColumn row = x.line(rows[i]);
    const Position* next = shifted.data();
    for (Index k = 0; k < row.count; ++k) {
      const Position j = feature_of[row.rows[k]];
      if (j < 0) continue;
      for (; *next <= j; ++next) {
        if (*next < j) emit(*next, -shift[*next]);
      }
      emit(j, row.values[k] * scale[j] - shift[j]);
    }
    for (; next != &shifted.back(); ++next) emit(*next, -shift[*next]);
  };
  const auto for_each_row = [&](const auto& body) {
    parallel_ranges(rows.count, ceil_div(rows.count, 32), 32.0 * x.entries(), [&](Index first, Index size) {
      for (Index i = first; i < first + size; ++i) body(i);
    });
  };
  Indices lengths(rows.count);
  for_each_row([&](Index i) {
    Index entries = 0;
    for_each_entry(i, [&](Position, double) { ++entries; });
    lengths[i] = entries;
  });
  const Compressed result = Compressed::with_lengths(lengths, length(kept));
  for_each_row([&](Index i) {
    Index place = result.starts[i];
    for_each_entry(
        i, [&](Position j, double value) { result.positions[place] = j, result.values[place++] = value; });
  });
  return result;
}

double typical_value(const Compressed& x, const Census& census, Index column) {
  const auto value = [&](int i) { return x.line(census.typical_rows[i])[column]; };
  const double a = value(0), b = value(1), c = value(2);
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

}  // namespace

double scale_for(double size) {
  constexpr double safe_size = 1e30;
  const bool safe = size == 0 || (size < safe_size && size > 1 / safe_size);
  return safe ? 1 : std::ldexp(1.0, -std::clamp(std::ilogb(size), -1022, 1022));
}

WorkingProblem::WorkingProblem(const SparseMatrix& matrix, const Dataset& data, const Census& census,
                               double l2)
    : x(matrix.by_rows()), user_columns(matrix.cols) {
  const Compressed& given = matrix.by_rows();
  const double total = census.total_weight;
  for (Index i = 0; i < given.lines && data.weighted(); ++i) weights.push_back(census.weight(data, i));
  Array<Sums> sums = survey(given, weights);
  if (!std::all_of(sums.begin(), sums.end(), [](const Sums& column) { return column.magnitudes < infinity; }))
    matrix.check_finite();
  const Moments moments = column_moments(data, census);

  Indices present;
  if (census.present < given.lines) {
    for (Index i = 0; i < given.lines; ++i) {
      if (weights[i] > 0) present.push_back(i);
    }
    weights.erase(std::remove(weights.begin(), weights.end(), 0.0), weights.end());
  }
  const Rows rows = present.empty() ? Rows{0, given.lines} : Rows{0, length(present), present.data()};
  for (Index j = 0; j < given.width; ++j) {
    if (sums[j].magnitudes == 0) continue;
    sums[length(kept)] = sums[j];
    kept.push_back(j);
  }

  const Index p = length(kept), first = data.intercept, columns = first + p + data.y.cols;
  coordinates = {data.intercept,     first + p,       data.y.cols,    census.weight_scale,
                 Vector(columns, 1), Vector(columns), Vector(columns)};
  double *scale = coordinates.scale.data() + first, *shift = coordinates.shift.data() + first;
  const auto rewrite_and_survey = [&] {
    x = rewrite(given, rows, kept, scale, shift);
    sums = survey(x, weights);
  };
  const double penalty_root = std::sqrt(l2) * std::sqrt(census.weight_scale);
  bool scaled = false, shifted = false;
  for (Index j = 0; j < p; ++j) {
    scale[j] = scale_for(std::max(sums[j].magnitudes, penalty_root));
    scaled |= scale[j] != 1;
    coordinates.precision[first + j] = precision_of(matrix.dtype);
  }
  if (scaled) rewrite_and_survey();
  for (Index j = 0; j < p && data.intercept; ++j) {
    const double explained = square(sums[j].sum) / total;
    if (explained <= square(max_offset) * (sums[j].squares - explained)) continue;
    shift[j] = typical_value(given, census, kept[j]) * scale[j];
    shifted = true;
  }
  if (shifted || (!scaled && (p < given.width || rows.count < given.lines))) rewrite_and_survey();

  Vector column_squares(columns, total), products(columns, total);
  counts.resize(p);
  for (Index j = 0; j < p; ++j) {
    column_squares[first + j] = sums[j].squares, products[first + j] = sums[j].sum;
    counts[j] = sums[j].count;
  }
  y = Matrix(rows.count, data.y.cols);
  for (Index t = 0; t < y.cols; ++t) {
    const Index j = p + t;
    scale[j] = scale_for(std::max(moments.deviation[t], std::abs(moments.mean[t])));
    const double center = moments.mean[t] * scale[j], deviation = moments.deviation[t] * scale[j];
    if (data.intercept && std::abs(center) > max_offset * deviation) shift[j] = center;
    products[first + j] = total * (center - shift[j]);
    column_squares[first + j] = total * (square(deviation) + square(center - shift[j]));
    coordinates.precision[first + j] = precision_of(data.y.column(t).dtype);
  }
  load_block(data.y, rows, y, scale + p, shift + p);

  mean.resize(columns), norm.resize(columns);
  sizes = column_sizes(coordinates, column_squares, products.data(), {});
  for (Index j = first; j < columns; ++j) {
    if (data.intercept) mean[j] = products[j] / total;
    const bool constant = l2 == 0 && j < first + p && sizes[j].centred <= sizes[j].noise;
    norm[j] = constant ? 0 : sizes[j].centred;
  }
  if (l2 == 0) return;
  penalty = RidgePenalty{l2}.diagonal(coordinates);
  add_multiple(column_squares.data(), 1, penalty.data(), columns);
  sizes = column_sizes(coordinates, column_squares, products.data(), penalty);
}

Matrix WorkingProblem::restore_columns(View coefficients) const {
  Matrix all = Matrix::zeros(user_columns, coefficients.cols);
  for (Index t = 0; t < all.cols; ++t) {
    for (Index j = 0; j < features(); ++j) all(kept[j], t) = coefficients(j, t);
  }
  return all;
}

}  // namespace fastls
