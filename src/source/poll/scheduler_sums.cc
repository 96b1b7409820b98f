#include "source/poll/scheduler_sums.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/text.h"
#include "os/own_resources.h"

namespace sonde {

std::optional<SchedulerSums> SchedulerSumsFile::read() {
  static const uint64_t kFileLimit = raise_open_file_limit();
  if (!file_) {
    file_ = UniqueFd(open(fmt::format("/proc/{}/schedstat", tid_).c_str(), O_RDONLY | O_CLOEXEC));
  }
  std::array<char, 80> line;
  const ssize_t size = file_ ? pread(file_.get(), line.data(), line.size(), 0) : 0;
  if (size <= 0 || static_cast<uint64_t>(file_.get()) > kFileLimit / 2) file_.reset();
  std::string_view text = trim({line.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
  const auto next = [&] { return parse_integer<int64_t>(take_word(text)).value_or(0); };
  const SchedulerSums sums{next(), next(), next()};
  return sums.turns != 0 ? std::optional(sums) : std::nullopt;
}

}  // namespace sonde
