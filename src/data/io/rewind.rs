//! Lets a stream, such as a decompressed file, be read again from a recent position.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

pub struct Rewind<R> {
    source: R,
    kept: Vec<u8>,
    /// The position in the stream of the first byte of `kept`.
    start: u64,
    /// The index in `kept` of the next byte to read.
    next: usize,
}

impl<R> Rewind<R> {
    pub fn new(source: R) -> Self {
        Self { source, kept: Vec::new(), start: 0, next: 0 }
    }

    /// Bytes that were read and not released.
    pub fn bytes(&self, range: Range<u64>) -> &[u8] {
        &self.kept[self.index(range.start)..self.index(range.end)]
    }

    /// Allows the bytes before `position` to be freed.
    pub fn release(&mut self, position: u64) {
        let count = self.index(position);
        if 2 * count > self.kept.len() {
            self.kept.drain(..count);
            (self.start, self.next) = (position, self.next - count);
        }
    }

    fn index(&self, position: u64) -> usize {
        (position - self.start) as usize
    }
}

impl<R: Read> Read for Rewind<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut count = (&self.kept[self.next..]).read(buffer)?;
        if count == 0 {
            count = self.source.read(buffer)?;
            self.kept.extend_from_slice(&buffer[..count]);
        }
        self.next += count;
        Ok(count)
    }
}

impl<R> Seek for Rewind<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let kept = self.start..=self.start + self.kept.len() as u64;
        match to {
            SeekFrom::Start(position) if kept.contains(&position) => {
                self.next = self.index(position);
                Ok(position)
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
