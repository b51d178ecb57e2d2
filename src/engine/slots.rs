//! Keeps the jobs at work within `--jobs` threads, and within the machine's memory.

use std::fs;
use std::ops::RangeInclusive;
use std::sync::{Condvar, Mutex};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    pub threads: usize,
    /// In bytes.
    pub memory: u64,
}

/// A semaphore that serves in order of arrival, so that a large job is not starved by small ones.
pub struct ResourcePool {
    total: Resources,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    free: Resources,
    issued: u64,
    serving: u64,
}

pub struct Held<'a> {
    slots: &'a ResourcePool,
    pub share: Resources,
}

impl ResourcePool {
    pub fn new(total: Resources) -> Self {
        let state = Mutex::new(State { free: total, issued: 0, serving: 0 });
        Self { total, state, changed: Condvar::new() }
    }

    /// Waits for the memory and the fewest threads wanted, then takes up to the most threads.
    /// A job that wants more than there is gets it all, and so runs alone.
    pub fn take(&self, threads: RangeInclusive<usize>, memory: u64) -> Held<'_> {
        let (fewest, memory) =
            (self.total.threads.min(*threads.start()), self.total.memory.min(memory));
        let mut state = self.state.lock().unwrap();
        let ticket = state.issued;
        state.issued += 1;
        let waits = |state: &mut State| {
            state.serving != ticket || state.free.threads < fewest || state.free.memory < memory
        };
        let mut state = self.changed.wait_while(state, waits).unwrap();
        let share = Resources { threads: state.free.threads.min(*threads.end()), memory };
        state.free.threads -= share.threads;
        state.free.memory -= share.memory;
        state.serving += 1;
        self.changed.notify_all();
        Held { slots: self, share }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let free = &mut self.slots.state.lock().unwrap().free;
        free.threads += self.share.threads;
        free.memory += self.share.memory;
        self.slots.changed.notify_all();
    }
}

/// What the system has available now, or the limit of this process's control group if that is less.
pub fn available_memory() -> u64 {
    let system = || {
        let text = fs::read_to_string("/proc/meminfo").ok()?;
        let kibibytes: u64 =
            text.split_once("MemAvailable:")?.1.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    };
    let group = || {
        let own = fs::read_to_string("/proc/self/cgroup").ok()?;
        let path = std::path::Path::new(own.lines().find_map(|line| line.strip_prefix("0::"))?);
        let limit = |group: &std::path::Path| {
            fs::read_to_string(format!("/sys/fs/cgroup{}/memory.max", group.display()))
                .ok()?
                .trim()
                .parse()
                .ok()
        };
        path.ancestors().filter_map(limit).min()
    };
    system().into_iter().chain(group()).min().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::fan_out;

    /// The most that the jobs, each of some threads and memory, ever held together.
    fn peak(total: Resources, jobs: &[(usize, u64)]) -> Resources {
        let (slots, busy) = (ResourcePool::new(total), Mutex::new((0, 0)));
        let peaks = fan_out(jobs, |&(threads, memory)| {
            let held = slots.take(threads..=threads, memory);
            let change = |sign: i64| {
                let mut busy = busy.lock().unwrap();
                *busy = (
                    busy.0 + sign * held.share.threads as i64,
                    busy.1 + sign * held.share.memory as i64,
                );
                *busy
            };
            let peak = change(1);
            std::thread::yield_now();
            change(-1);
            peak
        });
        let most = |part: fn(&(i64, i64)) -> i64| peaks.iter().map(part).max().unwrap();
        Resources { threads: most(|peak| peak.0) as usize, memory: most(|peak| peak.1) as u64 }
    }

    #[test]
    fn jobs_of_any_size_never_hold_more_than_the_total() {
        let total = Resources { threads: 3, memory: 10 };
        let jobs: Vec<_> = (0..200).map(|job| (1 + job % 5, job as u64 % 13)).collect();
        assert_eq!(peak(total, &jobs), total);
    }

    #[test]
    fn jobs_that_do_not_fit_in_memory_together_take_turns() {
        assert_eq!(
            peak(Resources { threads: 8, memory: 10 }, &[(1, 6); 100]),
            Resources { threads: 1, memory: 6 }
        );
    }
}
