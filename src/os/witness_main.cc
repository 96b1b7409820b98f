// The program `sigwitness`. os/signal_witness.h says what it is for.

#include "os/witness_loop.h"

int main() { sonde::report_signals_forever(); }
