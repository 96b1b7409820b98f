// Generic Rust code with closures, inlined deeply. Usage: words [ROUNDS]
use std::collections::BTreeMap;

struct Tally<K>(BTreeMap<K, u64>);

impl<K: Ord> Tally<K> {
    #[inline(never)]
    fn add(&mut self, key: K) {
        *self.0.entry(key).or_insert(0) += 1;
    }
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).map_or(1000, |text| text.parse().unwrap());
    let mut tally = Tally(BTreeMap::new());
    (0..rounds).for_each(|round| tally.add((round * 7919 % 5003).to_string()));
    println!("{}", tally.0.values().map(|count| count * count).sum::<u64>());
}
