//! Reads and writes image features in NumPy's NPZ format: ids with a matrix, or one array per id.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use half::f16;
use half::slice::HalfFloatSliceExt;
use npyz::{DType, Endianness, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::error::{bad_input, hint};

const MAX_WIDTH: u64 = 1 << 16;
/// Guards against zip bombs: real features compress by a factor of less than 10.
const MAX_EXPANSION: u64 = 200;
/// An array up to this size is read whatever its compression ratio.
const UNCHECKED_BYTES: u64 = 64 << 20;

type NpzArchive = ZipArchive<BufReader<File>>;

/// An entry of the archive.
struct NpyEntry {
    index: usize,
    name: String,
    header: NpyHeader,
}

impl NpyEntry {
    fn read(archive: &mut NpzArchive, index: usize) -> Result<Self> {
        let mut entry = archive.by_index(index)?;
        let (size, compressed) = (entry.size(), entry.compressed_size());
        let name = entry.name()?.trim_end_matches(".npy").to_owned();
        ensure!(
            size <= UNCHECKED_BYTES || size / MAX_EXPANSION <= compressed,
            "`{name}` expands more than {MAX_EXPANSION} times; if it is real, save it with `np.savez`"
        );
        let header = NpyHeader::from_reader(&mut entry)?;
        if header.uses_pickled_array() {
            return Ok(Self { index, name, header });
        }
        let element = header.dtype().num_bytes().unwrap_or(usize::MAX).max(1) as u64;
        let bytes =
            header.shape().iter().try_fold(element, |bytes, &length| bytes.checked_mul(length));
        ensure!(
            bytes.is_some_and(|bytes| bytes <= size),
            "`{name}` is shorter than its shape says"
        );
        Ok(Self { index, name, header })
    }

    fn element(&self) -> Option<(TypeChar, u64, Endianness)> {
        match self.header.dtype() {
            DType::Plain(dtype) => {
                Some((dtype.type_char(), dtype.size_field(), dtype.endianness()))
            }
            _ => None,
        }
    }

    fn refuse_if_pickled(&self) -> Result<()> {
        ensure!(
            !self.header.uses_pickled_array(),
            "`{}` holds pickled objects, which cb never loads. If you trust the file, load it with \
             `allow_pickle=True`, and save the ids `.astype(str)` and the features as `np.stack` of them",
            self.name
        );
        Ok(())
    }

    /// The number of floats along the axes from `first` on, if at most one of them is longer than 1.
    fn vector_length(&self, first: usize) -> Option<u64> {
        let axes = self.header.shape().get(first..).filter(|axes| !axes.is_empty())?;
        let is_vector = self.is_float() && axes.iter().filter(|&&length| length != 1).count() < 2;
        is_vector.then(|| axes.iter().product())
    }

    fn is_float(&self) -> bool {
        matches!(self.element(), Some((TypeChar::Float, 2 | 4 | 8, _)))
    }

    /// Passes the values to `read`, then reads to the entry's end, which verifies its checksum.
    fn with_values<T>(
        &self,
        archive: &mut NpzArchive,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut entry = BufReader::with_capacity(1 << 16, archive.by_index(self.index)?);
        NpyHeader::from_reader(&mut entry)?;
        let result = read(&mut entry)?;
        io::copy(&mut entry, &mut io::sink())?;
        Ok(result)
    }

    /// The next `count` floats of an opened array.
    fn floats(&self, source: &mut dyn Read, count: usize) -> Result<Vec<f32>> {
        let (_, size, order) = self.element().expect("it holds floats");
        let mut bytes = vec![0; count * size as usize];
        source.read_exact(&mut bytes)?;
        if order == Endianness::Big {
            bytes.chunks_mut(size as usize).for_each(<[u8]>::reverse);
        }
        Ok(match size {
            2 => bytemuck::pod_collect_to_vec::<u8, f16>(&bytes).to_f32_vec(),
            4 => bytemuck::pod_collect_to_vec(&bytes),
            _ => {
                bytemuck::pod_collect_to_vec::<u8, f64>(&bytes).iter().map(|&x| x as f32).collect()
            }
        })
    }

    fn ids(&self, source: &mut dyn Read) -> Result<Vec<String>> {
        fn texts<T: npyz::Deserialize + ToString>(
            array: NpyFile<impl Read>,
        ) -> Result<Vec<String>> {
            array.data::<T>()?.map(|id| Ok(id?.to_string())).collect()
        }
        let array = NpyFile::with_header(self.header.clone(), source);
        match self.element().map(|(dtype, size, _)| (dtype, size)) {
            Some((TypeChar::Int, 8)) => texts::<i64>(array),
            Some((TypeChar::Int, 4)) => texts::<i32>(array),
            Some((TypeChar::Int, 2)) => texts::<i16>(array),
            Some((TypeChar::Uint, 8)) => texts::<u64>(array),
            Some((TypeChar::Uint, 4)) => texts::<u32>(array),
            Some((TypeChar::Uint, 2)) => texts::<u16>(array),
            Some((TypeChar::Float, 8)) => texts::<f64>(array),
            Some((TypeChar::UnicodeStr | TypeChar::ByteStr, _)) => texts::<String>(array),
            _ => bail!(
                "its ids, `{}`, are of type {}, not integers or text",
                self.name,
                self.header.dtype().descr()
            ),
        }
    }
}

fn names<'a>(arrays: &[&'a NpyEntry]) -> Vec<&'a str> {
    arrays.iter().map(|array| array.name.as_str()).collect()
}

/// Identifies the ids and the matrix by shape, and by name only if the shapes are ambiguous.
/// `None` if every array is one image's features.
fn find_ids_and_matrix<'a>(
    arrays: &'a [NpyEntry],
    backbone: Option<&str>,
) -> Result<Option<[&'a NpyEntry; 2]>> {
    let is_vector = |array: &NpyEntry| {
        array.vector_length(0).is_some() && matches!(array.header.shape(), [_] | [1, ..])
    };
    let readable = || arrays.iter().filter(|array| !array.header.uses_pickled_array());
    let is_ids = |array: &&NpyEntry| array.name.to_lowercase().contains("id");
    if backbone.is_none() && 2 * readable().count() > arrays.len() && readable().all(is_vector) {
        return Ok(None);
    }
    let is_matrix = |array: &&NpyEntry| array.vector_length(1).is_some();
    let mut matrices: Vec<&NpyEntry> = arrays.iter().filter(is_matrix).collect();
    let found = names(&matrices);
    if let Some(backbone) = backbone {
        matrices.retain(|array| array.name.to_lowercase().contains(&backbone.to_lowercase()));
        ensure!(
            !matrices.is_empty(),
            "it has no backbone `{backbone}`; {}",
            hint(backbone, &found)
        );
    }
    let [matrix] = matrices[..] else {
        arrays.iter().filter(|_| found.is_empty()).try_for_each(NpyEntry::refuse_if_pickled)?;
        ensure!(
            !found.is_empty(),
            "it has neither a matrix of floats, nor an array of floats for each image"
        );
        bail!("it has several matrices, {found:?}; set `data.backbone` to a substring of one name");
    };
    let rows = matrix.header.shape()[0];
    let is_list = |array: &&NpyEntry| {
        [&[rows][..], &[rows, 1]].contains(&array.header.shape()) && array.index != matrix.index
    };
    let mut lists: Vec<&NpyEntry> = arrays.iter().filter(is_list).collect();
    let found = names(&lists);
    if lists.len() > 1 {
        lists.retain(is_ids);
    }
    if lists.len() > 1 {
        lists.retain(|array| array.name.to_lowercase().contains("asset"));
    }
    let [ids] = lists[..] else {
        ensure!(
            !found.is_empty(),
            "it has no array of {rows} ids for the {rows} rows of `{}`",
            matrix.name
        );
        bail!("any of {found:?} could be its ids; name the right one `asset_id`");
    };
    ids.refuse_if_pickled()?;
    Ok(Some([ids, matrix]))
}

/// Calls `visit` with each image's id and features. `array` chooses among several matrices.
pub fn read(
    path: &Path,
    array: Option<&str>,
    mut visit: impl FnMut(&str, &[f32]) -> Result<()>,
) -> Result<()> {
    // Only errors in the file are bad input: an error from `visit`, such as a full disk, is not.
    let mut visited = Ok(());
    let read = stream(path, array, &mut |id, features| {
        visited = visit(id, features);
        ensure!(visited.is_ok());
        Ok(())
    });
    visited.and_then(|()| {
        read.map_err(|error| bad_input!("cannot read {}: {error:#}", path.display()))
    })
}

fn stream(
    path: &Path,
    backbone: Option<&str>,
    visit: &mut dyn FnMut(&str, &[f32]) -> Result<()>,
) -> Result<()> {
    let archive = &mut ZipArchive::new(BufReader::new(File::open(path)?))?;
    let arrays = (0..archive.len())
        .map(|index| NpyEntry::read(archive, index))
        .collect::<Result<Vec<_>>>()?;
    let width = |array: &NpyEntry, first_axis| {
        let width = array.vector_length(first_axis).unwrap_or(0);
        ensure!(
            (1..=MAX_WIDTH).contains(&width),
            "`{}` has {width} features per image; expected 1 to {MAX_WIDTH}",
            array.name
        );
        Ok(width as usize)
    };
    let Some([ids, matrix]) = find_ids_and_matrix(&arrays, backbone)? else {
        return arrays.iter().filter(|array| array.is_float()).try_for_each(|array| {
            visit(
                &array.name,
                &array.with_values(archive, |values| array.floats(values, width(array, 0)?))?,
            )
        });
    };
    let (width, ids) = (width(matrix, 1)?, ids.with_values(archive, |values| ids.ids(values))?);
    matrix.with_values(archive, |values| {
        if matrix.header.order() == Order::C {
            return ids.iter().try_for_each(|id| visit(id, &matrix.floats(values, width)?));
        }
        let columns = matrix.floats(values, ids.len() * width)?;
        let row =
            |row: usize| columns.iter().skip(row).step_by(ids.len()).copied().collect::<Vec<_>>();
        ids.iter().enumerate().try_for_each(|(index, id)| visit(id, &row(index)))
    })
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
