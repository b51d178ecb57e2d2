//! stableKT (Li et al., IJCAI 2024).
//!
//! It is simpleKT with linear biases (Press et al., 2022) in place of position embeddings, so that
//! it can read longer windows than it was trained on. Half of its heads score by penumbral cones in
//! hyperbolic space (Tseng et al., 2023).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor, nn};

use super::simplekt::{Attention, SimpleKt, SimpleKtNetwork};
use crate::config::{Count, Fraction, Limit, NonNegative, Positive};
use crate::dataset::Sizes;
use crate::models::footprint::Footprint;
use crate::models::registry::register;
use crate::models::search_space::SearchSpace;
use crate::models::support::sequence::{Difficulty, SequenceModel, SequenceNetwork};
use crate::nn::Train;
use crate::nn::layers::{self, dot};

register!("stablekt" => StableKt);

/// Keeps square roots and quotients away from zero, where their gradients are unbounded.
const EPSILON: f64 = 1e-4;

/// simpleKT whose attention decays linearly with distance, and is hyperbolic in half of the heads.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct StableKt {
    /// The size of the embeddings and of the state.
    width: Count,
    /// The number of attention heads, which must be even and divide `width`.
    heads: Count,
    /// The number of blocks.
    layers: Count,
    /// The height of the light source that casts the cones.
    radius: Positive,
    /// The factor on the cones' scores.
    gamma: Positive,
    /// The fraction of each sublayer's output dropped in training.
    dropout: Fraction,
    /// Whether an item's difficulty is a `scalar` or a `vector`.
    difficulty: Difficulty,
    /// The penalty on each item's squared difficulty, relative to the loss summed over all answers.
    item_l2: NonNegative,
    /// The window length, in answers. Later windows overlap by half, to give each answer context.
    history: Count,
}

impl Default for StableKt {
    fn default() -> Self {
        let SimpleKt { width, heads, layers, dropout, difficulty, item_l2, history } =
            SimpleKt::default();
        let (radius, gamma) = (Positive(1.0), Positive(1.0));
        Self { width, heads, layers, radius, gamma, dropout, difficulty, item_l2, history }
    }
}

impl SequenceModel for StableKt {
    fn search_space(&self) -> SearchSpace {
        SimpleKt::default()
            .search_space()
            .log("model.radius", 0.3..=3.0)
            .log("model.gamma", 0.1..=10.0)
    }

    fn history(&self) -> usize {
        self.history.0
    }

    fn footprint(&self) -> Footprint {
        let footprint = Footprint::new(self.width, 8.0, 24.0, self.history);
        let scores = 12.0 * (self.heads.0 * self.history.0) as f64;
        Footprint { activations: footprint.activations + scores, ..footprint }
            .with_layers(self.layers)
    }

    /// A small shard's scores stay in the processor's cache.
    fn train_defaults(&self) -> Train {
        Train { shard_size: Limit::AtMost(800), ..SimpleKt::default().train_defaults() }
    }

    fn check(&self) -> Result<(), (&'static str, String)> {
        if !self.heads.0.is_multiple_of(2) {
            return Err(("heads", "expected an even number".into()));
        }
        layers::check_heads(self.width.0, self.heads.0)
    }

    fn network(&self, path: &nn::Path, sizes: Sizes) -> Box<dyn SequenceNetwork> {
        let &Self { width, heads, layers, radius, gamma, dropout, difficulty, item_l2, history } =
            self;
        let plain = SimpleKt { width, heads, layers, dropout, difficulty, item_l2, history };
        let attention = ConeAttention { radius: radius.0, gamma: gamma.0 };
        Box::new(SimpleKtNetwork::new(&plain, attention, path, sizes))
    }
}

struct ConeAttention {
    radius: f64,
    gamma: f64,
}

impl ConeAttention {
    /// A point of the half-space under the light source: its position, and its squared height.
    fn place(&self, vector: &Tensor) -> (Tensor, Tensor) {
        let height = vector.narrow(-1, -1, 1).sigmoid() * self.radius;
        (vector.slice(-1, 0, -1, 1) * &height, height.square())
    }

    /// [batch, heads, time, time]: the squared height of each pair's lowest common ancestor.
    fn ancestor_heights(&self, query: &Tensor, key: &Tensor) -> Tensor {
        let ((queries, query_height), (keys, key_height)) = (self.place(query), self.place(key));
        let (key_height, top) = (key_height.transpose(2, 3), self.radius.powi(2));
        let norms = dot(&queries, &queries).unsqueeze(3) + dot(&keys, &keys).unsqueeze(2);
        let squared = (norms - (queries * 2).matmul(&keys.transpose(2, 3))).relu() + EPSILON;
        let distance = squared.sqrt();
        let reach = |height: &Tensor| ((top + EPSILON) - height).sqrt();
        let beyond = &distance - reach(&query_height);
        let share_a_cone = beyond.detach().le_tensor(&reach(&key_height));

        let in_cone = (top - (reach(&key_height) - beyond).square() / 4)
            .maximum(&query_height.maximum(&key_height));
        let on_geodesic =
            (&squared + key_height - &query_height).square() / (squared * 4) + query_height;
        in_cone.where_self(&share_a_cone, &on_geodesic)
    }
}

impl Attention for ConeAttention {
    fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Tensor {
        let ((_, heads, time, size), device) = (query.size4().expect("four axes"), query.device());
        let slopes =
            ((Tensor::arange(heads, (Kind::Float, device)) + 1) * (-8.0 / heads as f64)).exp2();
        let lags = layers::lags(time, device);
        let bias = layers::mask_bias(&lags.ge(0)) - slopes.view([1, -1, 1, 1]) * lags;
        let [query, key, value, bias] = [query, key, value, &bias].map(|all| all.chunk(2, 1));

        let flat = layers::biased_attention(&query[0], &key[0], &value[0], &bias[0], None);
        let scores =
            self.ancestor_heights(&query[1], &key[1]) * (-self.gamma / (size as f64).sqrt());
        let hyperbolic = (scores + &bias[1]).softmax(-1, None).matmul(&value[1]);
        Tensor::cat(&[flat, hyperbolic], 1)
    }

    fn needs_positions(&self) -> bool {
        false
    }
}
