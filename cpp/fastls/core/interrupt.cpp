#include "fastls/core/interrupt.hpp"

#include <utility>

namespace fastls {
namespace {

// Asking may have to wait for Python's lock, so it is rare.
constexpr std::chrono::milliseconds poll_interval{100};

}  // namespace

InterruptWatch::InterruptWatch(bool (*requested)())
    : requested_(requested),
      outer_(std::exchange(current(), this)),
      owner_(std::this_thread::get_id()),
      next_poll_(std::chrono::steady_clock::now() + poll_interval) {}

InterruptWatch::~InterruptWatch() { current() = outer_; }

InterruptWatch*& InterruptWatch::current() {
  thread_local InterruptWatch* watch = nullptr;
  return watch;
}

bool InterruptWatch::stopped() {
  if (!stopped_ && std::this_thread::get_id() == owner_ && std::chrono::steady_clock::now() >= next_poll_) {
    stopped_ = requested_();
    next_poll_ = std::chrono::steady_clock::now() + poll_interval;
  }
  return stopped_;
}

void check_interrupt() {
  InterruptWatch* watch = InterruptWatch::current();
  if (watch != nullptr && watch->stopped()) throw Interrupted{};
}

}  // namespace fastls
