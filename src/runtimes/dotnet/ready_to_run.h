#pragma once

#include "base/address.h"
#include "runtimes/dotnet/pe_file.h"

namespace sonde::dotnet {

// The machine code that an assembly was shipped with, in the ReadyToRun format.
class PrecompiledMethods {
 public:
  // A method's body, or one of its exception handlers.
  struct Part {
    Range<uint32_t> addresses;
    uint32_t method_row = 0;  // 0 if the method is another assembly's
  };

  explicit PrecompiledMethods(const PeFile& file);
  // Null for a stub.
  const Part* find(uint32_t address) const;

 private:
  std::vector<Part> parts_;  // by address
};

}  // namespace sonde::dotnet
