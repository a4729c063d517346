#include "fastls/stream/waiting_rows.hpp"

#include "fastls/core/lanes.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {

bool copy_valid_rows(const Dataset& chunk, View out) {
  load_block(chunk.x, chunk.rows, out.column_range(0, chunk.x.cols));
  load_block(chunk.y, chunk.rows, out.column_range(chunk.x.cols, chunk.y.cols));
  double* weights = out.column(out.cols - 1);
  chunk.weighted() ? load_column(chunk.weights, chunk.rows, weights)
                   : void(std::fill_n(weights, out.rows, 1.0));
  Lanes marks = Lanes::zero();
  for (Index j = 0; j < out.cols; ++j) {
    for_each_vector(out.rows, [&](Index i, auto load, auto) {
      const Lanes values = load(out.column(j) + i);
      marks = marks | (values - values);
    });
  }
  return marks.sum() == 0 &&
         std::none_of(weights, weights + out.rows, [](double weight) { return weight < 0; });
}

}  // namespace fastls
