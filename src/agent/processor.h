#pragma once

// What the agents need of the processor that they are built for. Each of these has the same names,
// and x86_64/processor.h explains them.
#ifdef __aarch64__
#include "agent/aarch64/processor.h"
#else
#include "agent/x86_64/processor.h"
#endif
