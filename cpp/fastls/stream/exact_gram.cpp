#include "fastls/stream/exact_gram.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

using Wide = Doubled<Lanes>;
using Halves = Doubled<Matrix>;

/// Rounds each column to 26 bits of its norm, so that products of `coarse` add up without rounding. What is
/// left of X'X is then the symmetric part of 2 middle' fine. `tile` becomes `middle`.
void split(View tile, View coarse, View fine) {
  for (Index j = 0; j < tile.cols; ++j) {
    const Lanes bias =
        Lanes::all(0x1.8p27 / scale_to_one(std::sqrt(squared_norm(tile.column(j), tile.rows))));
    for (Index i = 0; i < tile.rows; i += Lanes::width) {
      const Lanes value = Lanes::load(&tile(i, j)), rounded = (value + bias) - bias, rest = value - rounded;
      rounded.store(&coarse(i, j)), rest.store(&fine(i, j));
      multiply_add(Lanes::all(0.5), rest, rounded).store(&tile(i, j));
    }
  }
}

/// Adds the lower triangle of `terms` to the high half, and what that rounds off to the low one.
void add_lower(const Halves& sums, View terms) {
  for (Index j = 0; j < terms.cols; ++j) {
    double *high = &sums.high(j, j), *low = &sums.low(j, j), *term = &terms(j, j);
    for_each_vector(terms.rows - j, [&](Index i, auto load, auto store) FASTLS_INLINE_LAMBDA {
      const Wide sum = exact_sum(load(high + i), load(term + i));
      store(high + i, sum.high), store(low + i, load(low + i) + sum.low);
    });
  }
}

}  // namespace

ExactGram::ExactGram(const Packer& packer) {
  const Index p = packer.coordinates.predictors;
  const Chunks chunks(packer.rows(), 256, 3.0 * packer.rows() * p * (p + 16), packer.rows() / (16 * p));
  const auto summarise = [&](Index chunk) {
    Halves sums{Matrix::zeros(p, p), Matrix::zeros(p, p)};
    const Matrix storage(chunks.stripe_rows(), 3 * p), squares(p, p), rest = Matrix::zeros(p, p);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View tile = packer.pack(stripe, 0, storage.column_range(0, p), Form::exact),
                 coarse = storage.block(0, p, tile.rows, p), fine = storage.block(0, 2 * p, tile.rows, p);
      split(tile, coarse, fine);
      squares.fill(0), add_gram(squares, coarse), add_lower(sums, squares);
      add_dots(rest, tile, fine);
    });
    for (Index j = 0; j < p; ++j) {
      for (Index i = j; i < p; ++i) sums.low(i, j) += rest(i, j) + rest(j, i);
    }
    return sums;
  };
  const auto merge = [p](Halves& into, const Halves& from) {
    add_lower(into, from.high);
    for (Index j = 0; j < p; ++j) add_multiple(into.low.column(j), 1, from.low.column(j), p);
  };
  Halves sums = chunks.reduce(summarise, merge, 16.0 * p * p);
  high_ = std::move(sums.high), low_ = std::move(sums.low);
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i < j; ++i) high_(i, j) = high_(j, i), low_(i, j) = low_(j, i);
  }
}

Residuals ExactGram::residuals(const Coordinates& coordinates, const ExactProducts& products,
                               const double* coefficients, const double* penalty) const {
  const Index p = high_.cols;
  const auto times = [](Doubled<double> a, double b) {
    return exact_product(a.high, b) + Doubled<double>{0, a.low * b};
  };
  const Matrix fitted = Matrix::zeros(p, 2);
  for (Index j = 0; j < p; ++j) {
    const Lanes factor = Lanes::all(-coefficients[j]);
    for (Index i = 0; i < p; i += Lanes::width) {
      Wide sum = Wide{Lanes::load(&fitted(i, 0)), Lanes::load(&fitted(i, 1))} +
                 exact_product(Lanes::load(&high_(i, j)), factor);
      sum.high.store(&fitted(i, 0)),
          multiply_add(Lanes::load(&low_(i, j)), factor, sum.low).store(&fitted(i, 1));
    }
  }
  const auto gradient = [&](Index j) { return products[j] + Doubled<double>{fitted(j, 0), fitted(j, 1)}; };
  Residuals result{Matrix(p, 1), Vector(1)};
  Doubled<double> squares = products[p];
  for (Index j = 0; j < p; ++j) {
    squares = squares + times(products[j] + gradient(j), -coefficients[j]);
    const Doubled<double> entry = gradient(j) + times(gradient(0), -coordinates.shift[j]) +
                                  exact_product(penalty != nullptr ? penalty[j] : 0, -coefficients[j]);
    result.gradient(j, 0) = entry.high + entry.low;
  }
  result.squares[0] = squares.high + squares.low;
  return result;
}

}  // namespace fastls
