//! Files that come with a request.

mod documents;
mod keeping;
mod pictures;

use std::{fs, io::Cursor};

use image::{ImageFormat, Rgb, RgbImage};
use serde_json::Value;

use crate::harness::*;

fn ask_about(home: &Home, name: &str, bytes: impl AsRef<[u8]>, text: &str) -> Value {
    fs::write(home.scratch().join(name), bytes).unwrap();
    home.json(&["ask", "--attach", name, text])
}

fn id(turn: &Value) -> &str {
    turn["attachments"][0]["id"].as_str().unwrap_or_else(|| panic!("no attachment in {turn:#}"))
}

fn last_request(home: &Home) -> Request {
    home.model.requests().pop().unwrap()
}

/// 40 by 20: red on the left, and blue on the right.
pub fn flag(format: ImageFormat) -> Vec<u8> {
    let (picture, mut bytes) = (
        RgbImage::from_fn(40, 20, |x, _| Rgb(if x < 20 { [255, 0, 0] } else { [0, 0, 255] })),
        Cursor::new(Vec::new()),
    );
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}
