//! A video as a few stills, by way of ffmpeg.

use std::{
    env,
    fs::File,
    io::{self, Seek, Write},
    process::{Command, Output},
};

use cos_engine::{attachment::Kind, ports::media::Converted};
use image::ImageFormat;

use crate::{limits, picture};

const FFMPEG: &str = "ffmpeg";

pub fn is_possible() -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(FFMPEG).is_file())
}

pub fn convert(bytes: &[u8], media_type: &str) -> Result<Converted, String> {
    if !is_possible() {
        return Err("it is a video, and that needs ffmpeg; install it, or attach a photo".into());
    }
    let failed = |cause: io::Error| format!("ffmpeg could not be run on it: {cause}");
    // ffmpeg has to seek. This file has no name, so it goes with the process.
    let mut file = tempfile::tempfile().map_err(failed)?;
    file.write_all(bytes).map_err(failed)?;
    // A browser's recording states no length, so the packets are counted through.
    let counted =
        ffmpeg(&mut file, 0, &["-c", "copy", "-progress", "pipe:1", "-f", "null", "-"]).map_err(failed)?;
    let progress = String::from_utf8_lossy(&counted.stdout);
    let micros =
        progress.lines().rev().find_map(|line| line.strip_prefix("out_time_us=")?.parse::<u64>().ok());
    let duration_ms = micros.unwrap_or_default() / 1000;

    let mut stills = Vec::new();
    for nth in 0..limits::STILLS {
        let at_ms = duration_ms * (2 * nth + 1) / (2 * limits::STILLS);
        let still = ffmpeg(&mut file, at_ms, &["-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]);
        stills.extend(picture::decode(&still.map_err(failed)?.stdout, ImageFormat::Png).ok());
    }
    if stills.is_empty() {
        return Err("ffmpeg finds no picture in it; it may be damaged, cut short, or only sound".into());
    }
    Ok(Converted {
        kind: Kind::Video,
        media_type: media_type.into(),
        text: String::new(),
        pictures: Some(picture::encode(&stills)?),
        duration_ms: Some(duration_ms),
    })
}

/// It may open nothing but this file, and only as a container, since a playlist could name others.
fn ffmpeg(file: &mut File, from_ms: u64, output: &[&str]) -> io::Result<Output> {
    file.rewind()?;
    Command::new(FFMPEG)
        .args(["-nostdin", "-loglevel", "quiet", "-threads", "1", "-filter_threads", "1"])
        .args(["-protocol_whitelist", "file", "-format_whitelist", "mov,matroska,avi"])
        .args(["-ss", &format!("{from_ms}ms"), "-i", "/dev/fd/0", "-map", "0:v:0", "-threads", "1"])
        .args(output)
        .stdin(file.try_clone()?)
        .output()
}
