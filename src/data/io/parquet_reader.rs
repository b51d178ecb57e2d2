//! Reads parquet files through Arrow arrays.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, Float32Array, new_empty_array};
use arrow_schema::{DataType, TimeUnit};
use encoding_rs::WINDOWS_1252;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::cell::Cell;
use super::row::{RowVisitor, Selection, SourceColumn, SourceRow, Typing, Unit};
use super::text::read_error;
use crate::error::bad_input;

pub fn read(path: &Path, selection: Selection, visit: RowVisitor) -> Result<()> {
    // Without the writer's Arrow schema, dictionary, large and view types all arrive as plain ones.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(File::open(path)?, options)
        .map_err(read_error(path))?;
    let header: Vec<String> =
        builder.schema().fields().iter().map(|field| field.name().clone()).collect();
    let mut columns = selection.locate(path, &header, Typing::Typed)?;
    let data_type = |column: &SourceColumn| Some(builder.schema().field(column.index?).data_type());
    // `cb_kt` marks a data frame's timedeltas.
    let marks = builder.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let in_seconds = Vec::from_iter(marks.filter_map(|mark| mark.key.strip_prefix("cb.seconds.")));
    for column in &mut columns {
        if matches!(data_type(column), Some(DataType::Date32 | DataType::Timestamp(..))) {
            column.typing = Typing::Timestamp;
        } else if in_seconds.contains(&column.name.as_str()) {
            column.typing = Typing::Seconds;
        }
    }
    if let Selection::All(finder) = selection {
        // A column that cannot be read is an error only if it is needed.
        columns.retain(|column| {
            data_type(column).is_some_and(|found| getter(&new_empty_array(found)).is_some())
                || finder.is_mentioned(&column.name)
        });
    }
    let indices = columns.iter().filter_map(|column| column.index);
    let mask = ProjectionMask::roots(builder.parquet_schema(), indices);

    let mut number = 0;
    for batch in builder.with_projection(mask).build().map_err(read_error(path))? {
        let batch = batch.map_err(read_error(path))?;
        let getter = |column: &SourceColumn| -> Result<CellGetter> {
            let Some(name) = column.index.map(|at| &header[at]) else {
                return Ok(Box::new(|_| Cell::NoColumn));
            };
            let array = batch.column_by_name(name).context("a projected column is missing")?;
            if let (Selection::All(_), Some(floats)) = (selection, array.as_primitive_opt()) {
                return Ok(as_written(floats));
            }
            getter(array).ok_or_else(|| {
                let (file, data_type) = (path.display(), array.data_type());
                bad_input!("{file}, column `{name}`: cannot read values of type {data_type}")
            })
        };
        let getters = columns.iter().map(getter).collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::with_capacity(getters.len());
        for row in 0..batch.num_rows() {
            number += 1;
            cells.clear();
            cells.extend(getters.iter().map(|getter| getter(row)));
            let (columns, cells) = (&columns, &cells);
            visit(&SourceRow { path, unit: Unit::Row, number, columns, cells, queried: None })?;
        }
    }
    Ok(())
}

/// Returns an array's cell at a row index.
type CellGetter<'a> = Box<dyn Fn(usize) -> Cell<'a> + 'a>;

/// An integer that is too large for `Cell::Int` keeps its digits as text.
fn whole_number<'a>(number: i128) -> Cell<'a> {
    number.try_into().map_or_else(|_| Cell::Text(number.to_string().into()), Cell::Int)
}

/// Widens each float to the decimal that it is printed as, so that a query finds 0.7 equal to 0.7.
fn as_written(floats: &Float32Array) -> CellGetter<'_> {
    Box::new(|row| match floats.value(row) {
        _ if floats.is_null(row) => Cell::Empty,
        whole if whole.fract() == 0.0 => Cell::Float(whole.into()),
        number => number.to_string().parse().map_or(Cell::Empty, Cell::float),
    })
}

/// Bytes that are not UTF-8, such as a hashed id, get one character each.
fn binary(bytes: &[u8]) -> Cell<'_> {
    let spell = |_| Cell::text(&WINDOWS_1252.decode(bytes).0).to_static();
    str::from_utf8(bytes).map_or_else(spell, Cell::text)
}

fn getter(array: &dyn Array) -> Option<CellGetter<'_>> {
    fn nullable<'a>(array: &'a dyn Array, cell: impl Fn(usize) -> Cell<'a> + 'a) -> CellGetter<'a> {
        Box::new(move |row| if array.is_null(row) { Cell::Empty } else { cell(row) })
    }
    fn numbers<'a, T: ArrowPrimitiveType>(
        array: &'a dyn Array,
        cell: impl Fn(T::Native) -> Cell<'a> + 'a,
    ) -> CellGetter<'a> {
        let values = array.as_primitive::<T>();
        nullable(array, move |row| cell(values.value(row)))
    }
    fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> CellGetter<'_> {
        numbers::<T>(array, |number| Cell::Int(number.into()))
    }
    let seconds = |per_second: f64| move |ticks: i64| Cell::Float(ticks as f64 / per_second);

    Some(match array.data_type() {
        DataType::Null => Box::new(|_| Cell::Empty),
        DataType::Boolean => nullable(array, |row| Cell::Bool(array.as_boolean().value(row))),
        DataType::Int8 => integers::<Int8Type>(array),
        DataType::Int16 => integers::<Int16Type>(array),
        DataType::Int32 => integers::<Int32Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        DataType::UInt8 => integers::<UInt8Type>(array),
        DataType::UInt16 => integers::<UInt16Type>(array),
        DataType::UInt32 => integers::<UInt32Type>(array),
        DataType::UInt64 => numbers::<UInt64Type>(array, |number| whole_number(number.into())),
        DataType::Float32 => numbers::<Float32Type>(array, |number| Cell::float(number.into())),
        DataType::Float64 => numbers::<Float64Type>(array, Cell::float),
        DataType::Decimal128(_, 0) => numbers::<Decimal128Type>(array, whole_number),
        &DataType::Decimal128(_, scale) => numbers::<Decimal128Type>(array, move |digits| {
            Cell::Float(digits as f64 / 10_f64.powi(scale.into()))
        }),
        DataType::Date32 => {
            numbers::<Date32Type>(array, |days| Cell::Int(i64::from(days) * 86_400))
        }
        DataType::Timestamp(unit, _) => match unit {
            TimeUnit::Second => numbers::<TimestampSecondType>(array, seconds(1.0)),
            TimeUnit::Millisecond => numbers::<TimestampMillisecondType>(array, seconds(1e3)),
            TimeUnit::Microsecond => numbers::<TimestampMicrosecondType>(array, seconds(1e6)),
            TimeUnit::Nanosecond => numbers::<TimestampNanosecondType>(array, seconds(1e9)),
        },
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            nullable(array, |row| Cell::text(texts.value(row)))
        }
        DataType::Binary => nullable(array, |row| binary(array.as_binary::<i32>().value(row))),
        DataType::FixedSizeBinary(16) => nullable(array, |row| {
            let bytes = array.as_fixed_size_binary().value(row).try_into().expect("there are 16");
            let hex = format!("{:032x}", u128::from_be_bytes(bytes));
            // As a UUID is written.
            Cell::Text(
                [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into(),
            )
        }),
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            let (item, ends) = (getter(lists.values())?, lists.value_offsets());
            nullable(array, move |row| {
                Cell::List((ends[row] as usize..ends[row + 1] as usize).map(&item).collect())
            })
        }
        _ => return None,
    })
}
