#include "fastls/reduce/moments.hpp"

#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

/// For each tile column: its product with the first, and with itself.
Matrix sums_and_squares(const Packer& packer) {
  const Index columns = packer.coordinates.columns();
  constexpr Index columns_per_task = 64;
  const double flops = 16.0 * packer.rows() * columns;
  const Chunks chunks(packer.rows(), columns > 4 ? 256 : 1024, flops,
                      columns > 16 * columns_per_task ? 1 : packer.rows() / 256);
  const auto summarise = [&](Index chunk) {
    Matrix part = Matrix::zeros(columns, 2);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const Matrix ones(stripe.height, 1);
      packer.pack(stripe, 0, ones);
      part(0, 0) += squared_norm(ones.data, ones.rows);
      parallel_ranges(columns - 1, columns_per_task, 16.0 * stripe.count * columns,
                      [&](Index first, Index count) {
                        const Matrix tile(stripe.height, count);
                        packer.pack(stripe, 1 + first, tile);
                        for (Index j = 0; j < count; ++j) {
                          part(1 + first + j, 0) += dot(tile.column(j), ones.data, tile.rows);
                          part(1 + first + j, 1) += squared_norm(tile.column(j), tile.rows);
                        }
                      });
    });
    return part;
  };
  return chunks.reduce(summarise, [&](Matrix& into, const Matrix& from) {
    for (Index j = 0; j < 2; ++j) add_multiple(into.column(j), 1, from.column(j), columns);
  });
}

}  // namespace

Moments column_moments(const Dataset& data, const Census& census) {
  Dataset shifted = data;
  shifted.intercept = true;
  Packer packer(shifted, census);
  const Coordinates& coordinates = packer.coordinates;
  const Index count = coordinates.columns() - 1;
  Matrix sums;
  do {
    sums = sums_and_squares(packer);
  } while (packer.rescale(Vector(sums.column(1), sums.column(1) + sums.rows)));

  Moments moments{Vector(count), Vector(count)};
  for (Index j = 1; j <= count; ++j) {
    const double offset = sums(j, 0) / sums(0, 0), variance = sums(j, 1) / sums(0, 0) - square(offset);
    moments.mean[j - 1] = (coordinates.shift[j] + offset) / coordinates.scale[j];
    moments.deviation[j - 1] = std::sqrt(std::max(variance, 0.0)) / coordinates.scale[j];
  }
  return moments;
}

}  // namespace fastls
