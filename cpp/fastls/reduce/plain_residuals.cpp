#include "fastls/core/products.hpp"
#include "fastls/core/vectors.hpp"
#include "fastls/reduce/chunks.hpp"
#include "fastls/reduce/residuals.hpp"

namespace fastls {

Residuals plain_residuals(const Packer& packer, View coefficients, View out) {
  const Index predictors = packer.coordinates.predictors, count = coefficients.cols;
  const bool with_gradient = out.data != nullptr;
  const Chunks chunks(packer.rows(), 256, 2.0 * packer.rows() * (predictors + 8) * (count + 8),
                      packer.rows() / (32 * predictors + 256));
  const auto summarise = [&](Index chunk) {
    Residuals part{Matrix::zeros(predictors, with_gradient ? count : 0), Vector(count)};
    const Matrix storage(chunks.stripe_rows(), predictors);
    chunks.for_each_stripe(packer, chunk, [&](const Stripe& stripe) {
      const View design = packer.pack(stripe, 0, storage);
      const Index step = std::clamp<Index>(count / 4, 6, target_group);
      parallel_ranges(count, step, 2.0 * count * design.rows * (predictors + 8),
                      [&](Index first, Index size) {
                        const Matrix group_storage(design.rows, size);
                        const View group = packer.pack(stripe, predictors + first, group_storage);
                        add_product(group, -1, design, coefficients.column_range(first, size));
                        for (Index k = 0; k < size; ++k)
                          part.squares[first + k] += squared_norm(group.column(k), group.rows);
                        if (!with_gradient) return;
                        add_dots(part.gradient.column_range(first, size), design, group);
                        out.block(stripe.first, first, stripe.count, size).assign(group);
                      });
    });
    return part;
  };
  return chunks.reduce(summarise, [&](Residuals& into, const Residuals& from) {
    for (Index k = 0; k < into.gradient.cols; ++k)
      add_multiple(into.gradient.column(k), 1, from.gradient.column(k), predictors);
    add_multiple(into.squares.data(), 1, from.squares.data(), count);
  });
}

}  // namespace fastls
