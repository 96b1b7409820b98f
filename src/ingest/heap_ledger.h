#pragma once

#include <deque>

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
    ThreadId thread;
    HeapSite site;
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
    account.live.bytes += bytes;
    account.live.blocks += blocks;
    change_level(*account.stack_level, bytes);
    if (change_level(level_, bytes)) peak_time_ns_ = time_ns;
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
  std::deque<Account> accounts_;
  std::deque<Level> stack_levels_;
  HashMap<StackId, Account*> first_accounts_;
  HashMap<std::pair<ThreadId, StackId>, Account*> other_accounts_;
};

}  // namespace sonde
