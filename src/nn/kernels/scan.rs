//! A gated linear recurrence in which each step continues from an earlier step of its choice.

use std::iter::zip;

use tch::Tensor;

use super::autograd::{CpuBuffer, with_gradient};
use super::selection::is_fused;
use crate::nn::ops::Upload;
use crate::nn::ops::lookup;

/// The state that each step finds: zero if it has no `previous` step, and otherwise the state that
/// this step found, moved the share `gates` of the way to its `candidates`.
///
/// The tensors are [batch, time, width]. `previous` indexes their first two axes, flattened.
pub fn linked_scan(gates: &Tensor, candidates: &Tensor, previous: &[Option<usize>]) -> Tensor {
    if !is_fused(gates) {
        return reference(gates, candidates, previous);
    }
    let width = gates.size()[2] as usize;
    let links = previous.iter().enumerate();
    let links = Vec::from_iter(links.filter_map(|(to, from)| Some(((*from)? * width, to * width))));
    let inputs = [gates, candidates].map(CpuBuffer::of);
    let mut found = CpuBuffer::zeros_like(&inputs[0]);
    let ([gate, candidate], state) = (inputs.each_ref().map(CpuBuffer::values), found.values_mut());
    for &(from, to) in &links {
        let (earlier, next) = state.split_at_mut(to);
        let inputs = zip(&gate[from..], &candidate[from..]);
        for ((next, state), (gate, candidate)) in
            zip(&mut next[..width], &earlier[from..]).zip(inputs)
        {
            *next = state + gate * (candidate - state);
        }
    }
    with_gradient(&found.tensor().copy(), [gates, candidates], move |grad_output| {
        let [gate, candidate] = inputs.each_ref().map(CpuBuffer::values);
        let (state, mut grad_state) = (found.values(), grad_output.values().to_vec());
        let mut gradients = inputs.each_ref().map(CpuBuffer::zeros_like);
        let [grad_gate, grad_candidate] = gradients.each_mut().map(CpuBuffer::values_mut);
        for &(from, to) in links.iter().rev() {
            let (earlier, grad_next) = grad_state.split_at_mut(to);
            let [gate, candidate, state] =
                [gate, candidate, state].map(|all| &all[from..][..width]);
            let [grad_gate, grad_candidate, grad_state] =
                [&mut *grad_gate, grad_candidate, earlier].map(|all| &mut all[from..][..width]);
            for (unit, gradient) in grad_next[..width].iter().enumerate() {
                grad_gate[unit] += gradient * (candidate[unit] - state[unit]);
                grad_candidate[unit] += gradient * gate[unit];
                grad_state[unit] += gradient * (1.0 - gate[unit]);
            }
        }
        gradients.map(CpuBuffer::into_tensor)
    })
}

/// Composes the steps' affine maps by pointer jumping, in a logarithmic number of rounds.
pub(super) fn reference(gates: &Tensor, candidates: &Tensor, previous: &[Option<usize>]) -> Tensor {
    // An extra row of zeros is the step before every first step, and before itself.
    let links = previous.iter().chain([&None]).map(|from| from.unwrap_or(previous.len()) as i64);
    let mut links = Tensor::from_slice(&Vec::from_iter(links)).upload(gates.device());
    let of_previous =
        |steps: Tensor| lookup(&steps.flatten(0, 1).constant_pad_nd([0, 0, 0, 1]), &links);
    let (mut scale, mut state) = (of_previous(1.0 - gates), of_previous(gates * candidates));
    for _ in 0..=gates.size()[1].ilog2() {
        state = &scale * lookup(&state, &links) + state;
        scale = lookup(&scale, &links) * scale;
        links = links.take(&links);
    }
    state.slice(0, 0, -1, 1).view_as(gates)
}
