#include "fastls/solve/graded.hpp"

#include <cmath>

#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/factor/cholesky.hpp"
#include "fastls/factor/pivoted_qr.hpp"
#include "fastls/solve/minimum_norm.hpp"

namespace fastls {
namespace {

// Weights in a band are within 2 to this power, so its light rows lose at most 2 digits.
constexpr int band_exponent = 14;

Array<Band> summarise_bands(const Packer& packer) {
  Array<Indices> members;
  for (Index row = 0; row < packer.rows(); ++row) {
    const double weight = packer.census.weight(packer.data, row);
    if (weight == 0) continue;
    const Index band = std::max(-std::ilogb(weight), 0) / band_exponent;
    if (band >= length(members)) members.resize(band + 1);
    members[band].push_back(packer.data.rows[row]);
  }
  Array<Band> bands;
  for (int band = 0; band < length(members); ++band) {
    if (members[band].empty()) continue;
    Dataset data = packer.data;
    data.rows = {0, length(members[band]), members[band].data()};
    data.drop_missing = false;
    const Census census(data);
    Packer of_band(data, census);
    of_band.coordinates = packer.coordinates;
    bands.push_back(
        {equivalent_rows(of_band), std::sqrt(packer.census.weight_scale) / std::sqrt(census.weight_scale)});
  }
  return bands;
}

/// Reduces a band to its rank, so that no rounding is left to pass for data.
void reduce_to_rank(Band& band, Coordinates coordinates, Vector& leftover) {
  // Whether a float32 column varies enough to count is for all the bands together to say.
  for (double& precision : coordinates.precision) precision = precision_of(Dtype::float64);
  const ColumnSizes sizes = column_sizes(coordinates, band.rows, {});
  const Basis basis = reveal_basis(coordinates, std::move(band.rows), sizes);
  add_multiple(leftover.data(), square(band.root), basis.leftover.data(), length(leftover));
  band.rows = basis.rows();
}

/// Every band at one size, then rows of zeros.
Matrix stack_bands(const Array<Band>& bands, Index extra_rows) {
  Index height = 0;
  for (const Band& band : bands) height += band.rows.rows;
  Matrix stack = Matrix::zeros(height + extra_rows, bands[0].rows.cols);
  height = 0;
  for (const Band& band : bands) {
    stack.row_range(height, band.rows.rows).assign(band.rows);
    height += band.rows.rows;
  }
  return stack;
}

/// The bands' weighted rows on `columns`, which are `rank` predictors and then the targets.
class GradedRows {
 public:
  GradedRows(Indices columns, Index rank, Index forced, Vector& leftover)
      : columns_(std::move(columns)),
        rank_(rank),
        forced_(forced),
        leftover_(leftover),
        squares_(rank),
        rows_(0, length(columns_)) {}

  /// The norm that a predictor has so far, with all bands at one size.
  double unit(Index j) const { return j < rank_ && squares_[j] > 0 ? std::sqrt(squares_[j]) : 1; }

  /// Takes a band that is lighter than those before it. What those leave of it is dropped if it is
  /// rounding, or it would pass for data beside the next.
  void add(const Band& band) {
    for (Index j = 0; j < rank_; ++j)
      squares_[j] += squared_norm(band.rows.column(columns_[j]), band.rows.rows);
    const PivotedQr qr = factor(band, factorisation_noise * band.root);
    const Matrix lower = qr.lower();
    rows_ = Matrix(qr.rank(), lower.rows);
    for (Index j = 0; j < lower.rows; ++j) {
      for (Index i = 0; i < qr.rank(); ++i) rows_(i, qr.order()[j]) = lower(j, i) * unit(qr.order()[j]);
    }
  }

  /// Of the rows so far and the band's, with each column over its unit.
  PivotedQr factor(const Band& band, double floor) {
    Matrix stack = Matrix::zeros(rows_.rows + band.rows.rows, rows_.cols);
    for (Index j = 0; j < stack.cols; ++j) {
      add_multiple(stack.column(j), 1 / unit(j), rows_.column(j), rows_.rows);
      add_multiple(stack.column(j) + rows_.rows, band.root / unit(j), band.rows.column(columns_[j]),
                   band.rows.rows);
    }
    PivotedQr qr(std::move(stack), forced_, rank_, floor);
    for (Index t = 0; t < length(leftover_); ++t) leftover_[t] += qr.leftover_squares(rank_ + t, qr.rank());
    return qr;
  }

 private:
  const Indices columns_;
  const Index rank_, forced_;
  Vector& leftover_;
  Vector squares_;
  Matrix rows_;
};

/// `levelled` with the triangle of `qr`, which has all of its independent columns.
Factorization regrade(const Factorization& levelled, const GradedRows& graded, const PivotedQr& qr) {
  const Basis& basis = levelled.basis;
  const Index rank = basis.rank(), predictors = basis.predictors(), targets = length(basis.leftover);
  Factorization result{
      Method::qr,
      {},
      levelled.sizes,
      {basis.order, Matrix::zeros(predictors + targets, rank), Vector(targets), basis.extremes}};
  result.levelled = std::make_shared<Factorization>(
      Factorization{Method::qr,
                    {},
                    levelled.sizes,
                    {basis.order, Matrix::copy_of(basis.lower), basis.leftover, basis.extremes}});
  const Matrix lower = qr.lower(),
               relations = Matrix::copy_of(basis.lower.row_range(rank, basis.dependents()));
  solve_lower_transposed_rows(basis.triangle(), relations);
  const View target = result.basis.lower;
  for (Index i = 0; i < rank; ++i) {
    const Index source = qr.order()[i];
    result.basis.order[i] = basis.order[source];
    for (Index j = 0; j <= i; ++j) {
      target(i, j) = lower(i, j) * graded.unit(source);
      add_multiple(target.column(j) + rank, target(i, j), relations.column(source), relations.rows);
    }
  }
  target.row_range(predictors, targets).assign(lower.row_range(rank, targets));
  return result;
}

/// For each independent predictor, the coefficients of least penalty that fit as 1 on it alone does. Ridge
/// must choose among these, or it would use the rounding between dependent columns to evade its penalty.
Matrix cheapest_equivalents(Coordinates coordinates, const Factorization& levelled) {
  const Basis& basis = levelled.basis;
  Matrix equivalents = basis.scatter(Matrix::identity(basis.rank()));
  Matrix relations = basis.coefficients(coordinates, basis.rank(), basis.dependents());
  for (Index j = coordinates.first_feature(); j < coordinates.predictors; ++j)
    coordinates.scale[j] = std::sqrt(levelled.penalty[j]);
  shorten(equivalents, coordinates, basis, levelled.sizes, std::move(relations));
  return equivalents;
}

}  // namespace

std::optional<Solution> solve_barely_penalised(const Coordinates& coordinates, const Triangle& data,
                                               const Factorization& penalised) {
  const Basis& basis = penalised.basis;
  if (basis.dependents() == 0 && basis.extremes.condition() <= max_ridge_condition) return {};
  Matrix rows = data.rows();
  if (reveal_basis(coordinates, Matrix::copy_of(rows), column_sizes(coordinates, rows, {})).dependents() == 0)
    return {};
  Array<Band> bands;
  bands.push_back({std::move(rows), 1});
  return solve_graded(coordinates, std::move(bands), penalised);
}

Solution solve_graded(const Packer& packer, const Factorization& weighted, Factorization* kept) {
  return solve_graded(packer.coordinates, summarise_bands(packer), weighted, kept);
}

Solution solve_graded(const Coordinates& coordinates, Array<Band> bands, const Factorization& weighted,
                      Factorization* kept) {
  const Index predictors = coordinates.predictors, targets = coordinates.targets;
  const Vector& penalty = weighted.penalty;
  Vector squares(targets);
  for (Band& band : bands) reduce_to_rank(band, coordinates, squares);

  const Index first = coordinates.first_feature(), penalty_rows = penalty.empty() ? 0 : predictors;
  // Rank is the data's own if a penalty on every column can say how dependent ones share a coefficient.
  const bool shares = penalty_rows > 0 && kept == nullptr &&
                      std::count(&penalty[first], &penalty[first] + predictors - first, 0.0) == 0;
  Matrix level = stack_bands(bands, shares ? 0 : penalty_rows);
  const Index data_rows = level.rows - penalty_rows;
  for (Index j = 0; j < penalty_rows && !shares; ++j) {
    if (penalty[j] > 0)
      level(data_rows + j, j) =
          std::max(std::sqrt(squared_norm(level.column(j), data_rows)), std::sqrt(penalty[j]));
  }
  Factorization levelled{weighted.method, penalty, column_sizes(coordinates, level, penalty), {}};
  const Basis& basis = levelled.basis = reveal_basis(coordinates, std::move(level), levelled.sizes);
  levelled.basis.measure(coordinates, levelled.sizes);

  const Index rank = basis.rank();
  Indices columns = basis.order;
  columns.erase(columns.begin() + rank, columns.begin() + predictors);
  GradedRows graded(columns, rank, first, squares);
  for (const Band& band : bands) graded.add(band);
  const Band penalised{Matrix::zeros(penalty_rows, coordinates.columns()), 1};
  const Matrix equivalents =
      shares && basis.dependents() > 0 ? cheapest_equivalents(coordinates, levelled) : Matrix();
  for (Index j = 0; j < penalty_rows; ++j) {
    penalised.rows(j, j) = std::sqrt(penalty[j]);
    for (Index i = 0; i < equivalents.cols; ++i)
      penalised.rows(j, columns[i]) = std::sqrt(penalty[j]) * equivalents(j, i);
  }
  const PivotedQr qr = graded.factor(penalised, 0);
  if (kept != nullptr && qr.rank() == rank) *kept = regrade(levelled, graded, qr);
  const Matrix lower = qr.lower();
  const Matrix solved = Matrix::copy_of(lower.row_range(rank, targets));
  solve_lower_transposed_rows(lower.row_range(0, qr.rank()), solved);

  const Matrix rows = Matrix::zeros(targets, rank);
  for (Index t = 0; t < targets; ++t) {
    for (Index i = 0; i < qr.rank(); ++i) {
      const Index j = qr.order()[i];
      rows(t, j) = solved(t, i) / graded.unit(j);
    }
    levelled.sizes[predictors + t] = weighted.sizes[predictors + t];
  }
  basis.unshift(coordinates, rows, predictors);
  const Matrix coefficients = basis.scatter(rows);
  if (equivalents.cols > 0) {
    coefficients.fill(0);
    add_product(coefficients, 1, equivalents, transposed(rows));
  } else if (basis.dependents() > 0) {
    shorten(coefficients, coordinates, basis, levelled.sizes,
            basis.coefficients(coordinates, rank, basis.dependents()));
  }
  for (Index t = 0; t < targets; ++t) {
    for (Index j = first; j < penalty_rows; ++j) squares[t] -= penalty[j] * square(coefficients(j, t));
  }
  return to_solution(coordinates, levelled, coefficients, squares);
}

}  // namespace fastls
