#pragma once

#include <map>

#include "runtimes/dotnet/loaded_assemblies.h"
#include "runtimes/process_memory.h"

namespace sonde::dotnet {

// The machine code of a method, or of one of its exception handlers.
struct MethodCode {
  Range<uint64_t> range;
  std::string instructions;
  RuntimeAddress frame;  // a stand-in
  int64_t checked_ns = 0;
};

// Finds the method around an address, in the tables by which .NET unwinds exceptions.
class Methods {
 public:
  Methods(int32_t pid, int major_version, const ProcessMemory& memory, SourceFrames& frames,
          ReadClock& clock)
      : major_version_(major_version),
        memory_(memory),
        frames_(frames),
        clock_(clock),
        assemblies_(pid, clock) {}

  // Null for a stub. Valid until the next call.
  const MethodCode* find(uint64_t address);

 private:
  std::optional<MethodCode> read_code(uint64_t address);
  std::optional<MethodCode> read_precompiled(uint64_t address, LoadedAssemblies::Place place);
  std::optional<MethodCode> read_compiled(uint64_t address);
  RuntimeAddress frame_of(const Assembly* assembly, uint32_t method_row);
  RuntimeAddress frame_of_descriptor(uint64_t descriptor);
  uint64_t module_of(uint64_t type) const;
  const Assembly* assembly_of(uint64_t module);

  const int major_version_;
  const ProcessMemory& memory_;
  SourceFrames& frames_;
  ReadClock& clock_;
  LoadedAssemblies assemblies_;
  std::map<uint64_t, MethodCode> code_;  // by their starts
  HashMap<uint64_t, int64_t> stubs_;     // and when each was looked at
};

}  // namespace sonde::dotnet
