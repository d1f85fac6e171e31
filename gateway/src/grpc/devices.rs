use cos_actors::Device;
use cos_engine::{
    device::{Battery, Hardware, Microphone, Report, Speaker},
    endpoint::Rights,
};
use cos_proto::v1::{self, devices_server::Devices};
use tonic::{Request, Response};

use super::{Grpc, Reply, open};
use crate::wire;

const MICROPHONES: [(Microphone, v1::Microphone); 4] = [
    (Microphone::Working, v1::Microphone::Working),
    (Microphone::Silent, v1::Microphone::Silent),
    (Microphone::Off, v1::Microphone::Off),
    (Microphone::Missing, v1::Microphone::Missing),
];
const SPEAKERS: [(Speaker, v1::Speaker); 3] = [
    (Speaker::Up, v1::Speaker::Up),
    (Speaker::Down, v1::Speaker::Down),
    (Speaker::Missing, v1::Speaker::Missing),
];

#[tonic::async_trait]
impl Devices for Grpc {
    async fn list(&self, request: Request<v1::ListDevicesRequest>) -> Reply<v1::ListDevicesResponse> {
        let devices = self.runtime.devices(&open(request)?.0).await.map_err(wire::status)?;
        Ok(Response::new(v1::ListDevicesResponse { devices: devices.iter().map(device).collect() }))
    }

    async fn report(&self, request: Request<v1::Hardware>) -> Reply<v1::ReportResponse> {
        let (caller, said) = open(request)?;
        let battery = |it: v1::Battery| Battery {
            percent: it.percent.try_into().unwrap_or(u8::MAX),
            charging: it.charging,
        };
        let report = Report {
            microphone: MICROPHONES.iter().find(|it| it.1 == said.microphone()).map(|it| it.0),
            speaker: SPEAKERS.iter().find(|it| it.1 == said.speaker()).map(|it| it.0),
            battery: said.battery.map(battery),
        };
        self.runtime.report(&caller, report).await.map_err(wire::status)?;
        Ok(Response::new(v1::ReportResponse {}))
    }
}

fn device(device: &Device) -> v1::Device {
    let Hardware { microphone, speaker, battery } = device.hardware;
    let microphone = MICROPHONES.iter().find(|it| microphone.is_some_and(|(said, _)| said == it.0));
    let speaker = SPEAKERS.iter().find(|it| speaker.is_some_and(|(said, _)| said == it.0));
    v1::Device {
        endpoint: device.endpoint.to_string(),
        role: wire::endpoint(&device.endpoint, Rights { role: device.role, may_answer: false }).role,
        present: device.is_present,
        streams: device.streams,
        last_seen: device.last_seen.map(wire::timestamp),
        hardware: Some(v1::Hardware {
            microphone: microphone.map_or(0, |it| it.1.into()),
            speaker: speaker.map_or(0, |it| it.1.into()),
            battery: battery.map(|(it, _)| v1::Battery { percent: it.percent.into(), charging: it.charging }),
        }),
    }
}
