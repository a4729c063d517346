#include "fastls/stream/piece.hpp"

#include <cmath>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

/// What takes the piece's rows to the weight scale of `coordinates`. Their ratio may underflow.
double weight_root(const Coordinates& coordinates, const Piece& piece) {
  return std::sqrt(coordinates.weight_scale) / std::sqrt(piece.coordinates.weight_scale);
}

/// A column that is one constant in all the pieces gets exactly that.
void shift_to_means(Coordinates& common, const Array<Piece>& pieces) {
  const Index columns = common.columns();
  const auto rescaled = [&](const Piece& piece, Index j, double value) {
    return value * (common.scale[j] / piece.coordinates.scale[j]);
  };
  for (Index j = 1; j < columns; ++j) common.shift[j] = rescaled(pieces[0], j, common.shift[j]);
  Vector totals(columns);
  for (const Piece& piece : pieces) {
    Vector sums(columns);
    const double share = square(weight_root(common, piece));
    for (Index i = 0; i < piece.lower.cols; ++i) {
      const double* row = piece.lower.column(i);
      if (row[0] != 0) add_multiple(sums.data(), share * row[0], row, columns);
    }
    totals[0] += sums[0];
    for (Index j = 1; j < columns; ++j) {
      totals[j] += rescaled(piece, j, sums[j]) +
                   sums[0] * (rescaled(piece, j, piece.coordinates.shift[j]) - common.shift[j]);
    }
  }
  for (Index j = 1; j < columns; ++j) common.shift[j] += totals[j] / totals[0];
}

Coordinates common_coordinates(const Array<Piece>& pieces) {
  Coordinates common = pieces[0].coordinates;
  Vector sizes(common.columns());
  for (const Piece& piece : pieces) {
    const Vector magnitudes = column_magnitudes(piece);
    for (Index j = 1; j < common.columns(); ++j) {
      sizes[j] = std::max(sizes[j], magnitudes[j]);
      common.precision[j] = std::max(common.precision[j], piece.coordinates.precision[j]);
    }
  }
  std::transform(sizes.begin(), sizes.end(), common.scale.begin(), scale_for_size);
  shift_to_means(common, pieces);
  return common;
}

bool is_triangle(View lower, Index predictors) {
  if (lower.cols != predictors + 1) return false;
  for (Index i = 1; i < lower.cols; ++i) {
    if (std::any_of(lower.column(i), lower.column(i) + i, [](double value) { return value != 0; }))
      return false;
  }
  return true;
}

void absorb_columns(Triangle& triangle, View lower) {
  constexpr Index step = 512;
  for (Index first = 0; first < lower.cols; first += step) {
    check_interrupt();
    triangle.absorb(Matrix::transpose_of(lower.column_range(first, std::min(step, lower.cols - first))));
  }
}

void convert(const Coordinates& coordinates, const Piece& piece, View lower) {
  const Index columns = coordinates.columns(), skipped = piece.lower.rows - columns;
  const double root = weight_root(coordinates, piece);
  Vector factors(columns), moves(columns);
  for (Index j = 0; j < columns; ++j) {
    const double ratio = coordinates.scale[j] / piece.coordinates.scale[skipped + j];
    factors[j] = ratio * root;
    moves[j] = (piece.coordinates.shift[skipped + j] * ratio - coordinates.shift[j]) * root;
  }
  for (Index i = 0; i < lower.cols; ++i) {
    const double *row = piece.lower.column(i), one = row[0];
    double* converted = lower.column(i);
    for (Index j = 0; j < columns; ++j) converted[j] = row[skipped + j] * factors[j] + one * moves[j];
  }
}

}  // namespace

Vector column_magnitudes(const Piece& piece) {
  Vector sizes(piece.lower.rows);
  for (Index i = 0; i < piece.lower.cols; ++i) {
    for_each_vector(length(sizes), [&](Index j, auto load, auto store) {
      store(&sizes[j], larger(load(&sizes[j]), magnitude(load(&piece.lower(j, i)))));
    });
  }
  for (Index j = 0; j < length(sizes); ++j)
    sizes[j] = std::max(sizes[j], std::abs(piece.coordinates.shift[j])) / piece.coordinates.scale[j];
  return sizes;
}

Matrix lower_in(const Coordinates& coordinates, const Piece& piece) {
  Matrix lower(coordinates.columns(), piece.lower.cols);
  convert(coordinates, piece, lower);
  return lower;
}

Triangle triangle_in(const Coordinates& coordinates, const Piece& piece) {
  const Index predictors = coordinates.predictors;
  const Matrix lower = lower_in(coordinates, piece);
  Triangle triangle(predictors, coordinates.targets);
  // Without the ones, all but the first row of a triangle are a triangle still.
  const Index first = is_triangle(piece.lower, piece.coordinates.predictors) ? !coordinates.intercept : -1;
  if (first >= 0) {
    triangle.lower.assign(lower.column_range(first, predictors));
    for (Index t = 0; t < coordinates.targets; ++t)
      triangle.target_squares[t] = square(lower(predictors + t, lower.cols - 1));
  }
  absorb_columns(triangle, lower.column_range(0, first >= 0 ? first : lower.cols));
  return triangle;
}

Piece merge(const Array<Piece>& pieces) {
  Coordinates common = common_coordinates(pieces);
  Triangle triangle = triangle_in(common, pieces[0]);
  // Stacked, since a sweep of the triangle takes as long for one row as for dozens.
  Index count = 0;
  for (Index i = 1; i < length(pieces); ++i) count += pieces[i].lower.cols;
  const Matrix stack(common.columns(), count);
  for (Index i = 1, first = 0; i < length(pieces); first += pieces[i++].lower.cols)
    convert(common, pieces[i], stack.column_range(first, pieces[i].lower.cols));
  absorb_columns(triangle, stack);
  const Index predictors = common.predictors;
  Matrix lower(common.columns(), predictors + 1);
  lower.column_range(0, predictors).assign(triangle.lower);
  for (Index j = 0; j < lower.rows; ++j)
    lower(j, predictors) = j < predictors ? 0 : std::sqrt(triangle.target_squares[j - predictors]);
  return {std::move(common), std::move(lower)};
}

}  // namespace fastls
