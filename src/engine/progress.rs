//! Shows running jobs: bars on a terminal, plain lines in a pipe, or JSON messages.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use indicatif::{
    HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressState,
    ProgressStyle,
};

use super::step::JobEvent;
use crate::messages::{self, Message, printable};

const TICK: Duration = Duration::from_millis(250);

pub struct Progress {
    bars: MultiProgress,
    started: AtomicUsize,
}

impl Default for Progress {
    fn default() -> Self {
        let target = if messages::is_json() {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        Self { bars: MultiProgress::with_draw_target(target), started: AtomicUsize::new(0) }
    }
}

pub struct JobBar {
    id: usize,
    bar: ProgressBar,
    last_sent: Mutex<Instant>,
}

impl Progress {
    pub fn start(&self, label: &str) -> JobBar {
        let template = "{elapsed:>5} {prefix:34!} [{bar:16}] {left:14} {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = self.bars.add(ProgressBar::no_length()).with_finish(ProgressFinish::AndClear);
        // Early stopping may end a job well before its bar is full.
        let left = |state: &ProgressState, text: &mut dyn fmt::Write| {
            if state.len().is_some() && !state.eta().is_zero() {
                let _ = write!(text, "up to {:#} left", HumanDuration(state.eta()));
            }
        };
        bar.set_style(style.with_key("left", left).progress_chars("=> "));
        bar.set_prefix(printable(label));
        bar.enable_steady_tick(TICK);
        let job = JobBar {
            id: self.started.fetch_add(1, Relaxed),
            bar,
            last_sent: Instant::now().into(),
        };
        job.send();
        job
    }

    /// Whether there is no terminal to draw bars on.
    pub fn is_plain(&self) -> bool {
        self.bars.is_hidden()
    }

    /// Prints a permanent line above the bars.
    pub fn log(&self, line: &str) {
        self.bars.suspend(|| messages::log(line));
    }
}

impl JobBar {
    pub fn show(&self, event: JobEvent) {
        match event {
            JobEvent::Note(line) => self.bar.set_message(printable(&line)),
            JobEvent::Measured { .. } => {}
            JobEvent::Progress { done, total } => {
                let is_first = self.bar.length().is_none();
                self.bar.set_length(total as u64);
                self.bar.set_position(done as u64);
                if is_first {
                    // Progress restored from a checkpoint must not count toward the rate.
                    self.bar.reset_eta();
                }
            }
        }
        let mut last_sent = self.last_sent.lock().unwrap();
        if last_sent.elapsed() >= TICK {
            *last_sent = Instant::now();
            self.send();
        }
    }

    fn send(&self) {
        let Self { id, bar, .. } = self;
        // The label is padded for the terminal.
        let job = &Vec::from_iter(bar.prefix().split_whitespace()).join(" ");
        let note = &bar.message();
        Message::Progress { id: *id, job, done: bar.position(), total: bar.length(), note }.send();
    }
}

impl Drop for JobBar {
    fn drop(&mut self) {
        Message::JobEnded { id: self.id }.send();
    }
}
