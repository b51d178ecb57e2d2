//! AdamW (Loshchilov and Hutter, 2019) with a moving average of the weights.
//!
//! tch's optimiser does not expose its state for checkpoints, and has no weight averaging.

use anyhow::{Context, Result};
use tch::nn::VarStore;
use tch::{Device, Kind, Tensor};

use super::settings::Train;
use crate::nn::kernels::AdamStep;
use crate::nn::ops::to_vec;

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;
const EPSILON: f64 = 1e-8;

/// Each variable starts at a multiple of this many values, for aligned access.
const ALIGNMENT: usize = 64;

/// Variables whose values are views of a flat tensor, so that one pass updates them all.
struct ParameterGroup {
    weight: Tensor,
    gradient: Tensor,
    average: Tensor,
    momentum: Tensor,
    variance: Tensor,
    has_decay: bool,
    /// Each variable, and its part of `gradient`.
    variables: Vec<(Tensor, Tensor)>,
}

impl ParameterGroup {
    fn new(variables: Vec<Tensor>, has_decay: bool, device: Device) -> Self {
        let padded = |variable: &Tensor| variable.numel().next_multiple_of(ALIGNMENT) as i64;
        let size: i64 = variables.iter().map(padded).sum();
        let [weight, gradient, momentum, variance] =
            [(); 4].map(|()| Tensor::zeros([size], (Kind::Float, device)));
        let mut offset = 0;
        let variables = Vec::from_iter(variables.into_iter().map(|mut variable| {
            let part = |flat: &Tensor| {
                flat.narrow(0, offset, variable.numel() as i64).view_as(&variable).detach()
            };
            let (mut own_weight, own_gradient) = (part(&weight), part(&gradient));
            own_weight.copy_(&variable.detach());
            variable.set_data(&own_weight);
            offset += padded(&variable);
            (variable, own_gradient)
        }));
        Self { average: weight.copy(), weight, gradient, momentum, variance, has_decay, variables }
    }
}

/// A gradient for each variable. It is undefined if the loss does not depend on that variable, and
/// may be sparse for an embedding.
pub struct Gradients(Vec<Tensor>);

pub struct AdamW {
    groups: [ParameterGroup; 2],
    settings: Train,
    steps: i32,
}

impl AdamW {
    pub fn new(vars: &VarStore, settings: &Train) -> Self {
        let (matrices, vectors) =
            vars.trainable_variables().into_iter().partition(|variable| variable.dim() > 1);
        let groups = [(matrices, true), (vectors, false)]
            .map(|(variables, has_decay)| ParameterGroup::new(variables, has_decay, vars.device()));
        Self { groups, settings: settings.clone(), steps: 0 }
    }

    pub fn gradients_of(&self, loss: &Tensor) -> Gradients {
        let variables = self.groups.iter().flat_map(|group| &group.variables);
        let variables = Vec::from_iter(variables.map(|(variable, _)| variable));
        Gradients(Tensor::run_backward(&[loss], &variables, false, false))
    }

    /// Applies the sum of the gradients, with this share of the learning rate.
    pub fn step(&mut self, gradients: &[Gradients], lr_factor: f64) {
        let _guard = tch::no_grad_guard();
        let variables = self.groups.iter_mut().flat_map(|group| &mut group.variables);
        for (index, (_, sum)) in variables.enumerate() {
            for gradient in gradients.iter().map(|all| &all.0[index]).filter(|it| it.defined()) {
                if gradient.is_sparse() {
                    let rows = gradient.internal_indices().get(0);
                    let _ = sum.index_add_(0, &rows, &gradient.internal_values());
                } else {
                    *sum += gradient;
                }
            }
        }
        self.steps += 1;
        let Train { lr, weight_decay, averaging, clip, .. } = self.settings;
        if let Some(clip) = clip {
            let norms = self.groups.each_ref().map(|group| group.gradient.norm());
            let scale = (clip.0 / (Tensor::stack(&norms, 0).norm() + 1e-6)).clamp_max(1.0);
            self.groups.iter_mut().for_each(|group| group.gradient *= &scale);
        }
        let lr = lr.0 * lr_factor;
        let step_size =
            lr * (1.0 - BETA_2.powi(self.steps)).sqrt() / (1.0 - BETA_1.powi(self.steps));
        // The decay warms up, so that the random initial weights do not linger in the average.
        let average_decay = averaging.0.min(f64::from(self.steps) / f64::from(self.steps + 9));
        let rates = [1.0 - BETA_1, 1.0 - BETA_2, 1.0 - average_decay];
        for ParameterGroup { weight, gradient, average, momentum, variance, has_decay, .. } in
            &self.groups
        {
            let decay_factor = if *has_decay { 1.0 - lr * weight_decay.0 } else { 1.0 };
            let step = AdamStep { rates, decay_factor, step_size, epsilon: EPSILON };
            step.apply([weight, gradient, momentum, variance, average]);
        }
    }

    /// Runs `action`, without gradients, while the network holds the averaged weights.
    pub fn with_average<T>(&mut self, action: impl FnOnce() -> T) -> T {
        let _guard = tch::no_grad_guard();
        self.swap_with_average();
        let result = action();
        self.swap_with_average();
        result
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.groups
            .iter()
            .flat_map(|group| [&group.weight, &group.average, &group.momentum, &group.variance])
    }

    /// Appends the step count, the weights, their averages and the moment estimates.
    pub fn save(&self, bytes: &mut Vec<u8>) {
        bytes.extend(self.steps.to_le_bytes());
        for tensor in self.tensors() {
            bytes.extend_from_slice(bytemuck::cast_slice(&to_vec(&tensor.detach())));
        }
    }

    /// Reads what [`AdamW::save`] wrote from the front of `bytes`, and advances the slice.
    pub fn restore(&mut self, bytes: &mut &[u8]) -> Result<()> {
        let mut take = |count| bytes.split_off(..count).context("the checkpoint is truncated");
        self.steps = i32::from_le_bytes(take(size_of::<i32>())?.try_into()?);
        for tensor in self.tensors() {
            let values = take(size_of::<f32>() * tensor.numel())?;
            tensor.detach().copy_(&Tensor::from_data_size(values, &tensor.size(), Kind::Float));
        }
        Ok(())
    }

    fn swap_with_average(&mut self) {
        for ParameterGroup { weight, average, .. } in &mut self.groups {
            let current = weight.copy();
            weight.copy_(average);
            *average = current;
        }
    }
}

#[cfg(test)]
mod tests {
    use tch::nn::{self, Init, OptimizerConfig};

    use super::*;
    use crate::config::{NonNegative, Positive};

    #[test]
    fn steps_match_libtorch_adamw() {
        let start = || {
            let vars = VarStore::new(Device::Cpu);
            let weight = vars.root().var("w", &[1, 3], Init::Const(1.0));
            (vars, weight)
        };
        let loss = |weight: &Tensor| {
            (weight - Tensor::from_slice(&[0.3_f32, -2.0, 5.0])).square().sum(None)
        };
        let ((our_vars, ours), (their_vars, theirs)) = (start(), start());
        let settings =
            Train { lr: Positive(0.1), weight_decay: NonNegative(0.2), ..Train::default() };
        let mut optimiser = AdamW::new(&our_vars, &settings);
        let mut reference = nn::adamw(BETA_1, BETA_2, 0.2).build(&their_vars, 0.1).unwrap();
        for _ in 0..20 {
            let halves = [(); 2].map(|()| optimiser.gradients_of(&(loss(&ours) / 2)));
            optimiser.step(&halves, 1.0);
            reference.backward_step(&loss(&theirs));
        }
        assert!(ours.allclose(&theirs, 0.0, 1e-5, false), "{ours} against {theirs}");
    }
}
