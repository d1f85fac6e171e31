//! Where tools and attachments meet: reading a document, and keeping the pictures in a result.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use cos_engine::{
    attachment::{Attachment, Kind, Part, Reading},
    broker::Permit,
    driver::Folded,
    ids::{AttachmentId, CallId},
    journal::Journal,
    limits,
    ports::{
        media::PICTURE_START,
        tool::{Outcome, ToolOutcome},
    },
    refusal::{Error, Refusal},
    turn::{Command, Turn},
};

use crate::{core::Core, runtime::blocking};

pub(super) async fn read(core: &Arc<Core>, permit: &Permit) -> ToolOutcome {
    let (core, call, arguments) = (core.clone(), permit.call(), permit.arguments().to_owned());
    match blocking(move || page(&core, call, &arguments)).await {
        Ok(Ok(text)) => ToolOutcome { tainted: true, ..ToolOutcome::trusted(Outcome::Reported, text) },
        Ok(Err(cause)) => ToolOutcome::trusted(Outcome::Failed, cause.to_string()),
        Err(cause) => ToolOutcome::trusted(Outcome::Failed, cause.to_string()),
    }
}

fn page(
    core: &Core,
    call: CallId,
    arguments: &str,
) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let reading: Reading = serde_json::from_str(arguments)?;
    let id: AttachmentId = reading.id.parse()?;
    let asker =
        Folded::<Turn>::load(&*core.log, call.turn)?.state.accepted.ok_or(Refusal::UnknownTurn(call.turn))?;
    let sees_all = !core.directory.author(&asker.endpoint).is_program;
    let attachment = core.attachment(id)?.filter(|it| sees_all || it.endpoint == asker.endpoint);
    if attachment.ok_or(Refusal::UnknownAttachment(id))?.filed.kind != Kind::Document {
        return Err("That is no document, and has no text.".into());
    }
    Ok(reading.of(&String::from_utf8(core.attachment_part(id, Part::Text)?)?))
}

/// Takes each picture out of a result, for the reply, and leaves a note in its place.
pub(super) async fn keep_pictures(core: &Arc<Core>, call: CallId, outcome: &mut ToolOutcome) {
    if !outcome.text.contains(PICTURE_START) {
        return;
    }
    let (mut lines, mut nth) = (Vec::new(), 0);
    for line in outcome.text.split('\n') {
        let data =
            line.strip_prefix(PICTURE_START).and_then(|it| it.strip_suffix(')')?.split_once(";base64,"));
        let Some((_, data)) = data else {
            lines.push(line.to_owned());
            continue;
        };
        nth += 1;
        lines.push(match BASE64_STANDARD.decode(data) {
            _ if nth > limits::TOOL_PICTURES_PER_CALL => "[One more picture, not kept]".into(),
            Err(_) => "[A picture that could not be read]".into(),
            Ok(bytes) => match keep(core, call, nth, bytes).await {
                Ok(()) => "[A picture, which you cannot see. The owner gets it with your reply]".into(),
                Err(cause) => format!("[A picture, not kept: {cause}]"),
            },
        });
    }
    outcome.text = lines.join("\n");
}

async fn keep(core: &Arc<Core>, call: CallId, nth: usize, bytes: Vec<u8>) -> Result<(), Error> {
    let turn = Folded::<Turn>::load(&*core.log, call.turn)?.state;
    let (root, name) = (turn.root(), format!("picture {nth} from {}", turn.tool_name(call.index)));
    let endpoint = turn.accepted.ok_or(Refusal::UnknownTurn(call.turn))?.endpoint;
    let keys = core.log.sealing().0;
    let id = keys.attachment_id(&endpoint, &format!("{call} {}", keys.chunk_digest(&bytes)));
    let picture: Attachment = core.file_attachment(id, endpoint, name, bytes, Some(Kind::Visual)).await?;
    core.mark_attached(vec![id], root).await?;
    core.tell::<Turn>(root, Command::Illustrate(vec![picture]), None, None);
    Ok(())
}
