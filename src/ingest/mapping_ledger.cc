#include "ingest/mapping_ledger.h"

namespace sonde {

MappingLedger::Pieces::iterator MappingLedger::split_at(uint64_t address) {
  const auto after = pieces_.lower_bound(address);
  if (after == pieces_.begin()) return after;
  Piece& before = std::prev(after)->second;
  if (before.end <= address) return after;
  return pieces_.insert(after, {address, {std::exchange(before.end, address), before.account}});
}

void MappingLedger::charge(Pieces::value_type& piece, HeapLedger::Account* account,
                           int64_t time_ns) {
  const auto bytes = static_cast<int64_t>(piece.second.end - piece.first);
  if (piece.second.account) ledger_.change(*piece.second.account, -bytes, 0, time_ns);
  if (account) ledger_.change(*account, bytes, 0, time_ns);
  piece.second.account = account;
}

void MappingLedger::map(Span span, HeapLedger::Account* account, int64_t time_ns) {
  put_down({.is_anonymous = true, .account = account}, span, time_ns);
}

void MappingLedger::unmap(Span span, int64_t time_ns) {
  split_at(span.end);
  for (auto piece = split_at(span.begin); piece != pieces_.end() && piece->first < span.end;) {
    charge(*piece, nullptr, time_ns);
    piece = pieces_.erase(piece);
  }
}

void MappingLedger::protect(Span span, HeapLedger::Account* account, int64_t time_ns) {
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

MappingLedger::Lifted MappingLedger::lift(Span span, int64_t time_ns) {
  const auto first = split_at(span.begin);
  const bool is_anonymous = first != pieces_.end() && first->first == span.begin;
  const Lifted lifted{span, is_anonymous, is_anonymous ? first->second.account : nullptr};
  unmap(span, time_ns);
  return lifted;
}

void MappingLedger::put_down(const Lifted& lifted, Span span, int64_t time_ns) {
  unmap(span, time_ns);
  if (!lifted.is_anonymous || span.size() == 0) return;
  charge(*pieces_.insert({span.begin, {span.end}}).first, lifted.account, time_ns);
  if (lifted.account && span.size() > lifted.span.size()) {
    lifted.account->site.total += {static_cast<int64_t>(span.size() - lifted.span.size()), 1};
  }
}

}  // namespace sonde
