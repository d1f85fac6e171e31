//! The gRPC face: the complete API.

mod attachments;
mod audit;
mod board;
mod control;
mod days;
mod devices;
mod endpoints;
mod feed;
mod gates;
mod gists;
mod health;
mod lanes;
mod meetings;
mod memory;
mod rules;
mod schedules;
mod turns;
mod upkeep;
mod views;

use std::{fmt::Display, io, str::FromStr};

use cos_actors::{Caller, Runtime};
use cos_proto::v1::{
    attachments_server::AttachmentsServer, audit_server::AuditServer, board_server::BoardServer,
    control_server::ControlServer, devices_server::DevicesServer, endpoints_server::EndpointsServer,
    feed_server::FeedServer, gates_server::GatesServer, gists_server::GistsServer, lanes_server::LanesServer,
    meetings_server::MeetingsServer, memory_server::MemoryServer, rules_server::RulesServer,
    turns_server::TurnsServer, upkeep_server::UpkeepServer, views_server::ViewsServer,
};
use cos_proto::v1::{days_server::DaysServer, schedules_server::SchedulesServer};
use futures::stream::BoxStream;
use tonic::{Request, Response, Status, service::Routes};
use tonic_health::pb::health_server::HealthServer;

use crate::{Reach, Upkeep, wire};

/// With room to spare, so that a chunk just over the limit is refused in so many words.
const AUDIO_MESSAGE_BYTES: usize = cos_engine::limits::CHUNK_BYTES + (1 << 20);
const PIECE_MESSAGE_BYTES: usize = cos_engine::limits::UPLOAD_PIECE_BYTES + (1 << 20);

#[derive(Clone)]
struct Grpc {
    runtime: Runtime,
    reach: Reach,
}

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub fn routes(runtime: &Runtime, upkeep: Upkeep, reach: &Reach) -> io::Result<Routes> {
    let grpc = Grpc { runtime: runtime.clone(), reach: reach.clone() };
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(cos_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(TurnsServer::new(grpc.clone()))
        .add_service(FeedServer::new(grpc.clone()))
        .add_service(GatesServer::new(grpc.clone()))
        .add_service(MeetingsServer::new(grpc.clone()).max_decoding_message_size(AUDIO_MESSAGE_BYTES))
        .add_service(AttachmentsServer::new(grpc.clone()).max_decoding_message_size(PIECE_MESSAGE_BYTES))
        .add_service(GistsServer::new(grpc.clone()))
        .add_service(LanesServer::new(grpc.clone()))
        .add_service(BoardServer::new(grpc.clone()))
        .add_service(MemoryServer::new(grpc.clone()))
        .add_service(RulesServer::new(grpc.clone()))
        .add_service(EndpointsServer::new(grpc.clone()))
        .add_service(SchedulesServer::new(grpc.clone()))
        .add_service(DaysServer::new(grpc.clone()))
        .add_service(ViewsServer::new(grpc.clone()))
        .add_service(DevicesServer::new(grpc.clone()))
        .add_service(ControlServer::new(grpc.clone()))
        .add_service(AuditServer::new(grpc.clone()))
        .add_service(UpkeepServer::new(upkeep::Service { runtime: runtime.clone(), upkeep }))
        .add_service(HealthServer::new(grpc))
        .add_service(reflection().build_v1().map_err(io::Error::other)?)
        .add_service(reflection().build_v1alpha().map_err(io::Error::other)?))
}

/// Whether a method answers anybody.
pub fn is_public(path: &str) -> bool {
    path.starts_with("/grpc.health.v1.Health/") || path == "/cos.v1.Endpoints/Claim"
}

/// Whether a method's client may take its time between one message and the next.
pub fn is_interactive(path: &str) -> bool {
    path.starts_with("/grpc.reflection.")
}

/// Who is calling, and with what.
fn open<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or_else(wire::token_needed)?, message))
}

fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T, Status> {
    text.parse().map_err(wire::invalid)
}

/// Protobuf gives an absent string as an empty one.
fn parse_if_given<T: FromStr<Err: Display>>(text: &str) -> Result<Option<T>, Status> {
    (!text.is_empty()).then(|| parse(text)).transpose()
}
