// One thread sleeps inside a monitor and a lock, for which two others wait.
import java.util.concurrent.locks.ReentrantLock;

public class Waiting {
  static final Object monitor = new Object();
  static final ReentrantLock lock = new ReentrantLock();

  public static void main(String[] arguments) throws InterruptedException {
    lock.lock();
    synchronized (monitor) {
      new Thread(() -> { synchronized (monitor) {} }, "on_monitor").start();
      new Thread(() -> lock.lock(), "on_lock").start();
      Thread.sleep(500);
    }
    lock.unlock();
  }
}
