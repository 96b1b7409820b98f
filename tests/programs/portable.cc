// Needs no headers and no library, so it can be built for macOS and Windows.
volatile int sink;
const char* volatile fruit;

namespace shop {

__attribute__((always_inline)) inline void weigh(int grams) { sink = sink * 3 + grams; }

__attribute__((always_inline)) inline void pack(int count) {
  for (int i = 0; i < count; ++i) weigh(i);
}

struct Basket {
  __attribute__((noinline)) void fill(int count, const char* label) {
    pack(count);
    sink = label[0] == 0;
  }
};

}  // namespace shop

__attribute__((noinline)) void tidy() { sink = 7; }

extern "C" int begin() {
  shop::Basket().fill(sink, fruit);
  tidy();
  return sink;
}
