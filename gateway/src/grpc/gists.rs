use cos_actors::{GistOutcome, GistSource};
use cos_engine::{gist::Gist, limits};
use cos_proto::v1::{self, GistState, get_gist_request::Source, gists_server::Gists};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse, turns::turn_id};
use crate::wire;

#[tonic::async_trait]
impl Gists for Grpc {
    async fn get(&self, request: Request<v1::GetGistRequest>) -> Reply<v1::Gist> {
        let (caller, request) = open(request)?;
        let letters = [request.outcome_letters, request.so_what_letters, request.third_letters];
        let source = match request.source.ok_or_else(|| wire::invalid("give a turn, a meeting or a text"))? {
            Source::TurnId(name) => GistSource::Turn(turn_id(&self.runtime, &name)?),
            Source::MeetingId(id) => GistSource::Meeting(parse(&id)?),
            Source::Text(text) => GistSource::Text { is_meeting: false, text, question: String::new() },
        };
        let outcome =
            self.runtime.gist(&caller, source, letters.map(|it| (it > 0).then_some(it as usize))).await;
        let without = |state: GistState, reason: &str| v1::Gist {
            state: state.into(),
            reason: reason.into(),
            ..v1::Gist::default()
        };
        Ok(Response::new(match outcome.map_err(wire::status)? {
            GistOutcome::Ready { gist: Gist([outcome, so_what, third]), model, is_cached: cached } => {
                v1::Gist {
                    outcome,
                    so_what,
                    third,
                    model: model.to_string(),
                    cached,
                    ..without(GistState::Ready, "")
                }
            }
            GistOutcome::Off => without(GistState::Off, "`budgets.gists_per_day` is 0 in config.toml"),
            GistOutcome::Capped(reason) => without(GistState::Capped, &reason),
            GistOutcome::Paused => {
                let minutes = limits::GIST_PAUSE.as_secs() / 60;
                without(
                    GistState::Paused,
                    &format!("the last few failed, so none is tried for {minutes} minutes"),
                )
            }
            GistOutcome::Busy => without(GistState::Busy, "others are being made; try again in a moment"),
            GistOutcome::Failed(reason) => without(GistState::Failed, &reason),
        }))
    }
}
