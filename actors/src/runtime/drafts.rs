//! Dictations whose client takes the text, and submits it as a turn itself.

use std::ops::ControlFlow;

use cos_engine::{
    driver::Folded,
    ids::Seq,
    intake,
    journal::Records,
    limits,
    log::LogError,
    meeting::{Command, Kind, Meeting, render},
    record::Entity,
    refusal::Error,
    turn::{Accepted, Turn},
};

use super::Runtime;
use crate::directory::Caller;

impl Runtime {
    /// Ties a turn to the drafts that its endpoint saved since its previous one, so that they are forgotten
    /// together. A repeat finds the same drafts, and never later ones.
    pub async fn link_drafts(&self, caller: &Caller, turn: &Turn) -> Result<(), Error> {
        let log = &*self.core.log;
        let Some(accepted) = turn.accepted.as_ref().filter(|_| caller.rights.is_the_owner()) else {
            return Ok(());
        };
        let recent: Vec<_> =
            log.meetings(accepted.seq).take(limits::RECORDINGS_BEHIND_QUERY).collect::<Result<_, _>>()?;
        if recent.is_empty() {
            return Ok(());
        }
        let previous = self.previous_turn(accepted)?;
        for (_, id) in recent {
            if !(previous..accepted.seq).contains(&log.head(&Entity::Meeting(id))?.seq) {
                continue;
            }
            let accepted = accepted.clone();
            if self.core.read_meeting(id, move |it| is_draft_of(it, &accepted, previous)).await? {
                self.change_meeting(id, Command::Submitted(turn.id)).await?;
            }
        }
        Ok(())
    }

    /// Where the same endpoint's turn before this one was accepted. Zero if that is too far back.
    fn previous_turn(&self, accepted: &Accepted) -> Result<Seq, LogError> {
        let (log, mut found, mut left) = (&*self.core.log, None, limits::TURNS_BEHIND_QUERY);
        log.list_turns(accepted.number.previous(), |listing| {
            found = (listing.endpoint.as_ref() == Some(&accepted.endpoint)).then_some(listing.turn);
            left -= 1;
            if found.is_some() || left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let Some(turn) = found else { return Ok(Seq::ZERO) };
        Ok(Folded::<Turn>::load(log, turn)?.state.accepted.map_or(Seq::ZERO, |it| it.seq))
    }
}

fn is_draft_of(draft: &Meeting, accepted: &Accepted, previous: Seq) -> bool {
    let Some(begun) = &draft.begun else { return false };
    let is_draft = begun.kind == Kind::Dictation && draft.label.is_some() && draft.conversation.is_none();
    let is_free = draft.receipt.is_some() && draft.turn.is_none() && !draft.is_discarded;
    // The expiry of its audio is a change too, and makes no old draft new.
    let is_new = begun.seq > previous || draft.recording.bytes > 0;
    // A phone may have been paired under another name since it began the draft.
    let has_its_words = || {
        accepted.request.as_ref().is_some_and(|it| intake::own_words(&it.text) == render::plain(draft).trim())
    };
    is_draft && is_free && is_new && (begun.endpoint == accepted.endpoint || has_its_words())
}
