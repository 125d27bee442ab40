//! Turns SIGINT, SIGTERM and SIGHUP into a request that long work looks at when it is safe to stop.
//! A [`Cancellation`] makes the same request of one piece of work, and leaves the others running.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

static IS_ALLOWED: AtomicBool = AtomicBool::new(false);
static REQUESTED: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static IS_IGNORED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    static CANCELLATION: RefCell<Option<Cancellation>> = const { RefCell::new(None) };
}

#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Runs `work` on this thread, where [`Cancellation::cancel`] then counts as an interrupt.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Puts the earlier one back, after a panic too: the thread may go on to other work.
        struct Earlier(Option<Cancellation>);
        impl Drop for Earlier {
            fn drop(&mut self) {
                CANCELLATION.set(self.0.take());
            }
        }
        let _earlier = Earlier(CANCELLATION.replace(Some(self.clone())));
        work()
    }

    pub fn cancel(&self) {
        // Under the lock, so that a sleeper has either seen it or is woken.
        let _requested = REQUESTED.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.store(true, Ordering::Relaxed);
        CHANGED.notify_all();
    }
}

fn is_cancelled() -> bool {
    CANCELLATION.with_borrow(|own| own.as_ref().is_some_and(|own| own.0.load(Ordering::Relaxed)))
}

/// Lets [`install`] take the signals over. A program that only links the library keeps its own.
pub fn allow() {
    IS_ALLOWED.store(true, Ordering::Relaxed);
}

/// From here on the signals no longer end the process. Starts a thread, the first time only.
pub fn install() {
    static ONCE: Once = Once::new();
    if !IS_ALLOWED.load(Ordering::Relaxed) {
        return;
    }
    ONCE.call_once(|| {
        super::system::respecting_nohup(|| {
            // Without a handler the signals keep their default effect, which recovery copes with.
            let _ = ctrlc::set_handler(|| {
                *REQUESTED.lock().unwrap_or_else(PoisonError::into_inner) = true;
                CHANGED.notify_all();
            });
        });
    });
}

/// Runs `work`, on this thread, as if no interrupt had come.
pub fn ignoring<T>(work: impl FnOnce() -> T) -> T {
    let earlier = IS_IGNORED.replace(true);
    let result = work();
    IS_IGNORED.set(earlier);
    result
}

pub fn requested() -> bool {
    !IS_IGNORED.get() && (is_cancelled() || *REQUESTED.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Waits for `duration`. False when an interrupt cut that short.
pub fn sleep(duration: Duration) -> bool {
    install();
    let requested = REQUESTED.lock().unwrap_or_else(PoisonError::into_inner);
    let waited = CHANGED.wait_timeout_while(requested, duration, |requested| !*requested && !is_cancelled());
    !*waited.unwrap_or_else(PoisonError::into_inner).0 && !is_cancelled()
}

/// A line from standard input. None at its end, or when an interrupt comes first.
pub fn read_line() -> Option<String> {
    let (sender, receiver) = std::sync::mpsc::channel();
    // The handler restarts a blocked read, so another thread has to be the one that waits.
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next().and_then(Result::ok)));
    while !requested() {
        if let Ok(line) = receiver.recv_timeout(Duration::from_millis(50)) {
            return line;
        }
    }
    None
}
