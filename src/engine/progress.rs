//! Shows running jobs on stderr: bars on a terminal, plain lines in a pipe.

use std::fmt;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{
    HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle,
};

use super::step::JobEvent;
use crate::error::printable;

#[derive(Default)]
pub struct Progress {
    bars: MultiProgress,
}

pub struct JobBar(ProgressBar);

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
        bar.enable_steady_tick(Duration::from_millis(250));
        JobBar(bar)
    }

    /// Whether there is no terminal to draw bars on.
    pub fn is_plain(&self) -> bool {
        self.bars.is_hidden()
    }

    /// Prints a permanent line above the bars.
    pub fn log(&self, line: &str) {
        // A closed stderr is no reason to stop training.
        let _ = self.bars.suspend(|| writeln!(io::stderr(), "{}", printable(line)));
    }
}

impl JobBar {
    pub fn show(&self, event: JobEvent) {
        match event {
            JobEvent::Note(line) => self.0.set_message(printable(line)),
            JobEvent::Measured { .. } => {}
            JobEvent::Progress { done, total } => {
                let is_first = self.0.length().is_none();
                self.0.set_length(total as u64);
                self.0.set_position(done as u64);
                if is_first {
                    // Progress restored from a checkpoint must not count toward the rate.
                    self.0.reset_eta();
                }
            }
        }
    }
}
