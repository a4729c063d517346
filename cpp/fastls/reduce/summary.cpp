#include "fastls/reduce/summary.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/householder.hpp"
#include "fastls/reduce/chunks.hpp"

namespace fastls {
namespace {

/// As many chunks of rows as keep their summaries small beside X. Threads that have no chunk share the work
/// on the others' tiles.
Chunks plan_summary(Index rows, Index predictors, Index columns, Index tile_columns,
                    double flops_per_product) {
  const Index order = std::max<Index>(predictors, 1);
  const Index entries = order * columns + 1;
  constexpr Index negligible_entries = 128 * 1024, modest_entries = 280 * 1024;
  Index limit = std::max(rows / (28 * order), std::min(rows / (2 * order), negligible_entries / entries));
  // Two cores that share each tile lose up to half their time in passing it between their caches.
  if (rows >= (entries <= modest_entries ? 3 : 32) * order) limit = std::max<Index>(limit, 2);
  // Merging two triangles takes as long as absorbing a hundred rows or more.
  if (flops_per_product > 1) limit = std::min(limit, std::max<Index>(rows / 1024, 2));
  // Reading a value takes as long as some 16 flops.
  const double flops = double(rows) * columns * (flops_per_product * order + 16);
  // A tall tile makes up for summing each product's lanes, but must stay small beside X.
  const Index tall = limit > 1 ? 256 : std::clamp<Index>(rows / 32, 256, 512);
  return {rows, tile_columns > 200 ? (tile_columns > 4096 ? 128 : tall) : usual_rows(tile_columns), flops,
          limit};
}

}  // namespace

void Gram::merge(const Gram& other) {
  for (Index j = 0; j < lower.cols; ++j) add_multiple(&lower(j, j), 1, &other.lower(j, j), lower.rows - j);
  add_multiple(target_squares.data(), 1, other.target_squares.data(), length(target_squares));
}

Vector Gram::column_squares() const {
  Vector squares(lower.rows);
  for (Index j = 0; j < lower.rows; ++j)
    squares[j] = j < lower.cols ? lower(j, j) : target_squares[j - lower.cols];
  return squares;
}

void Triangle::add_residual_squares(View tile) {
  const Index targets = length(target_squares);
  for (Index k = 0; k < targets; ++k)
    target_squares[k] += squared_norm(tile.column(tile.cols - targets + k), tile.rows);
}

void Triangle::absorb(View tile) {
  fastls::absorb(lower, tile);
  add_residual_squares(tile);
}

void Triangle::merge(const Triangle& other) {
  // Each block of R's rows is zero to the left of its first.
  constexpr Index step = 256;
  for (Index first = 0; first < lower.cols; first += step) {
    const Index height = lower.rows - first, count = std::min(step, lower.cols - first);
    const Matrix rows = Matrix::transpose_of(other.lower.block(first, first, height, count));
    fastls::absorb(lower.block(first, first, height, lower.cols - first), rows);
    add_residual_squares(rows);
  }
  add_multiple(target_squares.data(), 1, other.target_squares.data(), length(target_squares));
}

void Triangle::absorb_penalty(const double* penalty) {
  // The data goes into the penalty, and not the reverse: under a huge penalty, that would lose the targets.
  Triangle penalised(lower.cols, length(target_squares));
  for (Index j = 0; j < lower.cols; ++j) penalised.lower(j, j) = std::sqrt(penalty[j]);
  penalised.merge(*this);
  *this = std::move(penalised);
}

Triangle Triangle::copy() const {
  Triangle twin;
  twin.lower = Matrix::copy_of(lower), twin.target_squares = target_squares;
  return twin;
}

Matrix Triangle::rows() const {
  Matrix result(lower.cols + 1, lower.rows);
  transpose_into(result, lower);
  for (Index j = 0; j < lower.rows; ++j)
    result(lower.cols, j) = j < lower.cols ? 0 : std::sqrt(target_squares[j - lower.cols]);
  return result;
}

Vector Triangle::column_squares() const {
  Vector squares(lower.rows);
  std::copy(target_squares.begin(), target_squares.end(), squares.begin() + lower.cols);
  for (Index j = 0; j < lower.cols; ++j) {
    for (Index i = j; i < lower.rows; ++i) squares[i] += square(lower(i, j));
  }
  return squares;
}

Gram gram_of(const Packer& packer, Index targets, View whitener) {
  const Index predictors = packer.coordinates.predictors;
  const Index together = targets <= line_doubles ? targets : 0, apart = targets - together;
  const Chunks chunks =
      plan_summary(packer.rows(), predictors, predictors + targets, predictors + together, 1);
  const auto summarise = [&](Index chunk) {
    Gram gram(predictors, targets);
    const Matrix storage(chunks.stripe_rows(), predictors + together);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View tile = packer.pack(stripe, 0, storage), design = tile.column_range(0, predictors);
      const auto add_squares = [&](Index first, View columns) {
        for (Index k = 0; k < columns.cols; ++k)
          gram.target_squares[first + k] += squared_norm(columns.column(k), columns.rows);
      };
      if (whitener.cols > 0) solve_lower_rows(whitener, design);
      add_gram(gram.lower.row_range(0, tile.cols), tile);
      add_squares(0, tile.column_range(predictors, together));
      parallel_ranges(apart, target_group, 2.0 * apart * tile.rows * (predictors + 8),
                      [&](Index first, Index count) {
                        const Matrix group_storage(tile.rows, count);
                        const View group = packer.pack(stripe, predictors + first, group_storage);
                        add_dots(gram.lower.row_range(predictors + first, count), group, design);
                        add_squares(first, group);
                      });
    });
    return gram;
  };
  return chunks.reduce(
      summarise, [](Gram& into, const Gram& from) { into.merge(from); },
      8.0 * predictors * (predictors + targets));
}

Triangle triangle_of(const Packer& packer) {
  const Index predictors = packer.coordinates.predictors, columns = packer.coordinates.columns();
  const Chunks chunks = plan_summary(packer.rows(), predictors, columns, columns, 2);
  const auto summarise = [&](Index chunk) {
    Triangle triangle(predictors, columns - predictors);
    const Matrix storage(chunks.stripe_rows(), columns);
    chunks.for_each_stripe(packer, chunk,
                           [&](const Stripe& stripe) { triangle.absorb(packer.pack(stripe, 0, storage)); });
    return triangle;
  };
  return chunks.reduce(
      summarise, [](Triangle& into, const Triangle& from) { into.merge(from); },
      4 * square(predictors) * columns);
}

Matrix equivalent_rows(const Packer& packer) {
  if (packer.rows() > packer.coordinates.predictors + 1) return triangle_of(packer).rows();
  Matrix rows(packer.rows(), packer.coordinates.columns());
  packer.pack(packer.stripe(0, rows.rows), 0, rows);
  return rows;
}

}  // namespace fastls
