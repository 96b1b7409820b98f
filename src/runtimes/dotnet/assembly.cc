#include "runtimes/dotnet/assembly.h"

#include "base/text.h"

namespace sonde::dotnet {

// The assembly's debug directory has the id of its PDB, after a mark.
Assembly::Assembly(Blob file, Blob pdb)
    : file_bytes_(std::move(file)),
      pdb_bytes_(std::move(pdb)),
      file_(file_bytes_.bytes()),
      metadata_(file_.metadata()),
      pdb_(pdb_bytes_.bytes()),
      has_own_pdb_(
          !pdb_.pdb_id().empty() &&
          contains(as_text(file_bytes_.bytes()), "RSDS" + std::string(as_text(pdb_.pdb_id())))) {}

const PrecompiledMethods& Assembly::precompiled() {
  return precompiled_ ? *precompiled_ : precompiled_.emplace(file_);
}

std::string Assembly::type_name(uint32_t row) const {
  constexpr size_t kNameColumn = 1;
  constexpr size_t kNamespaceColumn = 2;
  constexpr int kDeepestNesting = 32;
  std::string name;
  for (int depth = 0; depth < kDeepestNesting; ++depth) {
    // A generic type's name ends in the number of its parameters.
    std::string_view own = metadata_.text(metadata_.cell(Metadata::kTypeDef, row, kNameColumn));
    name.insert(0, std::string(take_until(own, '`')) + '.');
    const uint32_t nesting = metadata_.last_row_up_to(Metadata::kNestedClass, 0, row);
    if (nesting == 0 || metadata_.cell(Metadata::kNestedClass, nesting, 0) != row) break;
    row = metadata_.cell(Metadata::kNestedClass, nesting, 1);
  }
  const std::string space(
      metadata_.text(metadata_.cell(Metadata::kTypeDef, row, kNamespaceColumn)));
  return space.empty() ? name : space + '.' + name;
}

Assembly::Method Assembly::method(uint32_t row) const {
  constexpr size_t kNameColumn = 3;
  constexpr size_t kFirstMethodColumn = 5;
  const std::string_view name =
      metadata_.text(metadata_.cell(Metadata::kMethodDef, row, kNameColumn));
  if (row == 0 || name.empty()) return {};
  Method found{type_name(metadata_.last_row_up_to(Metadata::kTypeDef, kFirstMethodColumn, row))
                   .append(name)};
  if (has_own_pdb_) find_source(row, found);
  return found;
}

void Assembly::find_source(uint32_t row, Method& method) const {
  const uint32_t document = pdb_.cell(Metadata::kMethodDebugInformation, row, 0);
  if (document == 0) return;
  // A path is a separator, and then its parts.
  QuietByteReader path(pdb_.blob(pdb_.cell(Metadata::kDocument, document, 0)));
  const char separator = path.read<char>();
  for (bool is_first = true; !path.at_end() && method.file.size() < 4 * kKiB; is_first = false) {
    if (!is_first && separator != '\0') method.file += separator;
    method.file += as_text(pdb_.blob(read_compressed(path)));
  }

  QuietByteReader points(pdb_.blob(pdb_.cell(Metadata::kMethodDebugInformation, row, 1)));
  read_compressed(points);  // the signature of its variables
  while (!points.at_end() && method.first_line == 0) {
    read_compressed(points);  // an offset in the bytecode
    const uint32_t line_count = read_compressed(points);
    const bool is_hidden = read_compressed(points) == 0 && line_count == 0;
    if (!is_hidden) method.first_line = read_compressed(points);
  }
}

}  // namespace sonde::dotnet
