/// A matrix stored by rows or by columns, which are both called lines.
#pragma once

#include <memory>

#include "fastls/core/parallel.hpp"
#include "fastls/core/table.hpp"

namespace fastls {

using Position = std::int32_t;

// Past 1.5 GB, memory is worth more than the time that a copy saves.
inline constexpr Index max_copied_entries = Index{1} << 27;

/// Line i has the entries from starts[i] up to starts[i + 1], at rising positions. Copies share them.
/// They may be the user's, so only their maker writes to them.
struct Compressed {
  Index lines = 0, width = 0;
  Index* starts = nullptr;
  Position* positions = nullptr;
  double* values = nullptr;
  std::shared_ptr<void> storage;

  /// Only the last of the starts is initialised.
  static Compressed with_room(Index lines, Index width, Index entries);
  /// With room for lengths[i] entries in line i, not initialised.
  static Compressed with_lengths(const Indices& lengths, Index width);

  Index entries() const { return starts[lines]; }
  SparseColumn line(Index i) const {
    return {positions + starts[i], values + starts[i], starts[i + 1] - starts[i]};
  }
  /// Cuts the positions into bands with about as many entries each, by a sample. Returns count + 1 bounds.
  Indices even_bands(Index count) const;
  Compressed transposed() const;
  /// A line for each position, in which entry k lies at labels[k]. Neither matrix need be in order.
  Compressed regrouped(const Position* labels, Index label_count) const;
};

/// The sum of a line's entries times those of `dense`, which holds doubles or short vectors of them.
template <class T>
inline T line_product(SparseColumn line, const T* dense, T sum) {
  Index k = 0;
  for (; k + 4 <= line.count; k += 4) {
    const auto term = [&](Index i) -> T { return dense[line.rows[k + i]] * line.values[k + i]; };
    sum += (term(0) + term(1)) + (term(2) + term(3));
  }
  for (; k < line.count; ++k) sum += dense[line.rows[k]] * line.values[k];
  return sum;
}

/// dense += factor * line.
template <class T>
inline void add_line(T* dense, T factor, SparseColumn line) {
  Index k = 0;
  for (; k + 4 <= line.count; k += 4) {
    for (Index i = k; i < k + 4; ++i) dense[line.rows[i]] += factor * line.values[i];
  }
  for (; k < line.count; ++k) dense[line.rows[k]] += factor * line.values[k];
}

/// Into how many runs to cut work on so many entries, if each run's partial result costs `overhead`.
Index run_count(Index work, Index overhead);

/// Runs of lines with about the same work each. They follow from the matrix alone, so that sums over
/// them do not depend on the number of threads.
class LineRuns {
 public:
  explicit LineRuns(const Compressed& matrix, Index overhead = 0);

  Index count() const { return length(bounds_) - 1; }

  /// Calls `body(run, first_line, end_line)` on all threads.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_for(count(), infinity, [&](Index run) { body(run, bounds_[run], bounds_[run + 1]); });
  }
  Index start(Index run) const { return bounds_[run]; }

 private:
  Indices bounds_;
};

}  // namespace fastls
