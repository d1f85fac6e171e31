//! The files of attachments, as verifying and forgetting see them.

use cos_engine::{
    attachment::Filed,
    ids::Seq,
    log::{Attachments, Layout, LogError},
    record::{Body, Entity, Page},
    turn,
};

use super::{Problem, forgotten::Forgotten};

/// Those that a page names, and that are not forgotten. An event that cannot be read is the survey's to report.
pub fn named_in(page: &Page) -> impl Iterator<Item = (Seq, Filed)> {
    let kept = page
        .records
        .iter()
        .filter(|it| matches!((&it.header.entity, it.body()), (Entity::Turn(_), Body::Sealed(_))));
    kept.flat_map(|record| {
        let files =
            if let Ok(turn::Event::Attached { files, .. }) = record.event(None) { files } else { Vec::new() };
        files.into_iter().map(|filed| (record.seq(), filed))
    })
}

pub fn check(home: &Layout, named: &[(Seq, Filed)]) -> Result<Vec<Problem>, LogError> {
    let (files, mut problems) = (Attachments::new(home), Vec::new());
    for &(seq, filed) in named {
        for part in filed.parts() {
            if !files.is_sound(filed.id, part)? {
                problems
                    .push(Problem::at(seq, format!("attachments/{}/{part} is missing or damaged", filed.id)));
                break;
            }
        }
    }
    Ok(problems)
}

/// Only one that another turn still has stays, since nobody can tell what an upload was meant for.
/// `is_in_the_log` is false for the mark of a turn that never began.
pub fn erase(
    home: &Layout,
    forgotten: &Forgotten,
    is_in_the_log: impl Fn(&Entity) -> bool,
) -> Result<(), LogError> {
    let files = Attachments::new(home);
    for id in files.ids()? {
        let mut turns = files.turns(id)?.into_iter().map(Entity::Turn);
        if !turns.any(|turn| !forgotten.names(&turn) && is_in_the_log(&turn)) {
            files.delete(id)?;
        }
    }
    Ok(())
}
