//! What a file is, by its first bytes. Names are too often wrong or missing.

use image::ImageFormat;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Pdf,
    Picture(ImageFormat),
    Video(&'static str),
    Text,
}

const AS_JPEG: &str = "save it as JPEG or PNG";

impl Format {
    /// The error is for a format that is known, and not taken.
    pub fn of(bytes: &[u8]) -> Result<Self, String> {
        let at = |offset: usize, marks: &[&[u8]]| {
            marks.iter().any(|mark| bytes.get(offset..).is_some_and(|rest| rest.starts_with(mark)))
        };
        let brand = |brands: &[&[u8]]| at(4, &[b"ftyp"]) && at(8, brands);
        let riff = |kind: &[u8]| at(0, &[b"RIFF"]) && at(8, &[kind]);
        let refuse =
            |what: &str, advice: &str| Err(format!("it is {what}, which cos does not read; {advice}"));
        match () {
            () if bytes
                .strip_prefix(b"\xef\xbb\xbf")
                .unwrap_or(bytes)
                .trim_ascii_start()
                .starts_with(b"%PDF-") =>
            {
                Ok(Self::Pdf)
            }
            () if at(0, &[b"\xff\xd8\xff"]) => Ok(Self::Picture(ImageFormat::Jpeg)),
            () if at(0, &[b"\x89PNG"]) => Ok(Self::Picture(ImageFormat::Png)),
            () if riff(b"WEBP") => Ok(Self::Picture(ImageFormat::WebP)),
            () if brand(&[b"hei", b"hev", b"mif1", b"msf1"]) => refuse("a HEIC photo", AS_JPEG),
            () if brand(&[b"avi"]) => refuse("an AVIF picture", AS_JPEG),
            () if at(0, &[b"GIF87a", b"GIF89a"]) => refuse("a GIF", AS_JPEG),
            () if at(0, &[b"II*\0", b"MM\0*"]) => refuse("a TIFF or a camera's raw file", AS_JPEG),
            () if brand(&[b"M4A"])
                || riff(b"WAVE")
                || at(0, &[b"ID3\x03", b"ID3\x04", b"OggS\0", b"fLaC\0"]) =>
            {
                Err("it is audio; `cos meeting import` transcribes that".into())
            }
            () if brand(&[b"qt"]) => Ok(Self::Video("video/quicktime")),
            () if at(4, &[b"ftyp"]) => Ok(Self::Video("video/mp4")),
            () if at(0, &[b"\x1a\x45\xdf\xa3"]) => Ok(Self::Video("video/webm")),
            () if riff(b"AVI ") => Ok(Self::Video("video/x-msvideo")),
            () if at(0, &[b"PK\x03\x04", b"\xd0\xcf\x11\xe0"]) => {
                refuse("an Office document or a ZIP archive", "export it as PDF, CSV or text")
            }
            () => Ok(Self::Text),
        }
    }
}
