//! ResNet (He et al., 2016): <https://arxiv.org/abs/1512.03385>

use anyhow::Result;
use serde::Deserialize;
use tch::Tensor;

use super::weights::Weights;

const BATCH_NORM_EPSILON: f64 = 1e-5;

#[derive(Deserialize)]
pub struct ResNetConfig {
    /// The number of blocks in each stage.
    depths: Vec<usize>,
    hidden_sizes: Vec<i64>,
    layer_type: BlockType,
    #[serde(default)]
    downsample_in_first_stage: bool,
    #[serde(default)]
    downsample_in_bottleneck: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BlockType {
    Basic,
    Bottleneck,
}

pub struct ResNet {
    stem: Convolution,
    blocks: Vec<Block>,
    pub width: i64,
}

struct Block {
    layers: Vec<Convolution>,
    shortcut: Option<Convolution>,
}

/// A convolution with its batch normalisation folded in.
struct Convolution {
    weight: Tensor,
    bias: Tensor,
    stride: i64,
}

impl ResNet {
    pub fn load(config: &ResNetConfig, mut weights: Weights) -> Result<Self> {
        let mut blocks = Vec::new();
        for (stage, &depth) in config.depths.iter().enumerate() {
            for index in 0..depth {
                let path = format!("encoder.stages.{stage}.layers.{index}");
                let stride = if index == 0 && (stage > 0 || config.downsample_in_first_stage) {
                    2
                } else {
                    1
                };
                let strides = match config.layer_type {
                    BlockType::Basic => vec![stride, 1],
                    BlockType::Bottleneck if config.downsample_in_bottleneck => vec![stride, 1, 1],
                    BlockType::Bottleneck => vec![1, stride, 1],
                };
                let has_shortcut = weights.has(&format!("{path}.shortcut.convolution.weight"));
                let mut load = |name: String, stride| {
                    Convolution::load(&mut weights, &format!("{path}.{name}"), stride)
                };
                let layers = (0..)
                    .zip(strides)
                    .map(|(layer, stride)| load(format!("layer.{layer}"), stride));
                blocks.push(Block {
                    layers: layers.collect::<Result<_>>()?,
                    shortcut: has_shortcut.then(|| load("shortcut".into(), stride)).transpose()?,
                });
            }
        }
        let stem = Convolution::load(&mut weights, "embedder.embedder", 2)?;
        Ok(Self { stem, blocks, width: config.hidden_sizes.last().copied().unwrap_or(0) })
    }

    /// [1, 3, height, width] -> [1, width]: the mean of the last feature map.
    pub fn forward(&self, pixels: &Tensor) -> Tensor {
        let mut map = self.stem.forward(pixels).relu_().max_pool2d(3, 2, 1, 1, false);
        for Block { layers, shortcut } in &self.blocks {
            let first = layers[0].forward(&map);
            let mut output =
                layers[1..].iter().fold(first, |mut input, layer| layer.forward(&input.relu_()));
            output +=
                shortcut.as_ref().map_or_else(|| map.shallow_clone(), |layer| layer.forward(&map));
            map = output.relu_();
        }
        map.mean_dim([2, 3].as_slice(), false, None)
    }
}

impl Convolution {
    fn load(weights: &mut Weights, path: &str, stride: i64) -> Result<Self> {
        let [gain, shift] = weights.layer(&format!("{path}.normalization"))?;
        let mut take = |name: &str| weights.take(&format!("{path}.{name}"));
        let scale = gain * (take("normalization.running_var")? + BATCH_NORM_EPSILON).rsqrt();
        let weight = take("convolution.weight")? * scale.view([-1, 1, 1, 1]);
        let channels_last = weight.permute([0, 2, 3, 1]).contiguous().permute([0, 3, 1, 2]);
        Ok(Self {
            weight: channels_last,
            bias: shift - take("normalization.running_mean")? * scale,
            stride,
        })
    }

    fn forward(&self, input: &Tensor) -> Tensor {
        input.conv2d(&self.weight, Some(&self.bias), self.stride, self.weight.size()[2] / 2, 1, 1)
    }
}
