//! The waviness regulariser of DKT+ (Yeung and Yeung, 2018).

use fearless_simd::Simd;
use tch::{Device, Tensor};

use super::gradient::{Buffer, with_gradient};
use super::lanes::vectorised;

/// DKT+'s penalty on the change of [batch, time, outputs] from each step to the next: the mean over
/// outputs of `l1 |d| + l2 d²`, summed over the steps with the weights `scored`.
pub fn waviness(outputs: &Tensor, scored: &Tensor, penalties: [f64; 2]) -> Tensor {
    /// Leaves each value's penalty in `terms`, and the gradient of their sum in `slopes`.
    #[inline(always)]
    fn run<S: Simd>(
        _: S,
        [outputs, scored]: [&Buffer; 2],
        [l1, l2]: [f32; 2],
        [terms, slopes]: [&mut [f32]; 2],
    ) {
        let (_, time, width) = outputs.tensor().size3().expect("outputs have three axes");
        let (time, width, outputs) = (time as usize, width as usize, outputs.values());
        for (place, weight) in
            scored.values().iter().enumerate().filter(|(place, _)| place % time > 0)
        {
            let (start, weight) = ((place - 1) * width, weight / width as f32);
            let (before, after) = outputs[start..][..2 * width].split_at(width);
            let (of_before, of_after) = slopes[start..][..2 * width].split_at_mut(width);
            let slopes = of_before.iter_mut().zip(of_after).zip(&mut *terms);
            for ((before, after), ((of_before, of_after), term)) in
                before.iter().zip(after).zip(slopes)
            {
                let change = after - before;
                let pull = if change == 0.0 { 0.0 } else { l1.copysign(change) };
                *term += weight * change * (pull + l2 * change);
                *of_after = weight * (pull + 2.0 * l2 * change);
                *of_before -= *of_after;
            }
        }
    }
    if outputs.device() != Device::Cpu {
        return plain(outputs, scored, penalties);
    }
    let inputs = [outputs, scored].map(Buffer::of);
    let (mut terms, mut slopes) =
        (Buffer::zeros(&outputs.size()[2..]), Buffer::zeros_like(&inputs[0]));
    let penalties = penalties.map(|penalty| penalty as f32);
    vectorised!(run(inputs.each_ref(), penalties, [terms.values_mut(), slopes.values_mut()]));
    with_gradient(&terms.tensor().sum(None), [outputs], move |of_sum| {
        [slopes.tensor() * of_sum.tensor()]
    })
}

pub(super) fn plain(outputs: &Tensor, scored: &Tensor, [l1, l2]: [f64; 2]) -> Tensor {
    let change = outputs.slice(1, 1, None, 1) - outputs.slice(1, 0, -1, 1);
    let each = (change.abs() * l1 + change.square() * l2).mean_dim(-1, false, None);
    (each * scored.slice(1, 1, None, 1)).sum(None)
}
