/// The problems of a stack, of groups, or of both, as views of the user's arrays.
#pragma once

#include "fastls/many/partition.hpp"
#include "fastls/reduce/census.hpp"

namespace fastls {

/// Where a problem lies: bytes from the start of each array, and rows.
struct Place {
  Index x = 0, y = 0, weights = 0;
  Rows rows;
};

/// A leading axis, with each array's stride along it: 0 where that is broadcast.
struct Axis {
  Index size, x, y, weights;
};

/// Numbered in C order, with the groups as the first axis.
struct Members {
  Dataset data;  // The first of the stack, with all its rows.
  Array<Axis> axes;
  const Partition* groups = nullptr;

  Index stack_size() const {
    Index size = 1;
    for (const Axis& axis : axes) size *= axis.size;
    return size;
  }
  Index count() const { return stack_size() * (groups != nullptr ? groups->groups() : 1); }

  Place place(Index member) const {
    Place place;
    for (Index a = length(axes) - 1; a >= 0; --a) {
      const Axis& axis = axes[a];
      const Index outer = member < axis.size ? 0 : member / axis.size, index = member - outer * axis.size;
      place.x += index * axis.x, place.y += index * axis.y, place.weights += index * axis.weights;
      member = outer;
    }
    place.rows = groups != nullptr ? (*groups)[member] : data.rows;
    return place;
  }

  Dataset operator[](Index member) const {
    const Place where = place(member);
    Dataset dataset = data;
    dataset.x.data += where.x, dataset.y.data += where.y, dataset.weights.data += where.weights;
    dataset.rows = where.rows;
    return dataset;
  }
};

/// Returns if there is none. Groups and targets meet bad values in another order than the user's.
inline void throw_first_bad_value(const Dataset& data) {
  find_missing(data);
  [[maybe_unused]] const Census census(data);
}

}  // namespace fastls
