//! A PDF's text, page by page, or the pictures of a short scan.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cos_engine::{attachment::Kind, ports::media::Converted};
use image::{DynamicImage, ImageFormat};
use pdf_extract::{Document, Object, ObjectId, PlainTextOutput};
use unicode_normalization::UnicodeNormalization;

use crate::{limits, picture, text};

const MEDIA_TYPE: &str = "application/pdf";
const LOCKED: &str = "it is protected by a password; save a copy without one";

pub fn convert(bytes: &[u8]) -> Result<Converted, String> {
    let mut document = Document::load_mem(bytes).map_err(|cause| match cause {
        pdf_extract::Error::Decryption(_) => LOCKED.into(),
        cause => format!("it is a damaged PDF ({cause}); export it again"),
    })?;
    // One that only forbids printing or copying opens with the empty password.
    if document.is_encrypted() {
        document.decrypt("").map_err(|_| LOCKED)?;
    }
    let pages = document.get_pages();
    if pages.len() > limits::PDF_PAGES {
        return Err(format!("it has over {} pages; send a part of it", limits::PDF_PAGES));
    }
    let (mut all, mut with_text, mut unreadable) = (String::new(), 0, 0);
    for &number in pages.keys() {
        let words = page(&document, number);
        with_text += usize::from(words.as_ref().is_some_and(|words| !words.is_empty()));
        unreadable += usize::from(words.is_none());
        all += &match words {
            None => format!("[Page {number} could not be read]\n\n"),
            Some(words) if words.is_empty() => format!("[Page {number} has no text. It may be a scan]\n\n"),
            Some(words) => format!("[Page {number}]\n{words}\n\n"),
        };
        if all.len() > limits::PDF_TEXT_BYTES {
            return Err(format!(
                "it has over {} MiB of text; send a part of it",
                limits::PDF_TEXT_BYTES >> 20
            ));
        }
    }
    match (with_text, unreadable) {
        (0, 0) if !pages.is_empty() => {
            let scans = (pages.len() <= limits::SCANNED_PAGES)
                .then(|| pages.values().map(|page| scan(&document, *page)).collect::<Option<Vec<_>>>());
            let advice =
                "it has no text, so it may be a scan; run it through OCR, or attach its pages as photos";
            let pictures = Some(picture::encode(&scans.flatten().ok_or(advice)?)?);
            let (media_type, text) = (MEDIA_TYPE.into(), String::new());
            Ok(Converted { kind: Kind::Photo, media_type, text, pictures, duration_ms: None })
        }
        (0, _) => Err("none of its pages can be read; print it to a new PDF".into()),
        _ => text::document(MEDIA_TYPE, &all),
    }
}

/// A page that is one JPEG, as phones and most scanners make it.
fn scan(document: &Document, page: ObjectId) -> Option<DynamicImage> {
    let [only] = <[_; 1]>::try_from(document.get_page_images(page).ok()?).ok()?;
    if only.filters? != ["DCTDecode"] || only.width.min(only.height) < limits::SCAN_SIDE {
        return None;
    }
    let picture = picture::decode(only.content, ImageFormat::Jpeg).ok()?;
    let degrees = document.get_dictionary(page).and_then(|it| it.get(b"Rotate")).and_then(Object::as_i64);
    Some(match degrees.unwrap_or(0).rem_euclid(360) {
        90 => picture.rotate90(),
        180 => picture.rotate180(),
        270 => picture.rotate270(),
        _ => picture,
    })
}

/// The library panics at much that it does not know, which should cost one page only.
fn page(document: &Document, number: u32) -> Option<String> {
    let mut words = String::new();
    let read = || pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut words), number);
    catch_unwind(AssertUnwindSafe(read)).ok()?.ok()?;
    let mut plain = String::with_capacity(words.len());
    for letter in words.chars().filter(|letter| *letter != '\0') {
        // With ligatures, a search for "office" would find nothing.
        if ('\u{fb00}'..='\u{fb06}').contains(&letter) {
            plain.extend(letter.nfkd())
        } else {
            plain.push(letter)
        }
    }
    Some(Vec::from_iter(plain.lines().map(str::trim).filter(|line| !line.is_empty())).join("\n"))
}

#[cfg(test)]
mod tests {
    use cos_fixtures::pdf::pdf;
    use pdf_extract::{EncryptionState, EncryptionVersion, Permissions, Stream, dictionary};

    use super::*;

    fn encrypted(user_password: &str) -> Vec<u8> {
        let (mut document, mut bytes) =
            (Document::load_mem(&pdf(&["The rent is 900."])).unwrap(), Vec::new());
        let version = EncryptionVersion::V2 {
            document: &document,
            owner_password: "landlord",
            user_password,
            key_length: 128,
            permissions: Permissions::PRINTABLE,
        };
        document.encrypt(&EncryptionState::try_from(version).unwrap()).unwrap();
        document.save_to(&mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_password_is_named_and_a_mere_ban_on_copying_is_no_obstacle() {
        assert_eq!(convert(&encrypted("tenant")), Err(LOCKED.into()));
        assert_eq!(convert(&encrypted("")).unwrap().text, "[Page 1]\nThe rent is 900.");
    }

    #[test]
    fn a_short_scan_becomes_its_pictures_and_a_logo_is_no_scan() {
        let with_picture = |width: u32, height: u32| {
            let (mut document, mut file) = (Document::load_mem(&pdf(&[""])).unwrap(), Vec::new());
            let mut jpeg = std::io::Cursor::new(Vec::new());
            DynamicImage::new_luma8(width, height).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
            let about = dictionary! { "Subtype" => "Image", "Filter" => "DCTDecode", "Width" => width, "Height" => height };
            let (picture, page) =
                (document.add_object(Stream::new(about, jpeg.into_inner())), document.get_pages()[&1]);
            document.add_xobject(page, "Scan", picture).unwrap();
            document.get_dictionary_mut(page).unwrap().set("Rotate", -90);
            document.save_to(&mut file).unwrap();
            convert(&file)
        };
        assert_eq!(with_picture(520, 500).unwrap().pictures.unwrap().size, (500, 520));
        assert!(with_picture(200, 80).unwrap_err().contains("it may be a scan"));
    }

    #[test]
    fn a_page_that_is_a_scan_or_broken_hides_no_other() {
        let file = String::from_utf8(pdf(&["One", "", "Three", "Four"]))
            .unwrap()
            .replace("Td\n(Three)", "Tf\n(Three)");
        assert_eq!(
            convert(file.as_bytes()).unwrap().text,
            "[Page 1]\nOne\n\n[Page 2 has no text. It may be a scan]\n\n[Page 3 could not be read]\n\n[Page 4]\nFour"
        );
    }
}
