#include "fastls/inference/meat.hpp"

#include <atomic>

#include "fastls/core/interrupt.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {
namespace {

/// `part_rows` is the height of what each chunk stores, which must stay small beside X.
Chunks plan(Index rows, Index columns, Index stripe_rows, Index part_rows) {
  const Index limit = rows / ((columns < 256 ? 8 : 32) * part_rows);
  return {rows, stripe_rows, double(rows) * columns * (columns + 24),
          std::max<Index>(limit, rows >= 4 * part_rows && columns < 256 ? 2 : 1)};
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

/// Adds each row's scores to the sums of its cluster.
class ScoreAdder {
 public:
  explicit ScoreAdder(const Scores& scores)
      : scores_(scores),
        workspace_(scores.workspace()),
        tile_(workspace_.tile.rows, scores.columns()),
        rows_(scores.columns(), tile_.rows) {}

  /// Of at most a stripe's rows. `sums_of(row)` is called on each in turn, and gives a Matrix's column.
  template <class SumsOf>
  void add(Index first, Index count, const SumsOf& sums_of) {
    scores_.write(first, tile_.row_range(0, count), workspace_);
    transpose_tile(rows_, tile_.row_range(0, count));
    for (Index i = 0; i < count; ++i)
      add_multiple(sums_of(first + i), 1, rows_.column(i), round_up(rows_.rows, Lanes::width));
  }

 private:
  const Scores& scores_;
  Scores::Workspace workspace_;
  const Matrix tile_, rows_;
};

/// `sums` has a column for each cluster, and `tile` room for a row each.
void add_sums(Meat& meat, View sums, View tile) {
  transpose_tile(tile, sums);
  meat.add(tile.row_range(0, sums.cols));
}

/// Of clusters whose rows are adjacent, with no room for all their sums. A chunk takes those that start in
/// it.
Meat meat_of_runs(const Scores& scores, const Clusters& clusters, bool as_triangle) {
  const Index rows = scores.packer().rows(), columns = scores.columns(), step = Scores::stripe_rows;
  const Chunks chunks = plan(rows, columns, step, columns);
  const auto starts_run = [&](Index row) {
    return row == 0 || row == rows || clusters.codes[row] != clusters.codes[row - 1];
  };
  return reduce_meat(chunks, columns, [&](Index chunk) {
    Index first = rows * chunk / chunks.count(), end = rows * (chunk + 1) / chunks.count(), used = 0;
    while (first < end && !starts_run(first)) ++first;
    while (first < end && !starts_run(end)) ++end;
    Meat meat(columns, as_triangle);
    ScoreAdder adder(scores);
    const Matrix sums = Matrix::zeros(columns, std::min(step, clusters.count)), tile(sums.cols, columns);
    for (; first < end; first += step) {
      adder.add(first, std::min(step, end - first), [&](Index row) {
        if (starts_run(row) && used++ == sums.cols) add_sums(meat, sums, tile), sums.fill(0), used = 1;
        return sums.column(used - 1);
      });
    }
    if (used > 0) add_sums(meat, sums.column_range(0, used), tile);
    return meat;
  });
}

/// A column for each cluster.
Matrix cluster_sums(const Scores& scores, const Clusters& clusters) {
  const Index columns = scores.columns();
  const Chunks chunks = plan(scores.packer().rows(), columns, Scores::stripe_rows, clusters.count);
  const auto summarise = [&](Index chunk) {
    Matrix sums = Matrix::zeros(columns, clusters.count);
    ScoreAdder adder(scores);
    chunks.for_each_stripe(scores.packer(), chunk, [&](const Stripe& stripe) {
      adder.add(stripe.first, stripe.count, [&](Index row) {
        const Index later = std::min(row + 32, scores.packer().rows() - 1);
        prefetch(reinterpret_cast<const char*>(sums.column(clusters.codes[later])));
        return sums.column(clusters.codes[row]);
      });
    });
    return sums;
  };
  const auto merge = [](Matrix& into, const Matrix& from) {
    add_multiple(into.data, 1, from.data, into.stride * into.cols);
  };
  return chunks.reduce(summarise, merge, 16.0 * columns * clusters.count);
}

/// Whether the clusters are small, and each one's rows are adjacent.
bool are_runs(const Clusters& clusters, Index rows) {
  if (rows > 256 * clusters.count) return false;
  std::atomic<Index> changes{0};
  parallel_ranges(rows - 1, 32 * 1024, 8.0 * rows, [&](Index first, Index count) {
    Index found = 0;
    for (Index i = first; i < first + count; ++i) found += clusters.codes[i] != clusters.codes[i + 1];
    changes += found;
  });
  return changes < clusters.count;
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
  if (are_runs(clusters, scores.packer().rows())) return meat_of_runs(scores, clusters, as_triangle);
  const Matrix sums = cluster_sums(scores, clusters);
  const Index columns = sums.rows, step = Scores::stripe_rows;
  const Chunks chunks = plan(sums.cols, columns, step, columns);
  return reduce_meat(chunks, columns, [&](Index chunk) {
    Meat meat(columns, as_triangle);
    const Matrix tile(std::min(step, sums.cols), columns);
    const Index end = sums.cols * (chunk + 1) / chunks.count();
    for (Index first = sums.cols * chunk / chunks.count(); first < end; first += step) {
      check_interrupt();
      add_sums(meat, sums.column_range(first, std::min(step, end - first)), tile);
    }
    return meat;
  });
}

}  // namespace fastls
