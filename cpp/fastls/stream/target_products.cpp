#include "fastls/stream/target_products.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

/// Calls `add(j, terms)` on each vector of columns of a few rows at a time, where `terms(body)` calls
/// `body(values, multiplier)` on each of those rows.
template <class Add>
FASTLS_INLINE void for_row_terms(View rows, const double* multipliers, const Add& add) {
  const auto take = [&](auto together, Index i, Index gap) FASTLS_INLINE_LAMBDA {
    constexpr int count = decltype(together)::value;
    const double* starts[count];
    Lanes factors[count];
    FASTLS_UNROLL for (int r = 0; r < count; ++r) {
      starts[r] = rows.column(i + r * gap);
      factors[r] = Lanes::all(multipliers[i + r * gap]);
    }
    for_each_vector(rows.rows, [&](Index j, auto load, auto) FASTLS_INLINE_LAMBDA {
      add(j, [&](const auto& body) FASTLS_INLINE_LAMBDA {
        FASTLS_UNROLL for (int r = 0; r < count; ++r) {
          prefetch(reinterpret_cast<const char*>(starts[r] + j) + 1024);
          body(load(starts[r] + j), factors[r]);
        }
      });
    });
  };
  // Rows from far apart keep more of the memory's streams busy than adjacent ones.
  constexpr int together = 4;
  const Index gap = rows.cols / together;
  for (Index i = 0; i < gap; ++i) take(std::integral_constant<int, together>{}, i, gap);
  for (Index i = gap * together; i < rows.cols; ++i) take(std::integral_constant<int, 1>{}, i, 0);
}

/// sums += the columns of `rows`, each times its multiplier.
void add_rows(double* sums, View rows, const double* multipliers) {
  for_row_terms(rows, multipliers, [sums](Index j, const auto& terms) FASTLS_INLINE_LAMBDA {
    Lanes sum = Lanes::zero();
    terms([&](Lanes values, Lanes factor) FASTLS_INLINE_LAMBDA { sum = multiply_add(values, factor, sum); });
    (Lanes::load(sums + j) + sum).store(sums + j);
  });
}

/// The same in doubled precision. `size` is at least the multipliers' norm, and `bounds` each sum's row's.
void add_rows(Doubled<double>* totals, View rows, const double* multipliers, const double* bounds,
              double size) {
  const Matrix sums = Matrix::zeros(rows.rows, 2);
  double *const high = sums.column(0), *const low = sums.column(1);
  for (Index j = 0; j < rows.rows; ++j) high[j] = 4 * size * bounds[j];
  for_row_terms(rows, multipliers, [high, low](Index j, const auto& terms) FASTLS_INLINE_LAMBDA {
    Doubled<Lanes> sum{Lanes::load(high + j), Lanes::load(low + j)};
    terms([&](Lanes values, Lanes factor)
              FASTLS_INLINE_LAMBDA { add_to_biased(sum, in_register(values), factor); });
    sum.high.store(high + j), sum.low.store(low + j);
  });
  for (Index j = 0; j < rows.rows; ++j)
    totals[j] = totals[j] + Doubled<double>{high[j] - 4 * size * bounds[j], low[j]};
}

/// Adds y's sum and squares. `size` is at least its norm.
void add_own_products(Doubled<double>& sum, Doubled<double>& squares, View y, double size) {
  const Lanes sum_bias = Lanes::all(4 * size * std::sqrt(double(y.rows))),
              square_bias = Lanes::all(4 * size * size);
  Doubled<Lanes> sums{sum_bias, Lanes::zero()}, products{square_bias, Lanes::zero()};
  for (Index i = 0; i < y.rows; i += Lanes::width) {
    const Lanes values = Lanes::load(y.data + i);
    add_to_biased(sums, values, Lanes::all(1)), add_to_biased(products, values, values);
  }
  sum = sum + Doubled<double>{(sums.high - sum_bias).sum(), sums.low.sum()};
  squares = squares + Doubled<double>{(products.high - square_bias).sum(), products.low.sum()};
}

Chunks chunks_of(const Packer& packer, Index stripe_rows) {
  const Index predictors = packer.coordinates.predictors, targets = packer.coordinates.targets;
  return {packer.rows(), stripe_rows, 2.0 * packer.rows() * (predictors + targets) * (targets + 8),
          std::max<Index>(packer.rows() / 128, 2)};
}

constexpr Index rows_per_stripe_in_place = 2048;

}  // namespace

Matrix target_products(const Packer& packer) {
  const Coordinates& coordinates = packer.coordinates;
  const Index predictors = coordinates.predictors, targets = coordinates.targets,
              first = coordinates.first_feature();
  const View rows = targets == 1 && predictors >= Lanes::width ? packer.rows_in_place() : View{};
  const Chunks chunks =
      chunks_of(packer, rows.data != nullptr ? rows_per_stripe_in_place : cached_rows(predictors + targets));
  const auto summarise_tiles = [&](Index chunk, View products) {
    const Matrix storage(chunks.stripe_rows(), predictors + targets);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View tile = packer.pack(stripe, 0, storage), y = tile.column_range(predictors, targets);
      add_dots(products.row_range(0, predictors), tile.column_range(0, predictors), y);
      for (Index t = 0; t < targets; ++t) products(predictors, t) += squared_norm(y.column(t), y.rows);
    });
  };
  const auto summarise_in_place = [&](Index chunk, View products) {
    const Matrix storage(chunks.stripe_rows(), 1), sums = Matrix::zeros(rows.rows, 1);
    Lanes total = Lanes::zero();
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View y = packer.pack(stripe, predictors, storage);
      products(predictors, 0) += squared_norm(y.data, y.rows);
      for (Index i = 0; i < y.rows; i += Lanes::width) {
        if (stripe.weighted()) (Lanes::load(y.data + i) * Lanes::load(stripe.roots() + i)).store(y.data + i);
        total += Lanes::load(y.data + i);
      }
      add_rows(sums.data, rows.column_range(packer.data.rows[stripe.first], stripe.count), y.data);
    });
    const double with_ones = total.sum();
    if (coordinates.intercept) products(0, 0) = with_ones;
    for (Index j = first; j < predictors; ++j)
      products(j, 0) = sums(j - first, 0) - coordinates.shift[j] * with_ones;
  };
  const auto summarise = [&](Index chunk) {
    Matrix products = Matrix::zeros(predictors + 1, targets);
    rows.data != nullptr ? summarise_in_place(chunk, products) : summarise_tiles(chunk, products);
    return products;
  };
  return chunks.reduce(summarise, [&](Matrix& into, const Matrix& from) {
    for (Index t = 0; t < targets; ++t) add_multiple(into.column(t), 1, from.column(t), into.rows);
  });
}

Matrix target_products(const Packer& packer, const Vector& bounds, ExactProducts& exact) {
  const Coordinates& coordinates = packer.coordinates;
  const Index p = coordinates.predictors, first = coordinates.first_feature();
  const View rows = packer.rows_in_place();
  const Chunks chunks = chunks_of(packer, rows_per_stripe_in_place);
  // After those of `exact` come y's sum, and its squares in working form.
  const auto summarise = [&](Index chunk) {
    ExactProducts sums(p + 3);
    const Matrix storage(chunks.stripe_rows(), 1);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const bool shifted = coordinates.shift[p] != 0;
      if (shifted) sums[p + 2].high += squared_norm(packer.pack(stripe, p, storage).data, stripe.height);
      const View y = packer.pack(stripe, p, storage, Form::exact);
      const double squares = squared_norm(y.data, y.rows), size = std::sqrt(squares);
      if (!shifted) sums[p + 2].high += squares;
      add_own_products(sums[p + 1], sums[p], y, size);
      add_rows(&sums[first], rows.column_range(packer.data.rows[stripe.first], stripe.count), y.data,
               &bounds[first], size);
    });
    return sums;
  };
  exact = chunks.reduce(summarise, [](ExactProducts& into, const ExactProducts& from) {
    for (Index j = 0; j < length(into); ++j) into[j] = into[j] + from[j];
  });
  if (coordinates.intercept) exact[0] = exact[p + 1];
  Matrix products = Matrix::zeros(p + 1, 1);
  const Doubled<double> sum = exact[p + 1] + exact_product(-coordinates.shift[p], double(packer.rows()));
  if (coordinates.intercept) products(0, 0) = sum.high + sum.low;
  products(p, 0) = exact[p + 2].high + exact[p + 2].low;
  exact.resize(p + 1);
  return products;
}

}  // namespace fastls
