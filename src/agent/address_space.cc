#include "agent/address_space.h"

#include <sys/resource.h>

#include "agent/process.h"

namespace sonde::agent {
namespace {

// A forked child inherits the mappings, and so the sum.
std::atomic<uint64_t> granted_bytes;

std::atomic<bool> has_relied_on_no_limit;

bool may_hold(uint64_t total_bytes, Need need) {
  const uint64_t share_bytes = process.allowance_bytes / 4 * static_cast<uint64_t>(need);
  if (need == Need::kVital || total_bytes <= share_bytes) return true;
  if (has_memory_limit()) return false;
  has_relied_on_no_limit = true;
  return true;
}

}  // namespace

bool has_memory_limit() {
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    if (limit.rlim_cur != RLIM_INFINITY) return true;
  }
  return false;
}

bool has_come_under_limit() {
  return has_relied_on_no_limit && has_memory_limit() && has_relied_on_no_limit.exchange(false);
}

bool would_grant(size_t size_bytes, Need need) {
  return may_hold(granted_bytes + size_bytes, need);
}

bool grant(size_t size_bytes, Need need) {
  uint64_t before = granted_bytes;
  do {
    if (!may_hold(before + size_bytes, need)) return false;
  } while (!granted_bytes.compare_exchange_strong(before, before + size_bytes));
  return true;
}

void end_grant(size_t size_bytes) { granted_bytes -= size_bytes; }

void* take_bytes(size_t size_bytes, Need need, int more_mmap_flags) {
  if (!grant(size_bytes, need)) return nullptr;
  void* bytes = map_array<char>(size_bytes, more_mmap_flags);
  if (!bytes) end_grant(size_bytes);
  return bytes;
}

}  // namespace sonde::agent
