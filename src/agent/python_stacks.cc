#include "agent/python_stacks.h"

#include "agent/allocation.h"
#include "agent/exported_symbols.h"
#include "base/hash_multiplier.h"
#include "runtimes/python/frame_reader.h"

namespace sonde::agent {
namespace {

constinit python::Interpreter interpreter;
void* (*own_thread_state)();
int (*is_finalizing)();

// A thread that allocates is in a call, so its frames are whole.
struct OwnMemory {
  static std::string_view view(uint64_t address, size_t size) {
    return {pointer_to<const char>(address), address < kSmallPageBytes ? 0 : size};
  }
};

// PyMemAllocatorEx.
struct PythonAllocator {
  void* context;
  void* (*allocate)(void*, size_t);
  void* (*allocate_zeroed)(void*, size_t, size_t);
  void* (*reallocate)(void*, void*, size_t);
  void (*release)(void*, void*);
};

using AllocatorAccessor = void (*)(int, PythonAllocator*);
AllocatorAccessor get_allocator = nullptr;
AllocatorAccessor set_allocator = nullptr;

// One of CPython's domains of memory. What the pool takes from libc is not counted again.
template <int kDomain>
struct CountingDomain {
  static inline constinit PythonAllocator real{};
  static inline constinit bool is_installed = false;

  static void* allocate(void* context, size_t size) {
    return allocate_and_report(size, [&] { return real.allocate(context, size); });
  }
  static void* allocate_zeroed(void* context, size_t count, size_t size) {
    return allocate_and_report(count * size,
                               [&] { return real.allocate_zeroed(context, count, size); });
  }
  static void* reallocate(void* /*context*/, void* old, size_t size) {
    static constinit Next<void*(void*, size_t)> next{
        "", [](void* block, size_t bytes) { return real.reallocate(real.context, block, bytes); }};
    return reallocate_and_report(next, old, size, this_caller());
  }
  static void release(void* /*context*/, void* block) {
    static constinit Next<void(void*)> next{"", [](void* old) { real.release(real.context, old); }};
    report_and_free(block, next);
  }

  // Both have one context, so a thread may call either at any moment.
  static void install() {
    if (std::exchange(is_installed, true)) return;
    get_allocator(kDomain, &real);
    PythonAllocator ours{real.context, allocate, allocate_zeroed, reallocate, release};
    set_allocator(kDomain, &ours);
  }
  // Ours stays if another, such as tracemalloc, has come in front of it.
  static void uninstall() {
    PythonAllocator current{};
    if (is_installed) get_allocator(kDomain, &current);
    if (current.allocate != allocate) return;
    set_allocator(kDomain, &real);
    is_installed = false;
  }
};

bool hook_python_in(const ExportedSymbols& symbols) {
  interpreter = python::identify_interpreter(
      [&](const char* name) { return address_of(symbols.address_of_default(name)); }, word_at);
  if (!interpreter.is_readable()) return false;
  const auto object = LoadedObject::holding(interpreter.eval_function);
  own_thread_state =
      reinterpret_cast<void* (*)()>(symbols.address_of_default("PyGILState_GetThisThreadState"));
  is_finalizing = reinterpret_cast<int (*)()>(
      symbols.address_of_default(interpreter.minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing"));
  if (!object || !own_thread_state || !is_finalizing) return false;
  process.python_code = object->extent();
  get_allocator =
      reinterpret_cast<AllocatorAccessor>(symbols.address_of_default("PyMem_GetAllocator"));
  set_allocator =
      reinterpret_cast<AllocatorAccessor>(symbols.address_of_default("PyMem_SetAllocator"));
  CountingDomain<1>::install();  // PyMem_Malloc
  CountingDomain<2>::install();  // PyObject_Malloc
  return true;
}

// A program with CPython linked into its own code keeps its own frames.
bool is_named_python(const link_map& object) {
  static PathBuffer program;
  std::string_view path = object.l_name;
  if (path.empty()) path = read_program_path(program);
  path.remove_prefix(path.rfind('/') + 1);
  return python::is_interpreter_name(path);
}

}  // namespace

void hook_python() {
  for (const link_map* object = process.loader->r_map; object; object = object->l_next) {
    const ExportedSymbols symbols(*object);
    if (symbols.has("PyMem_SetAllocator") && is_named_python(*object)) {
      process.has_python = hook_python_in(symbols);
      return;
    }
  }
}

void unhook_python() {
  CountingDomain<1>::uninstall();
  CountingDomain<2>::uninstall();
  process.has_python = false;
}

uint32_t PythonStacks::stack_of(StackNumbers& numbers) {
  // The main thread then frees the frames of daemon threads, which may still be running.
  const uint64_t thread_state = is_finalizing() ? 0 : address_of(own_thread_state());
  if (thread_state == 0) return 0;
  OwnMemory memory;
  python::FrameReader reader(interpreter, memory);
  size_t count = 0;
  const auto add = [&](const python::Frame& frame) {
    const uint64_t identity = reader.identity_of(frame.code) * kGoldenRatio + frame.offset;
    fresh_[count++] = {frame.code, frame.offset, identity | kInterpretedBit};
    return count < kMostFrames;
  };
  const bool is_whole = reader.walk(thread_state, add, [](uint64_t /*stack_address*/) {});
  if (count == 0) return 0;
  uint32_t stack = is_whole ? kEmptyLaneStack : kTruncatedLaneStack;
  if (std::exchange(root_, stack) != stack) depth_ = 0;
  for (size_t depth = 0; depth < count; ++depth) {
    const Frame& frame = fresh_[count - 1 - depth];
    if (depth >= depth_ || path_[depth].instruction != frame.instruction) {
      const auto describe = [&](std::span<char> buffer) {
        ByteWriter out(buffer);
        uint64_t last_file = 0;
        reader.add_entry({frame.code, frame.offset}, last_file, out);
        return std::string_view(buffer.data(), out.size());
      };
      path_[depth] = {frame.instruction,
                      numbers.number_of_interpreted(stack, frame.instruction, describe)};
      depth_ = depth + 1;
    }
    stack = path_[depth].stack;
  }
  return stack;
}

}  // namespace sonde::agent
