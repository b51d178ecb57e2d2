//! A fused AdamW update, in a scalar loop that the compiler vectorises.

use fearless_simd::Simd;
use tch::{Device, Tensor};

use super::gradient::Buffer;
use super::lanes::vectorised;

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
