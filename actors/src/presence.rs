//! Which endpoints are there. It is about this life of the process, so it is not stored.

use std::{collections::HashMap, sync::Arc};

use cos_engine::{
    device::Hardware,
    driver::Folded,
    endpoint::{Endpoint, Role},
    ids::{EndpointId, Time},
    limits,
    log::LogError,
    view::Author,
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::core::Core;

#[derive(Default)]
pub struct Presence(Mutex<HashMap<EndpointId, Sighting>>);

#[derive(Debug, Clone, Copy, Default)]
struct Sighting {
    streams: u32,
    last: Time,
}

/// Counts as an open stream until it is dropped.
pub struct Attendance(Arc<Core>, EndpointId);

#[derive(Debug, Clone)]
pub struct Device {
    pub endpoint: EndpointId,
    pub role: Role,
    /// It has a stream open, or has just made a request. If not, what it said may be stale.
    pub is_present: bool,
    pub streams: u32,
    /// Absent if that was before the server started.
    pub last_seen: Option<Time>,
    pub hardware: Hardware,
}

impl Core {
    pub fn notice(&self, endpoint: &EndpointId, streams_opened: i32) {
        let (now, mut sightings) = (self.ports.clock.now(), self.presence.0.lock());
        let sighting = sightings.entry(endpoint.clone()).or_default();
        *sighting = Sighting { streams: sighting.streams.saturating_add_signed(streams_opened), last: now };
    }

    pub fn attend(self: &Arc<Self>, endpoint: &EndpointId) -> Attendance {
        self.notice(endpoint, 1);
        Attendance(self.clone(), endpoint.clone())
    }

    /// Those that hold a token or need none, by name. A program is told only of itself.
    pub fn devices(&self, asker: &Author) -> Result<Vec<Device>, LogError> {
        let (now, mut ids, mut devices) = (self.ports.clock.now(), self.log.endpoints()?, Vec::new());
        ids.extend(self.presence.0.lock().keys().cloned());
        ids.retain(|id| !asker.is_program || *id == asker.endpoint);
        ids.sort();
        ids.dedup();
        for id in ids {
            let Endpoint { id, grant, hardware, .. } = Folded::<Endpoint>::load(&*self.log, id)?.state;
            let role = grant.map(|it| it.rights.role).or((id == EndpointId::LOCAL).then_some(Role::Local));
            let seen = self.presence.0.lock().get(&id).copied();
            devices.extend(role.map(|role| Device {
                endpoint: id,
                role,
                is_present: seen.is_some_and(|it| it.streams > 0 || now.since(it.last) <= limits::PRESENCE),
                streams: seen.map_or(0, |it| it.streams),
                last_seen: seen.map(|it| if it.streams > 0 { now } else { it.last }),
                hardware,
            }));
        }
        Ok(devices)
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.notice(&self.1, -1);
    }
}

impl Device {
    /// A part that it has said nothing about is null.
    pub fn describe(&self) -> Value {
        let Hardware { microphone, speaker, battery } = self.hardware;
        json!({
            "endpoint": self.endpoint,
            "role": self.role,
            "present": self.is_present,
            "streams": self.streams,
            "last_seen": self.last_seen.map(|time| time.to_string()),
            "microphone": microphone.map(|(state, since)| json!({ "state": state, "since": since.to_string() })),
            "speaker": speaker.map(|(state, since)| json!({ "state": state, "since": since.to_string() })),
            "battery": battery.map(|(it, since)| {
                json!({ "percent": it.percent, "charging": it.charging, "since": since.to_string() })
            }),
        })
    }
}
