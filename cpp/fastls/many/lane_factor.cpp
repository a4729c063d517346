#include "fastls/many/lane_factor.hpp"

#include "fastls/solve/basis.hpp"

namespace fastls {
namespace {

// Twice what a Basis asks, so that the two never disagree about a rank.
constexpr double noise_margin = 16;

/// Irregular, so that no structured singular vector is orthogonal to it.
double start_of(Index j) { return 0.25 + double((j * j * 40503 + j * 9973) & 1023) / 1024; }

}  // namespace

LaneCondition measure(LaneFactor factor, const LaneColumns& columns, const Lanes* means, Lanes total_weight,
                      const double* precision) {
  const Index size = factor.features;
  const Lanes one = Lanes::all(1), *const squares = columns.squares;
  Lanes *const inverse_squares = columns.inverse_pivots + size, *const low = inverse_squares + size,
               *const high = low + size;
  Lanes noise = Lanes::zero(), alive = noise;
  for (Index j = 0; j < size; ++j) {
    const Lanes live = is_positive(squares[j]), norm = square_root(squares[j]), inverse = live & (one / norm);
    alive += live & one;
    inverse_squares[j] = inverse * inverse;
    low[j] = Lanes::all(start_of(j)) * norm, high[j] = Lanes::all(start_of(j)) * inverse;
    const Lanes offset = means != nullptr ? means[j] * inverse : Lanes::zero();
    noise =
        larger(noise, Lanes::all(square(precision[j])) * multiply_add(total_weight * offset, offset, one));
  }

  // Two steps of power iteration, with the inverse and with the product of the columns scaled to norm 1.
  Lanes low_gain = one, high_gain = one;
  for (int step = 0; step < 2 && size > 1; ++step) {
    Lanes low_before = Lanes::zero(), high_before = low_before, low_after = low_before,
          high_after = low_before;
    for (Index j = 0; j < size; ++j) {
      const Lanes *const u = factor.row(j), solved = low[j];
      Lanes product = high[j];
      for (Index k = j + 1; k < size; ++k) {
        low[k] = subtract_product(u[k], solved, low[k]);
        product = multiply_add(u[k], high[k], product);
      }
      low[j] = solved * columns.inverse_pivots[j], high[j] = product * u[j];
      low_before = multiply_add(solved, low[j], low_before),
      high_before = multiply_add(product, high[j], high_before);
    }
    for (Index j = size - 1; j >= 0; --j) {
      const Lanes *const u = factor.row(j), product = high[j];
      Lanes solved = low[j];
      for (Index k = size - 1; k > j; --k) {
        solved = subtract_product(u[k], low[k], solved);
        high[k] = multiply_add(u[k], product, high[k]);
      }
      low[j] = solved;
    }
    for (Index j = 0; j < size; ++j) {
      const Lanes solved = low[j], product = high[j];
      low[j] = solved * squares[j], high[j] = product * inverse_squares[j];
      low_after = multiply_add(solved, low[j], low_after),
      high_after = multiply_add(product, high[j], high_after);
    }
    low_gain = low_after / low_before, high_gain = high_after / high_before;
  }
  // Columns of norm 1 put 1 inside the range. NaN, which comes of a pivot of 0, must stay.
  const Lanes trivial = alive < Lanes::all(2);
  low_gain = Lanes::select(trivial | (low_gain < one), one, low_gain);
  high_gain = Lanes::select(trivial | (high_gain < one), one, high_gain);
  const Lanes floor = Lanes::all(noise_margin) * (Lanes::all(factorisation_noise) + square_root(noise));
  return {square_root(low_gain * high_gain), floor * floor * low_gain < one};
}

Vector feature_precisions(const Table& x, double l2, const double* penalty_factor) {
  Vector precisions(x.cols);
  for (Index j = 0; j < x.cols; ++j) {
    const bool penalised = l2 > 0 && (penalty_factor == nullptr || penalty_factor[j] > 0);
    precisions[j] = penalised ? 0 : precision_of(x.column(j).dtype);
  }
  return precisions;
}

void invert(LaneFactor factor, const LaneColumns& columns, const Lanes* means, Lanes total_weight,
            Lanes* root) {
  const Index first = means != nullptr ? 1 : 0, size = first + factor.features;
  std::fill_n(root, size * size, Lanes::zero());
  if (means != nullptr) root[0] = Lanes::all(1) / square_root(total_weight);
  for (Index j = 0; j < factor.features; ++j) {
    Lanes* const column = root + (first + j) * size + first;
    column[j] = square_root(columns.inverse_pivots[j]);
    LaneFactor{factor.entries, j + 1, factor.columns}.solve(column);
    for (Index i = 0; i <= j && means != nullptr; ++i)
      column[-1] = subtract_product(means[i], column[i], column[-1]);
  }
}

}  // namespace fastls
