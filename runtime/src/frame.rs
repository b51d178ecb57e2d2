//! The frame around a model file and a saved state.
//!
//! It has four bytes that name it, its format, the content in postcard's encoding, and a CRC-32 of
//! all that. Both numbers are little-endian `u32`s. postcard stores no field names, so any change to
//! a type that is serialised here needs a new format, and a migration from the old one.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::stored::Stored;

const FORMAT: u32 = 1;

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    content: Stored,
    magic: &'static [u8],
}

impl Frame {
    pub const MODEL: Self = Self { content: Stored::Model, magic: b"\x89CBM" };
    pub const STATE: Self = Self { content: Stored::State, magic: b"\x89CBS" };

    pub fn seal(self, content: &[u8]) -> Vec<u8> {
        let mut bytes = [self.magic, &FORMAT.to_le_bytes(), content].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The content, and the checksum.
    pub fn open(self, bytes: &[u8]) -> Result<(&[u8], u32)> {
        if bytes.len() > self.content.max_bytes() {
            return Err(Error::TooLarge(self.content));
        }
        if !bytes.starts_with(self.magic) {
            return Err(Error::Foreign(self.content));
        }
        let (framed, checksum) = bytes.split_last_chunk().ok_or(Error::Damaged(self.content))?;
        let (header, content) = framed.split_first_chunk().ok_or(Error::Damaged(self.content))?;
        let ([_, _, _, _, format @ ..], checksum): ([u8; 8], _) =
            (*header, u32::from_le_bytes(*checksum));
        match u32::from_le_bytes(format) {
            _ if crc32fast::hash(framed) != checksum => Err(Error::Damaged(self.content)),
            FORMAT => Ok((content, checksum)),
            _ => Err(Error::Newer(self.content)),
        }
    }

    /// The value at the start of `bytes`, and the bytes after it.
    pub fn decode<'a, T: Deserialize<'a>>(self, bytes: &'a [u8]) -> Result<(T, &'a [u8])> {
        postcard::take_from_bytes(bytes).map_err(|_| Error::Damaged(self.content))
    }
}

/// Appends a value to `bytes`.
pub(crate) fn encode(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("every sequence has a known length")
}
