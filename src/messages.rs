//! All that a command says: as text for people, or as a JSON object on each line of stdout.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use serde::Serialize;

static IS_JSON: AtomicBool = AtomicBool::new(false);
static OUT: OnceLock<PathBuf> = OnceLock::new();

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message<'a> {
    /// The state of a running job. `id` tells apart jobs of one name.
    Progress {
        id: usize,
        job: &'a str,
        done: u64,
        total: Option<u64>,
        note: &'a str,
    },
    JobEnded {
        id: usize,
    },
    Log {
        message: &'a str,
    },
    Warning {
        message: &'a str,
    },
    Error {
        message: &'a str,
    },
    /// What the command would print on stdout.
    Output {
        text: &'a str,
    },
    /// The last message. `out` is the results folder, if the command wrote one.
    Finished {
        out: Option<&'a str>,
        status: u8,
    },
}

impl<'a> Message<'a> {
    fn of_line(line: &'a str) -> Self {
        match line.trim_start().split_once(": ") {
            Some(("warning", message)) => Self::Warning { message },
            Some(("error", message)) => Self::Error { message },
            _ => Self::Log { message: line },
        }
    }

    /// Does nothing unless JSON was asked for. A reader that has gone is no reason to stop training.
    pub fn send(&self) {
        if is_json() {
            let line = serde_json::to_string(self).expect("a message is plain data");
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}

pub fn use_json() {
    IS_JSON.store(true, Relaxed);
}

pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

/// Says what is going on, on stderr. A line that starts with `warning: ` or `error: ` is one.
pub fn log(line: &str) {
    let line = printable(line);
    if is_json() {
        Message::of_line(&line).send();
    } else {
        let _ = writeln!(io::stderr(), "{line}");
    }
}

/// Logs why something failed. A traceback that was logged before is abridged.
pub fn log_failure(subject: &str, reason: &str, log: impl Fn(&str)) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_new = traceback(reason).is_none_or(|text| LOGGED.lock().unwrap().insert(text.into()));
    log(&format!("error: {subject}: {}", if is_new { reason.into() } else { abridge(reason) }));
}

/// The Python traceback in a reason, without the path of the job's log that follows it.
pub fn traceback(reason: &str) -> Option<&str> {
    let start = reason.find("Traceback (most recent call last)")?;
    reason[start..].split(" (log: ").next().map(str::trim_end)
}

/// A reason with only the last line of its traceback, which is the exception.
pub fn abridge(reason: &str) -> String {
    let Some(text) = traceback(reason) else { return reason.into() };
    let (before, after) = reason.split_once(text).expect("it is a part");
    let exception = text.lines().last().unwrap_or_default().trim();
    format!("{}: {exception} {}", before.trim_end(), after.trim()).trim_end().into()
}

/// Prints a result on stdout. A reader that stops early, as `head` does, is not an error.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    let text = printable(&text.to_string());
    if is_json() {
        Message::Output { text: &text }.send();
        let lines = text.lines().map(Message::of_line);
        lines.filter(|line| matches!(line, Message::Warning { .. })).for_each(|line| line.send());
        return Ok(());
    }
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Records the results folder that the command has written.
pub fn wrote(out: &Path) {
    OUT.get_or_init(|| out.to_owned());
}

pub fn finish(status: u8) {
    let out = OUT.get().map(|out| out.to_string_lossy());
    Message::Finished { out: out.as_deref(), status }.send();
}

/// Spells out the control characters that a terminal would act on. Text may come from any file.
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        match letter.is_control() && !matches!(letter, '\n' | '\t') {
            true => shown.extend(letter.escape_default()),
            false => shown.push(letter),
        }
    }
    shown
}
