#include "fastls/sparse/sparse_arrays.hpp"

namespace fastls {

template <class T>
void convert(const Column& array, Index first, Index count, T* out) {
  visit(array.dtype, [&](auto zero) {
    using Given = decltype(zero);
    const auto convert_with = [data = array.data + first * array.stride, count, out](auto stride) {
      for (Index k = 0; k < count; ++k) {
        Given value;
        std::memcpy(&value, data + k * Index(stride), sizeof(Given));
        const bool fits = std::is_same_v<T, double> || std::uint64_t(value) >> (8 * sizeof(T) - 1) == 0;
        out[k] = fits ? T(value) : -1;
      }
    };
    if constexpr (std::is_same_v<T, double> || std::is_integral_v<Given>) {
      array.stride == sizeof(Given) ? convert_with(std::integral_constant<Index, sizeof(Given)>{})
                                    : convert_with(array.stride);
    }
  });
}

template void convert(const Column&, Index, Index, double*);
template void convert(const Column&, Index, Index, Index*);
template void convert(const Column&, Index, Index, Position*);

}  // namespace fastls
