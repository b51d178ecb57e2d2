//! Keeps the threads at work within `--jobs`.

use std::ops::RangeInclusive;
use std::sync::{Condvar, Mutex};

/// A semaphore that serves in order of arrival, so that a wide job is not starved by narrow ones.
pub struct Slots {
    total: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    free: usize,
    issued: u64,
    serving: u64,
}

pub struct Held<'a> {
    slots: &'a Slots,
    pub count: usize,
}

impl Slots {
    pub fn new(total: usize) -> Self {
        let state = Mutex::new(State { free: total, issued: 0, serving: 0 });
        Self { total, state, changed: Condvar::new() }
    }

    /// Waits for the fewest slots wanted (or all there are), then takes up to the most.
    pub fn take(&self, wanted: RangeInclusive<usize>) -> Held<'_> {
        let fewest = self.total.min(*wanted.start());
        let mut state = self.state.lock().unwrap();
        let ticket = state.issued;
        state.issued += 1;
        let waits = |state: &mut State| state.serving != ticket || state.free < fewest;
        let mut state = self.changed.wait_while(state, waits).unwrap();
        let count = state.free.min(*wanted.end());
        state.free -= count;
        state.serving += 1;
        self.changed.notify_all();
        Held { slots: self, count }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.slots.state.lock().unwrap().free += self.count;
        self.slots.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;
    use crate::engine::fan_out;

    #[test]
    fn jobs_of_any_width_never_hold_more_than_the_total() {
        let (slots, busy) = (Slots::new(3), AtomicUsize::new(0));
        let widths: Vec<usize> = (0..200).map(|job| 1 + job % 5).collect();
        let peaks = fan_out(&widths, |&width| {
            let held = slots.take(width..=width);
            assert_eq!(held.count, width.min(3));
            let peak = busy.fetch_add(held.count, SeqCst) + held.count;
            std::thread::yield_now();
            busy.fetch_sub(held.count, SeqCst);
            peak
        });
        assert_eq!(peaks.into_iter().max(), Some(3));
    }
}
