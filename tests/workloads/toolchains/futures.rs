// Five calls of an async function, which is polled twice, and calls of two that are not mangled.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

struct Nobody;

impl Wake for Nobody {
    fn wake(self: Arc<Self>) {}
}

struct Pause(bool);

impl Future for Pause {
    type Output = ();

    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        self.0 = !self.0;
        if self.0 {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

#[inline(never)]
async fn load(ms: u64) {
    Pause(false).await;
    std::thread::sleep(std::time::Duration::from_millis(ms));
}

pub struct Halves {
    low: u32,
    high: u32,
}

#[no_mangle]
#[inline(never)]
pub fn unmangled(halves: Halves, last: u64) -> u64 {
    (halves.low * 3 + halves.high) as u64 * last
}

fn main() {
    let one = std::env::args().count() as u32;
    let waker = Arc::new(Nobody).into();

    for _ in 0..5 {
        let boxed: Pin<Box<dyn Future<Output = ()>>> = Box::pin(load(one as u64 * 2));
        let mut future = unsafe { std::ptr::read_volatile(&boxed) };

        std::mem::forget(boxed);
        while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {}
    }
    println!("{}", unmangled(Halves { low: one + 10, high: one + 20 }, one as u64 + 30));
}
