// One triangle of all the rows would lose the light ones to the heavy ones' rounding, and there is
// no second pass to win them back. So rows are kept apart by weight.
#include <cmath>

#include "fastls/core/vectors.hpp"
#include "fastls/reduce/load.hpp"
#include "fastls/stream/piece.hpp"

namespace fastls {
namespace {

// A piece's weights lie within this ratio, so its light rows lose at most 2 digits to its heavy ones.
constexpr double piece_ratio = 0x1p14;

/// Pieces share a band if their heaviest weights round to the same power of 2^12.
double band_scale(double heaviest) {
  constexpr int band_bits = 12, outermost = 84;
  const int band = int(std::floor((std::ilogb(heaviest) + band_bits / 2) / double(band_bits)));
  return std::ldexp(1.0, -band_bits * std::clamp(band, -outermost, outermost));
}

Piece piece_of(const Dataset& data, const Census& census, double heaviest) {
  Packer packer(data, census);
  const double weight_scale = band_scale(heaviest);
  Matrix rows;
  Vector squares(packer.coordinates.columns());
  do {
    rows = equivalent_rows(packer);
    for (Index j = 0; j < rows.cols; ++j) squares[j] = squared_norm(rows.column(j), rows.rows);
  } while (packer.rescale(squares));
  for (Index j = 0; j < rows.cols && weight_scale != census.weight_scale; ++j)
    multiply(rows.column(j), std::sqrt(weight_scale / census.weight_scale), rows.rows);
  packer.coordinates.weight_scale = weight_scale;
  return {std::move(packer.coordinates), Matrix::transpose_of(rows)};
}

Dataset listed(Dataset data, const Indices& rows) {
  data.rows = {0, length(rows), rows.data()};
  return data;
}

/// Adds a piece of the heaviest rows, and returns the rows that are too light for it. Those of weight 0
/// go with the heaviest, where they are still checked for NaN.
Indices add_heaviest(const Dataset& data, const Census& census, Array<Piece>& pieces) {
  const Index count = data.rows.count;
  const Matrix storage(count, 1);
  const double* weights = storage.data;
  load_column(data.weights, data.rows, storage.data);
  Lanes largest = Lanes::zero();
  for_each_vector(count, [&](Index i, auto load, auto) { largest = larger(largest, load(weights + i)); });
  const double heaviest = largest.largest(), lightest = heaviest / piece_ratio;
  Census without_light = census;
  Array<std::uint8_t>& is_light = without_light.dropped;
  if (census.weight_spread >= piece_ratio) {
    is_light.resize(count);
    std::transform(weights, weights + count, is_light.begin(),
                   [lightest](double weight) { return (weight <= lightest) & (weight > 0); });
  }
  const auto rows_marked = [&](std::uint8_t mark) {
    Indices rows;
    const auto next = [&](auto from) { return std::find(from, is_light.end(), mark); };
    for (auto at = next(is_light.begin()); at != is_light.end(); at = next(at + 1))
      rows.push_back(data.rows[at - is_light.begin()]);
    return rows;
  };

  const Indices light = rows_marked(1);
  // Reading past a few rows is quicker than gathering the others.
  if (4 * length(light) <= count) {
    pieces.push_back(piece_of(data, without_light, heaviest));
  } else {
    const Indices heavy = rows_marked(0);
    const Dataset part = listed(data, heavy);
    pieces.push_back(piece_of(part, Census(part), heaviest));
  }
  return light;
}

}  // namespace

Pieces pieces_of(Dataset data) {
  data.intercept = true;
  const Census census(data);
  Pieces pieces{{}, census.present};
  if (census.present == 0) {
    find_missing(data);
  } else if (!data.weighted()) {
    pieces.bands.push_back(piece_of(data, census, 1));
  } else {
    for (Indices rest = add_heaviest(data, census, pieces.bands); !rest.empty();) {
      const Dataset part = listed(data, rest);
      rest = add_heaviest(part, Census(part), pieces.bands);
    }
  }
  return pieces;
}

}  // namespace fastls
