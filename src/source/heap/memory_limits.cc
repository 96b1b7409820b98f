#include "source/heap/memory_limits.h"

#include <sys/resource.h>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

uint64_t own_address_space_bytes() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

}  // namespace

uint64_t agent_allowance_bytes() {
  constexpr uint32_t kUsualMegabytes = 4;
  const std::string_view text = environment_value(kAllowanceVariable);
  const std::optional<uint32_t> megabytes =
      text.empty() ? kUsualMegabytes : parse_integer<uint32_t>(text);
  if (!megabytes) fail("{} is '{}'; give a whole number of megabytes", kAllowanceVariable, text);
  return uint64_t{*megabytes} * kMiB;
}

uint64_t most_lane_bytes() { return own_address_space_bytes() / 4; }
uint64_t most_tally_bytes() { return own_address_space_bytes() / 16; }

}  // namespace sonde
