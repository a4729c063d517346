#include "fastls/inference/meat.hpp"

#include <atomic>
#include <numeric>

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

/// Hands out the scores row by row, each with room for whole vectors.
class ScoreRows {
 public:
  explicit ScoreRows(const Scores& scores)
      : scores_(scores),
        workspace_(scores.workspace()),
        tile_(workspace_.tile.rows, scores.columns()),
        rows_(scores.columns(), tile_.rows) {}

  /// Calls `take(row, scores)` on each in turn.
  template <class Take>
  void for_each(Index first, Index end, const Take& take) {
    for (; first < end; first += tile_.rows) {
      const View tile = tile_.row_range(0, std::min(tile_.rows, end - first));
      scores_.write(first, tile, workspace_);
      transpose_tile(rows_, tile);
      for (Index i = 0; i < tile.rows; ++i) take(first + i, rows_.column(i));
    }
  }

 private:
  const Scores& scores_;
  Scores::Workspace workspace_;
  const Matrix tile_, rows_;
};

FASTLS_INLINE void add_row(double* sums, const double* scores, Index columns) {
  for (Index j = 0; j < columns; j += Lanes::width)
    (Lanes::load(sums + j) + Lanes::load(scores + j)).store(sums + j);
}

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
    Index first = chunks.start(chunk), end = chunks.start(chunk + 1), used = 0;
    while (first < end && !starts_run(first)) ++first;
    while (first < end && !starts_run(end)) ++end;
    Meat meat(columns, as_triangle);
    const Matrix sums = Matrix::zeros(columns, std::min(step, clusters.count)), tile(sums.cols, columns);
    ScoreRows(scores).for_each(first, end, [&](Index row, const double* values) {
      if (starts_run(row) && used++ == sums.cols) add_sums(meat, sums, tile), sums.fill(0), used = 1;
      add_row(sums.column(used - 1), values, columns);
    });
    if (used > 0) add_sums(meat, sums.column_range(0, used), tile);
    return meat;
  });
}

/// Adds the scores of the rows [first, end) to their clusters' columns of `sums`.
void add_to_clusters(View sums, const Scores& scores, const std::int64_t* codes, Index first, Index end) {
  ScoreRows(scores).for_each(first, end, [=](Index row, const double* values) {
    prefetch(reinterpret_cast<const char*>(sums.column(codes[std::min(row + 32, end - 1)])));
    add_row(sums.column(codes[row]), values, sums.rows);
  });
}

/// The same to the bit, for threads that share one table. They take turns at sorting some rows' scores into
/// ranges of clusters, and at adding up a range each.
void share_adding(View sums, const Scores& scores, const std::int64_t* codes, Index first, Index end) {
  constexpr Index tasks = 32, ranges = 64;
  const Index step = Scores::stripe_rows * std::clamp<Index>(32 / sums.stride, 1, 4);
  int shift = 0;
  while ((sums.cols - 1) >> shift >= ranges) ++shift;
  const Matrix waiting(tasks * step * sums.stride, 1);
  Array<double*> targets(tasks * step);
  Array<std::array<Index, ranges + 1>> ends(tasks);
  for (; first < end; first += tasks * step) {
    const Index count = std::min(tasks * step, end - first);
    parallel_ranges(count, step, infinity, [&, shift, sums, codes](Index offset, Index size) {
      std::array<Index, ranges + 1> next{offset};
      for (Index i = 0; i < size; ++i) ++next[1 + (codes[first + offset + i] >> shift)];
      std::partial_sum(next.begin(), next.end(), next.begin());
      ends[offset / step] = next;
      ScoreRows(scores).for_each(
          first + offset, first + offset + size,
          [&, out = waiting.data, to = targets.data()](Index row, const double* values) {
            const Index place = next[codes[row] >> shift]++;
            to[place] = sums.column(codes[row]);
            for (Index j = 0; j < sums.rows; j += Lanes::width)
              Lanes::load(values + j).store(out + place * sums.stride + j);
          });
    });
    parallel_for(ranges, infinity, [&, sums, from = waiting.data, to = targets.data()](Index range) {
      for (Index task = 0; task * step < count; ++task) {
        for (Index i = ends[task][range], last = ends[task][range + 1]; i < last; ++i)
          add_row(to[i], from + i * sums.stride, sums.rows);
      }
    });
  }
}

/// A column for each cluster, in `storage`.
View cluster_sums(const Scores& scores, const Clusters& clusters, Matrix& storage) {
  const Index rows = scores.packer().rows(), columns = scores.columns(),
              stride = round_up(columns, Lanes::width);
  const auto view = [&](const Matrix& values) { return View{values.data, columns, clusters.count, stride}; };
  const auto in_ranges = [&](const auto& body) {
    parallel_ranges(stride * clusters.count, 8192, 8.0 * stride * clusters.count, body);
  };
  const Chunks chunks = plan(rows, columns, Scores::stripe_rows, clusters.count);
  // Sharing takes a third more work, so it is for cores that would otherwise be idle.
  const bool shares = thread_count() >= 2 * chunks.count() && rows * columns >= chunks.count() << 17;
  const auto summarise = [&](Index chunk) {
    Matrix sums(stride * clusters.count, 1);
    in_ranges([&](Index first, Index count) { std::fill_n(sums.data + first, count, 0.0); });
    (shares ? share_adding : add_to_clusters)(view(sums), scores, clusters.codes, chunks.start(chunk),
                                              chunks.start(chunk + 1));
    return sums;
  };
  const auto merge = [&](Matrix& into, const Matrix& from) {
    in_ranges(
        [&](Index first, Index count) { add_multiple(into.data + first, 1, from.data + first, count); });
  };
  return view(storage = chunks.reduce(summarise, merge, 16.0 * columns * clusters.count));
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
    chunks.for_each_range(chunk, [&](Index first, Index count) {
      const View tile = storage.row_range(0, count);
      scores.write(first, tile, workspace);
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
    chunks.for_each_range(chunk, [&](Index start, Index count) {
      const Index earlier = std::min(lags, start), scored = earlier + count;
      const Index windows = count + (start + count == rows ? lags : 0);
      scores.write(start - earlier, storage.row_range(0, scored), workspace);
      for (Index j = 0; j < columns; ++j) {
        double* end = std::copy_n(storage.column(j), scored, std::fill_n(padded.data, lags - earlier, 0.0));
        std::fill_n(end, windows - count, 0.0);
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
  Matrix storage;
  const View sums = cluster_sums(scores, clusters, storage);
  const Index columns = sums.rows, step = Scores::stripe_rows;
  const Chunks chunks = plan(sums.cols, columns, step, columns);
  return reduce_meat(chunks, columns, [&](Index chunk) {
    Meat meat(columns, as_triangle);
    const Matrix tile(chunks.stripe_rows(), columns);
    chunks.for_each_range(chunk, [&](Index first, Index count) {
      check_interrupt();
      add_sums(meat, sums.column_range(first, count), tile);
    });
    return meat;
  });
}

}  // namespace fastls
