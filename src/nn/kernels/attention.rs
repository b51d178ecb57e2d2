//! Causal attention, plain or with AKT's decay.
//!
//! Each lane is one of sixteen neighbouring queries, and the loops run over the keys. So the sums of
//! a softmax are plain additions, the future is never computed, and no [time, time] tensor is made.

use fearless_simd::prelude::*;
use tch::{Device, Kind, Tensor};

use super::gradient::{Buffer, with_gradient};
use super::lanes::{LANES, Lanes, accumulate, exp, load, vectorised};
use crate::nn::mask::{lags, mask_bias};

/// Which keys a query sees, and how their weight fades.
#[derive(Clone, Copy)]
pub struct AttentionOptions<'a> {
    /// 0 if it sees its own step, 1 if only those before. A query that sees nothing gives zeros.
    pub min_lag: usize,
    /// [heads]: each score is multiplied by `exp(-decay * distance)`. The distance to a key is the
    /// root of its lag times the attention paid since, and passes no gradient.
    pub decay: Option<&'a Tensor>,
}

/// All are [batch, heads, time, size].
pub fn attend(query: &Tensor, key: &Tensor, value: &Tensor, reach: AttentionOptions) -> Tensor {
    if query.device() != Device::Cpu {
        return plain(query, key, value, reach);
    }
    let (batch, heads, time, size) = query.size4().expect("heads have four axes");
    let padding = (size as usize).next_multiple_of(LANES) as i64 - size;
    let lay_out = |input: &Tensor| match padding {
        0 => input.transpose(1, 2),
        _ => input.transpose(1, 2).constant_pad_nd([0, padding]),
    };
    let decay = reach
        .decay
        .map_or_else(|| Tensor::zeros([heads], (Kind::Float, Device::Cpu)), Tensor::shallow_clone);
    let tensors = [lay_out(query), lay_out(key), lay_out(value), decay];
    let problem = Problem {
        inputs: tensors.each_ref().map(Buffer::of),
        sizes: [batch, time, heads, size + padding].map(|size| size as usize),
        scale: (size as f32).sqrt().recip(),
        min_lag: reach.min_lag as f32,
        decays: reach.decay.is_some(),
    };
    let mut output = Buffer::zeros_like(&problem.inputs[0]);
    vectorised!(forward(&problem, output.values_mut()));
    let output = with_gradient(output.tensor(), tensors.each_ref(), move |of_output| {
        let mut gradients = problem.inputs.each_ref().map(Buffer::zeros_like);
        vectorised!(backward(&problem, of_output.values(), &mut gradients));
        gradients.map(Buffer::into_tensor)
    });
    if padding == 0 { output } else { output.narrow(3, 0, size) }.transpose(1, 2)
}

pub(super) fn plain(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    reach: AttentionOptions,
) -> Tensor {
    let (.., time, size) = query.size4().expect("heads have four axes");
    // With the keys newest first, the attention paid since a step is a running sum. Taking it as
    // one less the rest would leave rounding errors for the square root to magnify.
    let (key, value, lags) = (key.flip(2), value.flip(2), lags(time, query.device()).flip(1));
    // A first step that has nothing to see looks at itself, and is zeroed below.
    let visible = lags.ge(reach.min_lag as i64);
    let sees_any = visible.any_dim(1, true).to_kind(Kind::Float);
    let _ = visible.get(0).get(-1).fill_(1);
    let hidden = mask_bias(&visible);
    let mut scores = (query / (size as f64).sqrt()).matmul(&key.transpose(2, 3));
    if let Some(decay) = reach.decay {
        let since =
            (scores.detach() + &hidden).softmax(-1, None).cumsum(-1, None).constant_pad_nd([1, -1]);
        let distance = (since * lags.clamp_min(0.0)).sqrt();
        scores = (distance * -decay.view([-1, 1, 1])).exp() * scores;
    }
    (scores + hidden).softmax(-1, None).matmul(&value) * sees_any
}

struct Problem {
    /// Queries, keys and values as [batch, time, heads, size], and the decays.
    inputs: [Buffer; 4],
    sizes: [usize; 4],
    scale: f32,
    min_lag: f32,
    decays: bool,
}

/// Up to sixteen queries of one head, and the keys up to the last of them.
#[derive(Clone, Copy)]
struct Block {
    head: usize,
    /// Where the head's first step begins, and how far apart steps are.
    origin: usize,
    stride: usize,
    first: usize,
    end: usize,
}

impl Problem {
    fn blocks(&self) -> Vec<Block> {
        let [batch, time, heads, size] = self.sizes;
        let of_head = |index: usize| {
            let (head, origin) =
                (index % heads, (index / heads * time * heads + index % heads) * size);
            let block = move |first| Block {
                head,
                origin,
                stride: heads * size,
                first,
                end: time.min(first + LANES),
            };
            (0..time).step_by(LANES).map(block)
        };
        (0..batch * heads).flat_map(of_head).collect()
    }
}

/// Sixteen components from `unit` on, as the block's methods take and give them.
type Tile<S> = [Lanes<S>; LANES];

impl Block {
    #[inline(always)]
    fn at(self, step: usize, unit: usize) -> usize {
        self.origin + step * self.stride + unit
    }

    /// Adds to each key's sums its product with each query's row of `own`.
    #[inline(always)]
    fn project<S: Simd>(
        self,
        simd: S,
        own: &[f32],
        others: &[f32],
        unit: usize,
        sums: &mut [Lanes<S>],
    ) {
        let mut columns: Tile<S> = [Lanes::splat(simd, 0.0); LANES];
        for (lane, step) in (self.first..self.end).enumerate() {
            for (column, &value) in columns.iter_mut().zip(&own[self.at(step, unit)..][..LANES]) {
                column.as_mut_slice()[lane] = value;
            }
        }
        for (step, sum) in sums.iter_mut().enumerate() {
            let mut total = *sum;
            for (column, &value) in columns.iter().zip(&others[self.at(step, unit)..][..LANES]) {
                total = column.mul_add(value, total);
            }
            *sum = total;
        }
    }

    /// Sets each query's row of `target` to the weighted sum of the keys' rows of `source`.
    #[inline(always)]
    fn blend<S: Simd>(
        self,
        simd: S,
        weights: &[Lanes<S>],
        source: &[f32],
        unit: usize,
        target: &mut [f32],
    ) {
        let mut sums: Tile<S> = [Lanes::splat(simd, 0.0); LANES];
        for (step, weight) in weights.iter().enumerate() {
            for (sum, &value) in sums.iter_mut().zip(&source[self.at(step, unit)..][..LANES]) {
                *sum = weight.mul_add(value, *sum);
            }
        }
        let mut columns = [0.0; LANES * LANES];
        for (sum, column) in sums.iter().zip(columns.chunks_exact_mut(LANES)) {
            sum.store_slice(column);
        }
        for (lane, step) in (self.first..self.end).enumerate() {
            for (index, cell) in target[self.at(step, unit)..][..LANES].iter_mut().enumerate() {
                *cell = columns[index * LANES + lane];
            }
        }
    }

    /// Adds to each key's row of `target` the weighted sum of the queries' rows of `source`.
    #[inline(always)]
    fn spread<S: Simd>(
        self,
        simd: S,
        weights: &[Lanes<S>],
        source: &[f32],
        unit: usize,
        target: &mut [f32],
    ) {
        let mut rows: Tile<S> = [Lanes::splat(simd, 0.0); LANES];
        for (row, step) in rows.iter_mut().zip(self.first..self.end) {
            *row = load(simd, source, self.at(step, unit));
        }
        for (step, weights) in weights.iter().enumerate() {
            let mut total = Lanes::splat(simd, 0.0);
            for (row, &weight) in rows.iter().zip(weights.as_slice()) {
                total = row.mul_add(weight, total);
            }
            accumulate(total, target, self.at(step, unit));
        }
    }
}

/// For each key of a block.
struct Weighing<S: Simd> {
    scores: Vec<Lanes<S>>,
    distances: Vec<Lanes<S>>,
    /// What is left of each score.
    kept: Vec<Lanes<S>>,
    weights: Vec<Lanes<S>>,
}

impl<S: Simd> Weighing<S> {
    fn new() -> Self {
        Self { scores: vec![], distances: vec![], kept: vec![], weights: vec![] }
    }

    #[inline(always)]
    fn weigh(&mut self, simd: S, problem: &Problem, inputs: [&[f32]; 4], block: Block) {
        let (zero, [queries, keys, _, decays]) = (Lanes::splat(simd, 0.0), inputs);
        let Self { scores, distances, kept, weights } = self;
        scores.clear();
        for all in [&mut *scores, &mut *distances, &mut *kept, &mut *weights] {
            all.resize(block.end, zero);
        }
        for unit in (0..problem.sizes[3]).step_by(LANES) {
            block.project(simd, queries, keys, unit, scores);
        }
        for (score, weight) in scores.iter_mut().zip(&mut *weights) {
            *score *= problem.scale;
            *weight = *score;
        }
        let steps = Lanes::from_fn(simd, |lane| (block.first + lane) as f32);
        softmax(weights, steps - problem.min_lag);
        if problem.decays {
            let mut since = zero;
            for key in (0..block.end).rev() {
                distances[key] = (since * (steps - key as f32).max(0.0)).sqrt();
                since += weights[key];
                kept[key] = exp(distances[key] * -decays[block.head]);
                weights[key] = scores[key] * kept[key];
            }
            softmax(weights, steps - problem.min_lag);
        }
    }
}

/// Over the keys up to each lane's `last`. The rest get exactly 0.
#[inline(always)]
fn softmax<S: Simd>(values: &mut [Lanes<S>], last: Lanes<S>) {
    let zero = Lanes::splat(last.simd, 0.0);
    let (mut most, mut total, mut left) = (zero + f32::MIN, zero, last);
    for &value in &*values {
        most = left.simd_ge(0.0).select(most.max(value), most);
        left -= 1.0;
    }
    left = last;
    for value in &mut *values {
        *value = left.simd_ge(0.0).select(exp(*value - most), zero);
        total += *value;
        left -= 1.0;
    }
    // Where any key is visible, the largest term is 1.
    let share = total.max(0.5).recip();
    for value in values {
        *value *= share;
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, problem: &Problem, output: &mut [f32]) {
    let (inputs, mut weighing) = (problem.inputs.each_ref().map(Buffer::values), Weighing::new());
    for block in problem.blocks() {
        weighing.weigh(simd, problem, inputs, block);
        for unit in (0..problem.sizes[3]).step_by(LANES) {
            block.blend(simd, &weighing.weights, inputs[2], unit, output);
        }
    }
}

/// Weighs each block again, which costs less than keeping the weights.
#[inline(always)]
fn backward<S: Simd>(simd: S, problem: &Problem, of_output: &[f32], gradients: &mut [Buffer; 4]) {
    let inputs @ [queries, keys, values, _] = problem.inputs.each_ref().map(Buffer::values);
    let [of_queries, of_keys, of_values, of_decays] = gradients.each_mut().map(Buffer::values_mut);
    let (zero, mut weighing, mut flow) = (Lanes::splat(simd, 0.0), Weighing::new(), Vec::new());
    for block in problem.blocks() {
        weighing.weigh(simd, problem, inputs, block);
        let Weighing { scores, distances, kept, weights } = &weighing;
        flow.clear();
        flow.resize(block.end, zero);
        for unit in (0..problem.sizes[3]).step_by(LANES) {
            block.project(simd, of_output, values, unit, &mut flow);
            block.spread(simd, weights, of_output, unit, of_values);
        }
        // From the gradient of each weight to that of its score.
        let (mut mean, mut of_decay) = (zero, zero);
        for (gradient, &weight) in flow.iter().zip(weights) {
            mean = gradient.mul_add(weight, mean);
        }
        for (key, gradient) in flow.iter_mut().enumerate() {
            *gradient = (*gradient - mean) * weights[key];
            if problem.decays {
                *gradient *= kept[key];
                of_decay -= *gradient * scores[key] * distances[key];
            }
            *gradient *= problem.scale;
        }
        of_decays[block.head] += of_decay.reduce_sum();
        for unit in (0..problem.sizes[3]).step_by(LANES) {
            block.blend(simd, &flow, keys, unit, of_queries);
            block.spread(simd, &flow, queries, unit, of_keys);
        }
    }
}
