// Spends half a second of CPU time in outerLoop > innerLoop.
function innerLoop(seed) {
  for (let i = 0; i < 100000; ++i) seed = (Math.imul(seed, 31) + i) | 0;
  return seed;
}

function outerLoop() {
  let seed = 1;
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 500000; ) {
    for (let i = 0; i < 10; ++i) seed = innerLoop(seed);
  }
  return seed;
}

outerLoop();
