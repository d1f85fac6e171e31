//! One input, on a thread of its own, since a driver may block for as long as it likes.
//!
//! The stream is built on rodio's device and not by its `Microphone`, which prints errors, ends at the first
//! overrun, and silently drops what is not read within 100 ms.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
};

use cos_engine::ports::speech::SpeechError;
use rodio::{
    Device,
    cpal::{
        self, ErrorKind, FromSample, SampleFormat, SizedSample, Stream, StreamConfig,
        traits::{DeviceTrait, HostTrait, StreamTrait},
    },
    microphone::available_inputs,
};

use crate::{audio::mono::Mono, limits::INPUT_RETRY};

type Sink = Arc<dyn Fn(&[i16]) + Send + Sync>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    /// The system's own name, which no other input has.
    pub name: String,
    pub description: String,
}

/// This blocks.
pub fn inputs() -> Result<Vec<Input>, SpeechError> {
    let devices = devices().map_err(|reason| SpeechError(format!("Could not list the inputs: {reason}.")))?;
    Ok(devices.into_iter().map(|(input, _)| input).collect())
}

pub struct Capture {
    pub label: String,
    signals: Sender<Signal>,
}

enum Signal {
    Broken,
    Stop,
}

struct Source {
    name: Option<String>,
    sink: Sink,
    signals: Sender<Signal>,
}

impl Capture {
    pub fn start(name: Option<&str>, sink: Sink) -> Result<Self, SpeechError> {
        let label = name.map_or("the default input".into(), |name| format!("the input {name:?}"));
        let ((signals, signalled), (report, opened)) = (mpsc::channel(), mpsc::channel());
        let source = Source { name: name.map(Into::into), sink, signals: signals.clone() };
        let run = move || {
            let stream = source.open();
            if let (Ok(()), Ok(stream)) =
                (report.send(stream.as_ref().map(drop).map_err(String::clone)), stream)
            {
                source.keep_open(stream, &signalled);
            }
        };
        let thread = thread::Builder::new().name("cos-microphone".into()).spawn(run);
        match thread.map_err(text).and_then(|_| opened.recv().map_err(text)?) {
            Ok(()) => Ok(Self { label, signals }),
            Err(reason) => Err(SpeechError(format!("Could not record from {label}: {reason}. {}", advice()))),
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        signal(&self.signals, Signal::Stop);
    }
}

impl Source {
    fn keep_open(&self, stream: Stream, signals: &Receiver<Signal>) {
        let mut stream = Some(stream);
        loop {
            match signals.recv_timeout(INPUT_RETRY) {
                Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected) => return,
                Ok(Signal::Broken) => stream = None,
                Err(RecvTimeoutError::Timeout) => stream = stream.or_else(|| self.open().ok()),
            }
        }
    }

    /// In the device's own format: asking for another would change it for the video call too.
    fn open(&self) -> Result<Stream, String> {
        hush();
        let device = match &self.name {
            Some(name) => find(name)?,
            None => cpal::default_host().default_input_device().ok_or("there is none")?,
        };
        let config = device.default_input_config().map_err(text)?;
        let build = match config.sample_format() {
            SampleFormat::F32 => Self::build::<f32>,
            SampleFormat::F64 => Self::build::<f64>,
            SampleFormat::U8 => Self::build::<u8>,
            SampleFormat::I16 => Self::build::<i16>,
            SampleFormat::I24 => Self::build::<cpal::I24>,
            SampleFormat::I32 => Self::build::<i32>,
            other => return Err(format!("its samples are {other}, which is not supported")),
        };
        let stream = build(self, &device, config.config())?;
        stream.play().map_err(text)?;
        Ok(stream)
    }

    fn build<Sample: SizedSample>(&self, device: &Device, config: StreamConfig) -> Result<Stream, String>
    where
        f32: FromSample<Sample>,
    {
        let mut mono =
            Mono::new(config.sample_rate, config.channels.into()).ok_or("its rate is not supported")?;
        let (sink, mut floats, mut samples) = (self.sink.clone(), Vec::new(), Vec::new());
        let on_data = move |data: &[Sample], _: &_| {
            if floats.is_empty() {
                hush();
            }
            floats.clear();
            floats.extend(data.iter().map(|sample| sample.to_sample::<f32>()));
            samples.clear();
            mono.push(&floats, &mut samples);
            sink(&samples);
        };
        // A broken stream reports without pause until it is dropped, so only the first report is passed on.
        let mut signals = Some(self.signals.clone());
        let on_error = move |error: cpal::Error| {
            let goes_on = matches!(
                error.kind(),
                ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied
            );
            if let Some(signals) = signals.take_if(|_| !goes_on) {
                signal(&signals, Signal::Broken);
            }
        };
        device.build_input_stream(config, on_data, on_error, None).map_err(text)
    }
}

fn signal(signals: &Sender<Signal>, signal: Signal) {
    if signals.send(signal).is_err() {
        tracing::debug!("an input's thread had already ended");
    }
}

fn devices() -> Result<Vec<(Input, Device)>, String> {
    hush();
    let described = available_inputs().map_err(text)?.into_iter().filter_map(|input| {
        let (description, device) = (input.to_string(), input.into_inner());
        Some((Input { name: device.id().ok()?.id().into(), description }, device))
    });
    Ok(described.collect())
}

/// By its name, or by part of its description. ALSA lists one card under several names, its mixer's first.
fn find(wanted: &str) -> Result<Device, String> {
    let (devices, part) = (devices()?, wanted.to_lowercase());
    let described = |is_match: &dyn Fn(&str) -> bool| {
        devices.iter().filter(|(input, _)| is_match(&input.description.to_lowercase())).collect::<Vec<_>>()
    };
    let named = devices.iter().filter(|(input, _)| input.name == wanted).collect();
    let choices = [named, described(&|it| it == part), described(&|it| it.contains(&part))];
    match choices.iter().find_map(|found| found.split_first()).ok_or("there is no such input")? {
        ((first, device), others)
            if others.iter().all(|(other, _)| other.description == first.description) =>
        {
            Ok(device.clone())
        }
        _ => Err("several inputs match that".into()),
    }
}

fn advice() -> String {
    let listed = |Input { name, description }: Input| format!("{name:?} ({description})");
    match inputs().unwrap_or_default().into_iter().map(listed).collect::<Vec<_>>().as_slice() {
        [] => "Plug in a microphone, and check that this user may use it.".into(),
        inputs => format!("The inputs are {}.", inputs.join(", ")),
    }
}

/// Keeps ALSA's remarks on this thread off the terminal.
fn hush() {
    #[cfg(target_os = "linux")]
    if alsa::Output::local_error_handler().is_err() {
        tracing::debug!("ALSA's messages could not be turned off");
    }
}

fn text(error: impl ToString) -> String {
    error.to_string().trim_end_matches('.').into()
}
