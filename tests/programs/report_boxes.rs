// Allocates only through the standard library, from functions whose names the report should give.
use std::collections::HashMap;
use std::hint::black_box;

#[inline(never)]
fn make_names() {
    for _ in 0..1000 {
        black_box("x".repeat(black_box(1000)));
    }
}

#[inline(never)]
fn box_numbers() {
    let boxes: Vec<Box<u64>> = (0..black_box(10_000)).map(Box::new).collect();
    black_box(boxes);
}

#[inline(never)]
fn index_stock() {
    let mut stock = HashMap::new();
    for number in 0..1000u32 {
        stock.insert(number, number.to_string());
    }
    black_box(stock);
}

fn main() {
    make_names();
    box_numbers();
    index_stock();
}
