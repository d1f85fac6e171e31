//! The order of every stored type's variants and fields, whether or not the recording uses them.

use std::fs;

use cos_engine::{
    alias, attachment, broker, codec, conversation, device, endpoint, lane, meeting, policy,
    ports::{model, tool},
    record::{Body, Entity},
    schedule::{self, brief},
    system, text, turn, view, voice, workspace,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{RECORDINGS, fixture};

/// What zeros decode to, with the fields in their stored order.
fn shape<T: Serialize + DeserializeOwned>(first_byte: u8) -> Option<String> {
    let (value, _) = codec::decode_prefix::<T>(&[&[first_byte][..], &[0; 255]].concat()).ok()?;
    Some(serde_json::to_string(&value).unwrap())
}

pub fn shapes() -> Vec<String> {
    let mut lines = Vec::new();
    macro_rules! pin {
        ($first_bytes:expr => $($name:ty),*) => {$(
            let shapes = $first_bytes.map_while(|byte| Some((byte, shape::<$name>(byte)?)));
            lines.extend(shapes.map(|(byte, shape)| format!("{} {byte} {shape}", stringify!($name))));
        )*};
    }
    pin!((0..250) => Entity, Body, system::Event, system::Recovery, text::Event, conversation::Event);
    pin!((0..250) => endpoint::Event, endpoint::Role, tool::Class, tool::Outcome, model::ModelFault);
    pin!((0..250) => broker::Event, broker::Halt, broker::Concern, broker::Verdict, broker::Authority);
    pin!((0..250) => turn::Event, turn::Origin, turn::Proposal, turn::Flaw, turn::Ending);
    pin!((0..250) => turn::Flag, broker::Test, policy::Wire, policy::Finding);
    pin!((0..1) => turn::Request, turn::Output, model::ToolCall, model::ProviderState, model::Usage, broker::Condition);
    pin!((0..250) => meeting::Event, meeting::Kind, meeting::Job, voice::Event);
    pin!((0..1) => meeting::Words, meeting::Line, meeting::Wishes, meeting::Renaming, voice::Sample);
    pin!((0..1) => meeting::notes::Notes, meeting::notes::Item);
    pin!((0..250) => view::Event, view::Body, view::Kind, view::CardKind, view::Closing, view::Layout, view::Source);
    pin!((0..250) => turn::Relay, device::Microphone, device::Speaker);
    pin!((0..1) => view::News, device::Battery);
    pin!((0..250) => alias::Shown);
    pin!((0..1) => alias::Job, alias::Preferences);
    pin!((0..250) => model::Wanted, model::Tier, turn::Detail);
    pin!((0..1) => conversation::Summary, turn::Recall);
    pin!((0..250) => workspace::Mode, turn::Standing, turn::Status, attachment::Kind, brief::Source);
    pin!((0..1) => lane::Charter, turn::Deed, turn::Opening, turn::Section, attachment::Attachment, attachment::Upload);
    pin!((0..250) => schedule::Event, schedule::Kind, schedule::Timing, schedule::Words, schedule::Outcome, schedule::Pause);
    lines
}

/// Variants that were added at the end since are fine.
#[test]
fn no_stored_variant_or_field_has_moved() {
    let now = shapes();
    let pinned =
        RECORDINGS.map(|recording| fs::read_to_string(fixture(recording, "shapes.txt")).unwrap()).concat();
    for pinned in pinned.lines() {
        assert!(now.iter().any(|line| line == pinned), "no longer stored like this: {pinned}");
    }
}
