//! The waviness regulariser of DKT+ (Yeung and Yeung, 2018).

use fearless_simd::Simd;
use tch::Tensor;

use super::autograd::{CpuBuffer, with_gradient};
use super::selection::is_fused;
use super::simd::vectorised;

/// DKT+'s penalty on the change of [batch, time, outputs] from each step to the next: the mean over
/// outputs of `l1 |d| + l2 d²`, summed over the steps with the weights `scored`.
pub fn waviness(outputs: &Tensor, scored: &Tensor, penalties: [f64; 2]) -> Tensor {
    /// Writes each output's penalty to `terms`, and the gradient of their sum to `gradients`.
    #[inline(always)]
    fn run<S: Simd>(
        _: S,
        [outputs, scored]: [&CpuBuffer; 2],
        [l1, l2]: [f32; 2],
        [terms, gradients]: [&mut [f32]; 2],
    ) {
        let (_, time, width) = outputs.tensor().size3().expect("outputs have three axes");
        let (time, width, outputs) = (time as usize, width as usize, outputs.values());
        for (position, weight) in
            scored.values().iter().enumerate().filter(|(position, _)| position % time > 0)
        {
            let (start, weight) = ((position - 1) * width, weight / width as f32);
            let (before, after) = outputs[start..][..2 * width].split_at(width);
            let (grad_before, grad_after) = gradients[start..][..2 * width].split_at_mut(width);
            let gradients = grad_before.iter_mut().zip(grad_after).zip(&mut *terms);
            for ((before, after), ((grad_before, grad_after), term)) in
                before.iter().zip(after).zip(gradients)
            {
                let change = after - before;
                let l1_slope = if change == 0.0 { 0.0 } else { l1.copysign(change) };
                *term += weight * change * (l1_slope + l2 * change);
                *grad_after = weight * (l1_slope + 2.0 * l2 * change);
                *grad_before -= *grad_after;
            }
        }
    }
    if !is_fused(outputs) {
        return reference(outputs, scored, penalties);
    }
    let inputs = [outputs, scored].map(CpuBuffer::of);
    let (mut terms, mut gradients) =
        (CpuBuffer::zeros(&outputs.size()[2..]), CpuBuffer::zeros_like(&inputs[0]));
    let penalties = penalties.map(|penalty| penalty as f32);
    vectorised!(run(inputs.each_ref(), penalties, [terms.values_mut(), gradients.values_mut()]));
    with_gradient(&terms.tensor().sum(None), [outputs], move |grad_sum| {
        [gradients.tensor() * grad_sum.tensor()]
    })
}

pub(super) fn reference(outputs: &Tensor, scored: &Tensor, [l1, l2]: [f64; 2]) -> Tensor {
    let change = outputs.slice(1, 1, None, 1) - outputs.slice(1, 0, -1, 1);
    let per_step = (change.abs() * l1 + change.square() * l2).mean_dim(-1, false, None);
    (per_step * scored.slice(1, 1, None, 1)).sum(None)
}
