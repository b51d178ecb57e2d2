//! Limits running jobs to `--jobs` threads and to the machine's memory.

use std::ops::RangeInclusive;
use std::sync::{Condvar, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    pub threads: usize,
    /// In bytes.
    pub memory: u64,
}

/// A first-in, first-out semaphore, so that small jobs cannot starve a large one.
pub struct ResourcePool {
    total: Resources,
    state: Mutex<PoolState>,
    changed: Condvar,
}

struct PoolState {
    free: Resources,
    next_ticket: u64,
    serving: u64,
}

/// Resources that return to their pool when this is dropped.
pub struct ResourcePermit<'a> {
    pool: &'a ResourcePool,
    pub granted: Resources,
}

impl ResourcePool {
    pub fn new(total: Resources) -> Self {
        let state = Mutex::new(PoolState { free: total, next_ticket: 0, serving: 0 });
        Self { total, state, changed: Condvar::new() }
    }

    /// Blocks until `memory` and the minimum of `threads` are free, then acquires up to the
    /// maximum. A request for more than the total gets the total, and so runs alone.
    pub fn acquire(&self, threads: RangeInclusive<usize>, memory: u64) -> ResourcePermit<'_> {
        let (min_threads, memory) =
            (self.total.threads.min(*threads.start()), self.total.memory.min(memory));
        let mut state = self.state.lock().unwrap();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        let must_wait = |state: &mut PoolState| {
            state.serving != ticket
                || state.free.threads < min_threads
                || state.free.memory < memory
        };
        let mut state = self.changed.wait_while(state, must_wait).unwrap();
        let granted = Resources { threads: state.free.threads.min(*threads.end()), memory };
        state.free.threads -= granted.threads;
        state.free.memory -= granted.memory;
        state.serving += 1;
        self.changed.notify_all();
        ResourcePermit { pool: self, granted }
    }

    /// How many times its own threads each running job could use, if they all shared the idle ones.
    pub fn parallelism(&self) -> usize {
        let busy = self.total.threads - self.state.lock().unwrap().free.threads;
        self.total.threads / busy.max(1)
    }
}

impl Drop for ResourcePermit<'_> {
    fn drop(&mut self) {
        let free = &mut self.pool.state.lock().unwrap().free;
        free.threads += self.granted.threads;
        free.memory += self.granted.memory;
        self.pool.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fan_out::fan_out;

    /// The peak resources held at once by `jobs`, each given as threads and memory.
    fn peak(total: Resources, jobs: &[(usize, u64)]) -> Resources {
        let (pool, busy) = (ResourcePool::new(total), Mutex::new((0, 0)));
        let peaks = fan_out(jobs, |&(threads, memory)| {
            let permit = pool.acquire(threads..=threads, memory);
            let change = |sign: i64| {
                let mut busy = busy.lock().unwrap();
                *busy = (
                    busy.0 + sign * permit.granted.threads as i64,
                    busy.1 + sign * permit.granted.memory as i64,
                );
                *busy
            };
            let peak = change(1);
            std::thread::yield_now();
            change(-1);
            peak
        });
        let max = |part: fn(&(i64, i64)) -> i64| peaks.iter().map(part).max().unwrap();
        Resources { threads: max(|peak| peak.0) as usize, memory: max(|peak| peak.1) as u64 }
    }

    #[test]
    fn jobs_of_any_size_never_hold_more_than_the_total() {
        let total = Resources { threads: 3, memory: 10 };
        let jobs: Vec<_> = (0..200).map(|job| (1 + job % 5, job as u64 % 13)).collect();
        assert_eq!(peak(total, &jobs), total);
    }

    #[test]
    fn running_jobs_share_the_idle_threads() {
        let pool = ResourcePool::new(Resources { threads: 8, memory: 0 });
        let _first = pool.acquire(1..=1, 0);
        assert_eq!(pool.parallelism(), 8);
        let second = pool.acquire(2..=2, 0);
        assert_eq!(pool.parallelism(), 2);
        drop(second);
        assert_eq!(pool.parallelism(), 8);
    }

    #[test]
    fn jobs_that_do_not_fit_in_memory_together_take_turns() {
        assert_eq!(
            peak(Resources { threads: 8, memory: 10 }, &[(1, 6); 100]),
            Resources { threads: 1, memory: 6 }
        );
    }
}
