//! Collects cells into an Arrow array of their column's type.

use std::slice;

use arrow_array::ArrayRef;
use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Float64Builder, Int64Builder, ListBuilder, StringBuilder,
    TimestampMicrosecondBuilder,
};

use super::column_type::{ColumnType, Scalar};
use crate::data::io::Cell;

type AnyBuilder = Box<dyn ArrayBuilder>;

pub struct ColumnBuilder {
    column_type: ColumnType,
    values: AnyBuilder,
}

impl ColumnBuilder {
    pub fn new(column_type: ColumnType) -> Self {
        let scalars: AnyBuilder = match column_type.scalar {
            Scalar::Bool => Box::new(BooleanBuilder::new()),
            Scalar::Int => Box::new(Int64Builder::new()),
            Scalar::Float => Box::new(Float64Builder::new()),
            Scalar::Timestamp => Box::new(TimestampMicrosecondBuilder::new()),
            Scalar::Text | Scalar::Unknown => Box::new(StringBuilder::new()),
        };
        let nest = |items: AnyBuilder, _| -> AnyBuilder { Box::new(ListBuilder::new(items)) };
        Self { column_type, values: (0..column_type.depth).fold(scalars, nest) }
    }

    /// `cell` must be one of those that the type was inferred from, or missing.
    pub fn push(&mut self, cell: &Cell) {
        append(&mut self.values, self.column_type, cell);
    }

    /// Returns the cells pushed since the last call.
    pub fn finish(&mut self) -> ArrayRef {
        self.values.finish()
    }
}

fn append(values: &mut AnyBuilder, column_type: ColumnType, cell: &Cell) {
    let present = Some(cell).filter(|cell| !cell.is_missing());
    if let Some(depth) = column_type.depth.checked_sub(1) {
        let lists = downcast::<ListBuilder<AnyBuilder>>(values);
        let items = match cell {
            Cell::List(items) => Some(items.as_slice()),
            _ => present.map(slice::from_ref),
        };
        for item in items.unwrap_or_default() {
            append(lists.values(), ColumnType { depth, ..column_type }, item);
        }
        return lists.append(items.is_some());
    }
    let number = || present?.number().ok();
    match column_type.scalar {
        Scalar::Bool => {
            downcast::<BooleanBuilder>(values).append_option(number().map(|x| x != 0.0))
        }
        Scalar::Int => downcast::<Int64Builder>(values).append_option(present.and_then(integer)),
        Scalar::Float => downcast::<Float64Builder>(values).append_option(number()),
        Scalar::Timestamp => downcast::<TimestampMicrosecondBuilder>(values)
            .append_option(number().map(|seconds| (seconds * 1e6).round() as i64)),
        Scalar::Text | Scalar::Unknown => {
            downcast::<StringBuilder>(values).append_option(present.and_then(|cell| match cell {
                Cell::Text(text) => Some(text.as_ref().into()),
                _ => cell.name().ok(),
            }))
        }
    }
}

/// Unlike [`Cell::integer`], this is exact for a long integer that ends in `.0`.
fn integer(cell: &Cell) -> Option<i64> {
    match cell {
        Cell::Int(number) => Some(*number),
        _ => cell.name().ok()?.parse().ok(),
    }
}

fn downcast<T: ArrayBuilder>(values: &mut AnyBuilder) -> &mut T {
    values.as_any_mut().downcast_mut().expect("the builder was made for this type")
}
