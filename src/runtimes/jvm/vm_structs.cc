#include "runtimes/jvm/vm_structs.h"

#include <fmt/format.h>

namespace sonde::jvm {
namespace {

// Each is an array whose last entry has no name. Other variables say where an entry's fields are.
class Table {
 public:
  Table(std::string_view name, const LoadedBinary& libjvm, const ProcessMemory& memory)
      : name_(name), libjvm_(libjvm), memory_(memory) {}

  uint64_t offset_of(std::string_view field) const {
    return variable(fmt::format("Entry{}Offset", field));
  }
  std::string_view text_at(std::string_view entry, uint64_t offset) const {
    return text_before_nul(libjvm_.bytes_from(field_at(entry, offset)));
  }

  template <class Visit>
  void for_each_entry(Visit visit) const {
    constexpr uint64_t kMostEntries = 4096;
    const uint64_t stride = variable("EntryArrayStride");
    const uint64_t name_offset = offset_of("TypeName");
    const std::string entries = memory_.copy(variable("s"), stride * kMostEntries);
    for (std::string_view rest = entries; !rest.empty() && rest.size() >= stride;
         rest.remove_prefix(stride)) {
      const std::string_view type = text_at(rest, name_offset);
      if (type.empty()) return;
      visit(type, rest);
    }
  }

 private:
  uint64_t variable(std::string_view suffix) const {
    return memory_.read(libjvm_.address_of(fmt::format("gHotSpotVM{}{}", name_, suffix)));
  }

  std::string_view name_;
  const LoadedBinary& libjvm_;
  const ProcessMemory& memory_;
};

}  // namespace

VmStructs::VmStructs(const LoadedBinary& libjvm, const ProcessMemory& memory) {
  const Table fields("Struct", libjvm, memory);
  const uint64_t name = fields.offset_of("FieldName");
  const uint64_t is_static = fields.offset_of("IsStatic");
  const uint64_t address = fields.offset_of("Address");
  const uint64_t offset = fields.offset_of("Offset");
  fields.for_each_entry([&](std::string_view type, std::string_view entry) {
    values_[fmt::format("{}::{}", type, fields.text_at(entry, name))] =
        field_at(entry, field_at<int32_t>(entry, is_static) != 0 ? address : offset);
  });

  const Table types("Type", libjvm, memory);
  const uint64_t size = types.offset_of("Size");
  types.for_each_entry([&](std::string_view type, std::string_view entry) {
    values_[std::string(type)] = field_at(entry, size);
  });
}

std::optional<uint64_t> VmStructs::find(std::string_view name) const {
  const auto found = values_.find(std::string(name));
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

uint64_t VmStructs::require(std::string_view name) {
  const std::optional<uint64_t> value = find(name);
  lacks_something_ |= !value;
  return value.value_or(0);
}

}  // namespace sonde::jvm
