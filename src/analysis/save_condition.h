#pragma once

#include "model/profile.h"

namespace sonde {

// One of `record --save-when`, such as turn>50ms.
struct SaveCondition {
  enum class Figure : uint8_t { kSpan, kTurn, kWait, kRss };

  Figure figure = Figure::kSpan;
  int64_t limit = 0;  // ns, or bytes
  std::string text;
};

// Something that exceeded the limit.
struct Excess {
  int64_t time_ns = 0;  // when it began
  int64_t size = 0;
  std::string task_name;
};

// The largest that is new in `newest`, which is the last window in `joined`. So each is found once.
std::optional<Excess> find_new_excess(const SaveCondition& condition, const Profile& joined,
                                      const Profile& newest);

}  // namespace sonde
