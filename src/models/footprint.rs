//! Estimates the memory that training a network takes, from its sizes.

use crate::config::Count;

/// The size of a network's largest tensors, in numbers of values. They are floats, since the sizes
/// may be absurd.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// The weights, apart from those for each concept and each item.
    pub weights: f64,
    pub per_concept: f64,
    pub per_item: f64,
    /// What the backward pass keeps for one step of a window, or for one row.
    pub activations: f64,
    /// The most steps that one element of a batch has.
    pub steps: usize,
}

/// What a network is trained on.
pub struct TrainingSizes {
    pub concepts: usize,
    pub items: usize,
    /// The most steps that a batch can have, given [`Footprint::steps`].
    pub batch_steps: usize,
}

impl Footprint {
    /// A network with about this many square `matrices` and this many `states` for each step, all of
    /// one `width`, and two embeddings for each concept.
    pub fn new(Count(width): Count, matrices: f64, states: f64, Count(steps): Count) -> Self {
        let width = width as f64;
        Self {
            weights: matrices * width * width,
            per_concept: 2.0 * width,
            per_item: 0.0,
            activations: states * width,
            steps,
        }
    }

    pub fn with_layers(self, Count(layers): Count) -> Self {
        Self {
            weights: self.weights * layers as f64,
            activations: self.activations * layers as f64,
            ..self
        }
    }

    /// Adds an embedding for each item.
    pub fn with_items(self) -> Self {
        Self { per_item: self.per_concept / 2.0, ..self }
    }

    /// A weight has a gradient, two moments and an average, and a checkpoint copies four of those.
    pub fn bytes(self, sizes: &TrainingSizes) -> f64 {
        let weights = self.weights
            + self.per_concept * sizes.concepts as f64
            + self.per_item * sizes.items as f64;
        size_of::<f32>() as f64 * (9.0 * weights + self.activations * sizes.batch_steps as f64)
    }
}
