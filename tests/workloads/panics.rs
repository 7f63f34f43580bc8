//! Every tenth of 50 calls panics, and is caught.

mod work {
    #[inline(never)]
    pub fn may_panic(i: usize) -> usize {
        if i % 10 == 0 {
            panic!("every tenth");
        }
        unsafe { std::ptr::read_volatile(&i) }
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let caught = (0..50)
        .filter(|&i| std::panic::catch_unwind(|| work::may_panic(i)).is_err())
        .count();
    println!("caught {}", caught);
}
