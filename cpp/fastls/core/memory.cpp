#include "fastls/core/memory.hpp"

#include <cstdint>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace fastls {
namespace {

// Size classes are cache_line * 4^i, up to 64 KiB.
constexpr int size_classes = 6;
#ifdef FASTLS_SANITIZE
constexpr int kept_per_class = 0;  // Recycling would hide misuse from the sanitizer.
#else
constexpr int kept_per_class = 32;
#endif

constexpr std::size_t class_bytes(int size_class) { return cache_line << (2 * size_class); }

int class_of(std::size_t bytes) {
  int size_class = 0;
  while (size_class < size_classes && class_bytes(size_class) < bytes) ++size_class;
  return kept_per_class > 0 ? size_class : size_classes;
}

#ifdef FASTLS_SANITIZE
// Padding would hide an overrun of up to a whole vector.
void* allocate_fresh(std::size_t bytes) {
  void* block;
  if (posix_memalign(&block, cache_line, bytes) != 0) throw std::bad_alloc();
  return block;
}

void release_fresh(void* block) { std::free(block); }
#else
// glibc gives freed memory back to the system, to be faulted in again by the next fit, until it has once seen
// a block this large freed. In most programs it has.
[[maybe_unused]] const bool large_block_freed = [] {
  void* volatile block = std::malloc(16 << 20);
  std::free(block);
  return true;
}();

// Aligned by hand: glibc's memalign splits its chunks, and then cannot reuse a large freed block.
void* allocate_fresh(std::size_t bytes) {
  char* start = static_cast<char*>(std::malloc(bytes + cache_line));
  if (start == nullptr) throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  char* block = start + (cache_line - address % cache_line);
  reinterpret_cast<void**>(block)[-1] = start;
#ifdef __linux__
  // Faulting in small pages costs more than filling them.
  constexpr std::size_t page = 4096, huge_page_threshold = 4 << 20;
  if (bytes >= huge_page_threshold) madvise(start + (page - address % page), bytes - page, MADV_HUGEPAGE);
#endif
  return block;
}

void release_fresh(void* block) { std::free(static_cast<void**>(block)[-1]); }
#endif

struct FreeLists {
  void* blocks[size_classes][kept_per_class + 1];
  int counts[size_classes];
  ~FreeLists() {
    for (int size_class = 0; size_class < size_classes; ++size_class) {
      while (counts[size_class] > 0) release_fresh(blocks[size_class][--counts[size_class]]);
    }
  }
};

thread_local FreeLists free_lists;

}  // namespace

void* allocate(std::size_t bytes) {
  const int size_class = class_of(bytes);
  if (size_class == size_classes) return allocate_fresh(bytes);
  FreeLists& lists = free_lists;
  int& count = lists.counts[size_class];
  return count > 0 ? lists.blocks[size_class][--count] : allocate_fresh(class_bytes(size_class));
}

void release(void* block, std::size_t bytes) noexcept {
  const int size_class = class_of(bytes);
  FreeLists& lists = free_lists;
  if (size_class == size_classes || lists.counts[size_class] == kept_per_class) return release_fresh(block);
  lists.blocks[size_class][lists.counts[size_class]++] = block;
}

}  // namespace fastls
