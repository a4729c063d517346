#include "fastls/iterative/dense_design.hpp"

#include <cstdlib>

#include "fastls/iterative/forecast.hpp"
#include "fastls/iterative/row_design.hpp"
#include "fastls/iterative/summary_design.hpp"
#include "fastls/solve/solve.hpp"

namespace fastls {

namespace {

/// A Gram of this many columns takes as long as the few passes of a sparse fit.
Index columns_per_sparse_fit(const Dataset& data) {
  const bool by_columns =
      data.rows.list == nullptr && std::abs(data.x.column(0).stride) <= Index(sizeof(double));
  return by_columns ? 100 : 180;
}

}  // namespace

bool gram_pays(const Dataset& data, const Options& options, Index points, Index paths) {
  constexpr Index always = 48, for_path = 1500;
  const Index features = data.x.cols, fits = points * data.y.cols;
  if (features <= always) return true;
  if (features > data.rows.count) return false;
  if (options.l1 == 0) return true;
  // Twice, since the fit may not be sparse. Setting a Gram up takes as long as some more rows would.
  constexpr Index setup_rows = 120;
  const Index cost = features + features * setup_rows / data.rows.count;
  return cost <= 2 * columns_per_sparse_fit(data) * fits * paths &&
         features <= for_path * data.y.cols * paths;
}

std::unique_ptr<Design> design_for_one_fit(const Dataset& data, const Census& census,
                                           const Options& options) {
  const Index features = data.x.cols;
  if (features == 0) return dense_design(data, census, true);
  // Past this, a working set loses little to a Gram even if it takes all columns, and the sample is slow.
  const Index max_forecast = std::max<Index>(400, 3 * columns_per_sparse_fit(data));
  const auto gram_is_slower = [&](Index set) {
    return 2 * set * set + columns_per_sparse_fit(data) * features < features * features;
  };
  const bool in_doubt = options.l1 > 0 && data.y.cols == 1 && features <= max_forecast && gram_is_slower(32);
  if (!in_doubt || 8 * forecast_rows(data) > data.rows.count)
    return dense_design(data, census, gram_pays(data, options));
  Indices likely = forecast_support(data, census, options);
  std::unique_ptr<Design> design = dense_design(data, census, !gram_is_slower(length(likely)));
  design->likely = std::move(likely);
  return design;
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
