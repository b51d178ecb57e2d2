//! Ctrl-C and SIGTERM: the process ends as soon as nothing is left to save or to cancel.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::stop::StepError;

/// How often those who wait look up to see whether they should stop.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The longest wait for holds. Slurm waits as long before it kills a job.
const GRACE: Duration = Duration::from_secs(30);

static REQUESTED: AtomicBool = AtomicBool::new(false);
static HOLDS: AtomicUsize = AtomicUsize::new(0);

/// From now on a signal calls `end`, once every [`InterruptGuard`] is gone. A second signal does not wait.
pub fn watch(end: fn() -> !) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || {
        signals.forever().next();
        REQUESTED.store(true, SeqCst);
        let since = Instant::now();
        while HOLDS.load(SeqCst) > 0 && since.elapsed() < GRACE && signals.pending().count() == 0 {
            thread::sleep(POLL_INTERVAL);
        }
        end()
    });
    Ok(())
}

/// Fails once a signal has come.
pub fn check() -> Result<(), StepError> {
    if REQUESTED.load(SeqCst) { Err(StepError::Interrupted) } else { Ok(()) }
}

/// Sleeps, unless or until a signal comes.
pub fn sleep(duration: Duration) -> Result<(), StepError> {
    let since = Instant::now();
    while let Some(left) = duration.checked_sub(since.elapsed()) {
        check()?;
        thread::sleep(left.min(POLL_INTERVAL));
    }
    check()
}

/// Puts off the end of the process. Whoever has one must [`check`] often.
pub struct InterruptGuard(());

impl InterruptGuard {
    pub fn take() -> Self {
        HOLDS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for InterruptGuard {
    fn drop(&mut self) {
        HOLDS.fetch_sub(1, SeqCst);
    }
}
