//! What is kept as bytes.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Model,
    State,
}

impl Stored {
    pub const fn max_bytes(self) -> usize {
        match self {
            Self::Model => 1 << 30,
            Self::State => 64 << 20,
        }
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Model => "model file",
            Self::State => "state",
        })
    }
}
