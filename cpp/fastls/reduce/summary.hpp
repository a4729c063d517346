/// One pass over the rows into a small summary of [predictors | targets] that can be merged.
#pragma once

#include "fastls/reduce/packer.hpp"

namespace fastls {

/// `lower` is a lower trapezoid, with a row for each tile column and a column for each predictor.
struct Summary {
  Summary() = default;
  Summary(Index predictors, Index targets)
      : lower(Matrix::zeros(predictors + targets, predictors)), target_squares(targets) {}

  Matrix lower;
  Vector target_squares;
};

/// Holds the products of the columns, in n p^2 flops. `target_squares` are y'y.
struct Gram : Summary {
  using Summary::Summary;
  void merge(const Gram& other);
  Vector column_squares() const;
};

/// Holds R' of a QR factorisation, in 2 n p^2 flops. `target_squares` are the residuals'.
struct Triangle : Summary {
  using Summary::Summary;
  /// Destroys `tile`.
  void absorb(View tile);
  void merge(const Triangle& other);
  /// Absorbs a row for each predictor, whose only entry is the root of its `penalty`.
  void absorb_penalty(const double* penalty);
  Triangle copy() const;
  /// R, and below it a row with the norms of the targets' residuals.
  Matrix rows() const;
  Vector column_squares() const;

 private:
  void add_residual_squares(View tile);
};

/// Of the predictors and the first `targets` targets. If `whitener` is a triangle L, the predictors'
/// tile A is replaced by A L'^-1.
Gram gram_of(const Packer& packer, Index targets, View whitener = {});

Triangle triangle_of(const Packer& packer);

/// Few rows that pose the same least-squares problems as the packer's: those, or their triangle's.
Matrix equivalent_rows(const Packer& packer);

}  // namespace fastls
