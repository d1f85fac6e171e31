//! Asks the quick model for a gist, unless one is kept, the day's are used up, or the last few failed.

use std::{fs, path::PathBuf};

use cos_engine::{
    broker::{Broker, Command},
    codec,
    gist::{self, Gist, Request},
    ids::{Digest, MeetingId, ModelName, Time, TurnId},
    journal::Journal,
    limits,
    log::{At, LogError, files},
    policy::Spend,
    ports::model::{Tier, Wanted, Wish},
    refusal::{Error, Refusal},
};
use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::timeout};

use super::{Runtime, Until, blocking};
use crate::{core::Core, directory::Caller};

pub enum GistSource {
    Text { is_meeting: bool, text: String, question: String },
    Turn(TurnId),
    Meeting(MeetingId),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GistOutcome {
    Ready {
        gist: Gist,
        model: ModelName,
        is_cached: bool,
    },
    Off,
    /// With which limit it is.
    Capped(String),
    /// After failures in a row.
    Paused,
    Busy,
    Failed(String),
}

pub struct Gister {
    seats: Semaphore,
    /// In a row, with the time of the last.
    failures: Mutex<(u32, Time)>,
}

impl Default for Gister {
    fn default() -> Self {
        Self { seats: Semaphore::new(limits::GISTS_AT_ONCE), failures: Mutex::default() }
    }
}

impl Runtime {
    pub fn gists_per_day(&self) -> u32 {
        self.core.settings.policy.budgets.gists_per_day()
    }

    pub async fn gist(
        &self,
        caller: &Caller,
        source: GistSource,
        letters: [Option<usize>; 3],
    ) -> Result<GistOutcome, Error> {
        let (request, wish) = self.gist_request(caller, source, letters).await?;
        if self.gists_per_day() == 0 {
            return Ok(GistOutcome::Off);
        }
        // A program must not learn, from a gist that comes at once, what the owner has read.
        let whose = if caller.rights.sees_every_turn() { "" } else { caller.endpoint.as_str() };
        let (system, text) = request.words();
        let key = self.core.log.sealing().0.digest(&["gist", whose, &system, &text]);
        if let Some((gist, model)) = self.core.kept_gist(key)? {
            return Ok(GistOutcome::Ready { gist, model, is_cached: true });
        }
        // On its own task, so that what is spent is counted and kept even if the client leaves.
        let (runtime, caller) = (self.clone(), caller.clone());
        let making = tokio::spawn(async move { runtime.make_gist(&caller, &request, &wish, key).await });
        making.await.unwrap_or_else(|_| Ok(GistOutcome::Failed("the model's adapter crashed".into())))
    }

    async fn gist_request(
        &self,
        caller: &Caller,
        source: GistSource,
        letters: [Option<usize>; 3],
    ) -> Result<(Request, Wish), Error> {
        let mut wish = Wish::unattended(Tier::Quick);
        let (is_meeting, text, question) = match source {
            GistSource::Text { is_meeting, text, question } => (is_meeting, text, question),
            GistSource::Meeting(id) => {
                (true, self.meeting(caller, id, Until::Now, gist::of_meeting).await?, "".into())
            }
            GistSource::Turn(id) => {
                let turn = self.turn(caller, id, false).await?;
                // What the owner told only one model goes to no other.
                if let Some(named @ Wanted::Named(_)) = &turn.wanted {
                    wish.wanted = named.clone();
                }
                (false, turn.reply().unwrap_or_default().into(), turn.text().into())
            }
        };
        let [text, question] = [&text, &question].map(|it| self.core.settings.redactor.redact(it));
        let request = Request::new(is_meeting, &text, &question, letters);
        if request.text.is_empty() {
            return Err(Refusal::Empty(if is_meeting { "meeting" } else { "reply" }).into());
        }
        Ok((request, wish))
    }

    async fn make_gist(
        &self,
        caller: &Caller,
        request: &Request,
        wish: &Wish,
        key: Digest,
    ) -> Result<GistOutcome, Error> {
        let (core, gister, day) = (&self.core, &self.core.gister, self.today());
        let (failures, last) = *gister.failures.lock();
        if failures >= limits::GIST_FAILURES && self.now().since(last) < limits::GIST_PAUSE {
            return Ok(GistOutcome::Paused);
        }
        let Ok(_seat) = gister.seats.try_acquire() else { return Ok(GistOutcome::Busy) };
        let (budgets, endpoint) = (&core.settings.policy.budgets, caller.endpoint.clone());
        if let Err(over) = budgets.check_day(&core.ledger.lock(), &endpoint, day) {
            return Ok(GistOutcome::Capped(over.message));
        }
        match self.durably::<Broker>((), Command::AskGist { endpoint: endpoint.clone(), day }).await {
            Err(Error::Refused(cap @ Refusal::TooManyGists(_))) => {
                return Ok(GistOutcome::Capped(cap.to_string()));
            }
            counted => counted?,
        }
        let asked = timeout(limits::GIST_PATIENCE, self.ask_for_gist(request, wish)).await;
        let made = match asked.unwrap_or_else(|_| Err("the model took too long".into())) {
            Ok((gist, model, spend)) => {
                if budgets.tracks(&endpoint, spend) {
                    self.durably::<Broker>((), Command::SpendOnGist { endpoint, day, spend }).await?;
                }
                let miss = format!("{model} did not reply with a gist; a larger model will");
                gist.map(|gist| (gist, model)).ok_or(miss)
            }
            Err(cause) => Err(cause),
        };
        let in_a_row = if made.is_ok() { 0 } else { gister.failures.lock().0.saturating_add(1) };
        *gister.failures.lock() = (in_a_row, self.now());
        match made {
            Ok((gist, model)) => {
                let (core, kept) = (core.clone(), codec::encode(&(&gist, &model)));
                blocking(move || core.keep_gist(key, kept)).await??;
                Ok(GistOutcome::Ready { gist, model, is_cached: false })
            }
            Err(cause) => Ok(GistOutcome::Failed(core.settings.redactor.redact(&cause).into())),
        }
    }

    async fn ask_for_gist(
        &self,
        request: &Request,
        wish: &Wish,
    ) -> Result<(Option<Gist>, ModelName, Spend), String> {
        let model = self.core.model_for(wish).await.map_err(|it| it.message)?;
        let (reply, bill) = self.core.ask(&*model, &request.prompt()).await.map_err(|it| it.message)?;
        Ok((request.read(&reply.text), model.name().clone(), bill.counted.into()))
    }
}

impl Core {
    pub(crate) fn expire_gists(&self) -> Result<(), LogError> {
        let folder = self.log.layout().gists();
        for entry in files::if_present(fs::read_dir(&folder)).at(&folder)?.into_iter().flatten() {
            let path = entry.at(&folder)?.path();
            let written = fs::metadata(&path).and_then(|it| it.modified()).at(&path)?;
            if written.elapsed().is_ok_and(|age| age > limits::GIST_LIFETIME) {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    fn kept_gist(&self, key: Digest) -> Result<Option<(Gist, ModelName)>, LogError> {
        let path = self.gist_path(key);
        let sealed = files::if_present(fs::read(&path)).at(&path)?;
        Ok(sealed.and_then(|sealed| codec::decode(&self.log.sealing().0.unseal(&sealed, &key.0)?).ok()))
    }

    /// One that a crash cuts short does not open, and so counts as none.
    fn keep_gist(&self, key: Digest, plain: Vec<u8>) -> Result<(), LogError> {
        let (path, (keys, entropy)) = (self.gist_path(key), self.log.sealing());
        files::create_folder(&self.log.layout().gists())?;
        std::io::Write::write_all(&mut files::create_file(&path)?, &keys.seal(plain, &key.0, entropy))
            .at(&path)
    }

    fn gist_path(&self, key: Digest) -> PathBuf {
        self.log.layout().gists().join(key.to_string())
    }
}
