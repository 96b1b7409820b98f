// Usage: cases.js CASE SECONDS
const [which, seconds] = process.argv.slice(2);
let end = 0;
let sink = 1;

// Small enough to be inlined.
function sixty(x) {
  for (let i = 0; i < 6000; i++) x = Math.imul(x ^ x >>> 7, 31) + 1 & 0xfffffff; // line of sixty
  return x;
}

function thirty(x) {
  for (let i = 0; i < 3000; i++) x = Math.imul(x ^ x >>> 7, 31) + 1 & 0xfffffff;
  return x;
}

function ten(x) {
  for (let i = 0; i < 1000; i++) x = Math.imul(x ^ x >>> 7, 31) + 1 & 0xfffffff;
  return x;
}

function split() {
  while (Date.now() < end) sink = ten(thirty(sixty(sink))); // line of split
}

const leftLeaf = x => JSON.parse('7') + x & 0xffff;
const rightLeaf = x => x * 31 + 7 & 0xffff;
const left = x => leftLeaf(x) + 1;

function right(x) {
  for (let i = 0; i < 20; i++) x = rightLeaf(x);
  return x;
}

// Each closure is new, so the collector soon moves it and gives its place to another.
function alternate() {
  while (Date.now() < end) {
    for (let i = 0; i < 100; i++) {
      const steps = [function toLeft(x) { return left(x + i); },
        function toRight(x) { return right(x + i); }];
      for (const step of steps) sink = step(sink);
    }
  }
}

function churn() {
  const kept = new Array(500000);
  for (let i = 0; Date.now() < end;) {
    for (let j = 0; j < 1000; j++) kept[i++ % kept.length] = {i, next: [i]};
  }
}

function pause() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  require('child_process').execFileSync('sleep', ['0.05']); // line of pause
}

function block() {
  while (Date.now() < end) pause();
}

class Größe {
  static 測る() {
    [1].forEach(() => split()); // line of the closure
  }
}

function worker() {
  new (require('worker_threads').Worker)(__filename, {argv: ['split', seconds]});
}

function queuedMs() {
  return require('fs').readFileSync('/proc/thread-self/schedstat', 'latin1').split(' ')[1] / 1e6;
}

// On a busy machine, a case that computes gets back the time for which it had no CPU.
console.log();
let leftMs = seconds * 1000;
do {
  const queuedBeforeMs = queuedMs();
  end = Date.now() + leftMs;
  ({split, alternate, churn, block, worker, names: Größe.測る})[which]();
  leftMs = queuedMs() - queuedBeforeMs;
} while (which !== 'block' && which !== 'worker' && seconds > 0 && leftMs > seconds * 200);
