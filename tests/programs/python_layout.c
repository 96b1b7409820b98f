// Prints the row of kLayouts in src/runtimes/python/interpreter.h for the CPython whose headers it
// is compiled with. The linter has none of those.
#if __has_include(<Python.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define PUT(type, field) printf("%zu ", offsetof(type, field))

int main(void) {
#if PY_MINOR_VERSION >= 13
  _Static_assert(offsetof(_Py_DebugOffsets, runtime_state.interpreters_head) == 40, "");
  _Static_assert(offsetof(_Py_DebugOffsets, interpreter_state.next) == 64, "");
  _Static_assert(offsetof(_Py_DebugOffsets, interpreter_state.threads_head) == 72, "");
  printf("0 0 0 ");
#else
  PUT(_PyRuntimeState, interpreters.head);
  PUT(PyInterpreterState, next);
#if PY_MINOR_VERSION >= 11
  PUT(PyInterpreterState, threads.head);
#else
  PUT(PyInterpreterState, tstate_head);
#endif
#endif
  PUT(PyThreadState, next);
  PUT(PyThreadState, thread_id);

#if PY_MINOR_VERSION <= 10
  PUT(PyThreadState, frame);
  PUT(PyFrameObject, f_code);
  PUT(PyFrameObject, f_back);
  PUT(PyFrameObject, f_lasti);
  printf("0 ");
#elif PY_MINOR_VERSION <= 12
  PUT(PyThreadState, cframe);
  PUT(_PyInterpreterFrame, f_code);
  PUT(_PyInterpreterFrame, previous);
  PUT(_PyInterpreterFrame, prev_instr);
#else
  PUT(PyThreadState, current_frame);
  PUT(_PyInterpreterFrame, f_executable);
  PUT(_PyInterpreterFrame, previous);
  PUT(_PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
  PUT(_PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
  PUT(_PyInterpreterFrame, owner);
#endif

  PUT(PyCodeObject, co_filename);
#if PY_MINOR_VERSION >= 11
  PUT(PyCodeObject, co_qualname);
#else
  PUT(PyCodeObject, co_name);
#endif
  PUT(PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
  PUT(PyCodeObject, co_lnotab);
#else
  PUT(PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION >= 11
  PUT(PyCodeObject, co_code_adaptive);
#else
  printf("0 ");
#endif
  printf("%zu %zu ", sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION <= 10
  PUT(PyFrameObject, f_localsplus);
  puts("0");
#elif PY_MINOR_VERSION <= 13
  PUT(_PyInterpreterFrame, localsplus);
  PUT(PyHeapTypeObject, ht_cached_keys);
#else
  puts("0 0");
#endif
}
#endif
