#include "fastls/inference/meat.hpp"

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

/// `part_rows` is the height of what each chunk stores, which must stay small beside X.
Chunks plan(Index rows, Index columns, Index stripe_rows, Index part_rows) {
  const Index limit =
      std::max<Index>(rows / (32 * part_rows), rows >= 4 * part_rows && columns < 256 ? 2 : 1);
  return {rows, stripe_rows, double(rows) * columns * (columns + 24), limit};
}

template <class Summarise>
Meat reduce_meat(const Chunks& chunks, Index columns, const Summarise& summarise) {
  return chunks.reduce(
      summarise, [](Meat& into, const Meat& from) { into.merge(from); }, 8 * square(columns));
}

/// sums[i] = values[i] + ... + values[i + window - 1], by doubling. Destroys `values`.
void moving_sums(double* sums, double* values, Index count, Index window) {
  std::fill_n(sums, count, 0.0);
  for (Index size = 1, offset = 0; size <= window; size *= 2) {
    if (window & size) add_multiple(sums, 1, values + offset, count), offset += size;
    if (2 * size <= window) add_multiple(values, 1, values + size, count + window - 2 * size);
  }
}

/// `target` needs room for its rows rounded up to a cache line.
void transpose_tile(View target, View source) {
  load_block(Table::of(source).transposed(), {0, source.cols}, target);
}

/// A column for each cluster.
Matrix cluster_sums(const Scores& scores, const Clusters& clusters) {
  const Index columns = scores.columns();
  const Chunks chunks = plan(scores.packer().rows(), columns, Scores::stripe_rows, clusters.count);
  const auto summarise = [&](Index chunk) {
    Matrix sums = Matrix::zeros(columns, clusters.count);
    const Matrix tile(chunks.stripe_rows(), columns), rows(columns, chunks.stripe_rows());
    Scores::Workspace workspace = scores.workspace();
    chunks.for_each_stripe(scores.packer(), chunk, [&](const Stripe& stripe) {
      scores.write(stripe.first, tile.row_range(0, stripe.count), workspace);
      transpose_tile(rows, tile.row_range(0, stripe.count));
      for (Index i = 0; i < stripe.count; ++i) {
        add_multiple(sums.column(clusters.codes[stripe.first + i]), 1, rows.column(i),
                     round_up(columns, Lanes::width));
      }
    });
    return sums;
  };
  const auto merge = [](Matrix& into, const Matrix& from) {
    add_multiple(into.data, 1, from.data, into.stride * into.cols);
  };
  return chunks.reduce(summarise, merge, 8.0 * columns * clusters.count);
}

}  // namespace

void Meat::add(View rows) { is_triangle ? summary.absorb(rows) : add_gram(summary.lower, rows); }

void Meat::merge(const Meat& other) {
  pinned.insert(pinned.end(), other.pinned.begin(), other.pinned.end());
  if (is_triangle) return summary.merge(other.summary);
  const View lower = summary.lower;
  add_multiple(lower.data, 1, other.summary.lower.data, lower.stride * lower.cols);
}

Meat meat_of_rows(const Scores& scores, bool as_triangle) {
  const Index columns = scores.columns();
  const Chunks chunks = plan(scores.packer().rows(), columns, Scores::stripe_rows, columns);
  return reduce_meat(chunks, columns, [&](Index chunk) {
    Meat meat(columns, as_triangle);
    const Matrix storage(chunks.stripe_rows(), columns);
    Scores::Workspace workspace = scores.workspace();
    chunks.for_each_stripe(scores.packer(), chunk, [&](const Stripe& stripe) {
      const View tile = storage.row_range(0, stripe.count);
      scores.write(stripe.first, tile, workspace);
      meat.add(tile);
    });
    meat.pinned = std::move(workspace.pinned);
    return meat;
  });
}

Meat meat_of_windows(const Scores& scores, Index lags, bool as_triangle) {
  const Index rows = scores.packer().rows(), columns = scores.columns();
  // A stripe scores the `lags` rows before it again, so it is long beside them.
  const Index stripe_rows = std::max(Scores::stripe_rows - lags, 3 * lags);
  const Chunks chunks = plan(rows, columns, stripe_rows / line_doubles * line_doubles, columns + lags);
  return reduce_meat(chunks, columns, [&](Index chunk) {
    Meat meat(columns, as_triangle);
    const Matrix storage(chunks.stripe_rows() + lags, columns), padded(storage.rows + lags, 1);
    Scores::Workspace workspace = scores.workspace();
    chunks.for_each_stripe(scores.packer(), chunk, [&](const Stripe& stripe) {
      const Index earlier = std::min(lags, stripe.first), scored = earlier + stripe.count;
      const Index windows = stripe.count + (stripe.first + stripe.count == rows ? lags : 0);
      scores.write(stripe.first - earlier, storage.row_range(0, scored), workspace);
      for (Index j = 0; j < columns; ++j) {
        double* end = std::copy_n(storage.column(j), scored, std::fill_n(padded.data, lags - earlier, 0.0));
        std::fill_n(end, windows - stripe.count, 0.0);
        moving_sums(storage.column(j), padded.data, windows, lags + 1);
      }
      for (Index first = 0; first < windows; first += Scores::stripe_rows)
        meat.add(storage.row_range(first, std::min(Scores::stripe_rows, windows - first)));
    });
    return meat;
  });
}

Meat meat_of_clusters(const Scores& scores, const Clusters& clusters, bool as_triangle) {
  const Matrix sums = cluster_sums(scores, clusters);
  const Index columns = sums.rows, step = Scores::stripe_rows;
  const Matrix storage(std::min(step, sums.cols), columns);
  Meat meat(columns, as_triangle);
  for (Index first = 0; first < sums.cols; first += step) {
    check_interrupt();
    const View tile = storage.row_range(0, std::min(step, sums.cols - first));
    transpose_tile(tile, sums.column_range(first, tile.rows));
    meat.add(tile);
  }
  return meat;
}

}  // namespace fastls
