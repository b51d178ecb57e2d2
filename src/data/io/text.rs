//! Opens text files, whatever their compression, byte order mark and line ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::bad_input;

/// Opens a file, decompressing gzip, and transcoding to UTF-8 if there is a byte order mark.
pub fn open_text(path: &Path) -> Result<impl BufRead + use<>> {
    let mut file = BufReader::new(File::open(path).map_err(read_error(path))?);
    let zipped = file.fill_buf().map_err(read_error(path))?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> =
        if zipped { Box::new(flate2::bufread::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let text = LineFeeds { source: text, after_return: false };
    Ok(BufReader::new(LineLengthLimit { source: text, length: 0 }))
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
