//! What a step costs: wall time, CPU time and memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::Mutex;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, Pod, Zeroable)]
#[serde(default)]
#[repr(C)]
pub struct Usage {
    /// Wall time.
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// How far its memory grew. It is 0 where that cannot be measured.
    pub peak_memory_bytes: u64,
}

/// The usage of the user's programs. Only workers start any, and a worker runs one step.
static PROGRAMS: Mutex<(f64, u64)> = Mutex::new((0.0, 0));

/// Charges the running step for a program that it has started.
pub fn charge_program(cpu_seconds: f64, peak_memory_bytes: u64) {
    let (cpu, memory) = &mut *PROGRAMS.lock().unwrap();
    (*cpu, *memory) = (*cpu + cpu_seconds, peak_memory_bytes.max(*memory));
}

/// Charges the running step for the child processes that end during `work`.
pub fn charge_children<T>(work: impl FnOnce() -> T) -> T {
    let (before, _) = resource_usage(libc::RUSAGE_CHILDREN);
    let result = work();
    let (after, memory) = resource_usage(libc::RUSAGE_CHILDREN);
    charge_program(after - before, memory);
    result
}

/// CPU seconds, and the peak resident bytes.
fn resource_usage(who: libc::c_int) -> (f64, u64) {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is to a `rusage`, for which zeros are valid too.
    let usage = unsafe {
        libc::getrusage(who, usage.as_mut_ptr());
        usage.assume_init()
    };
    let times = [usage.ru_utime, usage.ru_stime];
    let seconds = times.map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    (seconds.iter().sum(), usage.ru_maxrss as u64 * 1024)
}

/// What a step has to itself.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Process,
    Thread,
}

impl Scope {
    fn cpu_seconds(self) -> f64 {
        match self {
            Self::Process => resource_usage(libc::RUSAGE_SELF).0 + PROGRAMS.lock().unwrap().0,
            Self::Thread => {
                let time = clock_gettime(ClockId::ThreadCPUTime);
                time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
            }
        }
    }

    fn peak_memory(self) -> u64 {
        match self {
            Self::Process => resource_usage(libc::RUSAGE_SELF).1 + PROGRAMS.lock().unwrap().1,
            Self::Thread => HEAP.get().peak as u64,
        }
    }
}

/// Measures one step, on the thread that runs it.
pub(super) struct Meter {
    scope: Scope,
    started: Instant,
    cpu_at_start: f64,
    memory_at_start: u64,
    /// The CPU time and memory when the part that counts ended.
    stopped: Option<Usage>,
    /// What earlier attempts spent on the state that this one resumed from.
    pub inherited: Usage,
}

impl Meter {
    pub fn start(scope: Scope) -> Self {
        let (cpu_at_start, memory_at_start) = (scope.cpu_seconds(), scope.peak_memory());
        let (started, inherited) = (Instant::now(), Usage::default());
        Self { scope, started, cpu_at_start, memory_at_start, stopped: None, inherited }
    }

    pub fn restart_cpu_clock(&mut self) {
        self.cpu_at_start = self.scope.cpu_seconds();
    }

    pub fn stop_cpu_clock(&mut self) {
        self.stopped = Some(self.usage());
    }

    pub fn seconds(&self) -> f64 {
        self.inherited.seconds + self.started.elapsed().as_secs_f64()
    }

    pub fn usage(&self) -> Usage {
        let running = || Usage {
            seconds: 0.0,
            cpu_seconds: self.inherited.cpu_seconds + self.scope.cpu_seconds() - self.cpu_at_start,
            peak_memory_bytes: (self.scope.peak_memory().saturating_sub(self.memory_at_start))
                .max(self.inherited.peak_memory_bytes),
        };
        Usage { seconds: self.seconds(), ..self.stopped.unwrap_or_else(running) }
    }
}

/// The bytes that a thread has allocated, less those that it has freed.
#[derive(Clone, Copy)]
struct Heap {
    current: isize,
    peak: isize,
}

thread_local!(static HEAP: Cell<Heap> = const { Cell::new(Heap { current: 0, peak: 0 }) });

/// The system's allocator, which also measures the memory of the steps that share a process.
pub struct CountingAllocator;

fn count(bytes: isize) {
    let Heap { current, peak } = HEAP.get();
    let current = current.wrapping_add(bytes);
    HEAP.set(Heap { current, peak: peak.max(current) });
}

// SAFETY: every call goes to `System` unchanged, and counting neither allocates nor panics.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(block, layout) }
    }
}
