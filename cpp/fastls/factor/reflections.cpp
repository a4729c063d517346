#include "fastls/factor/reflections.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {

Reflections::Step Reflections::add(double* x) {
  const Index column = length(divisors_), head = column + skipped_, height = vectors_.rows - head;
  const double squares = squared_norm(x + head, height);
  const double norm = squares < square(negligible_entry) ? 0 : std::copysign(std::sqrt(squares), x[head]);
  x[head] += norm;
  divisors_.reserve(vectors_.cols);
  divisors_.push_back(norm * x[head]);
  std::fill_n(vectors_.column(column), head, 0.0);
  std::copy_n(x + head, height, &vectors_(head, column));
  return {-norm, norm != 0 ? 1 / divisors_.back() : 0};
}

void Reflections::reflect(View columns, bool transposed) const {
  constexpr Index min_blocked_columns = 6, columns_per_task = 24;
  const Index count = length(divisors_), rows = vectors_.rows;
  if (columns.cols < min_blocked_columns) {
    for (Index i = 0; i < count; ++i) {
      const Index k = transposed ? i : count - 1 - i, head = k + skipped_;
      const double* v = &vectors_(head, k);
      for (Index j = 0; j < columns.cols && divisors_[k] != 0; ++j)
        add_multiple(&columns(head, j), -dot(v, &columns(head, j), rows - head) / divisors_[k], v,
                     rows - head);
    }
    return;
  }

  const Index width = rows > 400 ? 48 : rows > 100 ? 24 : 12, panels = ceil_div(count, width);
  // From the start of a cache line, since the v's are zero up there.
  const auto top = [&](Index panel) { return panel * width / line_doubles * line_doubles; };
  const auto vectors_of = [&](Index panel) {
    return vectors_.block(top(panel), panel * width, rows - top(panel),
                          std::min(width, count - panel * width));
  };
  // Applying reflections in turn is a substitution with their overlaps.
  const Matrix overlaps = Matrix::zeros(width, count);
  const auto overlaps_of = [&](Index panel, Index size) {
    return overlaps.block(0, panel * width, size, size);
  };
  parallel_for(panels, double(rows) * count * width, [&](Index panel) {
    const View vectors = vectors_of(panel), lower = overlaps_of(panel, vectors.cols);
    add_gram(lower, vectors);
    for (Index j = 0; j < lower.cols; ++j) lower(j, j) = divisors_[panel * width + j];
  });
  parallel_ranges(
      columns.cols, columns_per_task, 2.0 * rows * count * columns.cols, [&](Index first, Index size) {
        for (Index i = 0; i < panels; ++i) {
          const Index panel = transposed ? i : panels - 1 - i;
          const View vectors = vectors_of(panel), part = columns.block(top(panel), first, vectors.rows, size);
          const Matrix multiples = Matrix::zeros(size, vectors.cols);
          add_dots(multiples, part, vectors);
          (transposed ? solve_lower_rows : solve_lower_transposed_rows)(overlaps_of(panel, vectors.cols),
                                                                        multiples);
          add_product(part, -1, vectors, fastls::transposed(multiples));
        }
      });
}

}  // namespace fastls
