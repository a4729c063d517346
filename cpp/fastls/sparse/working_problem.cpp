#include "fastls/sparse/working_problem.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/reduce/moments.hpp"
#include "fastls/sparse/ranges.hpp"
#include "fastls/sparse/survey.hpp"

namespace fastls {
namespace {

// A column this much smaller than the penalty's root changes no digit of the residuals or the intercept.
constexpr double faint_share = 1e-30;

/// Whether squares that add up to 0 could be those of entries that are not 0.
bool may_underflow(const Compressed& x, const Census& census) {
  constexpr double safe = 1e-100;
  const auto is_tiny = [&](Index k) { return (x.values[k] != 0) & (std::abs(x.values[k]) < safe); };
  return fold_indices(x.entries(), 0.2, Index{0}, is_tiny) > 0 || census.weight_spread > 1 / safe;
}

/// About the largest weighted entry of each column, and 0 only for an empty one. Throws BadValue.
Vector magnitudes(const SparseMatrix& matrix, const Vector& weights, const Array<Sums>& sums,
                  const Census& census) {
  const Compressed& x = matrix.by_rows();
  Vector sizes(x.width);
  enum { zero = 1, out_of_range = 2 };
  const auto measure = [&](Index j) {
    sizes[j] = std::sqrt(sums[j].squares);
    return (sizes[j] == 0) * zero | !(sizes[j] < infinity) * out_of_range;
  };
  const int found = fold_indices(x.width, 1, 0, measure, std::bit_or<>());
  if (found == 0 || (found == zero && !may_underflow(x, census))) return sizes;
  matrix.check_finite();
  sizes.assign(x.width, 0);
  for (Index i = 0; i < x.lines; ++i) {
    const SparseColumn row = x.line(i);
    const double root = weights.empty() ? 1 : std::sqrt(weights[i]) / 2;
    for (Index k = 0; k < row.count; ++k)
      sizes[row.rows[k]] = std::max(sizes[row.rows[k]], root * std::abs(row.values[k]));
  }
  return sizes;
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

WorkingProblem::WorkingProblem(const SparseMatrix& matrix, const Dataset& data, const Census& census,
                               double l2)
    : x(matrix.by_rows()), user_columns(matrix.cols), weight_spread(census.weight_spread) {
  const Compressed& given = matrix.by_rows();
  const double total = census.total_weight;
  if (data.weighted()) {
    // The loader writes whole vectors.
    weights.resize(round_up(given.lines, line_doubles));
    load_column(data.weights, data.rows, weights.data());
    weights.resize(given.lines);
    multiply(weights.data(), census.weight_scale, given.lines);
  }
  Array<Sums> sums = survey(given, weights);
  const Vector size = magnitudes(matrix, weights, sums, census);
  const Moments moments = column_moments(data, census);

  Indices present;
  if (census.present < given.lines) {
    present = indices_where(given.lines, [&](Index i) { return weights[i] > 0; });
    weights.erase(std::remove(weights.begin(), weights.end(), 0.0), weights.end());
  }
  const Rows rows = present.empty() ? Rows{0, given.lines} : Rows{0, length(present), present.data()};
  // A few empty columns among too many for a Gram are not worth a copy.
  const Index empty = std::count(size.begin(), size.end(), 0.0);
  const bool keep_empty = given.width - empty > max_direct_order && empty < given.width / 4;
  kept = indices_where(given.width, [&](Index j) { return keep_empty || size[j] != 0; });
  for (Index j = 0; j < length(kept) && length(kept) < given.width; ++j) sums[j] = sums[kept[j]];

  const Index p = length(kept), first = data.intercept, columns = first + p + data.y.cols;
  coordinates = {data.intercept,     first + p,       data.y.cols,    census.weight_scale,
                 Vector(columns, 1), Vector(columns), Vector(columns)};
  double *scale = coordinates.scale.data() + first, *shift = coordinates.shift.data() + first;
  Vector factors(p);
  const auto rewrite_and_survey = [&] {
    sums = survey(x = rewrite(given, rows, kept, factors.data(), shift), weights);
  };
  const double penalty_root = std::sqrt(l2) * std::sqrt(census.weight_scale);
  const auto is_faint = [&](double own_size) {
    return own_size > 0 && own_size < faint_share * penalty_root;
  };
  if (l2 > 0 && std::any_of(size.begin(), size.end(), is_faint)) lifts_.resize(p);
  const auto choose_scale = [&](Index j) {
    const double own_size = size[kept[j]];
    factors[j] = scale[j] = scale_for_size(std::max(own_size, penalty_root));
    if (is_faint(own_size)) {
      lifts_[j] = std::min(std::ilogb(faint_share * penalty_root) - std::ilogb(own_size),
                           1022 - std::ilogb(scale[j]));
      factors[j] = std::ldexp(scale[j], lifts_[j]);
    }
    coordinates.precision[first + j] = precision_of(matrix.dtype);
    return factors[j] != 1;
  };
  const bool scaled = fold_indices(p, 2, false, choose_scale, std::logical_or<>());
  if (scaled) rewrite_and_survey();
  const auto choose_shift = [&](Index j) {
    const double explained = square(sums[j].sum) / total;
    if (explained <= square(max_offset) * (sums[j].squares - explained)) return false;
    shift[j] = typical_value(given, census, kept[j]) * factors[j];
    return true;
  };
  const bool shifted = data.intercept && fold_indices(p, 1, false, choose_shift, std::logical_or<>());
  if (shifted) {
    rewrite_and_survey();
  } else if (!scaled && (p < given.width || rows.count < given.lines)) {
    x = rewrite(given, rows, kept, factors.data(), shift);
  }

  Vector column_squares(columns, total), products(columns, total);
  for_each_index(p, 0.5, [&](Index j) {
    column_squares[first + j] = sums[j].squares, products[first + j] = sums[j].sum;
  });
  for (Index t = 0; t < data.y.cols; ++t) {
    const Index j = p + t;
    scale[j] = scale_for_size(std::max(moments.deviation[t], std::abs(moments.mean[t])));
    const double center = moments.mean[t] * scale[j], deviation = moments.deviation[t] * scale[j];
    if (data.intercept && std::abs(center) > max_offset * deviation) shift[j] = center;
    products[first + j] = total * (center - shift[j]);
    column_squares[first + j] = total * (square(deviation) + square(center - shift[j]));
    coordinates.precision[first + j] = precision_of(data.y.column(t).dtype);
  }
  if (data.y.cols == 1 && present.empty() && scale[p] == 1 && shift[p] == 0 &&
      in_place<double>(data.y.column(0))) {
    y = as_column(reinterpret_cast<double*>(const_cast<char*>(data.y.column(0).data)), rows.count);
  } else {
    y = y_storage_ = Matrix(rows.count, data.y.cols);
    load_block(data.y, rows, y, scale + p, shift + p);
  }

  mean.resize(columns), norm.resize(columns);
  for_ranges(columns - first, 2, [&](Index from, Index to) {
    for (Index j = first + from; j < first + to; ++j) {
      if (data.intercept) mean[j] = products[j] / total;
      norm[j] = std::sqrt(std::max(column_squares[j] - total * square(mean[j]), 0.0));
    }
  });
  penalty = RidgePenalty{l2}.diagonal(coordinates);
  add_multiple(column_squares.data(), 1, penalty.data(), length(penalty));
  sizes = column_sizes(coordinates, column_squares, products.data(), penalty);
  for (Index j = first; j < first + p && l2 == 0; ++j) {
    if (norm[j] <= sizes[j].noise) norm[j] = 0;
  }
}

void WorkingProblem::lower_lifted(View coefficients) const {
  for (Index t = 0; t < coefficients.cols; ++t) {
    for (Index j = 0; j < length(lifts_); ++j)
      coefficients(j, t) = std::ldexp(coefficients(j, t), -lifts_[j]);
  }
}

Matrix WorkingProblem::restore_columns(View coefficients) const {
  Matrix all = Matrix::zeros(user_columns, coefficients.cols);
  for (Index t = 0; t < all.cols; ++t) {
    for_each_index(features(), 0.5, [&](Index j) { all(kept[j], t) = coefficients(j, t); });
  }
  return all;
}

}  // namespace fastls
