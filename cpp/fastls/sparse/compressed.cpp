#include "fastls/sparse/compressed.hpp"

#include <numeric>

namespace fastls {

Compressed Compressed::with_room(Index lines, Index width, Index entries) {
  const std::size_t bytes = (lines + 1) * sizeof(Index) + entries * (sizeof(double) + sizeof(Position));
  Compressed matrix{lines, width};
  matrix.storage.reset(allocate(bytes), [bytes](void* block) { release(block, bytes); });
  matrix.starts = static_cast<Index*>(matrix.storage.get());
  matrix.values = reinterpret_cast<double*>(matrix.starts + lines + 1);
  matrix.positions = reinterpret_cast<Position*>(matrix.values + entries);
  matrix.starts[lines] = entries;
  return matrix;
}

Compressed Compressed::with_lengths(const Indices& lengths, Index width) {
  const Compressed matrix =
      with_room(length(lengths), width, std::accumulate(lengths.begin(), lengths.end(), Index{0}));
  matrix.starts[0] = 0;
  std::partial_sum(lengths.begin(), lengths.end(), matrix.starts + 1);
  return matrix;
}

Indices Compressed::even_bands(Index count) const {
  constexpr Index samples_per_band = 64;
  Indices bounds(count + 1, width);
  bounds[0] = 0;
  if (count == 1 || entries() == 0) return bounds;
  // Steps of the golden ratio fall in with no pattern of the lines.
  Array<Position> sample(samples_per_band * count);
  for (Index k = 0; k < length(sample); ++k) {
    const double share = double(std::uint32_t(k * 0x9e3779b9)) * 0x1p-32;
    sample[k] = positions[Index(share * double(entries()))];
  }
  std::sort(sample.begin(), sample.end());
  for (Index band = 1; band < count; ++band) bounds[band] = sample[band * samples_per_band];
  return bounds;
}

Index run_count(Index work, Index overhead) {
  // Some 10 microseconds' worth, and enough runs for a large machine.
  constexpr Index min_run_work = 8 * 1024, max_runs = 32, work_per_overhead = 16;
  Index runs = work >= std::max(2 * min_run_work, overhead) ? 2 : 1;
  while (runs < max_runs && work >= 2 * runs * std::max(min_run_work, work_per_overhead * overhead))
    runs *= 2;
  return runs;
}

LineRuns::LineRuns(const Compressed& matrix, Index overhead) {
  const auto work_before = [&](Index line) { return matrix.starts[line] + 2 * line; };
  const Index work = work_before(matrix.lines), runs = run_count(work, overhead);
  for (Index run = 0; run < runs; ++run) {
    const auto is_earlier = [&](const Index& start) {
      return work_before(&start - matrix.starts) < work / runs * run;
    };
    bounds_.push_back(std::partition_point(matrix.starts, matrix.starts + matrix.lines, is_earlier) -
                      matrix.starts);
  }
  bounds_.push_back(matrix.lines);
}

}  // namespace fastls
