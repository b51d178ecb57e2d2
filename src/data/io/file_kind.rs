//! Tells a file's type from its first bytes, since its name is not part of any cache key.

use anyhow::Result;

use super::text::DataFile;
use crate::error::{bad_input, require};

/// The signatures of formats that people have, and that are not read.
const OTHER_FORMATS: [(&[u8], &str); 14] = [
    (b"BZh9", "compressed with bzip2; unpack it, or use gzip"),
    (b"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it, or use gzip"),
    (b"7z\xbc\xaf", "a 7z archive; unpack it"),
    (b"SQLite format 3", "an SQLite database; export its table as CSV"),
    (b"ARROW1", "an Arrow or Feather file; save it as parquet"),
    (b"\x89HDF", "an HDF5 file; save its table as parquet or CSV"),
    (b"\x80\x04\x95", "a Python pickle; save it as parquet or CSV"),
    (b"\x80\x05\x95", "a Python pickle; save it as parquet or CSV"),
    (b"X\n\0\0\0", "an RDS file; save it with R's write.csv"),
    (b"RDX", "an RData file; save its table with R's write.csv"),
    (b"$FL2", "an SPSS file; save it as CSV"),
    (b"<stata_dta>", "a Stata file; save it as CSV"),
    (b"%PDF-", "a PDF; export the table as CSV"),
];

pub enum FileKind {
    Delimited,
    JsonLines,
    JsonDocument,
    Parquet,
    Xlsx,
    Xls,
}

impl FileKind {
    /// Fails for a format that is not read, and names it.
    pub fn of(file: DataFile) -> Result<Self> {
        let (start, name) = (file.start()?, file.path.display());
        require!(!start.trim_ascii().is_empty(), "{name} is empty");
        if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic))
        {
            return Err(bad_input!("{name} is {format}"));
        }
        Ok(match start.trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => Self::Parquet,
            [b'P', b'K', 3, 4, ..] => Self::Xlsx,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Self::Xls,
            _ if is_binary(&start) => {
                return Err(bad_input!(
                    "{name} is not text, parquet or an Excel workbook; save it as one of those, or \
                     if it is UTF-16, set `data.encoding = \"utf-16le\"`"
                ));
            }
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Self::JsonDocument,
            [b'{', b'\n' | b'\r', ..] => Self::JsonDocument,
            [b'{', ..] => Self::JsonLines,
            _ => Self::Delimited,
        })
    }
}

/// Compressed data has 8% of these bytes, and text at most a stray one.
fn is_binary(start: &[u8]) -> bool {
    let controls = start.iter().filter(|byte| matches!(byte, 0..=6 | 14..=25)).count();
    controls > 2 + start.len() / 40
}
