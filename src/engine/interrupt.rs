//! Graceful shutdown on Ctrl-C and SIGTERM: the process exits once checkpoints are saved and jobs
//! are cancelled.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::error::StepError;

/// Poll interval for cancellation.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long shutdown waits for guards. It matches Slurm's delay before it kills a job.
const GRACE_PERIOD: Duration = Duration::from_secs(30);

static REQUESTED: AtomicBool = AtomicBool::new(false);
static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Installs a signal handler that calls `exit` once every [`InterruptGuard`] is dropped, or at once
/// on a second signal.
pub fn watch(exit: fn() -> !) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        signals.forever().next();
        REQUESTED.store(true, SeqCst);
        let since = Instant::now();
        while GUARDS.load(SeqCst) > 0
            && since.elapsed() < GRACE_PERIOD
            && signals.pending().count() == 0
        {
            thread::sleep(POLL_INTERVAL);
        }
        exit()
    });
    Ok(())
}

/// Fails if a signal has been received.
pub fn check() -> Result<(), StepError> {
    if REQUESTED.load(SeqCst) { Err(StepError::Interrupted) } else { Ok(()) }
}

/// Sleeps for `duration`, or fails as soon as a signal is received.
pub fn sleep(duration: Duration) -> Result<(), StepError> {
    let since = Instant::now();
    while let Some(left) = duration.checked_sub(since.elapsed()) {
        check()?;
        thread::sleep(left.min(POLL_INTERVAL));
    }
    check()
}

/// Delays shutdown while it exists. Its owner must call [`check`] often.
pub struct InterruptGuard(());

impl InterruptGuard {
    pub fn new() -> Self {
        GUARDS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, SeqCst);
    }
}
