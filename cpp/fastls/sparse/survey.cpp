#include "fastls/sparse/survey.hpp"

#include "fastls/sparse/bundle.hpp"
#include "fastls/sparse/ranges.hpp"

namespace fastls {

Array<Sums> survey(const Compressed& x, const Vector& weights) {
  const LineRuns runs(x, x.width / 4);
  Array<Array<Sums>> parts(runs.count());
  runs.for_each([&](Index run, Index first, Index end) {
    parts[run].resize(x.width);
    Sums* sums = parts[run].data();
    const auto add = [sums, positions = x.positions, values = x.values](Index k, Index to,
                                                                        double weight) FASTLS_INLINE_LAMBDA {
      const auto add_entry = [&](Index position, double value) FASTLS_INLINE_LAMBDA {
        const double weighted = weight * value, both[2] = {weighted, weighted * value};
        double* const column = &sums[position].sum;
        (Bundle<2>::load(column) + Bundle<2>::load(both)).store(column);
      };
      for (; k + 4 <= to; k += 4) {
        fetch(positions + k + 1024), fetch(values + k + 1024);
        FASTLS_UNROLL for (int e = 0; e < 4; ++e) add_entry(positions[k + e], values[k + e]);
      }
      for (; k < to; ++k) add_entry(positions[k], values[k]);
    };
    if (weights.empty()) return add(x.starts[first], x.starts[end], 1);
    for (Index i = first; i < end; ++i) add(x.starts[i], x.starts[i + 1], weights[i]);
  });
  for_ranges(x.width, 0.3 * double(runs.count() - 1), [&](Index first, Index end) {
    for (Index run = 1; run < runs.count(); ++run) {
      for (Index j = first; j < end; ++j)
        parts[0][j].sum += parts[run][j].sum, parts[0][j].squares += parts[run][j].squares;
    }
  });
  return std::move(parts[0]);
}

}  // namespace fastls
