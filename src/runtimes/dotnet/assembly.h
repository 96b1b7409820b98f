#pragma once

#include "base/blob.h"
#include "runtimes/dotnet/metadata.h"
#include "runtimes/dotnet/ready_to_run.h"

namespace sonde::dotnet {

// A .dll of .NET, with the portable PDB beside it, if there is one and it is of this build.
class Assembly {
 public:
  struct Method {
    std::string name;  // empty if there is no such row
    std::string file;
    uint32_t first_line = 0;
  };

  Assembly(Blob file, Blob pdb);

  const PeFile& file() const { return file_; }
  Method method(uint32_t row) const;
  const PrecompiledMethods& precompiled();

 private:
  std::string type_name(uint32_t row) const;
  void find_source(uint32_t row, Method& method) const;

  const Blob file_bytes_;
  const Blob pdb_bytes_;
  const PeFile file_;
  const Metadata metadata_;
  const Metadata pdb_;
  const bool has_own_pdb_;
  std::optional<PrecompiledMethods> precompiled_;
};

}  // namespace sonde::dotnet
