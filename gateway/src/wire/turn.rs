use cos_actors::Runtime;
use cos_engine::{
    attachment::{Attachment, Kind},
    broker::Authority,
    ids::CallId,
    policy::Finding,
    ports::model::Usage,
    turn::{Call, Origin, State, Status, Turn},
    workspace::Mode,
};
use cos_proto::v1;

use super::{class, text, timestamp};

const DETAIL_BYTES: usize = 1024;
const TASK_LETTERS: usize = 100;

pub fn turn(runtime: &Runtime, turn: &Turn) -> v1::Turn {
    let accepted = turn.accepted.as_ref();
    let request = accepted.and_then(|accepted| accepted.request.as_deref());
    let receipts = turn.all_calls().map(|(id, call, lane)| match lane {
        None => receipt(turn, id.index, call),
        Some(lane) => v1::Receipt { lane: lane.into(), ..described(id, call) },
    });
    v1::Turn {
        turn_id: turn.id.to_string(),
        number: accepted.map_or(0, |accepted| accepted.number.0),
        state: state(turn.state()).into(),
        conversation: text(request.map(|request| &request.conversation)),
        endpoint: text(accepted.map(|accepted| &accepted.endpoint)),
        origin: accepted.map_or(v1::Origin::Unspecified, |accepted| origin(accepted.origin)).into(),
        text: text(request.map(|request| &request.text)),
        reply: text(turn.reply()),
        truncated: turn.rounds.last().is_some_and(|round| round.truncated),
        error: text(turn.ended.as_ref().and_then(|ended| ended.error.as_ref())),
        model: text(turn.model()),
        receipts: receipts.collect(),
        attachments: turn.attachments.iter().chain(&turn.visuals).map(attachment).collect(),
        lane: text(turn.charter().map(|charter| &charter.lane)),
        parent_turn_id: text(turn.mandate.as_ref().map(|mandate| mandate.parent.turn)),
        held: turn.awaits_resume(),
        parked: turn.is_parked && turn.ended.is_none(),
        tainted: turn.tainted,
        workspace: text(turn.visit.as_ref().map(|visit| &visit.workspace)),
        mode: turn.visit.as_ref().map_or(v1::WorkspaceMode::Unspecified, |visit| mode(visit.mode)).into(),
        forgotten: request.is_none(),
        usage: usage(turn.usage_with_lanes(&**runtime.log())),
        accepted_at: accepted.map(|accepted| timestamp(accepted.time)),
        ended_at: turn.ended.as_ref().map(|ended| timestamp(ended.time)),
        cursor: runtime.cursor(turn.seq).to_string(),
        seq: turn.seq.0,
        fallbacks: turn.models_left().map(ToString::to_string).collect(),
        summarised_turns: turn.frame.summary.map_or(0, |summary| summary.turns),
        newly_summarised: turn.frame.is_summary_new,
        omitted_turns: turn.frame.omitted_turns,
        pictures_unseen: !turn.rounds.is_empty()
            && !turn.sees_images
            && turn.attachments.iter().any(|it| it.filed.pictures > 0),
    }
}

pub(super) fn receipt(turn: &Turn, index: u16, call: &Call) -> v1::Receipt {
    v1::Receipt { tool: turn.tool_name(index).into(), ..described(turn.call_id(index), call) }
}

pub fn lane_at_work(turn: &Turn) -> v1::LaneAtWork {
    v1::LaneAtWork {
        lane: text(turn.charter().map(|charter| &charter.lane)),
        turn_id: turn.id.to_string(),
        parent_turn_id: turn.root().to_string(),
        state: state(turn.state()).into(),
        task: turn.text().lines().next().unwrap_or_default().chars().take(TASK_LETTERS).collect(),
    }
}

pub fn attachment(attachment: &Attachment) -> v1::Attachment {
    let kind = match attachment.filed.kind {
        Kind::Document => v1::AttachmentKind::Document,
        Kind::Photo => v1::AttachmentKind::Photo,
        Kind::Video => v1::AttachmentKind::Video,
        Kind::Visual => v1::AttachmentKind::Visual,
    };
    v1::Attachment {
        attachment_id: attachment.filed.id.to_string(),
        kind: kind.into(),
        name: attachment.name.clone(),
        media_type: attachment.media_type.clone(),
        bytes: attachment.bytes,
        text_bytes: attachment.text_bytes,
        pictures: attachment.filed.pictures.into(),
        width: attachment.size.0,
        height: attachment.size.1,
    }
}

fn described(id: CallId, call: &Call) -> v1::Receipt {
    v1::Receipt {
        call_id: id.to_string(),
        tool: text(call.action().map(|action| &action.tool)),
        lane: String::new(),
        lane_turn_id: text(call.delegation.as_ref().map(|delegation| delegation.child)),
        class: call.action().map_or(v1::ToolClass::Unspecified, |action| class(action.traits.class)).into(),
        arguments_json: text(call.arguments.as_ref()),
        status: status(call.status()).into(),
        detail: text(call.text.as_ref().map(|text| &text[..text.floor_char_boundary(DETAIL_BYTES)])),
        runs: call.runs.into(),
        gate_id: text(call.gate),
        rule_id: if let Some(Authority::Rule(rule)) = call.authority {
            rule.to_string()
        } else {
            String::new()
        },
        finding: call.finding.map_or(v1::Finding::Unspecified, finding).into(),
        edited: call.is_edited,
    }
}

/// Absent if no round reported any.
pub fn usage(rounds: impl IntoIterator<Item = Option<Usage>>) -> Option<v1::Usage> {
    let mut is_reported = false;
    let sum = rounds.into_iter().fold(v1::Usage::default(), |sum, round| {
        is_reported |= round.is_some();
        let round = round.unwrap_or_default();
        let known_cost_micros = sum.known_cost_micros.saturating_add(round.cost_micros.unwrap_or(0));
        let unpriced_rounds = sum.unpriced_rounds + u32::from(round.cost_micros.is_none());
        v1::Usage {
            input_tokens: sum.input_tokens + u64::from(round.input_tokens),
            cached_tokens: sum.cached_tokens + u64::from(round.cached_tokens),
            output_tokens: sum.output_tokens + u64::from(round.output_tokens),
            cost_micros: (unpriced_rounds == 0).then_some(known_cost_micros),
            known_cost_micros,
            unpriced_rounds,
        }
    });
    is_reported.then_some(sum)
}

fn state(state: State) -> v1::TurnState {
    match state {
        State::Accepted => v1::TurnState::Accepted,
        State::Running => v1::TurnState::Running,
        State::Waiting => v1::TurnState::Waiting,
        State::Completed => v1::TurnState::Completed,
        State::Failed => v1::TurnState::Failed,
        State::Cancelled => v1::TurnState::Cancelled,
    }
}

fn mode(mode: Mode) -> v1::WorkspaceMode {
    match mode {
        Mode::Ask => v1::WorkspaceMode::Ask,
        Mode::Edit => v1::WorkspaceMode::Edit,
    }
}

fn origin(origin: Origin) -> v1::Origin {
    match origin {
        Origin::Typed => v1::Origin::Typed,
        Origin::Voice => v1::Origin::Voice,
        Origin::Touch => v1::Origin::Touch,
        Origin::Schedule => v1::Origin::Schedule,
    }
}

fn finding(finding: Finding) -> v1::Finding {
    match finding {
        Finding::Confirmed => v1::Finding::Confirmed,
        Finding::Failed => v1::Finding::Failed,
        Finding::NotFound => v1::Finding::NotFound,
        Finding::Unchecked => v1::Finding::Unchecked,
    }
}

fn status(status: Status) -> v1::CallStatus {
    match status {
        Status::Pending => v1::CallStatus::Pending,
        Status::Waiting => v1::CallStatus::Waiting,
        Status::Running => v1::CallStatus::Running,
        Status::Reported => v1::CallStatus::Reported,
        Status::Confirmed => v1::CallStatus::Confirmed,
        Status::Unconfirmed => v1::CallStatus::Unconfirmed,
        Status::Answered => v1::CallStatus::Answered,
        Status::Forbidden => v1::CallStatus::Forbidden,
        Status::Happened => v1::CallStatus::Happened,
        Status::Failed => v1::CallStatus::Failed,
        Status::Unknown => v1::CallStatus::Unknown,
        Status::Invalid => v1::CallStatus::Invalid,
        Status::Denied => v1::CallStatus::Denied,
        Status::Expired => v1::CallStatus::Expired,
        Status::Cancelled => v1::CallStatus::Cancelled,
    }
}
