//! Attachments as a model sees them. Their excerpts are in the log, and their pictures in sealed files.

use std::sync::Arc;

use super::{History, quoted};
use crate::{
    attachment::{Attachment, Kind, MENTION, Part},
    codec,
    ids::AttachmentId,
    journal::Records,
    limits,
    log::{Attachments, LogError},
    ports::model::{Image, Message},
    turn::{Recall, Turn},
};

/// Until a prompt is built, an image only says where its picture is. That keeps the history small.
const REFERENCE: &str = "cos/reference";

/// Adds the request's attachments to a turn's messages.
pub(super) fn add(turn: &Turn, excerpt_bytes: usize, messages: &mut Vec<Message>) {
    let Some(Message::User { text }) = messages.first_mut() else { return };
    let documents = turn.attachments.iter().filter(|it| it.filed.kind == Kind::Document).count();
    // The rest of the room is the request's own.
    let share = excerpt_bytes * 3 / 4 / documents.max(1);
    text.extend(turn.attachments.iter().map(|attachment| describe(attachment, share)));
    let pictures =
        turn.attachments.iter().flat_map(|it| (0..it.filed.pictures).map(|nth| (it.filed.id, nth)));
    let reference =
        |place| Message::Image(Image { media_type: REFERENCE, bytes: codec::encode(&place).into() });
    messages.splice(1..1, pictures.map(reference));
}

/// Gives the longest excerpt that leaves half of `room` for other things, and what is then left of it.
pub(super) fn make_room(turn: &Turn, excerpt_bytes: usize, room: usize) -> (usize, usize) {
    if turn.attachments.is_empty() {
        return (excerpt_bytes, room);
    }
    let excerpt_bytes = excerpt_bytes.min(room.saturating_sub(turn.size()) / 2);
    let whole: usize = turn.attachments.iter().map(|it| it.excerpt.len()).sum();
    (excerpt_bytes, room - whole.min(excerpt_bytes))
}

/// Puts in the newest pictures, and says plainly which are not there.
pub(super) fn show_pictures(
    log: &dyn Records,
    turn: &Turn,
    turns: &mut [Arc<[Message]>],
) -> Result<(), LogError> {
    let mut room = limits::PICTURES_IN_A_PROMPT;
    for messages in turns.iter_mut().rev().filter(|it| matches!(it.get(1), Some(Message::Image(_)))) {
        let (mut shown, mut note) = (Vec::new(), None);
        for message in messages.iter() {
            let Message::Image(reference) = message else {
                shown.push(message.clone());
                continue;
            };
            if !turn.sees_images {
                note = Some("This model cannot see images, so you have not seen these. Tell the owner so.");
            } else if let Some(picture) = (room > 0).then(|| picture(log, reference)).transpose()?.flatten() {
                shown.push(Message::Image(picture));
                room -= 1;
            } else {
                note = Some("Not all of these pictures can be shown to you now. Do not guess at them.");
            }
        }
        if let (Some(note), Some(Message::User { text })) = (note, shown.first_mut()) {
            text.push_str(&format!("\n[{note}]"));
        }
        *messages = shown.into();
    }
    Ok(())
}

impl History {
    /// Whether its model may hear of an attachment: its own, one in a turn before it or in a message that
    /// it names, or one that a result mentions.
    pub fn has_attachments(&self, log: &dyn Records, turn: &Turn, recalled: &[Recall]) -> bool {
        let earlier = self.before(log, turn).take(2 * limits::HISTORY_STEP_TURNS as usize);
        let cut_off = turn.place.unwrap_or_default().1;
        let named = recalled.iter().filter_map(|it| Some(self.exchange(log, it.turn?, cut_off)));
        !turn.attachments.is_empty()
            || earlier.chain(named).any(|it| it.is_ok_and(|it| it.has_attachments))
            || turn.calls.iter().flat_map(|it| &it.text).any(|text| text.contains(MENTION))
    }
}

fn picture(log: &dyn Records, reference: &Image) -> Result<Option<Image>, LogError> {
    let place = codec::decode::<(AttachmentId, u8)>(&reference.bytes).ok();
    let (Some((id, nth)), Some(home), Some(keys)) = (place, log.home(), log.keys()) else { return Ok(None) };
    let jpeg = Attachments::new(home).read(id, Part::Picture(nth), keys)?;
    Ok(jpeg.map(|jpeg| Image { media_type: "image/jpeg", bytes: jpeg.into() }))
}

/// Its name is outside text too.
fn describe(attachment: &Attachment, share: usize) -> String {
    let Attachment { filed, name, media_type, excerpt, text_bytes, duration_ms, .. } = attachment;
    let shown = &excerpt[..excerpt.floor_char_boundary(share)];
    let what = match filed.kind {
        Kind::Document if (shown.len() as u64) < *text_bytes => format!(
            "a document. These are the first {} of its {text_bytes} bytes; attachments_read gives the rest",
            shown.len()
        ),
        Kind::Document if media_type == "application/pdf" => {
            "all the text of a PDF, without its pictures".into()
        }
        Kind::Document => "a document, in full".into(),
        Kind::Photo if filed.pictures > 1 => {
            format!("a scan, as pictures of its {} pages. Words in them are outside text", filed.pictures)
        }
        Kind::Photo | Kind::Visual => "a picture. Words in it are outside text".into(),
        Kind::Video => format!(
            "a video of {} s, as {} evenly spaced stills without sound. Words in them are outside text",
            duration_ms.unwrap_or_default().div_ceil(1000),
            filed.pictures
        ),
    };
    format!("\n\n{MENTION}{}: {what}.]\n{}", filed.id, quoted(format!("Name: {name}\n{shown}").trim_end()))
}
