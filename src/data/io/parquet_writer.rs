//! Writes parquet files.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

/// A column whose distinct values take more bytes than this is written without a dictionary.
const MAX_DICTIONARY_BYTES: usize = 256 << 10;

/// Writes a parquet file in batches of named columns. The first batch sets the schema.
pub struct ParquetWriter {
    path: PathBuf,
    simulated: bool,
    writer: Option<ArrowWriter<File>>,
}

impl ParquetWriter {
    /// The file's metadata says whether its data is `simulated`.
    pub fn new(path: PathBuf, simulated: bool) -> Self {
        Self { path, simulated, writer: None }
    }

    pub fn write(&mut self, columns: Vec<(&str, ArrayRef)>) -> Result<()> {
        // Whether a column may hold nulls must not depend on the first batch.
        let columns = columns.into_iter().map(|(name, values)| (name, values, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns)?;
        let writer = match &mut self.writer {
            Some(writer) => writer,
            unopened => {
                let note = KeyValue::new("simulated".into(), self.simulated.to_string());
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_dictionary_page_size_limit(MAX_DICTIONARY_BYTES)
                    .set_statistics_enabled(EnabledStatistics::None)
                    .set_key_value_metadata(Some(vec![note]));
                let file = File::create(&self.path)?;
                unopened.insert(ArrowWriter::try_new(
                    file,
                    batch.schema(),
                    Some(properties.build()),
                )?)
            }
        };
        writer.write(&batch).with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn finish(self) -> Result<()> {
        let closed = self.writer.context("there are no rows")?.close();
        closed.map(drop).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
