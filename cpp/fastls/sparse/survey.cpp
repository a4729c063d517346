#include "fastls/sparse/survey.hpp"

#include "fastls/core/lanes.hpp"

namespace fastls {

Array<Sums> survey(const Compressed& x, const Vector& weights) {
  const LineRuns runs(x, 2 * x.width);
  Array<Array<Sums>> parts(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    parts[run].resize(x.width);
    Sums* sums = parts[run].data();
    const Position* positions = x.positions;
    const double* values = x.values;
    const auto add = [&](Index from, Index to, double weight) FASTLS_INLINE_LAMBDA {
      for (Index k = from; k < to; ++k) {
        const double value = values[k], weighted = weight * value;
        Sums& column = sums[positions[k]];
        column.sum += weighted, column.squares += weighted * value;
      }
    };
    if (weights.empty()) return add(x.starts[first], x.starts[end], 1);
    for (Index i = first; i < end; ++i) add(x.starts[i], x.starts[i + 1], weights[i]);
  });
  for (Index run = 1; run < runs.count(); ++run) {
    for (Index j = 0; j < x.width; ++j)
      parts[0][j].sum += parts[run][j].sum, parts[0][j].squares += parts[run][j].squares;
  }
  return std::move(parts[0]);
}

}  // namespace fastls
