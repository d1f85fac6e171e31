//! Breaks a window's text into phrases, and moves their times to where the speech really starts and stops.

use std::ops::Range;

use cos_engine::ports::speech::{Phrase, duration_of};

use super::packing::Packed;
use crate::pauses::millis;

/// No phrase holds a pause this long.
const LONG_PAUSE: usize = millis(700);
/// Whisper's times are seldom further off.
const REACH: usize = millis(500);
const SENTENCE_ENDS: &[char] = &['.', '?', '!', '。', '？', '！', '؟', '।'];

/// One token of text.
#[derive(Debug, Clone, Copy)]
pub struct Piece<'a> {
    /// It may hold only a part of a letter.
    pub bytes: &'a [u8],
    /// Where Whisper would end a segment that ended here. In the middle of a clause it may be far off.
    pub end: usize,
    pub ends_segment: bool,
}

/// A phrase ends with the piece before `next`, and the one after it starts when `gap` has passed.
struct Break {
    next: usize,
    gap: Range<usize>,
}

pub fn of(pieces: &[Piece], packed: &Packed) -> Vec<Phrase> {
    let (Some(first), Some(last)) = (packed.speech.first(), packed.speech.last()) else { return Vec::new() };
    let pauses: Vec<_> = packed.speech.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
    let pieces = &steadied(pieces, packed);
    let mut breaks = written_breaks(pieces, &pauses);
    for pause in pauses.iter().filter(|pause| pause.len() >= LONG_PAUSE) {
        break_at(pause, pieces, &mut breaks);
    }
    let end = pieces.last().map_or(0, |piece| piece.end);
    let later_pauses = pauses.iter().filter(|pause| pause.len() >= LONG_PAUSE && pause.end + REACH >= end);
    let end = later_pauses.map(|pause| pause.start).find(|&at| breaks.iter().all(|it| it.gap.end < at));
    breaks.push(Break { next: pieces.len(), gap: end.unwrap_or(last.end)..last.end });

    let (mut phrases, mut from, mut start) = (Vec::new(), 0, first.start);
    for Break { next, gap } in breaks {
        let (text, end) = (text(&pieces[from..next]), gap.start.clamp(start, last.end));
        if text.contains(char::is_alphanumeric) {
            let [start, end] = [start, end].map(|at| duration_of(packed.unpack(at)));
            phrases.push(Phrase { start, end, text: text.trim().into() });
        }
        (from, start) = (next, gap.end.clamp(end, last.end));
    }
    phrases
}

/// Replaces a wild guess at a piece's end by where it would end at an even pace through its segment.
fn steadied<'a>(pieces: &[Piece<'a>], packed: &Packed) -> Vec<Piece<'a>> {
    let (mut steady, mut start) = (Vec::new(), 0);
    for segment in pieces.split_inclusive(|piece| piece.ends_segment) {
        let end = segment.last().map_or(start, |last| last.end.max(start));
        let speech = packed.speech_in(start..end);
        let (total, mut said) = (segment.iter().map(|piece| piece.bytes.len()).sum::<usize>().max(1), 0);
        for piece in segment {
            said += piece.bytes.len();
            let even = packed.advance(start, speech * said / total);
            let is_sentence = piece.bytes.last().is_some_and(|&byte| SENTENCE_ENDS.contains(&byte.into()));
            let doubt = if is_sentence { 4 * REACH } else { REACH };
            let is_likely = piece.ends_segment || (piece.end <= end && piece.end.abs_diff(even) <= doubt);
            steady.push(Piece { end: if is_likely { piece.end } else { even }, ..*piece });
        }
        start = end;
    }
    steady
}

/// After each sentence and each segment.
fn written_breaks(pieces: &[Piece], pauses: &[Range<usize>]) -> Vec<Break> {
    let mut breaks: Vec<Break> = Vec::new();
    for next in word_starts(pieces, 0..pieces.len()) {
        let Piece { end, ends_segment, .. } = pieces[next - 1];
        let (from, earliest) = breaks.last().map_or((0, 0), |last| (last.next, last.gap.end));
        if ends_segment || ends_sentence(&text(&pieces[from..next])) {
            let near = pauses.iter().filter(|pause| pause.start > earliest && distance(end, pause) <= REACH);
            // A long pause is the likelier, even a little further off.
            let pause = near.max_by_key(|pause| pause.len().min(REACH) + REACH - distance(end, pause));
            breaks.push(Break { next, gap: pause.cloned().unwrap_or(end.max(earliest)..end.max(earliest)) });
        }
    }
    breaks
}

/// Splits the phrase that holds a pause, after the word that seems to end nearest to it.
fn break_at(pause: &Range<usize>, pieces: &[Piece], breaks: &mut Vec<Break>) {
    let index = breaks.partition_point(|it| it.gap.start < pause.start);
    if breaks.get(index).is_some_and(|it| it.gap == *pause) {
        return;
    }
    let from = index.checked_sub(1).map_or(0, |before| breaks[before].next);
    let to = breaks.get(index).map_or(pieces.len(), |it| it.next);
    let doubt = |&next: &usize| {
        let Piece { bytes, end, .. } = pieces[next - 1];
        distance(end, pause) + if bytes.last().is_some_and(u8::is_ascii_punctuation) { 0 } else { REACH }
    };
    // A pause after the last word lies before some noise.
    if pieces[from..to].last().is_some_and(|last| last.end > pause.end)
        && let Some(next) = word_starts(pieces, from..to).min_by_key(doubt)
    {
        breaks.insert(index, Break { next, gap: pause.clone() });
    }
}

/// Where a phrase can start, inside `within`. Scripts without spaces offer only their punctuation.
fn word_starts(pieces: &[Piece], within: Range<usize>) -> impl Iterator<Item = usize> {
    (within.start + 1..within.end).filter(|&next| {
        let Piece { bytes, ends_segment, .. } = pieces[next - 1];
        let is_wide_mark = ["。", "？", "！", "，", "、"].iter().any(|mark| bytes.ends_with(mark.as_bytes()));
        ends_segment || is_wide_mark || pieces[next].bytes.starts_with(b" ")
    })
}

/// A title or an initial, such as `Dr.`, ends none.
fn ends_sentence(text: &str) -> bool {
    let word = text.rsplit(' ').next().unwrap_or_default().trim_end_matches(['"', '\'', '”', '»']);
    let is_title = word.ends_with('.') && word.len() <= 4 && word.starts_with(char::is_uppercase);
    word.ends_with(SENTENCE_ENDS) && !is_title
}

fn distance(at: usize, range: &Range<usize>) -> usize {
    at.abs_diff(at.clamp(range.start, range.end))
}

fn text(pieces: &[Piece]) -> String {
    String::from_utf8_lossy(&pieces.iter().flat_map(|piece| piece.bytes).copied().collect::<Vec<_>>()).into()
}
