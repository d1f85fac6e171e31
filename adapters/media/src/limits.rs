//! The bounds of a conversion. `docs/limits.md` states them for users.

use std::time::Duration;

pub const CONVERSIONS_AT_ONCE: usize = 2;
pub const CONVERSION: Duration = Duration::from_secs(120);
pub const MEMORY_BYTES: u64 = 2 << 30;
pub const PDF_PAGES: usize = 2000;
pub const PDF_TEXT_BYTES: usize = 16 << 20;
pub const SCANNED_PAGES: usize = 8;
/// A picture with a shorter side is a logo, and no scan of its page.
pub const SCAN_SIDE: i64 = 500;
/// A scan may bear this much text: a footer, a page number or the stamp of a signature.
pub const STAMP_LETTERS: usize = 300;
/// How deep form fields, and drawings within drawings, are followed.
pub const PDF_NESTING: usize = 8;
pub const PIXELS: u64 = 120_000_000;
/// The longer side. Providers scale a larger picture down, and charge for the same.
pub const PICTURE_SIDE: u32 = 1568;
pub const THUMB_SIDE: u32 = 256;
pub const LENS: (u32, u32) = (288, 144);
pub const STILLS: u64 = 4;
