#include "fastls/iterative/matrix_vector.hpp"

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"

namespace fastls {
namespace {

// Reading an entry from the last cache takes as long as this many flops.
constexpr double flops_per_entry = 12;
constexpr int together = 4;
// A triangle up to this order is not split.
constexpr Index max_leaf = 160;

double flops_of(Index rows, Index columns) { return flops_per_entry * double(rows) * double(columns); }

/// How many columns a task takes.
Index columns_per_task(Index rows, Index columns) {
  constexpr Index min_entries = 16 * 1024, max_tasks = 32;
  if (flops_of(rows, columns) < min_parallel_flops) return columns;
  const Index tasks =
      std::clamp<Index>(std::min(rows * columns / min_entries, columns / 16), 2, max_tasks) / 2 * 2;
  return round_up(ceil_div(columns, tasks), together);
}

void subtract_serially(double* target, View matrix, Subset set, const double* values) {
  for (Index i = 0; i < set.count; i += together) {
    with_constant<together>(set.count - i, [&](auto constant) FASTLS_INLINE_LAMBDA {
      constexpr int columns = constant;
      const double* sources[columns];
      Lanes factors[columns];
      FASTLS_UNROLL for (int c = 0; c < columns; ++c) sources[c] = matrix.column(set[i + c]),
                                                      factors[c] = Lanes::all(values[i + c]);
      for_each_vector(matrix.rows, [&](Index row, auto load, auto store) FASTLS_INLINE_LAMBDA {
        Lanes sum = load(target + row);
        FASTLS_UNROLL for (int c = 0; c < columns; ++c) sum =
            subtract_product(factors[c], load(sources[c] + row), sum);
        store(target + row, sum);
      });
    });
  }
}

}  // namespace

void subtract_columns(double* target, View matrix, Subset columns, const double* factors) {
  const Index step = columns_per_task(matrix.rows, columns.count);
  if (step >= columns.count) return subtract_serially(target, matrix, columns, factors);
  const Matrix parts(matrix.rows, ceil_div(columns.count, step));
  parallel_ranges(columns.count, step, infinity, [&](Index first, Index count) {
    std::fill_n(parts.column(first / step), parts.rows, 0.0);
    subtract_serially(parts.column(first / step), matrix, columns.range(first, count), factors + first);
  });
  for (Index part = 0; part < parts.cols; ++part) add_multiple(target, 1, parts.column(part), parts.rows);
}

void add_column_dots(double* target, View matrix, const double* vector) {
  parallel_ranges(matrix.cols, columns_per_task(matrix.rows, matrix.cols), infinity,
                  [&](Index first, Index count) {
                    add_dots(as_column(target + first, count), matrix.column_range(first, count),
                             as_column(const_cast<double*>(vector), matrix.rows));
                  });
}

void substitute_forward(View lower, double* x) {
  if (lower.cols <= max_leaf) return solve_lower(lower, x);
  const Index half = round_up(lower.cols / 2, line_doubles), rest = lower.cols - half;
  substitute_forward(lower.block(0, 0, half, half), x);
  subtract_columns(x + half, lower.block(half, 0, rest, half), {0, half}, x);
  substitute_forward(lower.block(half, half, rest, rest), x + half);
}

void substitute_backward(View lower, double* x) {
  if (lower.cols <= max_leaf) return solve_lower_transposed(lower, x);
  const Index half = round_up(lower.cols / 2, line_doubles), rest = lower.cols - half;
  substitute_backward(lower.block(half, half, rest, rest), x + half);
  Vector known(half);
  add_column_dots(known.data(), lower.block(half, 0, rest, half), x + half);
  add_multiple(x, -1, known.data(), half);
  substitute_backward(lower.block(0, 0, half, half), x);
}

void mirror(View square) {
  parallel_ranges(
      square.cols, 4 * line_doubles, flops_of(square.cols, square.cols), [&](Index first, Index count) {
        transpose_into(square.block(0, first, first, count), square.block(first, 0, count, first));
        for (Index j = first; j < first + count; ++j) {
          for (Index i = first; i < j; ++i) square(i, j) = square(j, i);
        }
      });
}

}  // namespace fastls
