#include "ingest/heap_ledger.h"

namespace sonde {

HeapLedger::Account& HeapLedger::account_of(ThreadId thread, StackId stack, int64_t time_ns) {
  Account*& first = first_accounts_[stack];
  Account*& account = !first || first->thread == thread ? first : other_accounts_[{thread, stack}];
  if (!account) {
    Level* level = first ? first->stack_level : &stack_levels_.emplace_back();
    account = &accounts_.emplace_back(
        Account{.stack_level = level, .thread = thread, .site = {stack, time_ns}});
  }
  return *account;
}

}  // namespace sonde
