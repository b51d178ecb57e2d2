//! The frame around a model file and a saved state.
//!
//! It has four bytes that name it, its format, the content in postcard's encoding, and a CRC-32 of
//! all that. Both numbers are little-endian `u32`s. postcard stores no field names, so any change to
//! a type that is serialised here needs a new format, and a migration from the old one.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const FORMAT: u32 = 1;

/// What is kept as bytes.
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

    fn magic(self) -> &'static [u8] {
        match self {
            Self::Model => b"\x89CBM",
            Self::State => b"\x89CBS",
        }
    }

    pub(crate) fn seal(self, content: &[u8]) -> Vec<u8> {
        let mut bytes = [self.magic(), &FORMAT.to_le_bytes(), content].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The content, and the checksum.
    pub(crate) fn open(self, bytes: &[u8]) -> Result<(&[u8], u32)> {
        if bytes.len() > self.max_bytes() {
            return Err(Error::TooLarge(self));
        }
        if !bytes.starts_with(self.magic()) {
            return Err(Error::Foreign(self));
        }
        let (framed, checksum) = bytes.split_last_chunk().ok_or(Error::Damaged(self))?;
        let (header, content) = framed.split_first_chunk().ok_or(Error::Damaged(self))?;
        let ([_, _, _, _, format @ ..], checksum): ([u8; 8], _) =
            (*header, u32::from_le_bytes(*checksum));
        match u32::from_le_bytes(format) {
            _ if crc32fast::hash(framed) != checksum => Err(Error::Damaged(self)),
            FORMAT => Ok((content, checksum)),
            _ => Err(Error::Newer(self)),
        }
    }

    /// The value at the start of `bytes`, and the bytes after it.
    pub(crate) fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
        postcard::take_from_bytes(bytes).map_err(|_| Error::Damaged(self))
    }
}

/// Appends a value to `bytes`.
pub(crate) fn encode(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("every sequence has a known length")
}

impl fmt::Display for Stored {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Model => "model file",
            Self::State => "state",
        })
    }
}
