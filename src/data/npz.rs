//! NumPy's zipped arrays: one list of photo ids, and one matrix with a row for each.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use half::f16;
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

pub struct Chunk {
    archive: ZipArchive<BufReader<File>>,
    matrix: usize,
    ids: Vec<String>,
    pub width: usize,
}

impl Chunk {
    /// Tells the two arrays by their shapes, whatever their names.
    pub fn open(path: &Path) -> Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let (mut lists, mut matrices) = (Vec::new(), Vec::new());
        for index in 0..archive.len() {
            let header = NpyHeader::from_reader(archive.by_index(index)?)?;
            ensure!(
                !header.uses_pickled_array(),
                "it holds pickled objects; save ids with `.astype(str)` and features as a matrix"
            );
            match *header.shape() {
                [rows] => lists.push((index, rows)),
                [rows, width] if header.order() == Order::C => matrices.push((index, rows, width)),
                [_, _] => {
                    bail!("its matrix is in Fortran order; save `np.ascontiguousarray` of it")
                }
                _ => {}
            }
        }
        let (&[(list, count)], &[(matrix, rows, width)]) = (&lists[..], &matrices[..]) else {
            let (lists, matrices) = (lists.len(), matrices.len());
            bail!("expected one array of ids and one matrix, found {lists} and {matrices}");
        };
        ensure!(count == rows, "it has {count} ids for {rows} rows of features");
        ensure!(width > 0, "its matrix has no columns");
        let ids = read_ids(NpyFile::new(archive.by_index(list)?)?)?;
        Ok(Self { archive, matrix, ids, width: width as usize })
    }

    /// Streams each id with its features.
    pub fn photos(&mut self) -> Result<impl Iterator<Item = Result<(&str, Vec<f16>)>>> {
        let matrix = NpyFile::new(BufReader::new(self.archive.by_index(self.matrix)?))?;
        let mut values: Box<dyn Iterator<Item = std::io::Result<f16>>> = match element(&matrix) {
            Some((TypeChar::Float, 2)) => Box::new(matrix.data::<f16>()?),
            Some((TypeChar::Float, 4)) => Box::new(matrix.data()?.map(|x| x.map(f16::from_f32))),
            Some((TypeChar::Float, 8)) => Box::new(matrix.data()?.map(|x| x.map(f16::from_f64))),
            _ => bail!("its features are of type {}, not floats", matrix.dtype().descr()),
        };
        let width = self.width;
        Ok(self.ids.iter().map(move |id| {
            let row = values.by_ref().take(width).collect::<Result<Vec<_>, _>>()?;
            let finite = row.iter().all(|value| value.is_finite());
            ensure!(finite, "a feature of photo {id} is NaN, or too large for a 16-bit float");
            Ok((id.as_str(), row))
        }))
    }
}

fn element(array: &NpyHeader) -> Option<(TypeChar, u64)> {
    match array.dtype() {
        DType::Plain(sort) => Some((sort.type_char(), sort.size_field())),
        _ => None,
    }
}

fn read_ids(array: NpyFile<impl Read>) -> Result<Vec<String>> {
    fn texts<T: npyz::Deserialize + ToString>(array: NpyFile<impl Read>) -> Result<Vec<String>> {
        array.data::<T>()?.map(|id| Ok(id?.to_string())).collect()
    }
    match element(&array) {
        Some((TypeChar::Int, 8)) => texts::<i64>(array),
        Some((TypeChar::Int, 4)) => texts::<i32>(array),
        Some((TypeChar::Uint, 8)) => texts::<u64>(array),
        Some((TypeChar::Uint, 4)) => texts::<u32>(array),
        Some((TypeChar::UnicodeStr | TypeChar::ByteStr, _)) => texts::<String>(array),
        _ => bail!("its ids are of type {}, not integers or text", array.dtype().descr()),
    }
}

/// Writes `asset_id` and `features`, as `numpy.savez` would.
pub fn write(path: &Path, ids: &[i64], features: &[f16]) -> Result<()> {
    fn add<T: npyz::AutoSerialize + Copy>(
        archive: &mut ZipWriter<BufWriter<File>>,
        name: &str,
        shape: &[usize],
        values: &[T],
    ) -> Result<()> {
        let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        archive.start_file(format!("{name}.npy"), stored.large_file(true))?;
        let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut array = options.writer(BufWriter::new(archive)).begin_nd()?;
        array.extend(values.iter().copied())?;
        Ok(array.finish()?)
    }
    let mut archive = ZipWriter::new(BufWriter::new(File::create(path)?));
    add(&mut archive, "asset_id", &[ids.len()], ids)?;
    add(&mut archive, "features", &[ids.len(), features.len() / ids.len()], features)?;
    archive.finish()?.into_inner()?;
    Ok(())
}
