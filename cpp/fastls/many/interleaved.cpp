#include "fastls/many/interleaved.hpp"

#include <map>

#include "fastls/core/parallel.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/stream/pooled.hpp"

namespace fastls {
namespace {

// A block of this many values stays in the last cache.
constexpr Index max_block_values = 1 << 20;
// A piece has a cost of its own, which it takes this many rows to hide.
constexpr Index min_piece_rows = 512, usual_piece_rows = 4096;
// Nothing refines the answer, which up to this condition and ratio of weights has some 12 digits.
constexpr double max_condition = 300, max_weight_ratio = 0x1p24;

/// The rows of a block, or 0 if the members are better gathered.
Index plan_blocks(const Members& members, Rows list, const Options& options) {
  const Dataset& data = members.data;
  const Index rows = data.rows.count, columns = data.x.cols + data.y.cols;
  const bool is_plain = options.method == Method::automatic && !options.is_iterative() && !options.rcond &&
                        !options.cov.is_sandwich() && data.x.cols > 0 &&
                        (data.y.cols == 1 || (data.y.cols > 1 && !data.drop_missing));
  // Long rows waste little of their cache lines, and their triangle takes twice as long as a Gram.
  if (!is_plain || columns > (lies_by_rows(data.x) ? 16 : 48) || list.count < 3 ||
      members.stack_size() != 1 || rows * columns < max_block_values ||
      members.place(list[0]).rows.list == nullptr)
    return 0;
  Index listed = 0;
  for (Index i = 0; i < list.count; ++i) listed += members.place(list[i]).rows.count;
  // Blocks are what threads share best.
  const Index mean_rows = listed / list.count,
              blocks = std::max({ceil_div(rows * columns, max_block_values), mean_rows / usual_piece_rows,
                                 std::min<Index>(mean_rows / (2 * min_piece_rows), 16)});
  return 2 * listed > rows && mean_rows > blocks * min_piece_rows ? ceil_div(rows, blocks) : 0;
}

/// In order, which is several times quicker than the groups' scattered reads would fetch them.
void fetch(const Table& table, Rows block) {
  const auto per_line = [](Index stride) {
    return std::max<Index>(cache_line / std::max<Index>(std::abs(stride), 1), 1);
  };
  for (Index j = 0; j < table.cols; j += lies_by_rows(table) ? per_line(table.column_stride) : 1) {
    Column column = table.column(j);
    Index end = block.first + block.count;
    if (column.parts != nullptr) {
      const ColumnPart& part = column.part_of(block.first);
      column = column.within(part), end = std::min(end, part.end);
    }
    // Prefetches would be dropped.
    const volatile char* const data = column.data;
    for (Index i = block.first, step = per_line(column.stride); i < end; i += step) {
      [[maybe_unused]] const char byte = data[i * column.stride];
    }
  }
}

Pieces pieces_of_present(Dataset data) {
  if (!data.drop_missing) return pieces_of(data);
  const Census census(data);
  Indices kept;
  kept.reserve(data.rows.count);
  for (Index i = 0; i < data.rows.count; ++i) {
    if (!census.is_dropped(i)) kept.push_back(data.rows[i]);
  }
  data.rows = {0, length(kept), kept.data()}, data.drop_missing = false;
  return pieces_of(data);
}

Pieces summarise(Dataset group, Rows block) {
  const Index *const list = group.rows.list, *const end = list + group.rows.first + group.rows.count;
  const Index* const first = std::lower_bound(list + group.rows.first, end, block.first);
  group.rows = {first - list, std::lower_bound(first, end, block.first + block.count) - first, list};
  return group.rows.count > 0 ? pieces_of_present(group) : Pieces{};
}

/// Merges those of each band of weights. Destroys `parts`.
Pieces pool(Pieces* parts, Index count) {
  Pieces pooled;
  std::map<double, Array<Piece>> bands;
  for (Index i = 0; i < count; ++i) {
    pooled.nobs += parts[i].nobs;
    for (Piece& piece : parts[i].bands) bands[piece.coordinates.weight_scale].push_back(std::move(piece));
  }
  for (const auto& band : bands) pooled.bands.push_back(merge(band.second));
  return pooled;
}

bool is_well_conditioned(const Pieces& pieces, bool intercept) {
  return pieces.nobs > 0 &&
         pieces.bands.back().coordinates.weight_scale <=
             max_weight_ratio * pieces.bands[0].coordinates.weight_scale &&
         solve_pooled(pieces, intercept, {}).cond <= max_condition;
}

}  // namespace

Indices fit_interleaved(const Members& members, Rows list, const Options& options, Fits& fits) {
  const Dataset& data = members.data;
  Indices left(list.count);
  for (Index i = 0; i < list.count; ++i) left[i] = list[i];
  const Index step = plan_blocks(members, list, options);
  if (step == 0) return left;
  Dataset sample = members[list[0]];
  sample.rows.count = std::min(sample.rows.count, min_piece_rows);
  if (!is_well_conditioned(pieces_of_present(sample), data.intercept)) return left;

  const Index blocks = ceil_div(data.rows.count, step);
  Array<Pieces> parts(list.count * blocks);
  parallel_ranges(data.rows.count, step, infinity, [&](Index first, Index count) {
    fetch(data.x, {first, count}), fetch(data.y, {first, count});
    parallel_for(list.count, infinity, [&](Index i) {
      parts[i * blocks + first / step] = summarise(members[list[i]], {first, count});
    });
  });
  parallel_for(list.count, infinity, [&](Index i) {
    const Pieces pooled = pool(&parts[i * blocks], blocks);
    if (!is_well_conditioned(pooled, data.intercept)) return;
    const Solution solution = solve_pooled(pooled, data.intercept, options);
    for (Index t = 0; t < data.y.cols; ++t) fits.store(list[i], t, solution, t);
    left[i] = -1;
  });
  left.erase(std::remove(left.begin(), left.end(), -1), left.end());
  return left;
}

}  // namespace fastls
