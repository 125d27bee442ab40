//! Short jobs side by side. A pool would cost every command its start, and gix needs a handle for each
//! thread, so the caller gives each thread a state of its own.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub fn processors() -> usize {
    // Asking reads several files on Linux.
    static COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}

/// How many threads are worth starting for so many `items`, if each needs `fewest_each` to pay for its start.
pub fn threads_for(items: usize, fewest_each: usize) -> usize {
    match items / fewest_each {
        0 | 1 => 1,
        most => most.min(processors()),
    }
}

/// More than there are processors, for jobs that also wait for the disk or for a child.
pub fn threads_for_waiting() -> usize {
    (2 * processors()).min(12)
}

/// One thread's way to the items that no other has taken.
pub struct Share<'a, Item, Outcome> {
    items: &'a [Item],
    next: &'a AtomicUsize,
    outcomes: Vec<(usize, Outcome)>,
}

impl<Item, Outcome> Share<'_, Item, Outcome> {
    pub fn each(&mut self, work: impl Fn(&Item) -> Outcome) {
        let taken = std::iter::from_fn(|| Some(self.next.fetch_add(1, Ordering::Relaxed)));
        self.outcomes.extend(taken.map_while(|index| Some((index, work(self.items.get(index)?)))));
    }
}

/// The outcome of each item, in the items' order. There is a thread for each of `states`, of which the
/// caller's is the first.
pub fn map<State: Send, Item: Sync, Outcome: Send>(
    items: &[Item],
    states: impl IntoIterator<Item = State>,
    worker: impl Fn(State, &mut Share<Item, Outcome>) + Sync,
) -> Vec<Outcome> {
    let next = AtomicUsize::new(0);
    let work = |state| {
        let mut share = Share { items, next: &next, outcomes: Vec::new() };
        worker(state, &mut share);
        share.outcomes
    };
    let mut states = states.into_iter().take(items.len());
    let mut outcomes = std::thread::scope(|scope| {
        let own = states.next();
        let others: Vec<_> = states.map(|state| scope.spawn(|| work(state))).collect();
        let mut outcomes = own.map(&work).unwrap_or_default();
        for other in others {
            outcomes.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        outcomes
    });
    outcomes.sort_by_key(|(index, _)| *index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}

/// [`map`] for work that needs no state.
pub fn map_on<Item: Sync, Outcome: Send>(
    threads: usize,
    items: &[Item],
    work: impl Fn(&Item) -> Outcome + Sync,
) -> Vec<Outcome> {
    map(items, 0..threads.max(1), |_, share| share.each(&work))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thread_is_started_only_for_a_full_share() {
        assert_eq!([0, 15, 31].map(|items| super::threads_for(items, 16)), [1, 1, 1]);
        assert_eq!(super::threads_for(32, 16), super::processors().min(2));
        assert_eq!(super::threads_for(usize::MAX, 16), super::processors());
    }

    #[test]
    fn outcomes_keep_the_order_of_their_items() {
        for (threads, count) in [(0, 3), (1, 0), (4, 2), (4, 1000)] {
            let items: Vec<usize> = (0..count).collect();
            assert_eq!(super::map_on(threads, &items, |item| *item), items);
        }
    }
}
