// Three threads take turns at a ReentrantLock, and each sleeps while it has it.
import java.util.concurrent.locks.ReentrantLock;

public class Contended {
  static final ReentrantLock lock = new ReentrantLock();

  static void takeTurns() {
    try {
      for (int turn = 0; turn < 12; ++turn) {
        lock.lock();
        Thread.sleep(20);
        lock.unlock();
        Thread.sleep(1);
      }
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
    }
  }

  public static void main(String[] arguments) {
    for (int i = 0; i < 3; ++i) new Thread(Contended::takeTurns).start();
  }
}
