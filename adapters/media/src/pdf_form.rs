//! What people type into a PDF. It lies over a page, and is no part of the page's own text.

use pdf_extract::{Dictionary, Document, Object, ObjectId, decode_text_string};

use crate::limits;

/// A line for each form field, and for each piece of text that was added with a viewer.
pub fn entries(document: &Document, page: ObjectId) -> Vec<String> {
    let annotations = document.get_dictionary(page).and_then(|it| it.get_deref(b"Annots", document));
    let annotations = annotations.and_then(Object::as_array).into_iter().flatten();
    let mut lines: Vec<_> = annotations
        .filter_map(|it| entry(document, document.dereference(it).ok()?.1.as_dict().ok()?))
        .collect();
    // Each button of a group gives the group's value.
    lines.dedup();
    lines
}

fn entry(document: &Document, annotation: &Dictionary) -> Option<String> {
    // A widget has what it lacks from the field above it.
    let inherited = |key: &[u8]| {
        std::iter::successors(Some(annotation), |it| document.get_dict_in_dict(it, b"Parent").ok())
            .take(limits::PDF_NESTING)
            .find_map(|it| it.get_deref(key, document).ok())
    };
    match annotation.get(b"Subtype").and_then(Object::as_name).ok()? {
        b"Widget" => {
            let name = [&b"TU"[..], b"T"].into_iter().find_map(|key| words(inherited(key)?));
            let value = match inherited(b"V") {
                Some(Object::Array(chosen)) => {
                    Some(Vec::from_iter(chosen.iter().filter_map(words)).join(", "))
                }
                Some(Object::Dictionary(_)) => Some("(signed)".into()),
                value => value.and_then(words),
            };
            Some(format!("[Field] {}: {}", name?, value.as_deref().unwrap_or("(empty)")))
        }
        b"FreeText" | b"Text" => {
            Some(format!("[Added] {}", words(annotation.get_deref(b"Contents", document).ok()?)?))
        }
        _ => None,
    }
}

fn words(object: &Object) -> Option<String> {
    let text = match object {
        Object::Name(name) => String::from_utf8_lossy(name).into_owned(),
        Object::String(bytes, _) if bytes.starts_with(b"\xfe\xff") => decode_text_string(object).ok()?,
        _ => {
            let bytes = match object {
                Object::Stream(stream) => stream.get_plain_content().ok()?,
                _ => object.as_str().ok()?.to_vec(),
            };
            // The library drops line ends, which would run words together.
            let spaced = bytes.into_iter().map(|byte| if byte.is_ascii_whitespace() { b' ' } else { byte });
            decode_text_string(&Object::string_literal(Vec::from_iter(spaced))).ok()?
        }
    };
    let text = Vec::from_iter(text.trim_start_matches('\u{feff}').split_whitespace()).join(" ");
    (!text.is_empty()).then_some(text)
}
