// Formats, hashes and sorts strings, so that its stacks run through the standard library.
use std::collections::HashMap;

#[inline(never)]
fn count_words(total: u64) -> usize {
    let mut counts = HashMap::new();
    for number in 0..total {
        *counts.entry(format!("word{}", number * 7919 % 50021)).or_insert(0) += 1;
    }
    let mut words: Vec<_> = counts.into_iter().collect();
    words.sort();
    words.len()
}

fn main() {
    println!("{}", count_words(2_000_000));
}
