#include "fastls/stream/target_products.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

/// sums += the columns of `rows`, each times its multiplier.
void add_rows(double* sums, View rows, const double* multipliers) {
  // Rows from far apart keep more of the memory's streams busy than adjacent ones.
  constexpr int together = 4;
  const Index gap = rows.cols / together;
  for (Index i = 0; i < gap; ++i) {
    const double* starts[together];
    Lanes factors[together];
    FASTLS_UNROLL for (int r = 0; r < together; ++r) {
      starts[r] = rows.column(i + r * gap);
      factors[r] = Lanes::all(multipliers[i + r * gap]);
    }
    for_each_vector(rows.rows, [&](Index j, auto load, auto) FASTLS_INLINE_LAMBDA {
      Lanes sum = Lanes::zero();
      FASTLS_UNROLL for (int r = 0; r < together; ++r) {
        prefetch(reinterpret_cast<const char*>(starts[r] + j) + 1024);
        sum = multiply_add(load(starts[r] + j), factors[r], sum);
      }
      (Lanes::load(sums + j) + sum).store(sums + j);
    });
  }
  for (Index i = gap * together; i < rows.cols; ++i)
    add_multiple(sums, multipliers[i], rows.column(i), rows.rows);
}

}  // namespace

Matrix target_products(const Packer& packer) {
  const Coordinates& coordinates = packer.coordinates;
  const Index predictors = coordinates.predictors, targets = coordinates.targets,
              first = coordinates.first_feature();
  const View rows = targets == 1 && predictors >= Lanes::width ? packer.rows_in_place() : View{};
  const Chunks chunks(packer.rows(), rows.data != nullptr ? 2048 : cached_rows(predictors + targets),
                      2.0 * packer.rows() * (predictors + targets) * (targets + 8),
                      std::max<Index>(packer.rows() / 128, 2));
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

}  // namespace fastls
