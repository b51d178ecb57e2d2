//! Opens text files, whatever their compression, encoding and line ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Error, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::bad_input;

/// The encoding of those files of a data set that are not UTF-8. Unless it is given, the first such
/// file decides, so that a few candidates or a small shard read like the rest.
#[derive(Default)]
pub struct LegacyEncoding(OnceLock<&'static Encoding>);

impl LegacyEncoding {
    /// `label` is a name from the WHATWG Encoding Standard.
    pub fn new(label: Option<&str>) -> Self {
        let given = label.and_then(|label| Encoding::for_label(label.as_bytes()));
        Self(given.map(OnceLock::from).unwrap_or_default())
    }

    pub fn name(&self) -> Option<String> {
        self.0.get().map(|encoding| encoding.name().to_owned())
    }
}

#[derive(Clone, Copy)]
pub struct DataFile<'a> {
    pub path: &'a Path,
    encoding: Option<&'a LegacyEncoding>,
}

impl<'a> From<&'a Path> for DataFile<'a> {
    fn from(path: &'a Path) -> Self {
        Self { path, encoding: None }
    }
}

impl<'a> DataFile<'a> {
    pub fn new(path: &'a Path, encoding: &'a LegacyEncoding) -> Self {
        Self { path, encoding: Some(encoding) }
    }

    /// The text, in UTF-8 and with LF as its line end.
    pub fn open_text(self) -> Result<impl BufRead + use<>> {
        let guess = self.guess_encoding()?;
        let legacy = (guess != UTF_8)
            .then(|| self.encoding.map_or(guess, |shared| shared.0.get_or_init(|| guess)));
        let text = LineFeeds { source: self.decode(legacy)?, after_return: false };
        Ok(BufReader::new(LineLengthLimit { source: text, length: 0 }))
    }

    /// The first bytes, which are enough to tell the type of the file.
    pub fn start(self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.decode(None)?.take(4096).read_to_end(&mut start).map_err(read_error(self.path))?;
        Ok(start)
    }

    /// Decompresses gzip. A byte order mark overrides `legacy`, and so does UTF-16 that was given.
    fn decode(self, legacy: Option<&'static Encoding>) -> Result<impl Read + use<>> {
        let mut file = BufReader::new(File::open(self.path).map_err(read_error(self.path))?);
        let is_gzip = file.fill_buf().map_err(read_error(self.path))?.starts_with(&[0x1f, 0x8b]);
        let bytes: Box<dyn Read> = match is_gzip {
            true => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        let given = self.encoding.and_then(|shared| shared.0.get().copied());
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(given.filter(|given| !given.is_ascii_compatible()).or(legacy))
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(bytes))
    }

    fn guess_encoding(self) -> Result<&'static Encoding> {
        /// How much is examined from the first byte that is not ASCII.
        const SAMPLE_BYTES: usize = 256 << 10;
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let (mut bytes, mut buffer, mut examined) = (self.decode(None)?, vec![0; 1 << 14], 0);
        while examined < SAMPLE_BYTES {
            let count = bytes.read(&mut buffer).map_err(read_error(self.path))?;
            examined += count * usize::from(detector.feed(&buffer[..count], count == 0));
            if count == 0 {
                break;
            }
        }
        Ok(detector.guess(None, Utf8Detection::Allow))
    }
}

/// Turns CRLF and CR into LF, which is the only line end that the `csv` crate counts exactly.
struct LineFeeds<R> {
    source: R,
    after_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        if count == 0 || !(self.after_return || buffer[..count].contains(&b'\r')) {
            return Ok(count);
        }
        let mut kept = 0;
        for index in 0..count {
            let byte = buffer[index];
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from(!(self.after_return && byte == b'\n'));
            self.after_return = byte == b'\r';
        }
        // Returning no bytes would signal the end of the file.
        if kept == 0 { self.read(buffer) } else { Ok(kept) }
    }
}

/// Fails on an excessively long line, before it exhausts memory.
struct LineLengthLimit<R> {
    source: R,
    length: usize,
}

impl<R: Read> Read for LineLengthLimit<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const MAX_LINE_BYTES: usize = 16 << 20;
        let limit = buffer.len().min(1 << 16);
        let count = self.source.read(&mut buffer[..limit])?;
        let since_break = buffer[..count].iter().rev().position(|&byte| byte == b'\n');
        self.length = since_break.unwrap_or(self.length + count);
        if self.length > MAX_LINE_BYTES {
            Err(io::Error::other("a line is longer than 16 MiB"))
        } else {
            Ok(count)
        }
    }
}

pub fn read_error<E: std::fmt::Display>(path: &Path) -> impl Fn(E) -> Error + '_ {
    move |error| bad_input!("cannot read {}: {error}", path.display())
}
