use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use cos_actors::{
    Caller, MeetingPorts, NewChunk, NewMeeting, Ports, Runtime, Scope, Settings, SystemClock, SystemEntropy,
    Until,
};
use cos_engine::{
    endpoint::Token,
    ids::{MeetingId, ModelName, Time},
    log::{Audio, Layout, Log},
    meeting::{Kind, Meeting, Save},
    policy::Policy,
    ports::{
        Clock,
        model::{Completion, Message, Model, ModelError, ModelStatus, Models, Prompt, TextSink, Wish},
    },
    redact::Redactor,
    refusal::Error,
};
use cos_fixtures::instant::InstantTool;
pub use cos_fixtures::toy_speech::*;
use parking_lot::Mutex;
use tempfile::TempDir;

pub const HOUR: Duration = Duration::from_secs(3600);
pub const CONTEXT_TOKENS: u32 = 1200;
const TOKEN: &str = "the host's";
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub speech: Arc<ToySpeech>,
    pub model: Scripted,
    pub policy: Policy,
    pub scope: Scope,
    pub tells_voices: bool,
    home: TempDir,
    clock: Arc<Jumping>,
}

/// One life of the server, as its host.
pub struct Life {
    pub runtime: Runtime,
    pub host: Caller,
}

impl Rig {
    pub fn new() -> Self {
        Self::hearing(ToySpeech::default())
    }

    pub fn hearing(speech: ToySpeech) -> Self {
        Self {
            speech: speech.into(),
            model: Scripted::saying(|_| Ok(r#"{"summary": "Words were said."}"#.into())),
            policy: Policy::default(),
            scope: Scope::Everything,
            tells_voices: false,
            home: tempfile::tempdir().unwrap(),
            clock: Arc::default(),
        }
    }

    /// Starts the server, and stops it after `work`, in the middle of whatever it is doing.
    pub fn life<T>(&self, work: impl AsyncFnOnce(&Life) -> T) -> T {
        let log = Arc::new(Log::open(&Layout::new(self.home.path()), Arc::new(SystemEntropy)).unwrap());
        let speech = &self.speech;
        let meetings = MeetingPorts {
            codecs: speech.clone(),
            recogniser: speech.clone(),
            voiceprinter: self.tells_voices.then(|| speech.clone() as _),
            filing: speech.clone(),
        };
        let ports = Ports {
            agents: None,
            media: None,
            memory: None,
            clock: self.clock.clone(),
            models: Arc::new(self.model.clone()),
            tools: Arc::new(InstantTool::default()),
            meetings: Some(meetings),
            days: Default::default(),
        };
        let settings = Settings {
            scope: self.scope,
            policy: self.policy.clone(),
            redactor: Redactor::new([]).unwrap(),
            time_zone: jiff::tz::TimeZone::UTC,
            host_token: Token::hash(TOKEN),
            local_may_answer: false,
            brief: None,
        };
        let result = actix::System::new().block_on(async {
            let runtime = Runtime::start(log.clone(), ports, settings).await.unwrap();
            let life = Life { host: runtime.authenticate(TOKEN).unwrap(), runtime };
            tokio::time::timeout(PATIENCE, work(&life)).await.expect("it hangs")
        });
        log.close().unwrap();
        while Arc::strong_count(&log) > 1 {
            std::thread::yield_now();
        }
        result
    }

    pub fn pass(&self, time: Duration) {
        self.clock.0.fetch_add(time.as_millis() as u64, Ordering::Relaxed);
    }

    pub fn audio_files(&self) -> Vec<MeetingId> {
        Audio::new(&Layout::new(self.home.path())).files().unwrap().into_iter().map(|(id, _)| id).collect()
    }
}

impl Life {
    pub async fn begin(&self, key: &str, kind: Kind) -> MeetingId {
        self.runtime
            .begin_meeting(&self.host, NewMeeting { key: key.into(), kind, ..NewMeeting::default() })
            .await
            .unwrap()
    }

    /// A new meeting that holds these chunks, and is not saved.
    pub async fn record(
        &self,
        key: &str,
        chunks: &[Vec<u8>],
        numbers: impl IntoIterator<Item = usize>,
    ) -> MeetingId {
        let id = self.begin(key, Kind::Meeting).await;
        self.send(id, chunks, numbers).await;
        id
    }

    pub async fn send(&self, id: MeetingId, chunks: &[Vec<u8>], numbers: impl IntoIterator<Item = usize>) {
        for number in numbers {
            self.put(id, number as u32, &chunks[number], "").await.unwrap();
        }
    }

    pub async fn put(&self, id: MeetingId, number: u32, audio: &[u8], speaker: &str) -> Result<bool, Error> {
        self.runtime
            .put_chunk(&self.host, id, NewChunk { number, audio: audio.into(), speaker: speaker.into() })
            .await
    }

    pub async fn save(&self, id: MeetingId) -> Meeting {
        self.save_as(id, Save::default()).await.unwrap()
    }

    pub async fn recover(&self, id: MeetingId) -> Meeting {
        self.save_as(id, Save { recover: true, ..Save::default() }).await.unwrap()
    }

    pub async fn save_as(&self, id: MeetingId, save: Save) -> Result<Meeting, Error> {
        self.runtime.save_meeting(&self.host, id, save).await?;
        self.runtime.meeting(&self.host, id, Until::Noted, Meeting::clone).await
    }

    pub async fn get(&self, id: MeetingId) -> Meeting {
        self.when(id, |_| true).await
    }

    pub async fn when(&self, id: MeetingId, holds: impl Fn(&Meeting) -> bool + Send + 'static) -> Meeting {
        self.runtime.meeting_when(&self.host, id, Some(holds), Meeting::clone).await.unwrap()
    }

    pub async fn problems(&self) -> String {
        self.runtime.status(&self.host).await.unwrap().problems.join("\n")
    }
}

/// One file of these words, in slices that end in the middle of them.
pub fn sliced(words: Range<u8>) -> Vec<Vec<u8>> {
    say(words).chunks(7001).map(Vec::from).collect()
}

pub fn words(meeting: &Meeting) -> Vec<String> {
    meeting.transcript.lines().map(|line| line.text).collect()
}

pub fn spoken(words: Range<u8>) -> Vec<String> {
    words.map(|word| format!("w{word}")).collect()
}

#[derive(Default)]
struct Jumping(AtomicU64);

impl Clock for Jumping {
    fn now(&self) -> Time {
        Time(SystemClock.now().0 + self.0.load(Ordering::Relaxed))
    }
}

type Script = dyn Fn(&str) -> Result<String, ModelError> + Send + Sync;

/// A model whose script is given the last message.
#[derive(Clone)]
pub struct Scripted {
    pub prompts: Arc<Mutex<Vec<Prompt>>>,
    name: ModelName,
    script: Arc<Script>,
}

impl Scripted {
    pub fn saying(script: impl Fn(&str) -> Result<String, ModelError> + Send + Sync + 'static) -> Self {
        Self { prompts: Arc::default(), name: "test/scripted".into(), script: Arc::new(script) }
    }
}

pub fn last_text(prompt: &Prompt) -> &str {
    let Some(Message::User { text }) = prompt.messages().next_back() else { panic!("{prompt:?}") };
    text
}

#[async_trait]
impl Models for Scripted {
    async fn choose(&self, _: &Wish) -> Result<Arc<dyn Model>, ModelError> {
        Ok(Arc::new(self.clone()))
    }

    fn status(&self) -> ModelStatus {
        ModelStatus::default()
    }
}

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &ModelName {
        &self.name
    }

    fn context_tokens(&self) -> u32 {
        CONTEXT_TOKENS
    }

    async fn complete(&self, prompt: &Prompt, _: &mut TextSink<'_>) -> Result<Completion, ModelError> {
        self.prompts.lock().push(prompt.clone());
        Ok(Completion { text: (self.script)(last_text(prompt))?, ..Completion::default() })
    }
}
