//! Loops over single values, which the compiler turns into vector code.

use fearless_simd::Simd;
use tch::{Device, Kind, Tensor};

use super::gradient::{Buffer, with_gradient};
use super::lanes::vectorised;

/// 0 with probability `rate`, and otherwise what keeps the mean at 1. It is seeded by libtorch's
/// generator, which is several times too slow to draw each value itself.
pub fn dropout_mask(shape: &[i64], rate: f64) -> Tensor {
    #[inline(always)]
    fn fill<S: Simd>(_: S, mask: &mut [f32], seed: u64, rate: f64) {
        let (limit, kept) = ((rate * f64::from(u32::MAX)) as u32, (1.0 - rate).recip() as f32);
        for (index, cell) in mask.iter_mut().enumerate() {
            // Two rounds of multiplying and folding, each with half of the seed.
            let mut bits = (index as u32).wrapping_add(seed as u32);
            bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d) ^ (seed >> 32) as u32;
            bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
            *cell = if bits ^ bits >> 16 < limit { 0.0 } else { kept };
        }
    }
    let seed = Tensor::randint(i64::MAX, [], (Kind::Int64, Device::Cpu)).int64_value(&[]) as u64;
    let mut mask = Buffer::zeros(shape);
    vectorised!(fill(mask.values_mut(), seed, rate));
    mask.into_tensor()
}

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
        return plain_waviness(outputs, scored, penalties);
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

pub(super) fn plain_waviness(outputs: &Tensor, scored: &Tensor, [l1, l2]: [f64; 2]) -> Tensor {
    let change = outputs.slice(1, 1, None, 1) - outputs.slice(1, 0, -1, 1);
    let each = (change.abs() * l1 + change.square() * l2).mean_dim(-1, false, None);
    (each * scored.slice(1, 1, None, 1)).sum(None)
}

/// One step of AdamW and of the weights' moving average.
#[derive(Clone, Copy)]
pub struct AdamStep {
    /// How far the momentum, the variance and the average each move towards their new values.
    pub rates: [f64; 3],
    /// What the decay leaves of a weight.
    pub shrink: f64,
    pub size: f64,
    pub epsilon: f64,
}

impl AdamStep {
    /// Takes the weight, its gradient, momentum, variance and average, and clears the gradient.
    pub fn apply(self, tensors: [&Tensor; 5]) {
        #[inline(always)]
        fn run<S: Simd>(
            _: S,
            step: AdamStep,
            [weights, gradients, momenta, variances, averages]: [&mut [f32]; 5],
        ) {
            let [fast, slow, averaging] = step.rates.map(|rate| rate as f32);
            let [shrink, size, epsilon] =
                [step.shrink, step.size, step.epsilon].map(|value| value as f32);
            // What an unused row has left would fade into the subnormal numbers, which are slow.
            let flush = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };
            let state = momenta.iter_mut().zip(variances).zip(averages);
            for ((weight, gradient), ((momentum, variance), average)) in
                weights.iter_mut().zip(gradients).zip(state)
            {
                *momentum = flush(*momentum + fast * (*gradient - *momentum));
                *variance = flush(*variance + slow * (*gradient * *gradient - *variance));
                *weight = *weight * shrink - size * *momentum / (variance.sqrt() + epsilon);
                *average += averaging * (*weight - *average);
                *gradient = 0.0;
            }
        }
        if tensors.iter().any(|tensor| tensor.device() != Device::Cpu || !tensor.is_contiguous()) {
            return self.plain(tensors);
        }
        vectorised!(run(self, tensors.map(Buffer::of).each_mut().map(Buffer::values_mut)));
    }

    pub(super) fn plain(self, tensors: [&Tensor; 5]) {
        let [mut weight, mut gradient, mut momentum, mut variance, mut average] =
            tensors.map(Tensor::detach);
        let _ = momentum.lerp_(&gradient, self.rates[0]);
        let _ = variance.lerp_(&gradient.square(), self.rates[1]);
        weight *= self.shrink;
        weight -= momentum * self.size / (variance.sqrt() + self.epsilon);
        let _ = average.lerp_(&weight, self.rates[2]);
        let _ = gradient.zero_();
    }
}
