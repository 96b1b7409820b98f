#pragma once

#include <map>

#include "base/address.h"
#include "ingest/heap_ledger.h"

namespace sonde {

// The anonymous memory that one process has mapped by itself. It counts while it may be accessed.
class MappingLedger {
 public:
  using Span = Range<uint64_t>;

  // What mremap has in hand.
  struct Lifted {
    Span span{};
    bool is_anonymous = false;
    HeapLedger::Account* account = nullptr;
  };

  HeapLedger& ledger() { return ledger_; }

  // Without an account it is only reserved.
  void map(Span span, HeapLedger::Account* account, int64_t time_ns);
  void unmap(Span span, int64_t time_ns);
  // Charges what was only reserved to `account`; or, without one, leaves all merely reserved.
  void protect(Span span, HeapLedger::Account* account, int64_t time_ns);
  Lifted lift(Span span, int64_t time_ns);
  void put_down(const Lifted& lifted, Span span, int64_t time_ns);

 private:
  struct Piece {
    uint64_t end = 0;
    HeapLedger::Account* account = nullptr;
  };
  using Pieces = std::map<uint64_t, Piece>;

  // Returns the first piece from `address` on.
  Pieces::iterator split_at(uint64_t address);
  void charge(Pieces::value_type& piece, HeapLedger::Account* account, int64_t time_ns);

  HeapLedger ledger_;
  Pieces pieces_;
};

}  // namespace sonde
