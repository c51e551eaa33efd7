// Telling a caller how far long work is.
#pragma once

#include <algorithm>

#include <tstore/options.hpp>

namespace tstore {

/// Borrows the callback, which may be empty. The total may be an estimate.
class Tally {
 public:
  Tally(const ProgressCallback& callback, std::uint64_t total) : callback_(callback), total_(total) { add(0); }

  void add(std::uint64_t bytes) {
    done_ = std::min(done_ + bytes, total_);
    if (callback_) callback_(done_, total_);
  }
  void finish() { add(total_); }

 private:
  const ProgressCallback& callback_;
  const std::uint64_t total_;
  std::uint64_t done_ = 0;
};

}  // namespace tstore
