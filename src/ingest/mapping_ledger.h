#pragma once

#include <map>

#include "base/address.h"
#include "ingest/heap_ledger.h"

namespace sonde {

// The anonymous memory that one process has mapped by itself. It counts while it may be accessed.
class MappingLedger {
 public:
  using Span = Range<uint64_t>;

  // A mapping that mremap is moving: `lift` takes it out, and `put_down` adds it again.
  struct Lifted {
    Span span{};
    bool is_anonymous = false;
    HeapLedger::Account* account = nullptr;
  };

  HeapLedger& ledger() { return ledger_; }

  // Without an account it is only reserved.
  void map(Span span, HeapLedger::Account* account, int64_t time_ns) {
    put_down({.is_anonymous = true, .account = account}, span, time_ns);
  }

  void unmap(Span span, int64_t time_ns) {
    split_at(span.end);
    for (auto piece = split_at(span.begin); piece != pieces_.end() && piece->first < span.end;) {
      charge(*piece, nullptr, time_ns);
      piece = pieces_.erase(piece);
    }
  }

  // Charges what was only reserved to `account`; or, without one, leaves all merely reserved.
  void protect(Span span, HeapLedger::Account* account, int64_t time_ns) {
    split_at(span.end);
    int64_t opened_bytes = 0;
    for (auto piece = split_at(span.begin); piece != pieces_.end() && piece->first < span.end;
         ++piece) {
      if (account && piece->second.account) continue;
      charge(*piece, account, time_ns);
      opened_bytes += static_cast<int64_t>(piece->second.end - piece->first);
    }
    if (account && opened_bytes != 0) account->site.total += {opened_bytes, 1};
  }

  Lifted lift(Span span, int64_t time_ns) {
    const auto first = split_at(span.begin);
    const bool is_anonymous = first != pieces_.end() && first->first == span.begin;
    const Lifted lifted{span, is_anonymous, is_anonymous ? first->second.account : nullptr};
    unmap(span, time_ns);
    return lifted;
  }

  void put_down(const Lifted& lifted, Span span, int64_t time_ns) {
    unmap(span, time_ns);
    if (!lifted.is_anonymous || span.size() == 0) return;
    charge(*pieces_.insert({span.begin, {span.end}}).first, lifted.account, time_ns);
    if (lifted.account && span.size() > lifted.span.size()) {
      lifted.account->site.total += {static_cast<int64_t>(span.size() - lifted.span.size()), 1};
    }
  }

 private:
  struct Piece {
    uint64_t end = 0;
    HeapLedger::Account* account = nullptr;
  };
  using Pieces = std::map<uint64_t, Piece>;

  // Returns the first piece from `address` on.
  Pieces::iterator split_at(uint64_t address) {
    const auto after = pieces_.lower_bound(address);
    if (after == pieces_.begin()) return after;
    Piece& before = std::prev(after)->second;
    if (before.end <= address) return after;
    return pieces_.insert(after, {address, {std::exchange(before.end, address), before.account}});
  }

  void charge(Pieces::value_type& piece, HeapLedger::Account* account, int64_t time_ns) {
    const auto bytes = static_cast<int64_t>(piece.second.end - piece.first);
    if (piece.second.account) ledger_.change(*piece.second.account, -bytes, 0, time_ns);
    if (account) ledger_.change(*account, bytes, 0, time_ns);
    piece.second.account = account;
  }

  HeapLedger ledger_;
  Pieces pieces_;
};

}  // namespace sonde
