#pragma once

#include "runtimes/jit_runtime.h"
#include "runtimes/jvm/vm_structs.h"

namespace sonde::jvm {

struct Method {
  struct Line {
    uint32_t bytecode_index = 0;
    uint32_t number = 0;
  };

  SourceFrames::Function function;
  Range<uint64_t> bytecode;               // empty for a native method
  std::vector<Line> lines;                // by bytecode index
  std::vector<uint32_t> monitor_entries;  // the indexes of the bytes that may be such instructions
  int64_t read_ns = 0;

  uint32_t line_at(uint64_t bytecode_index) const;
};

std::vector<Method::Line> read_line_table(std::string_view table, int java_version);
// As Java spells it, from "java/util/Map$Entry". A hidden class loses the address in its name.
std::string class_name_in_source(std::string_view internal_name);

// Reads the names and lines of a JVM's methods.
class Methods {
 public:
  Methods(VmStructs& structs, int java_version, const ProcessMemory& memory, SourceFrames& frames,
          ReadClock& clock);

  // Null unless a method is at that address. Valid until the next call.
  const Method* find(uint64_t address);

 private:
  struct Layout {
    uint64_t const_method, constants, flags, size_in_words, code_size, name_index, bytecode;
    uint64_t pool_holder, source_file_index, pool_entries;
    uint64_t class_name, class_constants, symbol_length, symbol_body;
  };

  struct Class {
    std::string name;
    std::string file;
    int64_t read_ns = 0;
  };

  template <class Known, class Read>
  const Known* find_in(HashMap<uint64_t, Known>& cache, uint64_t address, Read read);
  template <class SizeOf>
  std::string read_object(uint64_t address, SizeOf size_of) const;
  std::string read_symbol(uint64_t address) const;
  std::string read_symbol_in_pool(uint64_t pool, uint16_t index) const;
  std::optional<Class> read_class(uint64_t pool) const;
  std::optional<Method> read_method(uint64_t address);

  const Layout at_;
  const int java_version_;
  const ProcessMemory& memory_;
  SourceFrames& frames_;
  ReadClock& clock_;
  HashMap<uint64_t, Method> methods_;
  HashMap<uint64_t, Class> classes_;  // by their constant pools
};

}  // namespace sonde::jvm
