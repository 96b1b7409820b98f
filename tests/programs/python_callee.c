// A library that python_cases.py calls.

volatile unsigned sink;

void native_work(int steps) {
  while (steps-- > 0) sink = sink * 31 + 7;
}

void call_back(void (*function)(void)) {
  function();
  ++sink;  // no tail call
}
