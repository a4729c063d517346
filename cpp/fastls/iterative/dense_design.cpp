#include "fastls/iterative/dense_design.hpp"

#include <cstdlib>

#include "fastls/iterative/row_design.hpp"
#include "fastls/iterative/summary_design.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {

bool gram_pays(const Dataset& data, const Options& options, Index points, Index paths) {
  // A Gram of this many columns takes as long as the few passes of a sparse fit, or the many of a path.
  constexpr Index always = 48, for_one_by_columns = 320, for_one_by_rows = 512, for_path = 1500;
  const Index features = data.x.cols, fits = points * data.y.cols;
  if (features <= always) return true;
  if (features > data.rows.count) return false;
  if (options.l1 == 0) return true;
  const Column first = data.x.column(0);
  const bool by_columns = data.rows.list == nullptr && std::abs(first.stride) <= Index(sizeof(double));
  const Index for_one = by_columns ? for_one_by_columns : for_one_by_rows;
  return features <= std::min(for_one * fits, for_path * data.y.cols) * paths;
}

std::unique_ptr<Design> dense_design(const Correlations& correlations, bool intercept,
                                     std::function<Dataset()> data) {
  const auto factor = [data, weight_scale = correlations.weight_scale] {
    const Dataset rows = with_ones(data());
    Census census(rows);
    census.total_weight *= weight_scale / census.weight_scale, census.weight_scale = weight_scale;
    Packer packer(rows, census);
    for (;;) {
      Triangle triangle = triangle_of(packer);
      if (!packer.rescale(triangle.column_squares()))
        return PlacedTriangle{packer.coordinates, std::move(triangle)};
    }
  };
  std::unique_ptr<Design> design = summary_design(correlations, intercept, factor);
  design->solve_directly = [data = std::move(data)](const Options& options) {
    return solve(data(), options);
  };
  return design;
}

std::unique_ptr<Design> dense_design(const Dataset& data, const Census& census, bool by_gram,
                                     bool with_rows) {
  if (by_gram && !with_rows)
    return dense_design(correlations_of(data, census), data.intercept, [&data] { return data; });
  std::unique_ptr<Design> design = row_design(data, census, by_gram);
  design->solve_directly = [&data](const Options& options) { return solve(data, options); };
  return design;
}

}  // namespace fastls
