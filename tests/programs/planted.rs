// Each case is slow for one planted reason, which its comment names. Usage: planted CASE
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{mpsc, Mutex, RwLock};
use std::thread;
use std::time::Duration;

static IS_OVER: AtomicBool = AtomicBool::new(false);
static COUNTER: Mutex<u64> = Mutex::new(0);
static TABLE: RwLock<u64> = RwLock::new(0);

#[inline(never)]
fn rest(duration_ms: u64) {
    thread::sleep(Duration::from_millis(duration_ms));
    black_box(());
}

#[inline(never)]
fn cool_down() {
    rest(15);
    black_box(());
}

// One thread repeats `rare` and two repeat `often`.
fn run_threads(rare: fn(), often: fn()) {
    thread::scope(|scope| {
        scope.spawn(|| {
            while !IS_OVER.load(Ordering::Relaxed) {
                cool_down();
                rare();
            }
        });
        for _ in 0..2 {
            scope.spawn(|| {
                while !IS_OVER.load(Ordering::Relaxed) {
                    often();
                    thread::sleep(Duration::from_millis(1));
                }
            });
        }
        thread::sleep(Duration::from_millis(700));
        IS_OVER.store(true, Ordering::Relaxed);
    });
}

// The lock is held during flush > rest, and not during cool_down > rest.
#[inline(never)]
fn flush() {
    let _guard = COUNTER.lock().unwrap();
    rest(40);
}

#[inline(never)]
fn bump() {
    *COUNTER.lock().unwrap() += 1;
}

// The same with a read-write lock.
#[inline(never)]
fn reload() {
    let _guard = TABLE.write().unwrap();
    rest(40);
}

#[inline(never)]
fn look_up() {
    black_box(*TABLE.read().unwrap());
}

// All the time is in `score`, which is inlined into a chain of iterators.
#[inline(always)]
fn score(mut value: u64) -> u64 {
    for _ in 0..64 {
        value = (value ^ value >> 29).wrapping_mul(0xbf58476d1ce4e5b9);
    }
    value
}

// The workers are idle: the time goes to `produce`, which sleeps.
#[inline(never)]
fn produce() {
    rest(20);
    black_box(());
}

fn idle_channel() {
    let (sender, receiver) = mpsc::channel::<u64>();
    let worker = thread::spawn(move || receiver.iter().sum::<u64>());
    for value in 0..25 {
        produce();
        sender.send(value).unwrap();
    }
    drop(sender);
    black_box(worker.join().unwrap());
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "mutex" => run_threads(flush, bump),
        "rwlock" => run_threads(reload, look_up),
        "iterators" => {
            black_box((0..black_box(4_000_000u64)).map(score).filter(|value| value % 3 != 0).max());
        }
        "idle_channel" => idle_channel(),
        _ => std::process::exit(2),
    }
}
