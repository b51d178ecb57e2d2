//! DKVMN's value memory, scanned one history at a time so that it stays in the processor's cache.

use fearless_simd::prelude::*;
use tch::Tensor;

use super::gradient::{Buffer, with_gradient};
use super::lanes::{self, LANES, Lanes, accumulate, load, store, vectorised};

/// What each step reads before it writes: [batch, time, width].
///
/// `first` is [slots, width] and `weights` [batch, time, slots]. A step turns the memory M into
/// M (1 - w e) + w a, where `erase` and `add` are [batch, time, width].
pub fn read_memory(first: &Tensor, weights: &Tensor, erase: &Tensor, add: &Tensor) -> Tensor {
    if !lanes::fits(first) {
        return plain(first, weights, erase, add);
    }
    let tensors = [first, weights, erase, add];
    let inputs = tensors.map(Buffer::of);
    let mut reads = Buffer::zeros_like(&inputs[3]);
    vectorised!(forward(&inputs, reads.values_mut()));
    with_gradient(reads.tensor(), tensors, move |of_reads| {
        let mut gradients = inputs.each_ref().map(Buffer::zeros_like);
        vectorised!(backward(&inputs, of_reads.values(), &mut gradients));
        gradients.map(Buffer::into_tensor)
    })
}

pub(super) fn plain(first: &Tensor, weights: &Tensor, erase: &Tensor, add: &Tensor) -> Tensor {
    let mut memory = first.expand([weights.size()[0], -1, -1], false);
    let mut reads = Vec::new();
    // Each is [batch, 1, slots] or [batch, 1, width].
    for ((weight, erase), add) in
        weights.split(1, 1).iter().zip(erase.split(1, 1)).zip(add.split(1, 1))
    {
        reads.push(weight.bmm(&memory));
        memory = memory.addcmul(&weight.transpose(1, 2), &(add - &memory * erase));
    }
    Tensor::cat(&reads, 1)
}

/// The batch, the time, the slots and the width.
fn sizes([_, weights, erase, _]: &[Buffer; 4]) -> [usize; 4] {
    let (batch, time, slots) = weights.tensor().size3().expect("weights have three axes");
    [batch, time, slots, erase.tensor().size()[2]].map(|size| size as usize)
}

/// The units never meet, so sixteen at a time go through the whole history. This fills `trail` with
/// their slots before each step of one item.
#[inline(always)]
fn scan<S: Simd>(
    simd: S,
    inputs: &[Buffer; 4],
    item: usize,
    unit: usize,
    trail: &mut Vec<Lanes<S>>,
) {
    let [_, time, slots, width] = sizes(inputs);
    let [first, weights, erase, add] = inputs.each_ref().map(Buffer::values);
    trail.resize((time + 1) * slots, Lanes::splat(simd, 0.0));
    for (slot, value) in trail[..slots].iter_mut().enumerate() {
        *value = load(simd, first, slot * width + unit);
    }
    for step in 0..time {
        let place = item * time + step;
        let (erase, add) =
            (load(simd, erase, place * width + unit), load(simd, add, place * width + unit));
        let (before, after) = trail[step * slots..].split_at_mut(slots);
        for ((after, &before), &weight) in
            after.iter_mut().zip(&*before).zip(&weights[place * slots..])
        {
            *after = before.mul_add(-erase, add).mul_add(weight, before);
        }
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, inputs: &[Buffer; 4], reads: &mut [f32]) {
    let ([batch, time, slots, width], weights, mut trail) =
        (sizes(inputs), inputs[1].values(), Vec::new());
    for item in 0..batch {
        for unit in (0..width).step_by(LANES) {
            scan(simd, inputs, item, unit, &mut trail);
            for (place, memory) in (item * time..).zip(trail.chunks(slots).take(time)) {
                let mut read = Lanes::splat(simd, 0.0);
                for (value, &weight) in memory.iter().zip(&weights[place * slots..]) {
                    read = value.mul_add(weight, read);
                }
                store(read, reads, place * width + unit);
            }
        }
    }
}

#[inline(always)]
fn backward<S: Simd>(simd: S, inputs: &[Buffer; 4], of_reads: &[f32], gradients: &mut [Buffer; 4]) {
    let ([batch, time, slots, width], zero) = (sizes(inputs), Lanes::splat(simd, 0.0));
    let [_, weights, erase, add] = inputs.each_ref().map(Buffer::values);
    let [of_first, of_weights, of_erase, of_add] = gradients.each_mut().map(Buffer::values_mut);
    // Each weight's gradient is summed across its lanes only at the end.
    let (mut trail, mut of_memory, mut by_lane) =
        (Vec::new(), vec![zero; slots], vec![zero; time * slots]);
    for item in 0..batch {
        by_lane.fill(zero);
        for unit in (0..width).step_by(LANES) {
            scan(simd, inputs, item, unit, &mut trail);
            of_memory.fill(zero);
            for step in (0..time).rev() {
                let (place, at) = (item * time + step, (item * time + step) * width + unit);
                let (erase, add, of_read) =
                    (load(simd, erase, at), load(simd, add, at), load(simd, of_reads, at));
                let (mut erased, mut added) = (zero, zero);
                let own = trail[step * slots..].iter().zip(&weights[place * slots..]);
                let sums = of_memory.iter_mut().zip(&mut by_lane[step * slots..]);
                for ((&value, &weight), (later, of_weight)) in own.zip(sums) {
                    let written = *later * weight;
                    (erased, added) = (written.mul_add(-value, erased), added + written);
                    *of_weight = later
                        .mul_add(value.mul_add(-erase, add), of_read.mul_add(value, *of_weight));
                    *later = of_read.mul_add(weight, written.mul_add(-erase, *later));
                }
                store(erased, of_erase, at);
                store(added, of_add, at);
            }
            for (slot, &gradient) in of_memory.iter().enumerate() {
                accumulate(gradient, of_first, slot * width + unit);
            }
        }
        for (sum, lanes) in of_weights[item * time * slots..].iter_mut().zip(&by_lane) {
            *sum = lanes.reduce_sum();
        }
    }
}
