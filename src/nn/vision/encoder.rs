//! An image encoder with its preprocessing.

use std::path::Path;

use anyhow::Result;
use image::RgbaImage;
use serde::Deserialize;

use super::dinov2::{Dinov2, Dinov2Config};
use super::preprocessing::Preprocessing;
use super::resnet::{ResNet, ResNetConfig};
use super::weights::Weights;
use crate::error::bad_input;
use crate::json;
use crate::nn::ops::to_vec;
use crate::nn::pretrained::Checkpoint;

#[derive(Deserialize)]
#[serde(tag = "model_type", rename_all = "lowercase")]
enum BackboneConfig {
    Dinov2(Dinov2Config),
    ResNet(ResNetConfig),
}

enum Backbone {
    Dinov2(Dinov2),
    ResNet(ResNet),
}

pub struct ImageEncoder {
    preprocessing: Preprocessing,
    backbone: Backbone,
}

// SAFETY: the tensors are never written after loading, and libtorch allows concurrent reads.
unsafe impl Sync for ImageEncoder {}

impl ImageEncoder {
    pub const FILES: [&str; 3] =
        [Checkpoint::FILES[0], Checkpoint::FILES[1], "preprocessor_config.json"];

    pub fn load(checkpoint: &Checkpoint, preprocessing: &Path) -> Result<Self> {
        let config = json::read(checkpoint.config).map_err(|error| {
            bad_input!("`data.encoder` must be a DINOv2 or a ResNet: {error:#}")
        })?;
        let preprocessing = Preprocessing::read(preprocessing)?;
        let weights = |prefix| Weights::read(checkpoint.weights, prefix);
        let backbone = match config {
            BackboneConfig::Dinov2(config) => {
                Backbone::Dinov2(Dinov2::load(config, weights("dinov2.")?, preprocessing.crop)?)
            }
            BackboneConfig::ResNet(config) => {
                Backbone::ResNet(ResNet::load(&config, weights("resnet.")?)?)
            }
        };
        Ok(Self { preprocessing, backbone })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        match &self.backbone {
            Backbone::Dinov2(network) => network.width() as usize,
            Backbone::ResNet(network) => network.width as usize,
        }
    }

    /// Computes an image's features on the calling thread alone.
    pub fn encode(&self, image: &RgbaImage) -> Result<Vec<f32>> {
        tch::set_num_threads(1);
        let pixels = self.preprocessing.apply(image)?;
        Ok(to_vec(&match &self.backbone {
            Backbone::Dinov2(network) => network.forward(&pixels),
            Backbone::ResNet(network) => network.forward(&pixels),
        }))
    }
}
