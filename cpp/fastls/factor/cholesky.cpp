#include "fastls/factor/cholesky.hpp"

#include <cmath>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"

namespace fastls {
namespace {

// Columns are eliminated by products in panels, and one at a time only within a leaf.
constexpr Index leaf = 6, panel = 96;
constexpr Index rows_per_task = 64;

double reciprocal_or_zero(double diagonal) { return diagonal != 0 ? 1 / diagonal : 0; }

/// Substitution within a leaf, forward with L or backward with L'.
template <int Size, bool Backward>
void substitute_leaf(View lower, View rows) {
  const auto at = [](int step) { return Backward ? Size - 1 - step : step; };
  double reciprocals[Size];
  for (int j = 0; j < Size; ++j) reciprocals[j] = reciprocal_or_zero(lower(j, j));
  for_each_vector(rows.rows, [&](Index row, auto load, auto store) FASTLS_INLINE_LAMBDA {
    Lanes solved[Size];
    FASTLS_UNROLL for (int j = 0; j < Size; ++j) {
      Lanes rest = load(&rows(row, at(j)));
      FASTLS_UNROLL for (int i = 0; i < j; ++i) {
        rest = subtract_product(solved[i], Lanes::all(Backward ? lower(at(i), at(j)) : lower(j, i)), rest);
      }
      solved[j] = rest * Lanes::all(reciprocals[at(j)]);
      store(&rows(row, at(j)), solved[j]);
    }
  });
}

void substitute_forward(View lower, View rows) {
  const Index step = lower.cols > panel ? panel : leaf;
  for (Index j = 0; j < lower.cols; j += step) {
    const Index size = std::min(step, lower.cols - j);
    const View diagonal = lower.block(j, j, size, size), target = rows.column_range(j, size);
    add_product(target, -1, rows.column_range(0, j), transposed(lower.block(j, 0, size, j)));
    if (size > leaf) {
      substitute_forward(diagonal, target);
    } else {
      with_constant<leaf>(size, [&](auto order) { substitute_leaf<order, false>(diagonal, target); });
    }
  }
}

void substitute_backward(View lower, View rows) {
  for (Index end = lower.cols; end > 0; end -= leaf) {
    const Index size = std::min(leaf, end), j = end - size, done = lower.cols - end;
    const View target = rows.column_range(j, size);
    add_product(target, -1, rows.column_range(end, done), lower.block(end, j, done, size));
    with_constant<leaf>(
        size, [&](auto order) { substitute_leaf<order, true>(lower.block(j, j, size, size), target); });
  }
}

Index factor_panel(View gram, const double* floors) {
  Index dependent = 0;
  for (Index first = 0; first < gram.cols; first += leaf) {
    const Index size = std::min(leaf, gram.cols - first), height = gram.rows - first;
    const View done = gram.block(first, 0, height, first);
    add_product(gram.block(first, first, height, size), -1, done, transposed(done));
    for (Index j = first; j < first + size; ++j) {
      double* column = &gram(j, j);
      for (Index i = first; i < j; ++i) add_multiple(column, -gram(j, i), &gram(j, i), gram.rows - j);
      const bool independent = column[0] > floors[j];
      dependent += !independent;
      column[0] = independent ? std::sqrt(column[0]) : 0;
      multiply(column + 1, reciprocal_or_zero(column[0]), gram.rows - j - 1);
    }
  }
  return dependent;
}

template <class Substitute>
void for_row_blocks(View lower, View rows, Substitute substitute) {
  parallel_ranges(rows.rows, rows_per_task, square(lower.cols) * rows.rows,
                  [&](Index first, Index count) { substitute(lower, rows.row_range(first, count)); });
}

}  // namespace

void subtract_row_products(View lower, View rows) {
  if (lower.cols == 0) return;
  // Transposed, the right factor is read along its cache lines.
  const Matrix right = Matrix::transpose_of(rows.row_range(0, lower.cols));
  const Index tasks = ceil_div(lower.rows, rows_per_task);
  parallel_for(tasks, double(rows.cols) * lower.rows * lower.cols, [&](Index task) {
    const Index top = (tasks - 1 - task) * rows_per_task, height = std::min(rows_per_task, lower.rows - top);
    add_product(lower.block(top, 0, height, std::min(top + height, lower.cols)), -1,
                rows.row_range(top, height), right);
  });
}

Index cholesky(View gram, const double* floors, Index max_dependent) {
  if (gram.rows <= panel + panel / 2) return factor_panel(gram, floors);
  Index dependent = 0;
  for (Index first = 0; first < gram.cols; first += panel) {
    const Index size = std::min(panel, gram.cols - first), next = first + size, below = gram.rows - next;
    const View diagonal = gram.block(first, first, size, size);
    dependent += factor_panel(diagonal, floors + first);
    if (dependent > max_dependent) break;
    const View solved = gram.block(next, first, below, size);
    solve_lower_rows(diagonal, solved);
    subtract_row_products(gram.block(next, next, below, gram.cols - next), solved);
  }
  return dependent;
}

void solve_lower(View lower, double* x) {
  for (Index j = 0; j < lower.cols; ++j) {
    x[j] /= lower(j, j);
    add_multiple(x + j + 1, -x[j], &lower(j, j) + 1, lower.cols - j - 1);
  }
}

void solve_lower_transposed(View lower, double* x) {
  for (Index j = lower.cols - 1; j >= 0; --j) {
    x[j] = (x[j] - dot(&lower(j, j) + 1, x + j + 1, lower.cols - j - 1)) / lower(j, j);
  }
}

void solve_lower_rows(View lower, View rows) { for_row_blocks(lower, rows, substitute_forward); }

void solve_lower_transposed_rows(View lower, View rows) { for_row_blocks(lower, rows, substitute_backward); }

Matrix transposed_inverse(View lower) {
  const Index order = lower.cols;
  Matrix inverse(order, order);
  parallel_ranges(order, 32, order * square(order) / 3, [&](Index first, Index count) {
    inverse.row_range(first, count).fill(0);
    for (Index i = first; i < first + count; ++i) inverse(i, i) = 1;
    const Index rest = order - first;
    solve_lower_rows(lower.block(first, first, rest, rest), inverse.block(first, first, count, rest));
  });
  return inverse;
}

}  // namespace fastls
