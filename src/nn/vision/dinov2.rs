//! DINOv2 (Oquab et al., 2023): <https://arxiv.org/abs/2304.07193>

use anyhow::Result;
use serde::Deserialize;
use tch::{IndexOp, Tensor};

use super::weights::Weights;
use crate::error::require;

#[derive(Deserialize)]
pub struct Dinov2Config {
    num_hidden_layers: usize,
    num_attention_heads: i64,
    patch_size: i64,
    layer_norm_eps: f64,
    #[serde(default)]
    use_swiglu_ffn: bool,
}

pub struct Dinov2 {
    config: Dinov2Config,
    patches: [Tensor; 2],
    /// [1, 1, width] and [1, patches, width]: the class token with its position, and the patches' positions.
    class_token: Tensor,
    positions: Tensor,
    blocks: Vec<Block>,
    norm: [Tensor; 2],
}

/// Each layer is a weight and a bias. The layer scales are folded into the two output layers.
struct Block {
    attention_norm: [Tensor; 2],
    query_key_value: [Tensor; 2],
    attention_output: [Tensor; 2],
    mlp_norm: [Tensor; 2],
    mlp_input: [Tensor; 2],
    mlp_output: [Tensor; 2],
}

impl Dinov2 {
    /// For images of this width and height.
    pub fn load(config: Dinov2Config, mut weights: Weights, size: [u32; 2]) -> Result<Self> {
        require!(
            !config.use_swiglu_ffn,
            "DINOv2 with `use_swiglu_ffn`, as in the giant model, is not supported"
        );
        let positions = weights.take("embeddings.position_embeddings")?;
        let (side, width) = ((positions.size()[1] - 1).isqrt(), positions.size()[2]);
        let grid = positions.i((.., 1..)).view([1, side, side, width]).permute([0, 3, 1, 2]);
        let patches = [size[1], size[0]].map(|pixels| i64::from(pixels) / config.patch_size);
        let blocks = (0..config.num_hidden_layers)
            .map(|index| Block::load(&mut weights, &format!("encoder.layer.{index}")));
        Ok(Self {
            blocks: blocks.collect::<Result<_>>()?,
            patches: weights.layer("embeddings.patch_embeddings.projection")?,
            class_token: weights.take("embeddings.cls_token")? + positions.i((.., ..1)),
            positions: grid
                .upsample_bicubic2d(patches, false, None, None)
                .flatten(2, 3)
                .transpose(1, 2),
            norm: weights.layer("layernorm")?,
            config,
        })
    }

    pub fn width(&self) -> i64 {
        self.norm[0].size()[0]
    }

    /// [1, 3, height, width] -> [1, width]: the mean of the last hidden states of all tokens.
    pub fn forward(&self, pixels: &Tensor) -> Tensor {
        let Dinov2Config { patch_size, num_attention_heads: heads, layer_norm_eps, .. } =
            self.config;
        let linear =
            |input: &Tensor, [weight, bias]: &[Tensor; 2]| input.linear(weight, Some(bias));
        let normalise = |input: &Tensor, [weight, bias]: &[Tensor; 2]| {
            input.layer_norm([self.width()], Some(weight), Some(bias), layer_norm_eps, false)
        };
        let patches = pixels.conv2d(&self.patches[0], Some(&self.patches[1]), patch_size, 0, 1, 1);
        let patches = patches.flatten(2, 3).transpose(1, 2) + &self.positions;
        let mut states = Tensor::cat(&[&self.class_token, &patches], 1);
        for block in &self.blocks {
            let projected =
                linear(&normalise(&states, &block.attention_norm), &block.query_key_value);
            let parts = projected.unflatten(2, [3, heads, -1]).permute([2, 0, 3, 1, 4]).unbind(0);
            let attended = Tensor::scaled_dot_product_attention(
                &parts[0],
                &parts[1],
                &parts[2],
                None::<Tensor>,
                0.0,
                false,
                None,
                false,
            );
            states += linear(&attended.transpose(1, 2).flatten(2, 3), &block.attention_output);
            let hidden =
                linear(&normalise(&states, &block.mlp_norm), &block.mlp_input).gelu_("none");
            states += linear(&hidden, &block.mlp_output);
        }
        normalise(&states, &self.norm).mean_dim(1, false, None)
    }
}

impl Block {
    fn load(weights: &mut Weights, path: &str) -> Result<Self> {
        let mut scaled = |layer: &str, scale: &str| {
            let [weight, bias] = weights.layer(&format!("{path}.{layer}"))?;
            let scale = weights.take(&format!("{path}.{scale}.lambda1"))?;
            anyhow::Ok([weight * scale.unsqueeze(1), bias * scale])
        };
        let attention_output = scaled("attention.output.dense", "layer_scale1")?;
        let mlp_output = scaled("mlp.fc2", "layer_scale2")?;
        let mut layer = |name: &str| weights.layer(&format!("{path}.{name}"));
        let parts =
            ["query", "key", "value"].map(|part| layer(&format!("attention.attention.{part}")));
        let parts = parts.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self {
            attention_norm: layer("norm1")?,
            query_key_value: [0, 1].map(|index| {
                Tensor::cat(&Vec::from_iter(parts.iter().map(|part| &part[index])), 0)
            }),
            attention_output,
            mlp_norm: layer("norm2")?,
            mlp_input: layer("mlp.fc1")?,
            mlp_output,
        })
    }
}
