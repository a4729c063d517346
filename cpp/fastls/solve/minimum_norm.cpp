// With dependent = independent * T, the coefficients (u, v) fit alike whenever u + T v is the same.
// That is solved through the null space [-T; I] or the row space [I; T'], whichever is smaller.
#include "fastls/solve/minimum_norm.hpp"

#include <cmath>
#include <optional>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"

namespace fastls {
namespace {

/// On nearly parallel columns, the rounding in a relation's doubtful entries cancels against that in its
/// sure ones. Moves their `effect` onto the sure ones, if those explain it to within `noise`.
bool refit_sure_entries(View relation, View doubtful, View effect, View lower, double noise) {
  const Index rank = lower.cols;
  Indices sure;
  for (Index j = 0; j < rank; ++j) {
    if (relation(0, j) != doubtful(0, j)) sure.push_back(j);
  }
  const Index count = length(sure);
  // So as to cost no more than finding the relation did.
  if (count * count > 8 * rank + 4096) return false;
  Matrix columns(rank, count + 1);
  for (Index i = 0; i < count; ++i) transpose_into(columns.column_range(i, 1), lower.row_range(sure[i], 1));
  transpose_into(columns.column_range(count, 1), effect);
  const PivotedQr qr(std::move(columns), count, count, 0);
  if (qr.rank() < count || !(qr.leftover_squares(count, count) <= square(noise))) return false;
  const Matrix factor = qr.lower(), moved = Matrix::transpose_of(factor.row_range(count, 1));
  solve_lower_transposed(factor, moved.data);
  for (Index i = 0; i < count; ++i) relation(0, sure[i]) += moved(i, 0);
  return true;
}

/// Zeroes the entries of T that rounding could account for. Left in, they would tie a column that is
/// tiny in the user's units, whose coefficient is huge, to columns that it has nothing to do with.
/// `lower` and the rest are for the independent columns of X, and `noise` is the dependents'.
void drop_rounding(View relations, View lower, const ColumnSizes& independent, Vector noise) {
  const Index count = relations.rows, rank = relations.cols;
  for (Index j = 0; j < rank; ++j) {
    for (Index d = 0; d < count; ++d)
      noise[d] += std::abs(relations(d, j)) * independent[j].noise / std::sqrt(double(rank));
  }
  const Matrix inverse = transposed_inverse(lower);
  Vector sensitivity(rank);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = 0; i <= j; ++i) sensitivity[i] += square(inverse(i, j));
  }
  for (double& entry : sensitivity) entry = std::sqrt(entry);

  parallel_ranges(count, 64, 2 * square(rank) * count, [&](Index first, Index size) {
    const View part = relations.row_range(first, size);
    Matrix doubtful(size, rank), effect = Matrix::zeros(size, rank);
    bool any = false;
    for (Index j = 0; j < rank; ++j) {
      for (Index d = 0; d < size; ++d) {
        doubtful(d, j) = std::abs(part(d, j)) <= noise[first + d] * sensitivity[j] ? part(d, j) : 0;
        any |= doubtful(d, j) != 0;
      }
    }
    if (!any) return;
    // Entries on correlated columns can be large and cancel, so they go together or not at all.
    add_product(effect, 1, doubtful, lower);
    for (Index d = 0; d < size; ++d) {
      double squares = 0;
      for (Index j = 0; j < rank; ++j) squares += square(effect(d, j));
      // Even an effect within the noise would show in the residuals, so it is moved where it can be.
      const double harmless = noise[first + d] / 64;
      const bool together = squares <= square(harmless) ||
                            refit_sure_entries(part.row_range(d, 1), doubtful.row_range(d, 1),
                                               effect.row_range(d, 1), lower, harmless) ||
                            squares <= square(2 * noise[first + d]);
      for (Index j = 0; j < rank; ++j) {
        if (together || std::abs(part(d, j)) * independent[j].centred <= noise[first + d])
          part(d, j) -= doubtful(d, j);
      }
    }
  });
}

/// The predictors that take part in some relation, independent ones first.
struct Involved {
  Indices columns;
  Index independent = 0;
  Vector norm;       // In working form.
  Vector size;       // The norm in the user's units, over a common factor.
  Matrix relations;  // For columns of norm 1.
};

Involved find_involved(View relations, const Coordinates& coordinates, const Basis& basis,
                       const ColumnSizes& sizes) {
  Indices independent, dependent;
  Array<char> is_related(relations.rows);
  for (Index j = 0; j < relations.cols; ++j) {
    bool used = false;
    for (Index d = 0; d < relations.rows; ++d) {
      if (relations(d, j) != 0) used = true, is_related[d] = true;
    }
    if (used) independent.push_back(j);
  }
  for (Index d = 0; d < relations.rows; ++d) {
    if (is_related[d]) dependent.push_back(d);
  }

  Involved involved;
  involved.independent = length(independent);
  for (const Index j : independent) involved.columns.push_back(basis.order[coordinates.first_feature() + j]);
  for (const Index d : dependent) involved.columns.push_back(basis.order[basis.rank() + d]);
  double lowest = infinity, highest = -infinity;
  const auto exponent = [&](Index column) {
    return std::logb(sizes[column].centred) - std::logb(coordinates.scale[column]);
  };
  for (const Index column : involved.columns)
    lowest = std::min(lowest, exponent(column)), highest = std::max(highest, exponent(column));
  for (const Index column : involved.columns) {
    involved.norm.push_back(sizes[column].centred);
    const int power = std::ilogb(coordinates.scale[column]);
    const double size = sizes[column].centred / std::ldexp(coordinates.scale[column], -power);
    involved.size.push_back(
        std::clamp(std::ldexp(size, -power - int((lowest + highest) / 2)), 1e-140, 1e140));
  }
  involved.relations = Matrix(length(dependent), length(independent));
  for (Index j = 0; j < length(independent); ++j) {
    for (Index d = 0; d < length(dependent); ++d) {
      involved.relations(d, j) = relations(dependent[d], independent[j]) * involved.norm[j] /
                                 involved.norm[involved.independent + d];
    }
  }
  return involved;
}

/// Row i is as large as its column's size, or as small for the null space: hence the row pivoting.
Matrix spanning_columns(const Involved& involved, bool null_space) {
  const Index independent = involved.independent, dependent = involved.relations.rows;
  Matrix span = Matrix::zeros(independent + dependent, null_space ? dependent : independent);
  if (null_space) {
    for (Index d = 0; d < dependent; ++d) {
      for (Index j = 0; j < independent; ++j) span(j, d) = -involved.relations(d, j) / involved.size[j];
      span(independent + d, d) = 1 / involved.size[independent + d];
    }
  } else {
    for (Index j = 0; j < independent; ++j) {
      span(j, j) = involved.size[j];
      for (Index d = 0; d < dependent; ++d)
        span(independent + d, j) = involved.relations(d, j) * involved.size[independent + d];
    }
  }
  return span;
}

/// The Cholesky factor of the span's Gram, if the span is large and so tame that it needs no pivoting.
Matrix factor_tame_span(View span, const Vector& sizes) {
  constexpr Index min_dimension = 32;
  constexpr double max_spread = 1e3, max_condition = 1e4;
  const auto [smallest, largest] = std::minmax_element(sizes.begin(), sizes.end());
  if (span.cols < min_dimension || *largest > max_spread * *smallest) return {};
  Matrix lower = Matrix::zeros(span.cols, span.cols);
  for (Index first = 0; first < span.rows; first += 512)
    add_gram(lower, span.row_range(first, std::min<Index>(512, span.rows - first)));
  Vector norms(span.cols);
  for (Index j = 0; j < span.cols; ++j) norms[j] = std::sqrt(lower(j, j));
  const bool tame = cholesky(lower, Vector(span.cols).data()) == 0 &&
                    estimate_extremes(lower, norms.data()).condition() <= max_condition;
  return tame ? std::move(lower) : Matrix();
}

/// Moves x along the span until its products with it are `wanted`. Later rounds take out the Gram's error.
void meet_products(Vector& x, const Vector& wanted, View span, View lower) {
  for (int round = 0; round < 3; ++round) {
    Vector step = wanted;
    for (Index j = 0; j < span.cols; ++j) step[j] -= dot(span.column(j), x.data(), span.rows);
    solve_lower(lower, step.data());
    solve_lower_transposed(lower, step.data());
    add_product(as_column(x), 1, span, as_column(step));
  }
}

}  // namespace

void shorten(View coefficients, const Coordinates& coordinates, const Basis& basis, const ColumnSizes& sizes,
             Matrix all_relations) {
  const Index first = coordinates.first_feature(), rank = basis.rank() - first;
  const View relations = all_relations.column_range(first, rank);
  ColumnSizes independent(rank);
  Vector noise(relations.rows);
  for (Index j = 0; j < rank; ++j) independent[j] = sizes[basis.order[first + j]];
  for (Index d = 0; d < relations.rows; ++d) {
    const ColumnSize& size = sizes[basis.order[basis.rank() + d]];
    noise[d] = size.noise;
    // Such a column is constant, whatever its noise resembles.
    if (size.centred <= size.noise) relations.row_range(d, 1).fill(0);
  }
  drop_rounding(relations, basis.lower.block(first, first, rank, rank), independent, std::move(noise));

  const Involved involved = find_involved(relations, coordinates, basis, sizes);
  const Index count = length(involved.columns);
  if (count == 0) return;
  const bool null_space = 2 * involved.independent >= count;
  Matrix span = spanning_columns(involved, null_space);
  const Index dimension = span.cols;
  Matrix lower = factor_tame_span(span, involved.size);
  std::optional<PivotedQr> qr;
  if (lower.data == nullptr) {
    qr.emplace(std::exchange(span, {}), 0, dimension, 0);
    if (!null_space) lower = qr->lower();
  }

  parallel_for(coefficients.cols, 16.0 * count * dimension * coefficients.cols, [&](Index t) {
    double* target = coefficients.column(t);
    const auto normalised = [&](Index i) { return target[involved.columns[i]] * involved.norm[i]; };
    Vector shortest(count);
    for (Index i = 0; i < involved.independent && null_space; ++i)
      shortest[i] = normalised(i) / involved.size[i];
    if (!qr) {
      Vector wanted(dimension);
      for (Index i = 0; i < dimension && !null_space; ++i) wanted[i] = normalised(i);
      meet_products(shortest, wanted, span, lower);
    } else if (null_space) {
      qr->apply_q_transposed(shortest.data());
      std::fill_n(shortest.begin(), qr->rank(), 0.0);
    } else {
      for (Index i = 0; i < qr->rank(); ++i) shortest[i] = normalised(qr->order()[i]);
      solve_lower(lower, shortest.data());
    }
    if (qr) qr->apply_q(shortest.data());
    for (Index i = 0; i < count; ++i) {
      const Index column = involved.columns[i];
      const double value = shortest[i] * involved.size[i] / involved.norm[i];
      if (coordinates.intercept) target[0] += (target[column] - value) * sizes[column].mean;
      target[column] = value;
    }
  });
}

}  // namespace fastls
