"""Python programs whose profiles are known. Usage: python_cases.py CASE [ARGUMENT]

Tests find a line by the comment at its end.
"""
import ctypes
import multiprocessing
import sys
import threading
import time

KEPT = []


def spin(seconds):
    """Seldom reads its clock. On a busy machine, that would end its turns between two ticks."""
    end = time.thread_time() + seconds
    while (seconds := end - time.thread_time()) > 0:
        for _ in range(max(int(seconds * 10**7), 10000)):
            pass


def share_60():
    spin(0.9)  # the call of share_60


def share_30():
    spin(0.45)


def share_10():
    spin(0.15)


def shares():
    """One turn each, since on a busy machine a sample may stand for tens of milliseconds."""
    share_60()
    share_30()
    share_10()


def gated():
    print(flush=True)
    sys.stdin.readline()
    shares()


def tiny_native(library):
    library.native_work(200)


def tiny_plain(_):
    return sum(range(20))


def left(library):
    tiny_native(library)


def right(library):
    tiny_plain(library)


def alternate(path):
    library = ctypes.CDLL(path)
    end = time.thread_time() + 1.5
    while time.thread_time() < end:
        for _ in range(500):
            left(library)
            any(map(right, [library]))  # through C, so that the interpreter is entered anew


def called_back():
    spin(0.3)


def through_c(path):
    ctypes.CDLL(path).call_back(ctypes.CFUNCTYPE(None)(called_back))


def größe_測定():
    spin(0.2)


def generate():
    yield größe_測定()


def odd_frames():
    list(generate())


def descend(depth):
    return descend(depth - 1) if depth else spin(0.3)


def deep():
    descend(900)


def in_thread():
    spin(0.3)


def in_child():
    spin(0.3)


def tasks(method):
    child = multiprocessing.get_context(method).Process(target=in_child)
    child.start()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    child.join()


def nap():
    time.sleep(0.3)  # the sleep


def long_nap():
    time.sleep(0.8)


def take(lock):
    with lock:
        pass


def waits():
    lock = threading.Lock()
    thread = threading.Thread(target=take, args=[lock])
    with lock:
        thread.start()
        nap()
    thread.join()


class Indexer(threading.Thread):
    def __init__(self):
        self.first = "an attribute before those of Thread"
        super().__init__(name="indexer")
        self.own = self.__dict__

    def run(self):
        in_thread()


def crunch():
    end = time.monotonic() + 0.6
    while time.monotonic() < end:
        sum(number * number for number in range(1000))


def answer(cruncher):
    while cruncher.is_alive():
        time.sleep(0.001)


def named_threads():
    cruncher = threading.Thread(target=crunch, name="größe")
    threads = [cruncher, threading.Thread(target=answer, args=[cruncher], name="server")]
    for group in (threads, [Indexer()]):
        for thread in group:
            thread.start()
        for thread in group:
            thread.join()


def keep():
    for number in range(20000):
        KEPT.append(bytes(100) + b"%d" % (number % 10))  # the kept blocks


def churn():
    for _ in range(3000):
        bytearray(5000)


def allocate():
    keep()
    churn()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
