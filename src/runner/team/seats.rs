//! The limit on how many agents work at once, shared by all the teams of a run.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub struct Seats {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Given back when it is dropped.
pub struct Seat<'a>(&'a Seats);

impl Seats {
    pub fn new(count: usize) -> Seats {
        Seats { free: Mutex::new(count), freed: Condvar::new() }
    }

    fn free(&self) -> MutexGuard<'_, usize> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_free(&self) -> bool {
        *self.free() > 0
    }

    pub fn try_take(&self) -> Option<Seat<'_>> {
        let mut free = self.free();
        *free = free.checked_sub(1)?;
        Some(Seat(self))
    }

    pub fn take(&self) -> Seat<'_> {
        *self.freed.wait_while(self.free(), |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Seat(self)
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        *self.0.free() += 1;
        self.0.freed.notify_one();
    }
}
