using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

// Usage: Cases CASE SECONDS
static class Cases {
  static long sink;
  static long end;
  static readonly object monitor = new object();

  static bool GoesOn() => Stopwatch.GetTimestamp() < end;

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long Sixty(long x) {
    for (int i = 0; i < 6000; i++) x = (x ^ x >> 7) * 31 + 1; // line of sixty
    return x;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long Thirty(long x) {
    for (int i = 0; i < 3000; i++) x = (x ^ x >> 7) * 31 + 1;
    return x;
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long Ten(long x) {
    for (int i = 0; i < 1000; i++) x = (x ^ x >> 7) * 31 + 1;
    return x;
  }

  static void Split() {
    while (GoesOn()) sink = Ten(Thirty(Sixty(sink)));
  }

  // The compiler gives such small methods no frame pointer.
  [MethodImpl(MethodImplOptions.NoInlining)]
  static long LeftLeaf(long x) => x + (long)Math.Cbrt(x & 0xffff);

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long RightLeaf(long x) => x * 31 + 7;

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long Left(long x) => LeftLeaf(x) + 1;

  [MethodImpl(MethodImplOptions.NoInlining)]
  static long Right(long x) {
    for (int i = 0; i < 20; i++) x = RightLeaf(x);
    return x;
  }

  static void Alternate() {
    while (GoesOn()) {
      for (int i = 0; i < 300; i++) sink = Right(Left(sink));
    }
  }

  // With tiered compilation off, the library's code stays as it was shipped.
  static void Sort() {
    var random = new Random(1);
    var numbers = new List<int>();
    while (GoesOn()) {
      numbers.Clear();
      for (int i = 0; i < 10000; i++) numbers.Add(random.Next());
      numbers.Sort();
    }
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static void Refresh() {
    lock (monitor) Thread.Sleep(40);
  }

  [MethodImpl(MethodImplOptions.NoInlining)]
  static void Handle() {
    lock (monitor) sink++;
  }

  static void Contend() {
    new Thread(() => {
      for (;; Thread.Sleep(1)) Handle();
    }) { Name = "worker", IsBackground = true }.Start();
    for (; GoesOn(); Thread.Sleep(5)) Refresh();
  }

  static double QueuedSeconds() =>
      long.Parse(System.IO.File.ReadAllText("/proc/thread-self/schedstat").Split(' ')[1]) / 1e9;

  // On a busy machine, a case that computes gets back the time for which it had no CPU.
  static void Main(string[] arguments) {
    double wantedSeconds = long.Parse(arguments[1]), leftSeconds = wantedSeconds;
    Console.WriteLine();
    do {
      double queuedBefore = QueuedSeconds();
      end = Stopwatch.GetTimestamp() + (long)(leftSeconds * Stopwatch.Frequency);
      RunCase(arguments[0]);
      leftSeconds = QueuedSeconds() - queuedBefore;
    } while (arguments[0] != "monitor" && wantedSeconds > 0 && leftSeconds > wantedSeconds / 5);
  }

  static void RunCase(string name) {
    switch (name) {
      case "split": Split(); break;
      case "alternate": Alternate(); break;
      case "sort": Sort(); break;
      case "monitor": Contend(); break;
    }
  }
}
