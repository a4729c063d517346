#include "fastls/iterative/correlations.hpp"

#include <cmath>

namespace fastls {
namespace {

// Centring loses this factor of a Gram's accuracy before a pass is repeated with a better shift.
constexpr double max_centring_loss = 1e3;

/// std::hypot takes ten times as long, which shows when X is wide.
double length_of(double a, double b) {
  const double squares = a * a + b * b;
  return squares > 1e-290 && squares < 1e290 ? std::sqrt(squares) : std::hypot(a, b);
}

double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

}  // namespace

Spreads::Spreads(const Coordinates& coordinates, const double* sums, const double* squares, Index count)
    : features(coordinates.predictors - 1),
      nobs(count),
      weight_scale(coordinates.weight_scale),
      total_weight(sums[0]),
      anchor(coordinates.columns() - 1),
      offset(anchor.size()),
      norm(anchor.size()) {
  const double root_weight = std::sqrt(total_weight);
  for (Index j = 1; j < coordinates.columns(); ++j) {
    const double mean = sums[j] / total_weight, unit = 1 / coordinates.scale[j];
    const double size = std::sqrt(std::max(squares[j] - mean * sums[j], 0.0));
    // Values that differ only in their last bit are one constant, computed in different ways.
    const bool constant = size <= epsilon * root_weight * std::abs(coordinates.shift[j] + mean);
    anchor[j - 1] = coordinates.shift[j] * unit;
    offset[j - 1] = mean * unit;
    norm[j - 1] = constant ? 0 : size * unit;
  }
}

Uncentring describe(Design& design, const Spreads& spreads, bool intercept) {
  const Index columns = length(spreads.norm);
  design.features = spreads.features, design.targets = columns - spreads.features;
  design.nobs = spreads.nobs, design.intercept = intercept;
  design.weight_scale = spreads.weight_scale, design.total_weight = spreads.total_weight;
  design.norm = design.deviation = spreads.norm, design.mean = spreads.anchor;
  const double root_weight = std::sqrt(spreads.total_weight);
  for (Index j = 0; j < columns; ++j) design.mean[j] += spreads.offset[j], design.deviation[j] /= root_weight;
  if (intercept) return {};
  Uncentring uncentring{Vector(columns), Vector(columns)};
  for (Index j = 0; j < columns; ++j) {
    const double level = design.mean[j] * root_weight;
    design.norm[j] = length_of(spreads.norm[j], level);
    uncentring.kept[j] = share(spreads.norm[j], design.norm[j]);
    uncentring.added[j] = share(level, design.norm[j]);
  }
  return uncentring;
}

bool adjust(Packer& packer, const double* sums, const Vector& squares, int passes) {
  if (packer.rescale(squares)) return true;
  bool shifted = false;
  for (Index j = 1; j < length(squares) && passes <= 2; ++j) {
    const double mean = sums[j] / sums[0];
    if (max_centring_loss * (squares[j] - mean * sums[j]) >= squares[j]) continue;
    packer.coordinates.shift[j] += mean;
    shifted = true;
  }
  return shifted;
}

Correlations::Correlations(const Coordinates& coordinates, const Gram& gram, Index count)
    : Spreads(coordinates, gram.lower.data, gram.column_squares().data(), count),
      lower(length(norm), features) {
  Vector units(lower.rows);
  for (Index j = 0; j < lower.rows; ++j) units[j] = reciprocal_or_0(norm[j] * coordinates.scale[j + 1]);
  const double* sums = gram.lower.data + 1;
  for_each_column(lower, [&](Index j) {
    const double mean = sums[j] / total_weight, *products = &gram.lower(1, j + 1);
    for (Index i = j; i < lower.rows; ++i) lower(i, j) = (products[i] - mean * sums[i]) * units[i] * units[j];
  });
}

void describe_with_gram(Design& design, const Correlations& summary, bool intercept) {
  const Uncentring uncentred = describe(design, summary, intercept);
  const Index features = design.features;
  const View gram = design.gram = Matrix(features, features);
  design.correlations = Matrix(features, design.targets);
  for_each_column(gram, [&](Index j) {
    gram(j, j) = design.norm[j] > 0;
    for (Index i = j + 1; i < features; ++i) gram(i, j) = uncentred(i, j, summary.lower(i, j));
    for (Index t = 0; t < design.targets; ++t)
      design.correlations(j, t) = uncentred(features + t, j, summary.lower(features + t, j));
  });
  mirror(gram);
}

Indices present_rows(const Dataset& data, const Census& census) {
  Indices rows;
  rows.reserve(census.present);
  for (Index i = 0; i < data.rows.count; ++i) {
    if (census.weight(data, i) > 0) rows.push_back(data.rows[i]);
  }
  return rows;
}

Correlations correlations_of(const Dataset& data, const Census& census) {
  require_squares(data.x.cols, 2);
  Packer packer(with_ones(data), census);
  for (int passes = 1;; ++passes) {
    const Gram gram = gram_of(packer, data.y.cols);
    if (!adjust(packer, gram.lower.data, gram.column_squares(), passes))
      return {packer.coordinates, gram, census.present};
  }
}

Correlations merged(const Correlations& a, const Correlations& b) {
  Correlations both;
  static_cast<Spreads&>(both) = a.nobs > 0 ? a : b;
  if (a.nobs == 0 || b.nobs == 0)
    return both.lower = Matrix::copy_of(a.nobs > 0 ? a.lower : b.lower), std::move(both);
  both.lower = Matrix(a.lower.rows, a.lower.cols);
  both.nobs += b.nobs, both.total_weight += b.total_weight;
  const Index columns = length(a.norm);
  const double share_of_b = b.total_weight / both.total_weight, root = std::sqrt(a.total_weight * share_of_b);
  Vector from_a(columns), from_b(columns), between(columns);
  for (Index j = 0; j < columns; ++j) {
    const double gap = (b.anchor[j] - a.anchor[j]) + (b.offset[j] - a.offset[j]);
    const double norm = length_of(length_of(a.norm[j], b.norm[j]), gap * root);
    both.offset[j] += gap * share_of_b;
    both.norm[j] = norm > epsilon * root * std::abs(a.anchor[j]) ? norm : 0;
    from_a[j] = share(a.norm[j], both.norm[j]), from_b[j] = share(b.norm[j], both.norm[j]);
    between[j] = share(gap * root, both.norm[j]);
  }
  for_each_column(both.lower, [&](Index j) {
    for (Index i = j; i < columns; ++i) {
      both.lower(i, j) = from_a[i] * from_a[j] * a.lower(i, j) + from_b[i] * from_b[j] * b.lower(i, j) +
                         between[i] * between[j];
    }
  });
  return both;
}

}  // namespace fastls
