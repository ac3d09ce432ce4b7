// Data behind Rust's owning pointers. Every loop has 1000 turns.
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::Arc;

struct Node {
    value: u64,
    next: Option<Box<Node>>,
}

struct Item {
    key: u64,
    weight: f64,
    rest: [u64; 13],
}

enum Shape {
    Circle { radius: f64 },
    Square { side: f64 },
}

struct Counters {
    hits: AtomicU64,
    misses: AtomicU64,
}

#[inline(never)]
fn walk(mut link: &Option<Box<Node>>) -> u64 {
    let mut sum = 0;
    while let Some(node) = link {
        sum ^= node.value;
        link = &node.next;
    }
    sum
}

#[inline(never)]
fn index(items: &Vec<Item>) -> u64 {
    let mut sum = 0;
    for i in 0..1000 {
        sum ^= items[i * 7 % 1000].key;
    }
    sum
}

#[inline(never)]
fn fill(items: &mut [Item]) {
    for item in items {
        item.weight = 2.0;
    }
}

#[inline(never)]
fn area(shapes: &[Shape]) -> f64 {
    let mut sum = 0.0;
    for shape in shapes {
        sum += match shape {
            Shape::Circle { radius } => 3.0 * *radius,
            Shape::Square { side } => *side,
        };
    }
    sum
}

#[inline(never)]
fn count(counters: &Arc<Counters>) {
    for _ in 0..1000 {
        counters.misses.fetch_add(1, Ordering::Relaxed);
    }
}

fn main() {
    let list = (0..1000).fold(None, |next, value| Some(Box::new(Node { value, next })));
    let mut items: Vec<_> = (0..1000).map(|key| Item { key, weight: 1.0, rest: [0; 13] }).collect();
    let mut shapes: Vec<_> = (1..1000).map(|_| Shape::Circle { radius: 1.0 }).collect();
    shapes.push(Shape::Square { side: 1.0 });
    let counters = Arc::new(Counters { hits: AtomicU64::new(0), misses: AtomicU64::new(0) });
    black_box(walk(black_box(&list)));
    black_box(index(black_box(&items)));
    fill(black_box(&mut items));
    black_box(area(black_box(&shapes)));
    count(black_box(&counters));
    black_box((&counters.hits, items[0].weight, items[0].rest));
    std::mem::forget(list);
}
