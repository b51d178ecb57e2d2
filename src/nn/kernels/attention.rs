//! Causal attention, with an optional distance decay (AKT's monotonic attention).
//!
//! Each SIMD lane holds one of sixteen adjacent queries, and the loops run over the keys. The
//! softmax therefore needs no horizontal sums, later keys are skipped, and no [time, time] tensor
//! is allocated.

use fearless_simd::prelude::*;
use tch::{Device, Kind, Tensor};

use super::autograd::{CpuBuffer, with_gradient};
use super::selection::is_fused;
use super::simd::{
    LANES, Lanes, accumulate, exp, has_wide_registers, load, pad_to_lanes, remove_padding, store,
    vectorised,
};
use crate::nn::mask::{lags, mask_bias};

/// Which keys a query attends to, and how their scores decay with distance.
#[derive(Clone, Copy, Default)]
pub struct AttentionOptions<'a> {
    /// 0 to include the query's own step, 1 for earlier steps only. With no key the output is zero.
    pub min_lag: usize,
    /// [heads]: each score is multiplied by `exp(-decay * distance)`. The distance to a key is the
    /// square root of its lag times the total attention on later keys. It has no gradient.
    pub decay: Option<&'a Tensor>,
    pub weighting: Weighting,
}

/// How scores become attention weights.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Weighting {
    #[default]
    Softmax,
    /// A softmax over the `k` highest scores. The weight of a lower score falls steeply but
    /// continuously to zero, so that a rounding error cannot swap two keys and move the output.
    TopK(usize),
    /// DTransformer's MaxOut: a softmax scaled so that its largest weight is 1, by a factor of at
    /// most [`MAX_OUT_LIMIT`]. Evidence then accumulates over keys instead of being averaged.
    MaxOut,
}

/// A score's distance below the `k`th highest is subtracted from it this many times.
const TOP_K_STEEPNESS: f32 = 50.0;
const MAX_OUT_LIMIT: f32 = 5.0;

/// The inputs and the output are [batch, heads, time, size].
pub fn attend(query: &Tensor, key: &Tensor, value: &Tensor, options: AttentionOptions) -> Tensor {
    if !is_fused(query) {
        return reference(query, key, value, options);
    }
    let (batch, heads, time, size) = query.size4().expect("heads have four axes");
    let transpose_and_pad = |input: &Tensor| pad_to_lanes(&input.transpose(1, 2));
    let decay = options
        .decay
        .map_or_else(|| Tensor::zeros([heads], (Kind::Float, Device::Cpu)), Tensor::shallow_clone);
    let tensors =
        [transpose_and_pad(query), transpose_and_pad(key), transpose_and_pad(value), decay];
    let attention = AttentionInputs {
        inputs: tensors.each_ref().map(CpuBuffer::of),
        sizes: [batch, time, heads, tensors[0].size()[3]].map(|size| size as usize),
        scale: (size as f32).sqrt().recip(),
        min_lag: options.min_lag as f32,
        has_decay: options.decay.is_some(),
        weighting: options.weighting,
    };
    let mut output = CpuBuffer::zeros_like(&attention.inputs[0]);
    vectorised!(forward(&attention, output.values_mut()));
    let output = with_gradient(output.tensor(), tensors.each_ref(), move |grad_output| {
        let mut gradients = attention.inputs.each_ref().map(CpuBuffer::zeros_like);
        vectorised!(backward(&attention, grad_output.values(), &mut gradients));
        gradients.map(CpuBuffer::into_tensor)
    });
    remove_padding(output, size).transpose(1, 2)
}

pub(super) fn reference(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    options: AttentionOptions,
) -> Tensor {
    let (.., time, size) = query.size4().expect("heads have four axes");
    if options.min_lag == 0 && options.decay.is_none() && options.weighting == Weighting::Softmax {
        // A GPU's fused kernels need aligned head sizes.
        let ([query, key, value], scale) =
            ([query, key, value].map(pad_to_lanes), (size as f64).sqrt().recip());
        let output = Tensor::scaled_dot_product_attention(
            &query,
            &key,
            &value,
            None::<Tensor>,
            0.0,
            true,
            scale,
            false,
        );
        return remove_padding(output, size);
    }
    // With the keys reversed, the attention on later keys is a cumulative sum. Computing it as one
    // minus the rest would leave rounding errors, which the square root magnifies.
    let (key, value, lags) = (key.flip(2), value.flip(2), lags(time, query.device()).flip(1));
    // A first step with no visible key attends to itself to avoid NaN, and is zeroed below.
    let visible = lags.ge(options.min_lag as i64);
    let has_key = visible.any_dim(1, true).to_kind(Kind::Float);
    let _ = visible.get(0).get(-1).fill_(1);
    let mask = mask_bias(&visible);
    let mut scores = (query / (size as f64).sqrt()).matmul(&key.transpose(2, 3));
    if let Some(decay) = options.decay {
        let later_attention =
            (scores.detach() + &mask).softmax(-1, None).cumsum(-1, None).constant_pad_nd([1, -1]);
        let distance = (later_attention * lags.clamp_min(0.0)).sqrt();
        scores = (distance * -decay.view([-1, 1, 1])).exp() * scores;
    }
    let softmax = |scores: &Tensor| (scores + &mask).softmax(-1, None);
    let weights = match options.weighting {
        Weighting::Softmax => softmax(&scores),
        Weighting::TopK(k) => {
            let (highest, _) = (&scores + &mask).topk(time.min(k as i64), -1, true, false);
            let shortfall = (highest.amin(-1, true) - &scores).detach().clamp_min(0.0);
            softmax(&(scores - shortfall * f64::from(TOP_K_STEEPNESS)))
        }
        Weighting::MaxOut => {
            let weights = softmax(&scores);
            &weights / weights.amax(-1, true).clamp_min(f64::from(MAX_OUT_LIMIT.recip()))
        }
    };
    weights.matmul(&value) * has_key
}

struct AttentionInputs {
    /// Queries, keys and values as [batch, time, heads, size], and the decays.
    inputs: [CpuBuffer; 4],
    /// The batch size, time steps, heads and padded head size.
    sizes: [usize; 4],
    scale: f32,
    min_lag: f32,
    has_decay: bool,
    weighting: Weighting,
}

/// Up to sixteen queries of one head, and the keys up to the last of them.
#[derive(Clone, Copy)]
struct QueryBlock {
    head: usize,
    /// The offset of the head's first step, and the distance between steps.
    origin: usize,
    stride: usize,
    first: usize,
    end: usize,
}

impl AttentionInputs {
    fn blocks(&self) -> Vec<QueryBlock> {
        let [batch, time, heads, size] = self.sizes;
        let head_blocks = |index: usize| {
            let (head, origin) =
                (index % heads, (index / heads * time * heads + index % heads) * size);
            let block = move |first| QueryBlock {
                head,
                origin,
                stride: heads * size,
                first,
                end: time.min(first + LANES),
            };
            (0..time).step_by(LANES).map(block)
        };
        (0..batch * heads).flat_map(head_blocks).collect()
    }
}

/// A 16 x 16 tile: the block's queries by the sixteen components that start at `unit`.
type Tile<S> = [Lanes<S>; LANES];

impl QueryBlock {
    #[inline(always)]
    fn offset(self, step: usize, unit: usize) -> usize {
        self.origin + step * self.stride + unit
    }

    /// Adds to `sums` the dot product of each query's row with each key's row.
    #[inline(always)]
    fn dot_products<S: Simd>(
        self,
        simd: S,
        query_rows: &[f32],
        key_rows: &[f32],
        unit: usize,
        sums: &mut [Lanes<S>],
    ) {
        let mut columns: Tile<S> = [Lanes::splat(simd, 0.0); LANES];
        for (lane, step) in (self.first..self.end).enumerate() {
            for (column, &value) in
                columns.iter_mut().zip(&query_rows[self.offset(step, unit)..][..LANES])
            {
                column.as_mut_slice()[lane] = value;
            }
        }
        let key = |step| self.row(key_rows, step, unit);
        multiply_tile(simd, &columns, key, sums);
    }

    #[inline(always)]
    fn row(self, rows: &[f32], step: usize, unit: usize) -> &[f32; LANES] {
        rows[self.offset(step, unit)..].first_chunk().expect("a row is a multiple of the lanes")
    }

    /// Sets each query's row of `target` to the weighted sum of the keys' rows of `source`.
    #[inline(always)]
    fn sum_over_keys<S: Simd>(
        self,
        simd: S,
        weights: &[Lanes<S>],
        source: &[f32],
        unit: usize,
        target: &mut [f32],
    ) {
        let mut columns = [0.0; LANES * LANES];
        for first in (0..LANES).step_by(live_sums(simd)) {
            let mut sums = [Lanes::splat(simd, 0.0); MAX_LIVE_SUMS];
            for (step, weight) in weights.iter().enumerate() {
                let values = &self.row(source, step, unit)[first..];
                for index in 0..live_sums(simd) {
                    sums[index] = weight.mul_add(values[index], sums[index]);
                }
            }
            for (index, &sum) in sums[..live_sums(simd)].iter().enumerate() {
                store(sum, &mut columns, (first + index) * LANES);
            }
        }
        for (lane, step) in (self.first..self.end).enumerate() {
            for (index, cell) in target[self.offset(step, unit)..][..LANES].iter_mut().enumerate() {
                *cell = columns[index * LANES + lane];
            }
        }
    }

    /// Adds to each key's row of `target` the weighted sum of the queries' rows of `source`.
    #[inline(always)]
    fn sum_over_queries<S: Simd>(
        self,
        simd: S,
        weights: &[Lanes<S>],
        source: &[f32],
        unit: usize,
        target: &mut [f32],
    ) {
        let mut rows: Tile<S> = [Lanes::splat(simd, 0.0); LANES];
        for (row, step) in rows.iter_mut().zip(self.first..self.end) {
            *row = load(simd, source, self.offset(step, unit));
        }
        let mut totals = vec![Lanes::splat(simd, 0.0); weights.len()];
        let of_key =
            |step: usize| weights[step].as_slice().first_chunk().expect("it has the lanes");
        multiply_tile(simd, &rows, of_key, &mut totals);
        for (step, total) in totals.into_iter().enumerate() {
            accumulate(total, target, self.offset(step, unit));
        }
    }
}

const MAX_LIVE_SUMS: usize = 8;

/// How many sums to compute at once: enough to hide an addition's latency, and all in registers.
#[inline(always)]
fn live_sums<S: Simd>(simd: S) -> usize {
    if has_wide_registers(simd) { MAX_LIVE_SUMS } else { MAX_LIVE_SUMS / 2 }
}

/// Adds to each of `sums` the tile's vectors, weighted by the `factors` for that sum's index.
#[inline(always)]
fn multiply_tile<'a, S: Simd>(
    simd: S,
    tile: &Tile<S>,
    factors: impl Fn(usize) -> &'a [f32; LANES],
    sums: &mut [Lanes<S>],
) {
    for first in (0..sums.len()).step_by(live_sums(simd)) {
        // Past the end, the last sum is computed again.
        let (mut rows, mut live) = ([factors(first); MAX_LIVE_SUMS], [sums[first]; MAX_LIVE_SUMS]);
        let last = sums.len() - 1;
        for index in 1..live_sums(simd) {
            let own = last.min(first + index);
            (rows[index], live[index]) = (factors(own), sums[own]);
        }
        for lane in 0..LANES {
            for index in 0..live_sums(simd) {
                live[index] = tile[lane].mul_add(rows[index][lane], live[index]);
            }
        }
        for index in 0..live_sums(simd) {
            sums[last.min(first + index)] = live[index];
        }
    }
}

/// The attention weights of a block and their intermediate values, with one vector per key.
struct AttentionWeights<S: Simd> {
    scores: Vec<Lanes<S>>,
    distances: Vec<Lanes<S>>,
    /// The factor by which the decay multiplies each score.
    decay_factors: Vec<Lanes<S>>,
    weights: Vec<Lanes<S>>,
    /// For [`Weighting::TopK`]: the highest scores, in descending order.
    highest: Vec<Lanes<S>>,
}

impl<S: Simd> AttentionWeights<S> {
    fn new() -> Self {
        Self {
            scores: vec![],
            distances: vec![],
            decay_factors: vec![],
            weights: vec![],
            highest: vec![],
        }
    }

    #[inline(always)]
    fn compute(
        &mut self,
        simd: S,
        attention: &AttentionInputs,
        inputs: [&[f32]; 4],
        block: QueryBlock,
    ) {
        let (zero, [queries, keys, _, decays]) = (Lanes::splat(simd, 0.0), inputs);
        let Self { scores, distances, decay_factors, weights, highest } = self;
        scores.clear();
        for all in [&mut *scores, &mut *distances, &mut *decay_factors, &mut *weights] {
            all.resize(block.end, zero);
        }
        for unit in (0..attention.sizes[3]).step_by(LANES) {
            block.dot_products(simd, queries, keys, unit, scores);
        }
        for (score, weight) in scores.iter_mut().zip(&mut *weights) {
            *score *= attention.scale;
            *weight = *score;
        }
        let steps = Lanes::from_fn(simd, |lane| (block.first + lane) as f32);
        let last = steps - attention.min_lag;
        if attention.has_decay {
            softmax(weights, last, 1.0);
            let mut later_attention = zero;
            for key in (0..block.end).rev() {
                distances[key] = (later_attention * (steps - key as f32).max(0.0)).sqrt();
                later_attention += weights[key];
                decay_factors[key] = exp(distances[key] * -decays[block.head]);
                weights[key] = scores[key] * decay_factors[key];
            }
        }
        match attention.weighting {
            Weighting::Softmax => softmax(weights, last, 1.0),
            Weighting::MaxOut => softmax(weights, last, MAX_OUT_LIMIT),
            Weighting::TopK(k) => {
                highest.clear();
                highest.resize(k.min(block.end), zero + f32::MIN);
                keep_highest(weights, last, highest);
                softmax(weights, last, 1.0);
            }
        }
    }
}

/// Lowers the scores that are not among the `highest.len()` highest up to each lane's `last` key.
#[inline(always)]
fn keep_highest<S: Simd>(scores: &mut [Lanes<S>], last: Lanes<S>, highest: &mut [Lanes<S>]) {
    let (lowest, mut remaining) = (Lanes::splat(last.simd, f32::MIN), last);
    for &score in &*scores {
        let mut candidate = remaining.simd_ge(0.0).select(score, lowest);
        for kept in &mut *highest {
            (*kept, candidate) = (kept.max(candidate), kept.min(candidate));
        }
        remaining -= 1.0;
    }
    let threshold = highest[highest.len() - 1];
    for score in scores {
        *score = (*score - threshold).min(0.0).mul_add(TOP_K_STEEPNESS, *score);
    }
}

/// A masked softmax over the keys up to each lane's `last`. Later keys get exactly 0. The weights
/// are scaled to sum to `limit`, or to less if the largest would then exceed 1.
#[inline(always)]
fn softmax<S: Simd>(values: &mut [Lanes<S>], last: Lanes<S>, limit: f32) {
    let zero = Lanes::splat(last.simd, 0.0);
    let (mut max, mut total, mut remaining) = (zero + f32::MIN, zero, last);
    for &value in &*values {
        max = remaining.simd_ge(0.0).select(max.max(value), max);
        remaining -= 1.0;
    }
    remaining = last;
    for value in &mut *values {
        *value = remaining.simd_ge(0.0).select(exp(*value - max), zero);
        total += *value;
        remaining -= 1.0;
    }
    let normaliser = total.simd_gt(limit).select(total.recip() * limit, zero + 1.0);
    for value in values {
        *value *= normaliser;
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, attention: &AttentionInputs, output: &mut [f32]) {
    let (inputs, mut scratch) =
        (attention.inputs.each_ref().map(CpuBuffer::values), AttentionWeights::new());
    for block in attention.blocks() {
        scratch.compute(simd, attention, inputs, block);
        for unit in (0..attention.sizes[3]).step_by(LANES) {
            block.sum_over_keys(simd, &scratch.weights, inputs[2], unit, output);
        }
    }
}

/// Recomputes each block's attention weights, which is cheaper than storing them.
#[inline(always)]
fn backward<S: Simd>(
    simd: S,
    attention: &AttentionInputs,
    grad_output: &[f32],
    gradients: &mut [CpuBuffer; 4],
) {
    let inputs @ [queries, keys, values, _] = attention.inputs.each_ref().map(CpuBuffer::values);
    let [grad_queries, grad_keys, grad_values, grad_decays] =
        gradients.each_mut().map(CpuBuffer::values_mut);
    let (zero, mut scratch, mut grad_scores) =
        (Lanes::splat(simd, 0.0), AttentionWeights::new(), Vec::new());
    for block in attention.blocks() {
        scratch.compute(simd, attention, inputs, block);
        let AttentionWeights { scores, distances, decay_factors, weights, .. } = &scratch;
        grad_scores.clear();
        grad_scores.resize(block.end, zero);
        for unit in (0..attention.sizes[3]).step_by(LANES) {
            block.dot_products(simd, grad_output, values, unit, &mut grad_scores);
            block.sum_over_queries(simd, weights, grad_output, unit, grad_values);
        }
        // Backpropagate from the weights through the softmax to the scores.
        let (mut mean, mut grad_decay) = (zero, zero);
        for (gradient, &weight) in grad_scores.iter().zip(weights) {
            mean = gradient.mul_add(weight, mean);
        }
        // Under MaxOut, the normaliser is the largest weights if those are 1, and else the total.
        let mut largest = zero;
        if attention.weighting == Weighting::MaxOut {
            for weight in weights {
                largest += weight.simd_ge(1.0).select(zero + 1.0, zero);
            }
            mean /= largest.simd_gt(0.0).select(largest, zero + MAX_OUT_LIMIT);
        }
        for (key, gradient) in grad_scores.iter_mut().enumerate() {
            let in_normaliser = largest.simd_eq(0.0) | weights[key].simd_ge(1.0);
            *gradient = (*gradient - in_normaliser.select(mean, zero)) * weights[key];
            if attention.has_decay {
                *gradient *= decay_factors[key];
                grad_decay -= *gradient * scores[key] * distances[key];
            }
            *gradient *= attention.scale;
        }
        grad_decays[block.head] += grad_decay.reduce_sum();
        for unit in (0..attention.sizes[3]).step_by(LANES) {
            block.sum_over_keys(simd, &grad_scores, keys, unit, grad_queries);
            block.sum_over_queries(simd, &grad_scores, queries, unit, grad_keys);
        }
    }
}
