//! Resizes, crops and normalises an image as a checkpoint's `preprocessor_config.json` says.

use std::path::Path;

use anyhow::Result;
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, IntoImageView, PixelType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbaImage;
use serde::Deserialize;
use tch::{Kind, Tensor};

use crate::error::{bad_input, require};
use crate::json;

/// ConvNeXt's processor, which ResNets use, stretches an image to a size of this or more.
const MIN_STRETCHED_SIZE: u32 = 384;
/// In pixels of the coarser image.
const MAX_FILTER_RADIUS: f64 = 3.0;

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Size {
    Number(u32),
    Shorter { shortest_edge: u32 },
    Exact { width: u32, height: u32 },
}

#[derive(Deserialize)]
#[serde(default)]
struct ProcessorConfig {
    do_resize: bool,
    size: Option<Size>,
    /// Pillow's number for the filter.
    resample: u8,
    do_center_crop: bool,
    crop_size: Option<Size>,
    /// The share of the resized shorter side that the crop keeps.
    crop_pct: Option<f64>,
    do_rescale: bool,
    rescale_factor: f32,
    do_normalize: bool,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

impl Default for ProcessorConfig {
    fn default() -> Self {
        Self {
            do_resize: true,
            size: None,
            resample: 2,
            do_center_crop: true,
            crop_size: None,
            crop_pct: None,
            do_rescale: true,
            rescale_factor: 1.0 / 255.0,
            do_normalize: true,
            image_mean: [0.5; 3],
            image_std: [0.5; 3],
        }
    }
}

pub struct Preprocessing {
    resize: Size,
    /// The width and height of the centre crop.
    pub crop: [u32; 2],
    filter: FilterType,
    /// Each channel's value is `byte * scale + shift`.
    scale: [f32; 3],
    shift: [f32; 3],
}

impl Preprocessing {
    pub fn read(file: &Path) -> Result<Self> {
        let config: ProcessorConfig = json::read(file).map_err(|error| bad_input!("{error:#}"))?;
        let unsupported = |what: &str| bad_input!("{}: {what} is not supported", file.display());
        let size = config
            .size
            .filter(|_| config.do_resize)
            .ok_or_else(|| unsupported("an image that is not resized"))?;
        let (resize, crop) =
            match (size, config.crop_pct, config.crop_size.filter(|_| config.do_center_crop)) {
                (Size::Number(side) | Size::Shorter { shortest_edge: side }, Some(share), _) => {
                    let square = Size::Exact { width: side, height: side };
                    (
                        if side < MIN_STRETCHED_SIZE {
                            Size::Number((f64::from(side) / share) as u32)
                        } else {
                            square
                        },
                        square,
                    )
                }
                (_, _, Some(crop)) => (size, crop),
                (Size::Exact { .. }, ..) => (size, size),
                _ => return Err(unsupported("an image that is not cropped")),
            };
        let [smallest, crop] = [resize, crop].map(|size| size.apply([1, 1]));
        require!(
            (0..2).all(|axis| (1..=smallest[axis]).contains(&crop[axis])),
            "{}: the crop does not fit in the resized image",
            file.display()
        );
        let filter = match config.resample {
            1 => FilterType::Lanczos3,
            2 => FilterType::Bilinear,
            3 => FilterType::CatmullRom,
            other => return Err(unsupported(&format!("`resample` {other}"))),
        };
        let factor = if config.do_rescale { config.rescale_factor } else { 1.0 };
        let (mean, std) = if config.do_normalize {
            (config.image_mean, config.image_std)
        } else {
            ([0.0; 3], [1.0; 3])
        };
        let shift = [0, 1, 2].map(|channel| -mean[channel] / std[channel]);
        Ok(Self { resize, crop, filter, scale: std.map(|std| factor / std), shift })
    }

    /// [1, 3, height, width], with the channels last in memory. Only the crop is computed, so a very
    /// long image costs no more than any other.
    pub fn apply(&self, image: &RgbaImage) -> Result<Tensor> {
        let (size, [width, height]) = (image.dimensions().into(), self.crop);
        let resized = self.resize.apply(size);
        let [[left, crop_width], [top, crop_height]] = [0, 1].map(|axis| {
            let to_source =
                |pixels: u32| f64::from(pixels) * f64::from(size[axis]) / f64::from(resized[axis]);
            [(resized[axis] - self.crop[axis]) / 2, self.crop[axis]].map(to_source)
        });
        // Pillow resizes the width first, and rounds. The other order moves a cosine by up to 0.004.
        let margin = MAX_FILTER_RADIUS * (crop_height / f64::from(height)).max(1.0) + 1.0;
        let first_row = (top - margin).floor().max(0.0);
        let rows = (top + crop_height + margin).ceil().min(size[1].into()) - first_row;
        let source = ImageRef::new(size[0], size[1], image, PixelType::U8x4)?;
        let narrow =
            self.resample(&source, [left, first_row, crop_width, rows], [width, rows as u32])?;
        let output =
            self.resample(&narrow, [0.0, top - first_row, width.into(), crop_height], self.crop)?;

        let pixels = Tensor::from_slice(output.buffer()).view([1, height.into(), width.into(), 4]);
        let colours = pixels.narrow(3, 0, 3).contiguous().to_kind(Kind::Float);
        Ok((colours * Tensor::from_slice(&self.scale) + Tensor::from_slice(&self.shift))
            .permute([0, 3, 1, 2]))
    }

    /// Resizes the part of `image` with this left, top, width and height.
    fn resample(
        &self,
        image: &impl IntoImageView,
        part: [f64; 4],
        [width, height]: [u32; 2],
    ) -> Result<Image<'static>> {
        let options = ResizeOptions::new()
            .resize_alg(ResizeAlg::Convolution(self.filter))
            .use_alpha(false)
            .crop(part[0], part[1], part[2], part[3]);
        let mut output = Image::new(width, height, PixelType::U8x4);
        Resizer::new().resize(image, &mut output, &options)?;
        Ok(output)
    }
}

impl Size {
    /// The width and height that an image of `size` gets.
    fn apply(self, size: [u32; 2]) -> [u32; 2] {
        match self {
            Self::Exact { width, height } => [width, height],
            Self::Number(side) | Self::Shorter { shortest_edge: side } => {
                let shorter = f64::from(size[0].min(size[1]));
                size.map(|length| (f64::from(side) * f64::from(length) / shorter) as u32)
            }
        }
    }
}
