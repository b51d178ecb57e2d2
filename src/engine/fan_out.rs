//! Runs independent work at once, on threads that mostly wait for the engine.
//!
//! The threads of all nested calls come from one budget. A caller works on its own items too, and
//! items start in order, so the work finishes however few threads are free, even if an item waits
//! for an earlier one.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Scope};

static BUDGET: AtomicUsize = AtomicUsize::new(16);
static IN_USE: AtomicUsize = AtomicUsize::new(0);

/// Raises the budget so that one call can have this many items in progress.
pub fn allow_waiting_threads(threads: usize) {
    BUDGET.fetch_max(threads.saturating_add(threads.div_ceil(3)), SeqCst);
}

/// Applies `work` to each item, and returns the results in order.
pub fn fan_out<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<Mutex<Option<R>>> = items.iter().map(|_| Mutex::default()).collect();
    let queue = Queue {
        length: items.len(),
        next: AtomicUsize::new(0),
        threads: AtomicUsize::new(0),
        work: &|index| *results[index].lock().unwrap() = Some(work(&items[index])),
    };
    thread::scope(|scope| queue.drain(scope));
    results.into_iter().filter_map(|result| result.into_inner().unwrap()).collect()
}

struct Queue<'a> {
    length: usize,
    next: AtomicUsize,
    /// How many threads have been started for it.
    threads: AtomicUsize,
    work: &'a (dyn Fn(usize) + Sync),
}

impl Queue<'_> {
    /// Takes items until none is left. Before each, it starts a thread for the next if it may.
    fn drain<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        while let index = self.next.fetch_add(1, SeqCst)
            && index < self.length
        {
            if index + 1 < self.length
                && let Some(permit) = self.reserve_thread()
            {
                scope.spawn(move || {
                    let _permit = permit;
                    self.drain(scope);
                });
            }
            (self.work)(index);
        }
    }

    /// A quarter of the budget is left for the calls that these items make.
    fn reserve_thread(&self) -> Option<ThreadPermit> {
        let budget = BUDGET.load(SeqCst);
        if self.threads.load(SeqCst) >= budget - budget / 4 {
            return None;
        }
        IN_USE.try_update(SeqCst, SeqCst, |used| (used < budget).then_some(used + 1)).ok()?;
        self.threads.fetch_add(1, SeqCst);
        Some(ThreadPermit)
    }
}

struct ThreadPermit;

impl Drop for ThreadPermit {
    fn drop(&mut self) {
        IN_USE.fetch_sub(1, SeqCst);
    }
}
