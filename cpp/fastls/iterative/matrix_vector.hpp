/// Products and substitutions with a single vector. Reading the matrix is all their cost, so threads share
/// it.
#pragma once

#include "fastls/core/parallel.hpp"
#include "fastls/iterative/design.hpp"

namespace fastls {

/// target -= the sum of factors[i] times column `columns[i]` of `matrix`.
void subtract_columns(double* target, View matrix, Subset columns, const double* factors);
inline void subtract_columns(double* target, View matrix, const Sparse& combination) {
  subtract_columns(target, matrix, subset_of(combination.support), combination.values.data());
}

/// target += matrix' vector.
void add_column_dots(double* target, View matrix, const double* vector);

/// x <- L^-1 x and x <- L'^-1 x.
void substitute_forward(View lower, double* x);
void substitute_backward(View lower, double* x);

/// The first for each row of `rows`. Even a few rows are shared among threads.
void substitute_rows(View lower, View rows);

/// Calls `body(j)` for each column of a matrix that takes about as long to fill as to read.
template <class Body>
void for_each_column(View matrix, const Body& body) {
  parallel_ranges(matrix.cols, 4 * line_doubles, 16.0 * matrix.rows * matrix.cols,
                  [&](Index first, Index count) {
                    for (Index j = first; j < first + count; ++j) body(j);
                  });
}

/// Copies the lower triangle into the upper.
void mirror(View square);

inline Matrix zeros_in_parallel(Index rows, Index cols) {
  Matrix matrix(rows, cols);
  for_each_column(matrix, [&](Index j) { std::fill_n(matrix.column(j), matrix.stride, 0.0); });
  return matrix;
}

}  // namespace fastls
