//! A recurrent network reads a long history in windows that overlap by half.

use serde::{Deserialize, Serialize};

/// Where the window of up to `length` rows starts that scores the row at `position` of a history.
pub fn window_start(position: usize, length: usize) -> usize {
    let stride = length.div_ceil(2);
    position.checked_sub(length).map_or(0, |beyond| (beyond / stride + 1) * stride)
}

/// A network's state in the window that scores the next row, and in the window after that one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Windows<S> {
    pub(crate) current: S,
    next: S,
    /// The number of answers in the current window.
    answers: usize,
}

impl<S: Clone> Windows<S> {
    pub(crate) fn new(empty: S) -> Self {
        Self { current: empty.clone(), next: empty, answers: 0 }
    }

    /// Calls `step` for each window that the next answer is in.
    pub(crate) fn observe(&mut self, length: usize, empty: impl Fn() -> S, step: impl Fn(&mut S)) {
        let stride = length.div_ceil(2);
        step(&mut self.current);
        if self.answers >= stride {
            step(&mut self.next);
        }
        self.answers = self.answers.saturating_add(1);
        if self.answers >= length {
            self.current = std::mem::replace(&mut self.next, empty());
            self.answers -= stride;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_current_window_has_the_rows_from_its_start() {
        for length in [2, 3, 7, 200] {
            let mut windows = Windows::new(Vec::new());
            for position in 0..1000 {
                let expected = Vec::from_iter(window_start(position, length)..position);
                assert_eq!(windows.current, expected, "{length}");
                windows.observe(length, Vec::new, |rows| rows.push(position));
            }
        }
    }
}
