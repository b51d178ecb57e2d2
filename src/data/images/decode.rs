//! Decodes image files as a viewer shows them.

use std::io::Cursor;

use anyhow::{Result, ensure};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageReader, Rgba, RgbaImage};

/// The most pixels that an image may have. Decoding one takes up to 12 bytes for each.
const MAX_PIXELS: u64 = 100_000_000;

/// The image upright, in 8-bit colour, and opaque on a white background.
pub fn decode(bytes: &[u8]) -> Result<RgbaImage> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    ensure!(
        (1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))),
        "it is {width} by {height} pixels, and the limit is {} million",
        MAX_PIXELS / 1_000_000
    );
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let mut image = image.into_rgba8();
    for Rgba([colour @ .., alpha]) in image.pixels_mut().filter(|pixel| pixel[3] < u8::MAX) {
        let opacity = f32::from(*alpha) / 255.0;
        *colour = colour
            .map(|value| (f32::from(value) * opacity + 255.0 * (1.0 - opacity)).round() as u8);
        *alpha = u8::MAX;
    }
    Ok(image)
}

/// A JPEG of the image that fits in a square with this side.
pub fn thumbnail(bytes: &[u8], side: u32) -> Result<Vec<u8>> {
    let image = DynamicImage::from(decode(bytes)?);
    let (side, mut jpeg) = (side.min(image.width().max(image.height())), Vec::new());
    JpegEncoder::new_with_quality(&mut jpeg, 80)
        .encode_image(&image.thumbnail(side, side).into_rgb8())?;
    Ok(jpeg)
}

#[cfg(test)]
mod tests {
    use image::codecs::png::PngEncoder;
    use image::{ExtendedColorType, ImageEncoder};

    use super::*;

    fn png(pixels: &[u8], colour: ExtendedColorType, exif: Option<&[u8]>) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = PngEncoder::new(&mut bytes);
        exif.into_iter().for_each(|exif| encoder.set_exif_metadata(exif.into()).unwrap());
        encoder.write_image(pixels, 2, 1, colour).unwrap();
        bytes
    }

    #[test]
    fn grey_and_transparent_pixels_become_colours_on_white() {
        let image = decode(&png(&[10, 255, 10, 0], ExtendedColorType::La8, None)).unwrap();
        assert_eq!(image.into_raw(), [10, 10, 10, 255, 255, 255, 255, 255]);
    }

    #[test]
    fn the_exif_orientation_is_applied() {
        let quarter_turn = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        let image = decode(&png(&[0, 200], ExtendedColorType::L8, Some(quarter_turn))).unwrap();
        assert_eq!((image.dimensions(), image[(0, 1)][0]), ((1, 2), 200));
    }
}
