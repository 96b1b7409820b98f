#pragma once

#include <deque>
#include <utility>

#include "base/clock.h"
#include "base/hash_map.h"
#include "model/heap.h"
#include "model/schedule.h"

namespace sonde {

// The live bytes of one process by thread and stack, and what they were at each peak. A peak is not
// copied when it is reached, which would take time for every site. An account notes its share only
// when it is next about to change.
class HeapLedger {
 public:
  struct Level {
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
    uint64_t peak_count = 0;
  };

  struct Account {
    HeapAmount live;
    Level* stack_level = nullptr;
    uint64_t process_peaks_seen = 0;
    uint64_t stack_peaks_seen = 0;
    bool has_changed = false;  // in this step of time
    ThreadId thread;
    HeapSite site;
    int64_t noted_bytes = 0;  // the sum of the site's changes
  };

  Account& account_of(ThreadId thread, StackId stack, int64_t time_ns) {
    Account*& first = first_accounts_[stack];
    Account*& account =
        !first || first->thread == thread ? first : other_accounts_[{thread, stack}];
    if (!account) {
      Level* level = first ? first->stack_level : &stack_levels_.emplace_back();
      account = &accounts_.emplace_back(
          Account{.stack_level = level, .thread = thread, .site = {stack, time_ns}});
    }
    return *account;
  }

  void change(Account& account, int64_t bytes, int64_t blocks, int64_t time_ns) {
    note_peaks(account);
    if (!account.has_changed) [[unlikely]] {
      account.has_changed = true;
      changed_.push_back(&account);
    }
    account.live.bytes += bytes;
    account.live.blocks += blocks;
    change_level(*account.stack_level, bytes);
    if (change_level(level_, bytes)) peak_time_ns_ = time_ns;
  }

  // Call before the changes of `time_ns`. The steps double, so that a site has few changes.
  void end_step_if_over(int64_t time_ns) {
    if (time_ns < step_end_ns_) return;
    for (Account* account : changed_) {
      account->has_changed = false;
      std::vector<LiveChange>& changes = account->site.changes;
      const int64_t bytes = account->live.bytes;
      if (bytes == account->noted_bytes) continue;
      changes.push_back({step_end_ns_, bytes - std::exchange(account->noted_bytes, bytes)});
      if (changes.size() > kMostSteps + kMostSteps / 2) changes = in_steps(changes, INT64_MAX);
    }
    changed_.clear();
    while (time_ns / step_ns_ >= kMostSteps) step_ns_ *= 2;
    step_end_ns_ = (time_ns / step_ns_ + 1) * step_ns_;
  }

  // All that the account has had, and then its fall to 0 at the end of the process.
  std::vector<LiveChange> changes_until(const Account& account, int64_t end_ns) const {
    std::vector<LiveChange> changes = account.site.changes;
    changes.push_back({step_end_ns_, account.live.bytes - account.noted_bytes});
    changes.push_back({end_ns, -account.live.bytes});
    return in_steps(changes, end_ns);
  }

  int64_t live_bytes() const { return level_.bytes; }
  int64_t peak_time_ns() const { return peak_time_ns_; }

  // Those that have had a block, with their shares of the peaks up to date.
  template <class Visit>
  void for_each_account(Visit visit) {
    for (Account& account : accounts_) {
      note_peaks(account);
      if (account.site.total.blocks != 0) visit(account);
    }
  }

 private:
  static constexpr int64_t kMostSteps = 64;

  std::vector<LiveChange> in_steps(std::span<const LiveChange> changes, int64_t end_ns) const {
    std::vector<LiveChange> coarse;
    for (const auto& [time_ns, bytes] : changes) {
      const int64_t step_end_ns = std::min((time_ns + step_ns_ - 1) / step_ns_ * step_ns_, end_ns);
      if (coarse.empty() || coarse.back().time_ns < step_end_ns) coarse.push_back({step_end_ns});
      coarse.back().bytes += bytes;
    }
    std::erase_if(coarse, [](const LiveChange& change) { return change.bytes == 0; });
    return coarse;
  }

  // Returns whether it is at its peak. Of equal peaks the last counts, as in DHAT.
  static bool change_level(Level& level, int64_t bytes) {
    level.bytes += bytes;
    if (bytes < 0 || level.bytes < level.peak_bytes) return false;
    level.peak_bytes = level.bytes;
    ++level.peak_count;
    return true;
  }

  void note_peaks(Account& account) const {
    if (account.process_peaks_seen != level_.peak_count) {
      account.process_peaks_seen = level_.peak_count;
      account.site.at_peak = {account.live.bytes, account.live.blocks};
    }
    if (account.stack_peaks_seen != account.stack_level->peak_count) {
      account.stack_peaks_seen = account.stack_level->peak_count;
      account.site.at_own_peak = {account.live.bytes, account.live.blocks};
    }
  }

  Level level_;
  int64_t peak_time_ns_ = 0;
  int64_t step_ns_ = 4 * kNsPerMs;
  int64_t step_end_ns_ = 0;
  std::vector<Account*> changed_;
  std::deque<Account> accounts_;
  std::deque<Level> stack_levels_;
  HashMap<StackId, Account*> first_accounts_;
  HashMap<std::pair<ThreadId, StackId>, Account*> other_accounts_;
};

}  // namespace sonde
