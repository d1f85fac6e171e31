//! A PDF's text, page by page, or the pictures of a short scan.

use std::{
    collections::HashSet,
    panic::{AssertUnwindSafe, catch_unwind},
};

use cos_engine::{attachment::Kind, ports::media::Converted};
use image::{DynamicImage, ImageFormat};
use pdf_extract::{Dictionary, Document, Object, ObjectId, PlainTextOutput, Stream};
use unicode_normalization::UnicodeNormalization;

use crate::{limits, pdf_form, picture, text};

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
    let (mut all, mut stamps, mut with_text, mut scanned, mut unreadable) =
        (String::new(), String::new(), 0, 0, 0);
    for (&number, &id) in &pages {
        let (own, entries) = (page(&document, number), pdf_form::entries(&document, id));
        let lines = own.iter().filter(|it| !it.is_empty()).chain(&entries);
        let words = Vec::from_iter(lines.map(String::as_str)).join(
            "
",
        );
        let is_short = |text: &str| text.chars().count() <= limits::STAMP_LETTERS;
        let is_scan = own.as_deref().is_some_and(is_short) && has_large_picture(&document, id);
        let remark = match own {
            None => " could not be read",
            Some(_) if words.is_empty() => " has no text. It may be a scan",
            Some(_) if is_scan => {
                " is mostly a picture, which was not read. It may be a scan. Its only text is this"
            }
            Some(_) => "",
        };
        with_text += usize::from(!words.is_empty());
        scanned += usize::from(is_scan && is_short(&words));
        unreadable += usize::from(own.is_none());
        if words.is_empty() {
            all += &format!(
                "[Page {number}{remark}]

"
            );
        } else {
            all += &format!(
                "[Page {number}{remark}]
{words}

"
            );
            stamps.extend(is_scan.then(|| {
                format!(
                    "[On page {number}, beside its picture]
{words}
"
                )
            }));
        }
        if all.len() > limits::PDF_TEXT_BYTES {
            return Err(format!(
                "it has over {} MiB of text; send a part of it",
                limits::PDF_TEXT_BYTES >> 20
            ));
        }
    }
    if (1..=limits::SCANNED_PAGES).contains(&scanned)
        && scanned == pages.len()
        && let Some(scans) = pages.values().map(|page| scan(&document, *page)).collect::<Option<Vec<_>>>()
    {
        let (media_type, pictures) = (MEDIA_TYPE.into(), Some(picture::encode(&scans)?));
        return Ok(Converted { kind: Kind::Photo, media_type, text: stamps, pictures, duration_ms: None });
    }
    match (with_text, unreadable) {
        (0, 0) if !pages.is_empty() => {
            Err("it has no text, so it may be a scan; run it through OCR, or attach its pages as photos"
                .into())
        }
        (0, _) => Err("none of its pages can be read; print it to a new PDF".into()),
        _ => text::document(MEDIA_TYPE, &all),
    }
}

/// A tool that stamps a page often wraps what was there in a drawing, so this looks inside those.
fn has_large_picture(document: &Document, page: ObjectId) -> bool {
    let mut above = std::iter::successors(document.get_dictionary(page).ok(), |it| {
        document.get_dict_in_dict(it, b"Parent").ok()
    })
    .take(limits::PDF_NESTING);
    let (mut holders, mut seen) = (Vec::from_iter(above.find(|it| it.has(b"Resources"))), HashSet::new());
    while let Some(holder) = holders.pop() {
        let drawn = document
            .get_dict_in_dict(holder, b"Resources")
            .and_then(|it| document.get_dict_in_dict(it, b"XObject"));
        for id in drawn.into_iter().flat_map(Dictionary::iter).flat_map(|(_, it)| it.as_reference()) {
            let Ok(stream) = document.get_object(id).and_then(Object::as_stream) else { continue };
            let side =
                |key: &[u8]| stream.dict.get_deref(key, document).and_then(Object::as_i64).unwrap_or(0);
            if side(b"Width").min(side(b"Height")) >= limits::SCAN_SIDE {
                return true;
            }
            holders.extend(seen.insert(id).then_some(&stream.dict));
        }
    }
    false
}

/// A page that is one JPEG, as phones and most scanners make it. An app may add its logo.
fn scan(document: &Document, page: ObjectId) -> Option<DynamicImage> {
    let mut large = document.get_page_images(page).ok()?;
    large.retain(|it| it.width.min(it.height) >= limits::SCAN_SIDE);
    let [only] = <[_; 1]>::try_from(large).ok()?;
    // Some writers wrap the JPEG in a further encoding.
    let filters = only.filters?;
    let (_, outer) = filters.split_last().filter(|(last, _)| *last == "DCTDecode")?;
    let mut jpeg = Stream::new(Dictionary::new(), only.content.to_vec());
    if !outer.is_empty() {
        jpeg.dict.set("Filter", Vec::from_iter(outer.iter().map(|name| Object::from(name.as_str()))));
        jpeg.content = jpeg.decompressed_content().ok()?;
    }
    let picture = picture::decode(&jpeg.content, ImageFormat::Jpeg).ok()?;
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
    use pdf_extract::{EncryptionState, EncryptionVersion, Permissions, dictionary};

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

    /// The first page gets the picture.
    fn with_picture(pages: &[&str], width: u32, height: u32) -> Result<Converted, String> {
        let (mut document, mut file) = (Document::load_mem(&pdf(pages)).unwrap(), Vec::new());
        let mut jpeg = std::io::Cursor::new(Vec::new());
        DynamicImage::new_luma8(width, height).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
        let about = dictionary! { "Subtype" => "Image", "Filter" => "DCTDecode", "Width" => width, "Height" => height };
        let (picture, page) =
            (document.add_object(Stream::new(about, jpeg.into_inner())), document.get_pages()[&1]);
        document.add_xobject(page, "Scan", picture).unwrap();
        document.get_dictionary_mut(page).unwrap().set("Rotate", -90);
        document.save_to(&mut file).unwrap();
        convert(&file)
    }

    #[test]
    fn a_short_scan_becomes_its_pictures_and_a_logo_is_no_scan() {
        assert_eq!(with_picture(&[""], 520, 500).unwrap().pictures.unwrap().size, (500, 520));
        assert!(with_picture(&[""], 200, 80).unwrap_err().contains("it may be a scan"));
    }

    #[test]
    fn a_stamp_does_not_make_a_scan_pass_for_text() {
        let scan = with_picture(&["Scanned with an app"], 520, 500).unwrap();
        assert!(scan.pictures.is_some() && scan.text.contains("Scanned with an app"), "{}", scan.text);

        let terms = "The tenant shall keep the garden tidy.\n".repeat(10);
        let mixed = with_picture(&["Signed", &terms], 520, 500).unwrap().text;
        assert!(mixed.starts_with("[Page 1 is mostly a picture, which was not read."), "{mixed}");
        assert!(with_picture(&[&terms], 520, 500).unwrap().text.starts_with("[Page 1]\nThe tenant"));
    }

    #[test]
    fn what_was_typed_into_a_form_follows_its_page() {
        let (mut document, mut file) = (Document::load_mem(&pdf(&["Monthly rent:"])).unwrap(), Vec::new());
        let text = |text: &str| Object::string_literal(text);
        let group = document.add_object(dictionary! { "T" => text("pets"), "V" => "Yes" });
        let annotations = [
            dictionary! { "Subtype" => "Widget", "T" => text("rent"), "V" => pdf_extract::text_string("1234 €") },
            dictionary! { "Subtype" => "Widget", "T" => text("f2"), "TU" => text("Address"), "V" => text("4 Mill Lane\rYork") },
            dictionary! { "Subtype" => "Widget", "Parent" => group },
            dictionary! { "Subtype" => "Widget", "Parent" => group },
            dictionary! { "Subtype" => "Widget", "T" => text("deposit") },
            dictionary! { "Subtype" => "FreeText", "Contents" => text("From May") },
        ];
        let annotations = Vec::from(annotations.map(|it| Object::from(document.add_object(it))));
        let page = document.get_pages()[&1];
        document.get_dictionary_mut(page).unwrap().set("Annots", annotations);
        document.save_to(&mut file).unwrap();
        assert_eq!(
            convert(&file).unwrap().text,
            "[Page 1]\nMonthly rent:\n[Field] rent: 1234 €\n[Field] Address: 4 Mill Lane York\n[Field] pets: Yes\n[Field] deposit: (empty)\n[Added] From May"
        );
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
