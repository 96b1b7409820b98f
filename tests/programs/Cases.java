import java.io.FileInputStream;
import java.io.IOException;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

// Usage: Cases CASE SECONDS
public class Cases {
  static long sink;
  static long endNs;
  static int turns = 300; // a loop of a short, constant length would have no safepoint
  static final Object monitor = new Object();
  static final ReentrantLock lock = new ReentrantLock();
  static final long[] addends = {1, 3, 5, 7};
  static final Object[] kept = new Object[1000000];

  static boolean goesOn() {
    return System.nanoTime() < endNs;
  }

  // Small enough to be inlined, and without a call.
  static long sixty(long x) {
    for (int i = 0; i < 6 * turns; i++) x = (x ^ x >>> 7) * 31 + 1; // line of sixty
    return x;
  }

  static long thirty(long x) {
    for (int i = 0; i < 3 * turns; i++) x = (x ^ x >>> 7) * 31 + 1;
    return x;
  }

  static long ten(long x) {
    for (int i = 0; i < turns; i++) x = (x ^ x >>> 7) * 31 + 1;
    return x;
  }

  static void split() {
    while (goesOn()) sink = ten(thirty(sixty(sink))); // line of split
  }

  interface Step {
    long run(long x);
  }

  static long leftLeaf(long x) {
    return x + Runtime.getRuntime().totalMemory();
  }

  static long rightLeaf(long x) {
    return x * 31 + addends[(int) x & 3]; // the quick compiler has no record of mere arithmetic
  }

  static long left(long x) {
    return leftLeaf(x) + 1;
  }

  static long right(long x) {
    for (int i = 0; i < 20; i++) x = rightLeaf(x);
    return x;
  }

  static void alternate() {
    Step[] steps = {Cases::left, Cases::right, x -> x + 1};
    while (goesOn()) {
      for (int i = 0; i < 300; i++) sink = steps[i % 3].run(sink);
    }
  }

  static long descend(int depth) {
    return depth == 0 ? sixty(sink) : descend(depth - 1) + 1;
  }

  static void churn() {
    for (int i = 0; goesOn(); i++) {
      for (int j = 0; j < 1000; j++) kept[(i * 1000 + j) * 7919 >>> 1 & 524287] = new byte[64];
    }
  }

  static void nap(int ms) {
    try {
      Thread.sleep(ms);
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  static void refresh(boolean usesMonitor) {
    if (usesMonitor) {
      synchronized (monitor) {
        nap(40);
      }
    } else {
      lock.lock();
      nap(40);
      lock.unlock();
    }
  }

  static void handle(boolean usesMonitor) {
    if (usesMonitor) {
      synchronized (monitor) {
        sink++;
      }
    } else {
      lock.lock();
      sink++;
      lock.unlock();
    }
  }

  static void consume(BlockingQueue<Integer> queue) {
    try {
      while (true) sink += queue.take();
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  static void start(String name, Runnable body) {
    Thread thread = new Thread(body, name);
    thread.setDaemon(true);
    thread.start();
  }

  static void contend(boolean usesMonitor) {
    BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(100);
    start("consumer", () -> consume(queue));
    start("worker", () -> {
      for (;; nap(1)) handle(usesMonitor);
    });
    for (; goesOn(); nap(5)) {
      refresh(usesMonitor);
      queue.add(1);
    }
  }

  static long cpuNs() throws IOException {
    try (FileInputStream file = new FileInputStream("/proc/self/stat")) {
      final String[] fields = new String(file.readAllBytes()).split(" ");
      return (Long.parseLong(fields[13]) + Long.parseLong(fields[14])) * 10_000_000;
    }
  }

  // On a busy machine, a case that computes goes on until it has had most of its time on a CPU.
  public static void main(String[] arguments) throws IOException {
    final long wantedNs = (long) (Double.parseDouble(arguments[1]) * 1e9);
    final boolean waits = arguments[0].equals("monitor") || arguments[0].equals("lock");
    System.out.println();
    final long endCpuNs = cpuNs() + wantedNs;
    long leftNs = wantedNs;
    do {
      endNs = System.nanoTime() + leftNs;
      runCase(arguments[0]);
      leftNs = endCpuNs - cpuNs();
    } while (!waits && leftNs > wantedNs / 10);
  }

  static void runCase(String name) {
    switch (name) {
      case "split" -> split();
      case "alternate" -> alternate();
      case "churn" -> churn();
      case "monitor" -> contend(true);
      case "lock" -> contend(false);
      case "deep" -> {
        while (goesOn()) sink = descend(1500);
      }
      default -> throw new IllegalArgumentException(name);
    }
  }
}
