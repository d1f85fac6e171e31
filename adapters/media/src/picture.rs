//! Pictures, upright and in the sizes that a model, a phone and a lens want.

use std::io::Cursor;

use cos_engine::{
    attachment::Kind,
    ports::media::{Converted, Pictures},
};
use image::{
    DynamicImage, GrayImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits, Rgb, RgbImage,
    codecs::jpeg::JpegEncoder, imageops, metadata::Orientation,
};

use crate::limits;

const JPEG_QUALITY: u8 = 85;

pub fn convert(bytes: &[u8], format: ImageFormat) -> Result<Converted, String> {
    Ok(Converted {
        kind: Kind::Photo,
        media_type: format.to_mime_type().into(),
        text: String::new(),
        pictures: Some(encode(&[decode(bytes, format)?])?),
        duration_ms: None,
    })
}

/// No larger than a model wants it.
pub fn decode(bytes: &[u8], format: ImageFormat) -> Result<DynamicImage, String> {
    let damaged = |cause: ImageError| format!("it is a damaged picture ({cause}); export it again");
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(Limits::no_limits());
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > limits::PIXELS {
        let most = limits::PIXELS / 1_000_000;
        return Err(format!("it is {width} by {height}, over {most} megapixels; scale it down"));
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut picture = within(DynamicImage::from_decoder(decoder).map_err(damaged)?, limits::PICTURE_SIDE);
    picture.apply_orientation(orientation);
    Ok(on_white(&picture).into())
}

pub fn encode(pictures: &[DynamicImage]) -> Result<Pictures, String> {
    let first = pictures.first().ok_or("it has no picture in it")?;
    let encoded = || {
        Ok(Pictures {
            jpegs: pictures.iter().map(jpeg).collect::<Result<_, _>>()?,
            size: (first.width(), first.height()),
            thumb: jpeg(&within(first.clone(), limits::THUMB_SIDE))?,
            lens: lens(first)?,
        })
    };
    encoded().map_err(|cause: ImageError| cause.to_string())
}

fn within(picture: DynamicImage, side: u32) -> DynamicImage {
    if picture.width().max(picture.height()) <= side { picture } else { picture.thumbnail(side, side) }
}

/// A chart with a clear background would otherwise be black on black.
fn on_white(picture: &DynamicImage) -> RgbImage {
    let clear = picture.to_rgba8();
    RgbImage::from_fn(clear.width(), clear.height(), |x, y| {
        let [red, green, blue, alpha] = clear.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|level| ((level * alpha + 255 * (255 - alpha)) / 255) as u8))
    })
}

fn jpeg(picture: &DynamicImage) -> Result<Vec<u8>, ImageError> {
    let mut bytes = Vec::new();
    picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?;
    Ok(bytes)
}

/// Exactly the lens's size. Black is what a lens leaves clear.
fn lens(picture: &DynamicImage) -> Result<Vec<u8>, ImageError> {
    let ((width, height), mut bytes) = (limits::LENS, Cursor::new(Vec::new()));
    let fitted = picture.resize(width, height, imageops::FilterType::Triangle).to_luma8();
    let mut canvas = GrayImage::new(width, height);
    let (x, y) = (width.saturating_sub(fitted.width()) / 2, height.saturating_sub(fitted.height()) / 2);
    imageops::replace(&mut canvas, &fitted, x.into(), y.into());
    canvas.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}
