/// A matrix that is to be read many times. A line whose length the processor did not foresee takes twice
/// as long, so if most are such, they are sorted by length in a copy.
#pragma once

#include "fastls/sparse/banded_entries.hpp"

namespace fastls {

struct GroupedLines {
  /// Adjacent lines of one length.
  struct Group {
    Position lines, length;
  };

  /// Lets go of the matrix once it has a copy.
  explicit GroupedLines(Compressed matrix);

  /// The given matrix's number for a line of `x`.
  Index source(Index line) const { return order ? order[line] : line; }

  /// Calls `body(group)` on a segment's groups.
  template <class Body>
  void for_each_group(Index segment, const Body& body) const {
    for (const Group group : groups[segment]) body(group);
    if (!groups[segment].empty()) return;
    for (Index i = segments.start(segment), end = segments.start(segment + 1); i < end;) {
      const Index first = i, length = x.line(i).count;
      while (++i < end && x.line(i).count == length) {
      }
      body(Group{Position(i - first), Position(length)});
    }
  }

  Compressed x;
  std::unique_ptr<Position[]> order;  // Null if `x` is the given matrix.
  LineRuns segments;
  Array<Array<Group>> groups;  // Of each segment, unless they are too many to keep.
  /// So many runs of segments are worth a sum of their own for each position.
  Index runs;
  std::optional<BandedEntries> banded;  // Only if the runs would leave most threads idle.
};

}  // namespace fastls
