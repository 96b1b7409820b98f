#include "llvm_helper/symbol_files.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/PDB/Native/DbiStream.h>
#include <llvm/DebugInfo/PDB/Native/InfoStream.h>
#include <llvm/DebugInfo/PDB/Native/NativeSession.h>
#include <llvm/DebugInfo/PDB/Native/PDBFile.h>
#include <llvm/DebugInfo/PDB/PDBContext.h>
#include <llvm/DebugInfo/PDB/PDBSymbolFunc.h>
#include <llvm/DebugInfo/PDB/PDBSymbolTypeFunctionSig.h>
#include <llvm/Object/COFF.h>
#include <llvm/Object/CVDebugRecord.h>
#include <llvm/Object/MachO.h>
#include <llvm/Object/MachOUniversal.h>
#include <llvm/Object/SymbolSize.h>
#include <llvm/Support/FormatVariadic.h>

namespace sonde {
namespace {

using llvm::object::COFFObjectFile;
using llvm::object::MachOObjectFile;

// The first three fields of a GUID are little-endian.
std::string debug_id_of(const uint8_t* guid, uint32_t age) {
  std::array<uint8_t, 16> bytes{};
  std::copy_n(guid, bytes.size(), bytes.begin());
  std::reverse(bytes.begin(), bytes.begin() + 4);
  std::swap(bytes[4], bytes[5]);
  std::swap(bytes[6], bytes[7]);
  return llvm::toHex(bytes) + llvm::utohexstr(age);
}

std::string debug_id_of(const COFFObjectFile& file) {
  const llvm::codeview::DebugInfo* record = nullptr;
  llvm::StringRef pdb_path;
  llvm::consumeError(file.getDebugPDBInfo(record, pdb_path));
  const bool has_guid = record && record->Signature.CVSignature == llvm::OMF::Signature::PDB70;
  return has_guid ? debug_id_of(record->PDB70.Signature, record->PDB70.Age) : "";
}

std::string code_id_of(const COFFObjectFile& file) {
  const uint32_t size = file.getPE32Header()       ? file.getPE32Header()->SizeOfImage
                        : file.getPE32PlusHeader() ? file.getPE32PlusHeader()->SizeOfImage
                                                   : llvm::support::ulittle32_t(0);
  return llvm::formatv("{0:X-8}{1:x-}", file.getTimeDateStamp(), size);
}

uint64_t base_address_of(const MachOObjectFile& file) {
  for (const MachOObjectFile::LoadCommandInfo& command : file.load_commands()) {
    if (command.C.cmd != llvm::MachO::LC_SEGMENT_64) continue;
    const llvm::MachO::segment_command_64 segment = file.getSegment64LoadCommand(command);
    const bool is_text = std::memcmp(segment.segname, "__TEXT", sizeof "__TEXT") == 0;
    if (is_text) return segment.vmaddr;
  }
  return 0;
}

template <class Value>
std::optional<Value> value_of(llvm::Expected<Value> result) {
  if (result) return std::move(*result);
  llvm::consumeError(result.takeError());
  return std::nullopt;
}

}  // namespace

void SymbolFiles::add(const std::string& path) {
  llvm::file_magic magic;
  if (llvm::identify_magic(path, magic)) return;
  if (llvm::Error error = magic == llvm::file_magic::pdb ? add_pdb(path) : add_binary(path)) {
    problem_ = path + " is corrupt: " + llvm::toString(std::move(error));
  }
}

// The code id counts only for a file that has no other.
bool SymbolFiles::is_wanted(const std::string& debug_id, const std::string& code_id,
                            const std::string& path) {
  const bool is_same =
      debug_id.empty()
          ? !code_id.empty() && llvm::StringRef(code_id).equals_insensitive(ids_.code_id)
          : llvm::StringRef(debug_id).equals_insensitive(ids_.debug_id);
  if (!is_same && problem_.empty()) problem_ = path + " is a different build";
  return is_same;
}

llvm::Error SymbolFiles::add_pdb(const std::string& path) {
  std::unique_ptr<llvm::pdb::IPDBSession> session;
  if (llvm::Error error = llvm::pdb::NativeSession::createFromPdbPath(path, session)) return error;
  llvm::pdb::PDBFile& file = static_cast<llvm::pdb::NativeSession&>(*session).getPDBFile();
  auto info = file.getPDBInfoStream();
  if (!info) return info.takeError();
  // Tools that change a PDB raise the age in its first stream, and leave this one.
  auto modules = file.getPDBDbiStream();
  if (!modules) return modules.takeError();
  if (!is_wanted(debug_id_of(info->getGuid().Guid, modules->getAge()), "", path) || pdb_) {
    return llvm::Error::success();
  }
  // LLVM wants the binary, but only for its base address. That of an empty one is 0.
  static constexpr std::array<char, 20> kEmptyBinary{};
  auto binary = llvm::object::ObjectFile::createCOFFObjectFile(
      {{kEmptyBinary.data(), kEmptyBinary.size()}, path});
  if (!binary) return binary.takeError();
  pdb_ = session.get();
  debug_info_ = std::make_unique<llvm::pdb::PDBContext>(**binary, std::move(session));
  debug_info_base_ = 0;
  return llvm::Error::success();
}

llvm::Error SymbolFiles::add_binary(const std::string& path) {
  auto content = llvm::MemoryBuffer::getFile(path, false, false);
  if (!content) return llvm::errorCodeToError(content.getError());
  const llvm::MemoryBufferRef bytes = *contents_.emplace_back(std::move(*content));
  if (llvm::identify_magic(bytes.getBuffer()) != llvm::file_magic::macho_universal_binary) {
    auto object = llvm::object::ObjectFile::createObjectFile(bytes);
    if (!object) return object.takeError();
    add_object(std::move(*object), path);
    return llvm::Error::success();
  }
  auto universal = llvm::object::MachOUniversalBinary::create(bytes);
  if (!universal) return universal.takeError();
  for (const auto& slice : (*universal)->objects()) {
    if (auto object = value_of(slice.getAsObjectFile())) add_object(std::move(*object), path);
  }
  return llvm::Error::success();
}

void SymbolFiles::add_object(std::unique_ptr<llvm::object::ObjectFile> object,
                             const std::string& path) {
  uint64_t base = 0;
  if (const auto* mach_o = llvm::dyn_cast<MachOObjectFile>(object.get())) {
    if (!is_wanted(llvm::toHex(mach_o->getUuid()) + "0", "", path)) return;
    base = base_address_of(*mach_o);
  } else if (const auto* pe = llvm::dyn_cast<COFFObjectFile>(object.get())) {
    if (!is_wanted(debug_id_of(*pe), code_id_of(*pe), path)) return;
    base = pe->getImageBase();
  } else {
    return;
  }
  add_functions(*object, base);
  std::unique_ptr<llvm::DWARFContext> dwarf = llvm::DWARFContext::create(*object);
  if (dwarf->getNumCompileUnits() != 0 && !debug_info_) {
    debug_info_ = std::move(dwarf);
    debug_info_base_ = base;
  }
  objects_.push_back(std::move(object));
}

void SymbolFiles::add_functions(const llvm::object::ObjectFile& object, uint64_t base) {
  for (const auto& [symbol, size] : llvm::object::computeSymbolSizes(object)) {
    const auto address = value_of(symbol.getAddress());
    auto name = value_of(symbol.getName());
    if (!address || !name || value_of(symbol.getType()) != llvm::object::SymbolRef::ST_Function) {
      continue;
    }
    if (object.isMachO()) name->consume_front("_");
    // It stands for the file's header, and is said to reach to the first function.
    if (*name == "_mh_execute_header") continue;
    functions_.try_emplace(*address - base, Function{*address - base, size, name->str()});
  }
}

std::optional<SymbolFiles::Function> SymbolFiles::function_at(uint64_t address) const {
  if (pdb_) {
    const auto symbol = pdb_->findSymbolByAddress(address, llvm::pdb::PDB_SymType::Function);
    const auto* function = llvm::dyn_cast_or_null<llvm::pdb::PDBSymbolFunc>(symbol.get());
    if (function) return Function{function->getRelativeVirtualAddress(), function->getLength()};
  }
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin()) return std::nullopt;
  const Function& function = std::prev(after)->second;
  return address - function.start < function.size_bytes ? std::optional(function) : std::nullopt;
}

llvm::DIInliningInfo SymbolFiles::calls_at(uint64_t address) const {
  using Wanted = llvm::DILineInfoSpecifier;
  if (!debug_info_) return {};
  return debug_info_->getInliningInfoForAddress(
      {debug_info_base_ + address},
      {Wanted::FileLineInfoKind::AbsoluteFilePath, Wanted::FunctionNameKind::LinkageName});
}

}  // namespace sonde
