//! A fused AdamW update, in a scalar loop that the compiler vectorises.

use fearless_simd::Simd;
use tch::Tensor;

use super::autograd::CpuBuffer;
use super::selection::is_fused;
use super::simd::vectorised;

/// One step of AdamW and of the weights' moving average.
#[derive(Clone, Copy)]
pub struct AdamStep {
    /// The update rates (one minus the decay) of the momentum, the variance and the average.
    pub rates: [f64; 3],
    /// The factor by which weight decay multiplies each weight.
    pub decay_factor: f64,
    /// The learning rate, with bias correction.
    pub step_size: f64,
    pub epsilon: f64,
}

impl AdamStep {
    /// Updates `[weight, gradient, momentum, variance, average]` in place, and clears the gradient.
    pub fn apply(self, tensors: [&Tensor; 5]) {
        #[inline(always)]
        fn run<S: Simd>(
            _: S,
            step: AdamStep,
            [weights, gradients, momenta, variances, averages]: [&mut [f32]; 5],
        ) {
            let [momentum_rate, variance_rate, average_rate] = step.rates.map(|rate| rate as f32);
            let [decay_factor, step_size, epsilon] =
                [step.decay_factor, step.step_size, step.epsilon].map(|value| value as f32);
            // The moments of an unused row would decay into subnormal numbers, which are slow.
            let flush = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };
            let state = momenta.iter_mut().zip(variances).zip(averages);
            for ((weight, gradient), ((momentum, variance), average)) in
                weights.iter_mut().zip(gradients).zip(state)
            {
                *momentum = flush(*momentum + momentum_rate * (*gradient - *momentum));
                *variance = flush(*variance + variance_rate * (*gradient * *gradient - *variance));
                *weight =
                    *weight * decay_factor - step_size * *momentum / (variance.sqrt() + epsilon);
                *average += average_rate * (*weight - *average);
                *gradient = 0.0;
            }
        }
        if tensors.iter().any(|tensor| !is_fused(tensor) || !tensor.is_contiguous()) {
            return self.reference(tensors);
        }
        vectorised!(run(self, tensors.map(CpuBuffer::of).each_mut().map(CpuBuffer::values_mut)));
    }

    pub(super) fn reference(self, tensors: [&Tensor; 5]) {
        let [mut weight, mut gradient, mut momentum, mut variance, mut average] =
            tensors.map(Tensor::detach);
        let _ = momentum.lerp_(&gradient, self.rates[0]);
        let _ = variance.lerp_(&gradient.square(), self.rates[1]);
        weight *= self.decay_factor;
        weight -= momentum * self.step_size / (variance.sqrt() + self.epsilon);
        let _ = average.lerp_(&weight, self.rates[2]);
        let _ = gradient.zero_();
    }
}
