/// Aligned storage. Small blocks are recycled per thread, since a small fit takes less time than
/// its calls to malloc would.
#pragma once

#include <cstddef>
#include <vector>

namespace fastls {

using Index = std::ptrdiff_t;

inline constexpr std::size_t cache_line = 64;

/// Throws std::bad_alloc.
void* allocate(std::size_t bytes);
void release(void* block, std::size_t bytes) noexcept;

template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class Other>
  Allocator(const Allocator<Other>&) {}
  T* allocate(std::size_t count) { return static_cast<T*>(fastls::allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { release(block, count * sizeof(T)); }
  friend bool operator==(const Allocator&, const Allocator&) { return true; }
  friend bool operator!=(const Allocator&, const Allocator&) { return false; }
};

template <class T>
using Array = std::vector<T, Allocator<T>>;
using Vector = Array<double>;
using Indices = Array<Index>;

template <class Container>
Index length(const Container& items) {
  return static_cast<Index>(items.size());
}

constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
constexpr Index round_up(Index count, Index step) { return ceil_div(count, step) * step; }

}  // namespace fastls
