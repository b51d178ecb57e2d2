//! DKVMN's value memory, scanned one history at a time so that it stays in the CPU cache.

use std::iter;

use fearless_simd::prelude::*;
use tch::Tensor;

use super::autograd::{CpuBuffer, with_gradient};
use super::selection::is_fused;
use super::simd::{
    LANES, Lanes, accumulate, load, pad_to_lanes, remove_padding, store, vectorised,
};

/// Returns what each step reads from the memory before writing to it: [batch, time, width].
///
/// `initial` is [slots, width] and `weights` [batch, time, slots]. A step turns the memory M into
/// M (1 - w e) + w a, where `erase` and `add` are [batch, time, width].
pub fn read_memory(initial: &Tensor, weights: &Tensor, erase: &Tensor, add: &Tensor) -> Tensor {
    if !is_fused(initial) {
        return reference(initial, weights, erase, add);
    }
    let (width, [initial, erase, add]) =
        (initial.size()[1], [initial, erase, add].map(pad_to_lanes));
    let tensors = [&initial, weights, &erase, &add];
    let inputs = tensors.map(CpuBuffer::of);
    let mut reads = CpuBuffer::zeros_like(&inputs[3]);
    vectorised!(forward(&inputs, reads.values_mut()));
    let reads = with_gradient(reads.tensor(), tensors, move |grad_reads| {
        let mut gradients = inputs.each_ref().map(CpuBuffer::zeros_like);
        vectorised!(backward(&inputs, grad_reads.values(), &mut gradients));
        gradients.map(CpuBuffer::into_tensor)
    });
    remove_padding(reads, width)
}

/// Scans within chunks of about `sqrt(time)` steps, all chunks at once, and then across the chunks.
/// That takes far fewer operations than one step at a time, and a GPU pays for each launch.
pub(super) fn reference(
    initial: &Tensor,
    weights: &Tensor,
    erase: &Tensor,
    add: &Tensor,
) -> Tensor {
    let (batch, time, _) = weights.size3().expect("weights have three axes");
    let length = time.isqrt();
    let padding = (length - time % length) % length;
    // For each place in a chunk: [batch, chunks, 1, slots or width].
    let by_place = |steps: &Tensor| {
        steps.constant_pad_nd([0, 0, 0, padding]).unflatten(1, [-1, length]).split(1, 2)
    };
    let [weights, erase, add] = [weights, erase, add].map(by_place);

    // The memory after some steps of a chunk is `scale * start + shift`.
    let mut maps: Vec<[Tensor; 2]> = Vec::new();
    for ((weight, erase), add) in weights.iter().zip(erase).zip(add) {
        let weight = weight.transpose(2, 3);
        let (scale, shift): (Tensor, Tensor) = (1.0 - &weight * erase, weight * add);
        maps.push(match maps.last() {
            Some([earlier_scale, earlier_shift]) => {
                [&scale * earlier_scale, shift.addcmul(&scale, earlier_shift)]
            }
            None => [scale, shift],
        });
    }
    let [scales, shifts] = maps.pop().expect("a chunk has a step").map(|whole| whole.unbind(1));
    let mut starts = vec![initial.expand([batch, -1, -1], false)];
    for chunk in 0..scales.len() - 1 {
        starts.push(shifts[chunk].addcmul(&scales[chunk], &starts[chunk]));
    }
    let start = Tensor::stack(&starts, 1);
    let memories = iter::once(start.shallow_clone())
        .chain(maps.iter().map(|[scale, shift]| shift.addcmul(scale, &start)));
    let reads =
        Vec::from_iter(weights.iter().zip(memories).map(|(weight, memory)| weight.matmul(&memory)));
    Tensor::cat(&reads, 2).flatten(1, 2).narrow(1, 0, time)
}

/// The batch size, time steps, memory slots and width.
fn sizes([_, weights, erase, _]: &[CpuBuffer; 4]) -> [usize; 4] {
    let (batch, time, slots) = weights.tensor().size3().expect("weights have three axes");
    [batch, time, slots, erase.tensor().size()[2]].map(|size| size as usize)
}

/// Units are independent, so sixteen at a time are scanned over the whole history. This fills
/// `states` with their memory slots before each step of one batch item.
#[inline(always)]
fn scan<S: Simd>(
    simd: S,
    inputs: &[CpuBuffer; 4],
    item: usize,
    unit: usize,
    states: &mut Vec<Lanes<S>>,
) {
    let [_, time, slots, width] = sizes(inputs);
    let [initial, weights, erase, add] = inputs.each_ref().map(CpuBuffer::values);
    states.resize((time + 1) * slots, Lanes::splat(simd, 0.0));
    for (slot, value) in states[..slots].iter_mut().enumerate() {
        *value = load(simd, initial, slot * width + unit);
    }
    for step in 0..time {
        let position = item * time + step;
        let (erase, add) =
            (load(simd, erase, position * width + unit), load(simd, add, position * width + unit));
        let (before, after) = states[step * slots..].split_at_mut(slots);
        for ((after, &before), &weight) in
            after.iter_mut().zip(&*before).zip(&weights[position * slots..])
        {
            *after = before.mul_add(-erase, add).mul_add(weight, before);
        }
    }
}

#[inline(always)]
fn forward<S: Simd>(simd: S, inputs: &[CpuBuffer; 4], reads: &mut [f32]) {
    let ([batch, time, slots, width], weights, mut states) =
        (sizes(inputs), inputs[1].values(), Vec::new());
    for item in 0..batch {
        for unit in (0..width).step_by(LANES) {
            scan(simd, inputs, item, unit, &mut states);
            for (position, memory) in (item * time..).zip(states.chunks(slots).take(time)) {
                let mut read = Lanes::splat(simd, 0.0);
                for (value, &weight) in memory.iter().zip(&weights[position * slots..]) {
                    read = value.mul_add(weight, read);
                }
                store(read, reads, position * width + unit);
            }
        }
    }
}

#[inline(always)]
fn backward<S: Simd>(
    simd: S,
    inputs: &[CpuBuffer; 4],
    grad_reads: &[f32],
    gradients: &mut [CpuBuffer; 4],
) {
    let ([batch, time, slots, width], zero) = (sizes(inputs), Lanes::splat(simd, 0.0));
    let [_, weights, erase, add] = inputs.each_ref().map(CpuBuffer::values);
    let [grad_initial, grad_weights, grad_erase, grad_add] =
        gradients.each_mut().map(CpuBuffer::values_mut);
    // Each weight's gradient is summed across its lanes only at the end.
    let (mut states, mut grad_memory, mut lane_sums) =
        (Vec::new(), vec![zero; slots], vec![zero; time * slots]);
    for item in 0..batch {
        lane_sums.fill(zero);
        for unit in (0..width).step_by(LANES) {
            scan(simd, inputs, item, unit, &mut states);
            grad_memory.fill(zero);
            for step in (0..time).rev() {
                let (position, offset) = (item * time + step, (item * time + step) * width + unit);
                let (erase, add, grad_read) = (
                    load(simd, erase, offset),
                    load(simd, add, offset),
                    load(simd, grad_reads, offset),
                );
                let (mut erase_sum, mut add_sum) = (zero, zero);
                let slot_inputs = states[step * slots..].iter().zip(&weights[position * slots..]);
                let sums = grad_memory.iter_mut().zip(&mut lane_sums[step * slots..]);
                for ((&value, &weight), (grad_slot, grad_weight)) in slot_inputs.zip(sums) {
                    let weighted = *grad_slot * weight;
                    (erase_sum, add_sum) =
                        (weighted.mul_add(-value, erase_sum), add_sum + weighted);
                    *grad_weight = grad_slot.mul_add(
                        value.mul_add(-erase, add),
                        grad_read.mul_add(value, *grad_weight),
                    );
                    *grad_slot = grad_read.mul_add(weight, weighted.mul_add(-erase, *grad_slot));
                }
                store(erase_sum, grad_erase, offset);
                store(add_sum, grad_add, offset);
            }
            for (slot, &gradient) in grad_memory.iter().enumerate() {
                accumulate(gradient, grad_initial, slot * width + unit);
            }
        }
        for (sum, lanes) in grad_weights[item * time * slots..].iter_mut().zip(&lane_sums) {
            *sum = lanes.reduce_sum();
        }
    }
}
