#include "fastls/solve/weak_columns.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_cholesky.hpp"
#include "fastls/reduce/remainders.hpp"
#include "fastls/solve/tall.hpp"

namespace fastls {
namespace {

// A triangle's condition can be this many times what its pivots show.
constexpr double hidden_condition = 100;

// What is left of a column is dropped up to this share of its norm, which a QR would round away too.
constexpr double negligible = factorisation_noise / 8;

// A Gram's pivots are in doubt by this share of its diagonal.
constexpr double pivot_rounding = 64 * epsilon;

// Below this on the diagonal, the squares of what is left of a column may underflow.
constexpr double min_squares = 1e-200;

/// The sizes by which a factored Gram's rows are measured, in pivot order.
Vector in_order(const Vector& sizes, const Pivots& pivots) {
  Vector ordered(sizes.size());
  for (Index i = 0; i < length(sizes); ++i) ordered[i] = sizes[pivots.order[i]];
  return ordered;
}

/// The leading pivots whose triangle is within the limit: all of them, or else the large ones, or none.
struct StrongBlock {
  Index size = 0;
  Extremes extremes;
};

StrongBlock find_strong_block(View factored, Index pivots, const Vector& norms, double max_condition) {
  Index large = 0;
  while (large < pivots &&
         factored(large, large) > std::min(hidden_condition / max_condition, 0.15) * norms[large])
    ++large;
  for (const Index size : {pivots, large}) {
    const Extremes extremes = estimate_extremes(factored.block(0, 0, size, size), norms.data());
    if (extremes.condition() <= max_condition) return {size, extremes};
  }
  return {};
}

/// Whether the columns after the pivots are all lost in the Gram's rounding, as dependent ones are.
bool has_gap(View factored, Index pivots, const Vector& norms) {
  for (Index j = pivots; j < factored.cols; ++j) {
    if (factored(j, j) > gram_pivot_noise * square(norms[j])) return false;
  }
  return true;
}

/// Whether the next pivots fall steadily into the Gram's rounding, with so many to come that they would pass
/// the second Gram's too.
bool falls_too_far(View factored, Index pivots, const Vector& norms) {
  const Index weak = factored.cols - pivots;
  Vector floors(weak);
  for (Index j = 0; j < weak; ++j) floors[j] = 8 * pivot_rounding * square(norms[pivots + j]);
  const Index seen =
      pivoted_cholesky(Matrix::copy_of(factored.block(pivots, pivots, weak, weak)), 0, floors).count;
  return seen >= 3 && 2 * (weak - seen) > 3 * seen;
}

}  // namespace

Triangle CompletedGram::triangle() const {
  Triangle padded(basis.predictors(), length(basis.leftover));
  padded.lower.column_range(0, basis.rank()).assign(basis.lower);
  padded.target_squares = basis.leftover;
  return padded;
}

bool is_worth_completing(Index rows, Index predictors, const Options& options) {
  return predictors >= 32 && rows >= std::max<Index>(3 * predictors / 2, 256) &&
         options.method == Method::automatic && !options.keep_factorization &&
         options.rcond.value_or(1) >= factorisation_noise;
}

std::optional<CompletedGram> complete_gram(const Packer& packer, SpareGram spare, const Options& options) {
  const Matrix gram = std::exchange(spare, {}).unpack();
  const Index predictors = gram.cols;
  // Each block's condition is limited. So is the triangle's error, in roundings, if its SVD is to be taken as
  // it is.
  const double max_condition = options.max_gram_condition,
               max_error = options.rcond || options.with_singular_values
                               ? spectrum_condition_limit(predictors)
                               : infinity;
  Vector norms(predictors), floors(predictors);
  for (Index j = 0; j < predictors; ++j) {
    if (gram(j, j) > 0 && gram(j, j) < min_squares) return {};
    norms[j] = std::sqrt(gram(j, j));
    floors[j] = square(hidden_condition / max_condition * norms[j]);
  }
  const Pivots pivots = pivoted_cholesky(gram, packer.coordinates.first_feature(), floors);
  norms = in_order(norms, pivots);
  const StrongBlock block = find_strong_block(gram, pivots.count, norms, std::min(max_condition, max_error));
  const Index strong = block.size, weak = predictors - strong, rest = gram.rows - strong;
  // Pivots that fall steadily run past the second Gram's reach, unless the first has a good share of them.
  const double needed_share = max_error < max_condition ? 0.875 : 0.42;
  if (strong == 0 ||
      !(strong >= needed_share * predictors || (strong == pivots.count && has_gap(gram, strong, norms))))
    return {};
  if (falls_too_far(gram, pivots.count, norms)) return {};
  const View triangle = gram.block(0, 0, strong, strong), below = gram.block(strong, 0, rest, strong);

  const Matrix relations = Matrix::copy_of(below);
  solve_lower_transposed_rows(triangle, relations);
  const Matrix products = remainder_products(packer, pivots.order, relations);
  const View missed = products.column_range(0, strong), second = products.column_range(strong, rest);
  solve_lower_rows(triangle, missed);
  // The rounding in the remainders' Gram goes by these.
  Vector spans(weak);
  for (Index j = 0; j < strong; ++j) {
    add_multiple(below.column(j), 1, missed.column(j), rest);
    for (Index i = 0; i < weak; ++i) spans[i] += square(missed(i, j) / block.extremes.smallest);
  }
  floors.resize(weak);
  for (Index i = 0; i < weak; ++i) {
    spans[i] = std::sqrt(spans[i] + second(i, i));
    floors[i] = square(std::max(spans[i] / max_condition, negligible * norms[strong + i] / 2));
  }
  subtract_row_products(second, missed);

  const Pivots later = pivoted_cholesky(second.column_range(0, weak), 0, floors);
  spans = in_order(spans, later);
  double widest = 0;
  for (Index i = 0; i < weak; ++i) {
    const double norm = norms[strong + later.order[i]];
    if (i < later.count) {
      widest = std::max(widest, spans[i] / norm);
    } else if (!(second(i, i) + pivot_rounding * square(spans[i]) <= square(negligible * norm))) {
      return {};
    }
  }
  // The estimate wants rows of norm 1.
  Vector lengths(later.count);
  double slack = 1;
  for (Index j = 0; j < later.count; ++j) {
    for (Index i = j; i < later.count; ++i) lengths[i] += square(second(i, j));
    slack = std::max(slack, spans[j] / (lengths[j] = std::sqrt(lengths[j])));
  }
  const double condition =
      slack * estimate_extremes(second.column_range(0, later.count), lengths.data()).condition();
  if (!(condition <= max_condition && condition * widest < max_error)) return {};

  Basis basis{pivots.order, Matrix(gram.rows, strong + later.count), Vector(rest - weak), {}};
  basis.lower.block(0, 0, strong, strong).assign(triangle);
  basis.lower.block(0, strong, strong, later.count).fill(0);
  basis.lower.block(strong, strong, rest, later.count).assign(second.column_range(0, later.count));
  for (Index i = 0; i < rest; ++i) basis.order[strong + i] = pivots.order[strong + later.order[i]];
  for (Index j = 0; j < strong; ++j) {
    for (Index i = 0; i < rest; ++i) basis.lower(strong + i, j) = below(later.order[i], j);
  }
  for (Index i = weak; i < rest; ++i) {
    basis.leftover[i - weak] = second(i, i);
    for (Index j = 0; j < later.count; ++j) basis.leftover[i - weak] -= square(second(i, j));
  }
  return CompletedGram{std::move(basis), std::max(condition, block.extremes.condition())};
}

}  // namespace fastls
