#include <cstddef>
#include <cstdint>
#include <string_view>

// What the compiler and the standard library's headers call, and libc would otherwise provide. This
// file is built so that its loops are not turned back into these calls.

// NOLINTBEGIN(readability-*, bugprone-std-namespace-modification)
extern "C" {

void* memcpy(void* to, const void* from, size_t size) noexcept {
  using Word [[gnu::aligned(1), gnu::may_alias]] = uint64_t;
  const size_t word_count = size / sizeof(Word);
  for (size_t i = 0; i < word_count; ++i) {
    static_cast<Word*>(to)[i] = static_cast<const Word*>(from)[i];
  }
  for (size_t i = word_count * sizeof(Word); i < size; ++i) {
    static_cast<char*>(to)[i] = static_cast<const char*>(from)[i];
  }
  return to;
}

void* memmove(void* to, const void* from, size_t size) noexcept {
  if (to <= from) return memcpy(to, from, size);
  while (size-- > 0) static_cast<char*>(to)[size] = static_cast<const char*>(from)[size];
  return to;
}

void* memset(void* to, int value, size_t size) noexcept {
  while (size-- > 0) static_cast<char*>(to)[size] = static_cast<char>(value);
  return to;
}

int memcmp(const void* one, const void* other, size_t size) noexcept {
  for (size_t i = 0; i < size; ++i) {
    const int difference =
        static_cast<const uint8_t*>(one)[i] - static_cast<const uint8_t*>(other)[i];
    if (difference != 0) return difference;
  }
  return 0;
}

size_t strlen(const char* text) noexcept {
  size_t size = 0;
  while (text[size] != '\0') ++size;
  return size;
}

// C++ declares memchr with overloads.
const void* find_byte(const void* bytes, int value, size_t size) asm("memchr");
const void* find_byte(const void* bytes, int value, size_t size) {
  for (const auto* at = static_cast<const uint8_t*>(bytes); size-- > 0; ++at) {
    if (*at == static_cast<uint8_t>(value)) return at;
  }
  return nullptr;
}

}  // extern "C"

void std::__throw_out_of_range_fmt(const char* /*format*/, ...) { __builtin_trap(); }
// NOLINTEND(readability-*, bugprone-std-namespace-modification)
