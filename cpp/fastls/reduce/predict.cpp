#include "fastls/reduce/predict.hpp"

#include <atomic>

#include "fastls/core/parallel.hpp"
#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/census.hpp"
#include "fastls/reduce/load.hpp"

namespace fastls {

void predict(const Table& x, Rows rows, View coef, const double* intercept, bool nan_allowed, double* out) {
  const Index targets = coef.cols, block_columns = std::min<Index>(x.cols, 128);
  const Index block_rows = std::min<Index>(rows.count, 256),
              rows_per_task = x.cols * targets > 2048 ? 64 : 8 * 256;
  std::atomic<bool> suspicious{false};
  parallel_ranges(rows.count, rows_per_task, 2.0 * rows.count * (x.cols + 1) * (targets + 8),
                  [&](Index start, Index size) {
                    const Matrix tile(block_rows, block_columns), sums(block_rows, targets);
                    for (Index first = start; first < start + size; first += block_rows) {
                      const Rows part = rows.range(first, std::min(block_rows, start + size - first));
                      const View result = sums.row_range(0, part.count);
                      for (Index t = 0; t < targets; ++t)
                        std::fill_n(result.column(t), part.count, intercept[t]);
                      for (Index j = 0; j < x.cols; j += block_columns) {
                        const View block = tile.block(0, 0, part.count, std::min(block_columns, x.cols - j));
                        load_block(x.column_range(j, block.cols), part, block);
                        add_product(result, 1, block, coef.row_range(j, block.cols));
                      }
                      if (targets > 0 && !(squared_norm(result.data, part.count) < infinity))
                        suspicious = true;
                      if (targets == 1 && part.list == nullptr) {
                        std::copy_n(result.data, part.count, out + part.first);
                        continue;
                      }
                      for (Index i = 0; i < part.count; ++i) {
                        for (Index t = 0; t < targets; ++t) out[part[i] * targets + t] = result(i, t);
                      }
                    }
                  });
  if (suspicious) find_missing({x, {}, rows, {}, false, nan_allowed});
}

}  // namespace fastls
