//! Matrix products whose right factor is used many times, and so is packed only once.
//!
//! BLAS packs both factors in every call, which for one step of a recurrence takes nearly as long
//! as the arithmetic.

use fearless_simd::prelude::*;

use super::autograd::CpuBuffer;
use super::simd::{LANES, Lanes, has_wide_registers, load, store, vectorised};

/// The rows of a tile of the output, which stays in registers.
const TILE_ROWS: usize = 6;

/// A matrix whose number of columns is a multiple of [`LANES`], stored as panels of adjacent columns.
pub struct PackedMatrix {
    /// Aligned to a cache line, as libtorch's memory is.
    values: CpuBuffer,
    rows: usize,
    columns: usize,
}

/// The number of vectors across a tile.
#[inline(always)]
fn tile_vectors<S: Simd>(simd: S) -> usize {
    if has_wide_registers(simd) { 4 } else { 1 }
}

/// Each panel's first column and number of vectors.
fn panels(columns: usize, vectors: usize) -> impl Iterator<Item = (usize, usize)> {
    let starts = (0..columns).step_by(vectors * LANES);
    starts.map(move |first| (first, vectors.min((columns - first) / LANES)))
}

impl PackedMatrix {
    pub fn new(matrix: &CpuBuffer) -> Self {
        let (rows, columns) = matrix.tensor().size2().expect("it is a matrix");
        let (rows, columns, source) = (rows as usize, columns as usize, matrix.values());
        let mut values = CpuBuffer::zeros_like(matrix);
        let packed = values.values_mut();
        for (first, vectors) in panels(columns, vectorised!(tile_vectors())) {
            let panel = packed[first * rows..].chunks_mut(vectors * LANES);
            for (target, row) in panel.zip(source.chunks(columns)) {
                target.copy_from_slice(&row[first..][..target.len()]);
            }
        }
        Self { values, rows, columns }
    }

    /// Sets `output` to `left` times this matrix. Both are row-major.
    pub fn multiply(&self, left: &[f32], output: &mut [f32]) {
        vectorised!(multiply(self, left, output));
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, right: &PackedMatrix, left: &[f32], output: &mut [f32]) {
    let (depth, stride, packed) = (right.rows, right.columns, right.values.values());
    for (first, vectors) in panels(stride, tile_vectors(simd)) {
        let panel = &packed[first * depth..][..vectors * LANES * depth];
        for (left, output) in
            left.chunks(TILE_ROWS * depth).zip(output.chunks_mut(TILE_ROWS * stride))
        {
            let output = &mut output[first..];
            match vectors {
                1 => rows_of_panel::<S, 1>(simd, left, panel, output, stride),
                2 => rows_of_panel::<S, 2>(simd, left, panel, output, stride),
                3 => rows_of_panel::<S, 3>(simd, left, panel, output, stride),
                _ => rows_of_panel::<S, 4>(simd, left, panel, output, stride),
            }
        }
    }
}

/// Multiplies up to [`TILE_ROWS`] rows by a panel.
#[inline(always)]
fn rows_of_panel<S: Simd, const VECTORS: usize>(
    simd: S,
    left: &[f32],
    panel: &[f32],
    output: &mut [f32],
    stride: usize,
) {
    match left.len() / (panel.len() / (VECTORS * LANES)) {
        ..=2 => tile::<S, 2, VECTORS>(simd, left, panel, output, stride),
        3..=4 => tile::<S, 4, VECTORS>(simd, left, panel, output, stride),
        _ => tile::<S, TILE_ROWS, VECTORS>(simd, left, panel, output, stride),
    }
}

/// If `left` has fewer than `ROWS` rows, its last is multiplied again and not stored.
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "constant ranges are unrolled at any optimisation level"
)]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    left: &[f32],
    panel: &[f32],
    output: &mut [f32],
    stride: usize,
) {
    let panel: &[[[f32; LANES]; VECTORS]] = panel.as_chunks().0.as_chunks().0;
    let depth = panel.len();
    let count = left.len() / depth;
    let mut rows = [&left[..depth]; ROWS];
    for row in 0..ROWS {
        rows[row] = &left[row.min(count - 1) * depth..][..depth];
    }
    let mut sums = [[Lanes::splat(simd, 0.0); VECTORS]; ROWS];
    for index in 0..depth {
        let mut factors = [Lanes::splat(simd, 0.0); VECTORS];
        for vector in 0..VECTORS {
            factors[vector] = load(simd, &panel[index][vector], 0);
        }
        for row in 0..ROWS {
            let value = Lanes::splat(simd, rows[row][index]);
            for vector in 0..VECTORS {
                sums[row][vector] = factors[vector].mul_add(value, sums[row][vector]);
            }
        }
    }
    for row in 0..ROWS {
        for vector in 0..VECTORS {
            if row < count {
                store(sums[row][vector], output, row * stride + vector * LANES);
            }
        }
    }
}
