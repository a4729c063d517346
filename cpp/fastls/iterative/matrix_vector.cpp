#include "fastls/iterative/matrix_vector.hpp"

#include "fastls/core/column_sums.hpp"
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

void subtract_serially(double* target, View matrix, Subset set, const double* factors) {
  add_columns<together>(
      target, matrix.rows, set.count, [&](Index i) { return matrix.column(set[i]); }, factors, -1);
}

// A substitution by single columns waits for each in turn, and for its division. These go a few at a time.
void substitute_leaf_forward(View lower, double* x) {
  for (Index first = 0; first < lower.cols; first += together) {
    const Index end = std::min(first + together, lower.cols);
    for (Index j = first; j < end; ++j) {
      double rest = x[j];
      for (Index i = first; i < j; ++i) rest -= lower(j, i) * x[i];
      x[j] = rest * (1 / lower(j, j));
    }
    subtract_serially(x + end, lower.row_range(end, lower.cols - end), {first, end - first}, x + first);
  }
}

void substitute_leaf_backward(View lower, double* x) {
  for (Index end = lower.cols; end > 0; end -= together) {
    const Index first = std::max<Index>(end - together, 0), done = lower.cols - end;
    double known[together] = {};
    add_dots(as_column(known, end - first), lower.block(end, first, done, end - first),
             as_column(x + end, done));
    for (Index j = end - 1; j >= first; --j) {
      double rest = x[j] - known[j - first];
      for (Index i = end - 1; i > j; --i) rest -= lower(i, j) * x[i];
      x[j] = rest * (1 / lower(j, j));
    }
  }
}

}  // namespace

void subtract_columns(double* target, View matrix, Subset columns, const double* factors) {
  // Long columns are cut, which needs no partial sums.
  constexpr Index min_rows = 256, max_cuts = 32;
  if (matrix.rows >= 16 * min_rows) {
    return parallel_ranges(matrix.rows, round_up(ceil_div(matrix.rows, max_cuts), min_rows),
                           flops_of(matrix.rows, columns.count), [&](Index first, Index count) {
                             subtract_serially(target + first, matrix.row_range(first, count), columns,
                                               factors);
                           });
  }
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
  if (lower.cols <= max_leaf) return substitute_leaf_forward(lower, x);
  const Index half = round_up(lower.cols / 2, line_doubles), rest = lower.cols - half;
  substitute_forward(lower.block(0, 0, half, half), x);
  subtract_columns(x + half, lower.block(half, 0, rest, half), {0, half}, x);
  substitute_forward(lower.block(half, half, rest, rest), x + half);
}

void substitute_backward(View lower, double* x) {
  if (lower.cols <= max_leaf) return substitute_leaf_backward(lower, x);
  const Index half = round_up(lower.cols / 2, line_doubles), rest = lower.cols - half;
  substitute_backward(lower.block(half, half, rest, rest), x + half);
  Vector known(half);
  add_column_dots(known.data(), lower.block(half, 0, rest, half), x + half);
  add_multiple(x, -1, known.data(), half);
  substitute_backward(lower.block(0, 0, half, half), x);
}

void substitute_rows(View lower, View rows) {
  constexpr Index many_rows = 512, step = 24;
  if (lower.cols <= max_leaf / 2 || rows.rows >= many_rows) return solve_lower_rows(lower, rows);
  const Index half = round_up(lower.cols / 2, step), rest = lower.cols - half;
  const View solved = rows.column_range(0, half);
  substitute_rows(lower.block(0, 0, half, half), solved);
  parallel_ranges(rest, step, flops_of(half, rest) + 2.0 * rows.rows * half * rest,
                  [&](Index first, Index count) {
                    add_product(rows.column_range(half + first, count), -1, solved,
                                transposed(lower.block(half + first, 0, count, half)));
                  });
  substitute_rows(lower.block(half, half, rest, rest), rows.column_range(half, rest));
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
