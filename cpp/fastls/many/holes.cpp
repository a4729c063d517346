#include "fastls/many/holes.hpp"

#include <cmath>
#include <numeric>

#include "fastls/core/parallel.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {
namespace {

constexpr Index word_bits = 64;

/// A bit for each row of each target, set where that is NaN.
class Holes {
 public:
  explicit Holes(const Dataset& data)
      : words_(ceil_div(data.rows.count, word_bits)), bits_(words_ * data.y.cols) {
    const Index rows = data.rows.count;
    constexpr Index step = 32;
    parallel_ranges(rows, 16 * word_bits, 32.0 * rows * data.y.cols, [&](Index start, Index size) {
      const Matrix block(word_bits, step);
      for (Index first = start; first < start + size; first += word_bits) {
        const Rows part = data.rows.range(first, std::min(word_bits, rows - first));
        for (Index left = 0; left < data.y.cols; left += step) {
          const Index count = std::min(step, data.y.cols - left);
          load_block(data.y.column_range(left, count), part, block);
          for (Index t = 0; t < count; ++t) {
            std::uint64_t word = 0;
            for (Index i = 0; i < part.count; ++i) word |= std::uint64_t{std::isnan(block(i, t))} << i;
            bits_[(left + t) * words_ + first / word_bits] = word;
          }
        }
      }
    });
  }

  /// Orders targets by their holes.
  bool operator()(Index a, Index b) const {
    return std::lexicographical_compare(of(a), of(a + 1), of(b), of(b + 1));
  }

 private:
  const std::uint64_t* of(Index target) const { return bits_.data() + target * words_; }

  Index words_;
  Array<std::uint64_t> bits_;
};

/// `targets` rise.
void fit_targets(Dataset data, const Index* targets, Index count, const Options& options, Index member,
                 Fits& fits) {
  Array<Column> columns;
  if (targets[count - 1] - targets[0] == count - 1) {
    data.y = data.y.column_range(targets[0], count);
  } else {
    for (Index t = 0; t < count; ++t) columns.push_back(data.y.column(targets[t]));
    data.y.cols = count, data.y.columns = columns.data();
  }
  const Solution solution = solve(data, options.for_member(member, targets[0]));
  for (Index t = 0; t < count; ++t) fits.store(member, targets[t], solution, t);
}

}  // namespace

void fit_member(const Dataset& data, const Options& options, Index member, Fits& fits) {
  const Index count = data.y.cols;
  if (!data.drop_missing || count < 2) {
    const Solution solution = solve(data, options.for_member(member));
    for (Index t = 0; t < count; ++t) fits.store(member, t, solution, t);
    return;
  }
  const Holes holes(data);
  Indices targets(count), starts{0};
  std::iota(targets.begin(), targets.end(), 0);
  std::stable_sort(targets.begin(), targets.end(), std::cref(holes));
  for (Index t = 1; t < count; ++t) {
    // Starting points are found by a stride, so only neighbours can share a call.
    const bool apart = options.init != nullptr && targets[t] != targets[t - 1] + 1;
    if (apart || holes(targets[t - 1], targets[t])) starts.push_back(t);
  }
  const Index sets = length(starts);
  starts.push_back(count);
  parallel_for(sets, sets * fit_flops(data.rows.count, data.x.cols, count / sets), [&](Index set) {
    fit_targets(data, &targets[starts[set]], starts[set + 1] - starts[set], options, member, fits);
  });
}

}  // namespace fastls
