/// Stopping a long call from outside, as Ctrl-C does.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace fastls {

struct Interrupted {};

/// While it lives, `check_interrupt` on this thread asks `requested` now and then whether to stop.
class InterruptWatch {
 public:
  explicit InterruptWatch(bool (*requested)());
  ~InterruptWatch();

  /// Whether the call is to stop. Only the watch's own thread asks; the others see its answer.
  bool stopped();

  /// This thread's watch, or null. Workers take on the watch of the call that they help.
  static InterruptWatch*& current();

 private:
  bool (*requested_)();
  InterruptWatch* outer_;
  std::thread::id owner_;
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<bool> stopped_{false};
};

/// Throws Interrupted if the call is to stop. Cheap enough to call every few microseconds.
void check_interrupt();

}  // namespace fastls
