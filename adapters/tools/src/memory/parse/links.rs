//! Wikilinks and Markdown links to other notes.

use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::{
    folders::{path::is_markdown, text::composed},
    limits::PATH_BYTES,
};

const ATTACHMENTS: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "pdf", "mp3", "m4a", "mp4", "canvas", "vcf"];

/// Their targets as they are written, without any heading or label.
pub fn on_line(line: &str) -> impl Iterator<Item = String> {
    let outside_code = line.split('`').step_by(2);
    let wiki = outside_code.clone().flat_map(|part| part.split("[[").skip(1)).filter_map(|rest| {
        let target = rest.split_once("]]")?.0.split(['|', '#']).next()?.trim_end_matches('\\').trim();
        let ending = target.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
        (!ATTACHMENTS.contains(&ending.as_str())).then(|| target.to_owned())
    });
    let markdown = outside_code.flat_map(|part| part.split("](").skip(1)).filter_map(|rest| {
        let target = match rest.strip_prefix('<') {
            Some(rest) => rest.split_once('>')?.0,
            None => rest.split_once(')')?.0.split(" \"").next()?,
        };
        let target = percent_decode_str(target.split('#').next()?).decode_utf8().ok()?;
        (!target.contains("://") && is_markdown(Path::new(&*target))).then(|| composed(&target).into_owned())
    });
    wiki.chain(markdown).filter(|target| (1..=PATH_BYTES).contains(&target.len()))
}
