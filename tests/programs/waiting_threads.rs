// Threads that wait in the standard library's ways while the main thread sleeps with a lock.
use std::sync::{mpsc, Mutex};
use std::thread;
use std::time::Duration;

static TOTAL: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn add_one() {
    *TOTAL.lock().unwrap() += 1;
}

#[inline(never)]
fn await_job(jobs: mpsc::Receiver<u32>) {
    jobs.recv().unwrap();
}

#[inline(never)]
fn hold_and_rest() {
    let mut total = TOTAL.lock().unwrap();
    let adder = thread::spawn(add_one);
    thread::sleep(Duration::from_millis(300));
    *total += 1;
    drop(total);
    adder.join().unwrap();
}

fn main() {
    let (sender, jobs) = mpsc::channel();
    let worker = thread::spawn(|| await_job(jobs));
    thread::spawn(hold_and_rest).join().unwrap();
    sender.send(1).unwrap();
    worker.join().unwrap();
}
