// Spends its time in main > outerLoop > innerLoop.
public class Busy {
  static long innerLoop(long seed) {
    for (int i = 0; i < 100000; ++i) seed = (seed ^ seed >>> 29) * 31 + i;
    return seed;
  }

  static long outerLoop(long seed) {
    for (int i = 0; i < 10; ++i) seed = innerLoop(seed);
    return seed;
  }

  public static void main(String[] arguments) {
    long seed = 1;
    for (int i = 0; i < 500; ++i) seed = outerLoop(seed);
    System.out.println(seed);
  }
}
