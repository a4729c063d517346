#include <cmath>

#include "fastls/core/double_double.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/residuals.hpp"

namespace fastls {
namespace {

constexpr int width = Lanes::width;
using Wide = Doubled<Lanes>;

// Independent sums in flight, to hide the latency of each.
constexpr int chains = 4;

/// A tile's residuals times their weights, and sums over them.
struct WeightedResiduals {
  double *high, *low;
  Lanes squares = Lanes::zero();
  Lanes size = Lanes::zero();  // Of root * |residual|: times a column's norm, it bounds their products.

  FASTLS_INLINE void record(const Stripe& stripe, Index i, Wide residual) {
    Wide weighted = residual;
    Lanes term = magnitude(residual.high);
    if (stripe.weighted()) {
      const Lanes weight = Lanes::load(stripe.weights() + i);
      weighted = exact_product(residual.high, weight);
      weighted.low = multiply_add(residual.low, weight, weighted.low);
      term = term * Lanes::load(stripe.roots() + i);
    }
    weighted.high.store(high + i), weighted.low.store(low + i);
    squares = multiply_add(weighted.high, residual.high, squares);
    size += term;
  }
};

/// The next stripe's bytes, fetched a little at a time while this one's sums leave the memory idle.
struct Upcoming {
  const char* address;
  Index step;

  /// For a fetch to each vector of the stripe. Stands still unless X's rows are adjacent.
  static Upcoming after(const Packer& packer, const Stripe& stripe) {
    const Table& x = packer.data.x;
    if (x.columns != nullptr || packer.data.rows.list != nullptr || x.row_stride != x.cols * x.column_stride)
      return {reinterpret_cast<const char*>(&packer), 0};
    return {x.data + packer.data.rows[stripe.first + stripe.count] * x.row_stride, x.column_stride * width};
  }
  FASTLS_INLINE void fetch() { prefetch(address), address += step; }
};

/// `bias` bounds 4 times the terms of a row of weight 1.
template <int Vectors>
FASTLS_INLINE void find_residuals(const Stripe& stripe, View tile, Index row, const double* target,
                                  const double* negated, double bias, WeightedResiduals& result) {
  Lanes biases[Vectors];
  Wide sums[Vectors];
  FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
    biases[v] = Lanes::all(bias);
    if (stripe.weighted()) {
      const Lanes root = Lanes::load(stripe.roots() + row + v * width);
      biases[v] = (Lanes::zero() < root) & (biases[v] / root);
    }
    const Lanes value = Lanes::load(target + row + v * width), start = biases[v] + value;
    sums[v] = {start, value - (start - biases[v])};
  }
  const double* values = tile.data + row;
  for (Index j = 0; j < tile.cols; ++j, values += tile.stride) {
    const Lanes coefficient = Lanes::all(negated[j]);
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v)
        add_to_biased(sums[v], in_register(Lanes::load(values + v * width)), coefficient);
  }
  FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Index i = row + v * width;
    const Wide residual = exact_sum(sums[v].high - biases[v], sums[v].low);
    result.record(stripe, i, residual);
  }
}

FASTLS_INLINE void add_gradient_term(Wide& sum, Lanes value, Lanes high, Lanes low) {
  Wide next{sum.high, value * low};
  add_to_biased(next, value, high);
  sum = {next.high, sum.low + next.low};
}

template <int Columns>
FASTLS_INLINE void add_gradient(View tile, const double* bounds, const WeightedResiduals& residuals,
                                Wide* totals, Upcoming& upcoming) {
  Lanes biases[Columns];
  Wide sums[Columns];
  FASTLS_UNROLL for (int j = 0; j < Columns; ++j) {
    biases[j] = Lanes::all(4 * bounds[j]) * residuals.size;
    sums[j] = {biases[j], Lanes::zero()};
  }
  for (Index i = 0; i < tile.rows; i += width) {
    const Lanes high = Lanes::load(residuals.high + i), low = Lanes::load(residuals.low + i);
    FASTLS_UNROLL for (int j = 0; j < Columns; ++j) {
      const Lanes value = in_register(Lanes::load(&tile(i, j)));
      upcoming.fetch();
      add_gradient_term(sums[j], value, high, low);
    }
  }
  FASTLS_UNROLL for (int j = 0; j < Columns; ++j) totals[j] =
      totals[j] + Wide{sums[j].high - biases[j], sums[j].low};
}

Doubled<double> sum_lanes(Wide value) {
  // Split at a common bias, the high parts add up without rounding.
  const Lanes bias = Lanes::all(4 * magnitude(value.high).sum()), coarse = (value.high + bias) - bias;
  return {coarse.sum(), ((value.high - coarse) + value.low).sum()};
}

/// For each target: the gradient's entries, then the squares.
using Sums = Array<Doubled<double>>;

// From this many columns on, one target's pass is quicker along X's own rows than on packed tiles.
constexpr Index min_columns_in_place = 40;

/// Leaves each row's product with `negated` in `result`, without the target and the intercept.
template <int Rows>
FASTLS_INLINE void multiply_rows(const Stripe& stripe, View rows, Index first, const double* negated,
                                 double bias, WeightedResiduals& result, Upcoming& upcoming) {
  Lanes biases[Rows];
  Wide sums[Rows];
  FASTLS_UNROLL for (int r = 0; r < Rows; ++r) {
    biases[r] = Lanes::all(stripe.weighted() ? bias / stripe.roots()[first + r] : bias);
    sums[r] = {biases[r], Lanes::zero()};
  }
  for_each_vector(rows.rows, [&](Index j, auto load, auto) FASTLS_INLINE_LAMBDA {
    const Lanes coefficients = load(negated + j);
    FASTLS_UNROLL for (int r = 0; r < Rows; ++r) {
      if (r % 2 == 0) upcoming.fetch();
      add_to_biased(sums[r], in_register(load(rows.column(first + r) + j)), coefficients);
    }
  });
  FASTLS_UNROLL for (int r = 0; r < Rows; ++r) {
    result.high[first + r] = (sums[r].high - biases[r]).sum();
    result.low[first + r] = sums[r].low.sum();
  }
}

/// Adds to the gradient's entries for `Vectors` vectors of X's columns, which `load` reads.
template <int Vectors, class Load>
FASTLS_INLINE void add_weighted_rows(View rows, Index first, Load load, const double* bounds,
                                     const WeightedResiduals& residuals, Wide* totals, Upcoming& upcoming) {
  const Lanes size = Lanes::all(4 * residuals.size.sum());
  Lanes biases[Vectors];
  Wide sums[Vectors];
  FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
    biases[v] = size * load(bounds + first + v * width);
    sums[v] = {biases[v], Lanes::zero()};
  }
  for (Index i = 0; i < rows.cols; ++i) {
    const Lanes high = Lanes::all(residuals.high[i]), low = Lanes::all(residuals.low[i]);
    FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) {
      if (v % 2 == 0) upcoming.fetch();
      add_gradient_term(sums[v], in_register(load(rows.column(i) + first + v * width)), high, low);
    }
  }
  totals += first / width;
  FASTLS_UNROLL for (int v = 0; v < Vectors; ++v) totals[v] =
      totals[v] + Wide{sums[v].high - biases[v], sums[v].low};
}

/// A chunk's sums for one target, from X' where it lies.
Sums sums_in_place(const Packer& packer, const Chunks& chunks, Index chunk, View all_rows, Index target,
                   const double* negated, const double* bounds) {
  const Index first = packer.coordinates.first_feature(), features = all_rows.rows;
  const Matrix storage(chunks.stripe_rows(), 1), parts = Matrix::zeros(chunks.stripe_rows(), 2);
  Array<Wide> totals(ceil_div(features, width), Wide{Lanes::zero(), Lanes::zero()});
  Wide with_ones{Lanes::zero(), Lanes::zero()};
  Lanes squares = Lanes::zero();
  chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
    const View rows = all_rows.column_range(packer.data.rows[stripe.first], stripe.count);
    // Each of the two sweeps fetches half of the next stripe.
    Upcoming upcoming = Upcoming::after(packer, stripe);
    WeightedResiduals residuals{parts.column(0), parts.column(1)};
    for (Index i = 0; i < stripe.count; i += chains) {
      with_constant<chains>(stripe.count - i, [&](auto count) FASTLS_INLINE_LAMBDA {
        multiply_rows<count>(stripe, rows, i, negated + first, negated[first + features], residuals,
                             upcoming);
      });
    }
    const double* y = packer.pack(stripe, target, storage, Form::exact).data;
    for (Index i = 0; i < stripe.height; i += width) {
      const Lanes present = stripe.weighted() ? Lanes::zero() < Lanes::load(stripe.roots() + i)
                                              : Lanes::indices() < Lanes::all(double(stripe.count - i));
      const Wide sum = exact_sum(Lanes::load(y + i), Lanes::load(residuals.high + i)) +
                       Wide{Lanes::all(first * negated[0]), Lanes::load(residuals.low + i)};
      residuals.record(stripe, i, exact_sum(present & sum.high, present & sum.low));
      with_ones = with_ones + Wide{Lanes::load(residuals.high + i), Lanes::load(residuals.low + i)};
    }
    squares += residuals.squares;
    const Index blocked = features / (chains * width) * chains * width;
    for (Index j = 0; j < blocked; j += chains * width)
      add_weighted_rows<chains>(
          rows, j, [](const double* source) { return Lanes::load(source); }, bounds + first, residuals,
          totals.data(), upcoming);
    for_each_vector(features - blocked, [&](Index j, auto load, auto) FASTLS_INLINE_LAMBDA {
      add_weighted_rows<1>(rows, blocked + j, load, bounds + first, residuals, totals.data(), upcoming);
    });
  });
  Sums sums(first, sum_lanes(with_ones));
  for (Index j = 0; j < features; j += width) {
    double high[width], low[width];
    totals[j / width].high.store(high), totals[j / width].low.store(low);
    for (Index k = 0; k < std::min<Index>(width, features - j); ++k) sums.push_back({high[k], low[k]});
  }
  sums.push_back({squares.sum(), 0});
  return sums;
}

}  // namespace

Residuals exact_residuals(const Packer& packer, View coefficients, const Index* targets, const double* bounds,
                          const double* penalty, View out, View goal) {
  const Coordinates& coordinates = packer.coordinates;
  const Index predictors = coordinates.predictors, count = coefficients.cols, entries = predictors + 1;
  // The last row holds the bias.
  Matrix negated(entries, count);
  for (Index t = 0; t < count; ++t) {
    double terms = bounds[targets[t]];
    for (Index j = 0; j < predictors; ++j) {
      negated(j, t) = -coefficients(j, t);
      terms += std::abs(coefficients(j, t)) * bounds[j];
    }
    negated(predictors, t) = 4 * terms;
  }

  const bool in_place_pays =
      count == 1 && targets[0] >= predictors && out.data == nullptr && predictors >= min_columns_in_place;
  const View rows = in_place_pays ? packer.rows_in_place() : View{};
  // In place, a stripe is best small enough for its second sweep to find it near the core.
  const Index stripe_rows =
      rows.data != nullptr ? std::max<Index>(2048 / predictors, 16) : cached_rows(coordinates.columns());
  const Chunks chunks(packer.rows(), stripe_rows, 16.0 * packer.rows() * (entries + 2) * (count + 1),
                      std::max<Index>(packer.rows() / 128, 2));
  const auto summarise = [&](Index chunk) {
    if (rows.data != nullptr)
      return sums_in_place(packer, chunks, chunk, rows, targets[0], negated.data, bounds);
    const Matrix storage(chunks.stripe_rows(), coordinates.columns()), parts(chunks.stripe_rows(), 2);
    Array<Wide> totals(entries * count, Wide{Lanes::zero(), Lanes::zero()});
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View tile = packer.pack(stripe, 0, storage, Form::exact),
                 design = tile.column_range(0, predictors);
      for (Index t = 0; t < count; ++t) {
        Upcoming upcoming =
            t == 0 ? Upcoming::after(packer, stripe) : Upcoming{reinterpret_cast<const char*>(tile.data), 0};
        WeightedResiduals residuals{parts.column(0), parts.column(1)};
        for (Index row = 0; row < tile.rows; row += chains * width) {
          with_constant<chains>((tile.rows - row) / width, [&](auto vectors) FASTLS_INLINE_LAMBDA {
            find_residuals<vectors>(stripe, design, row, tile.column(targets[t]), negated.column(t),
                                    negated(predictors, t), residuals);
          });
        }
        Wide* sums = &totals[t * entries];
        for (Index j = 0; j < predictors; j += chains) {
          with_constant<chains>(predictors - j, [&](auto columns) FASTLS_INLINE_LAMBDA {
            add_gradient<columns>(design.column_range(j, columns), bounds + j, residuals, sums + j, upcoming);
          });
        }
        sums[predictors].high += residuals.squares;
        if (out.data != nullptr) std::copy_n(residuals.high, stripe.count, &out(stripe.first, t));
      }
    });
    Sums sums(totals.size());
    std::transform(totals.begin(), totals.end(), sums.begin(), sum_lanes);
    return sums;
  };
  const Sums sums = chunks.reduce(summarise, [](Sums& into, const Sums& from) {
    for (Index i = 0; i < length(into); ++i) into[i] = into[i] + from[i];
  });

  Residuals result{Matrix(predictors, count), Vector(count)};
  for (Index t = 0; t < count; ++t) {
    const Doubled<double>* sum = &sums[t * entries];
    for (Index j = 0; j < predictors; ++j) {
      Doubled<double> entry = sum[j];
      if (const double shift = coordinates.shift[j]; shift != 0) {
        entry = entry + exact_product(-shift, sum[0].high) + exact_product(-shift, sum[0].low);
      }
      if (penalty != nullptr) entry = entry + exact_product(penalty[j], negated(j, t));
      if (goal.data != nullptr) entry = entry + Doubled<double>{-goal(j, t), 0};
      result.gradient(j, t) = entry.high + entry.low;
    }
    result.squares[t] = sum[predictors].high + sum[predictors].low;
  }
  return result;
}

}  // namespace fastls
