use cos_engine::{
    driver::Folded,
    ids::{Digest, EndpointId, TurnId},
    journal::Journal,
    log::LogError,
    refusal::{Error, Refusal},
    turn::{Origin, Turn},
    view::{Change, Choice, Closing, Command, Layout, Source, Step, View, Views},
};

use super::{Runtime, Submit};
use crate::directory::Caller;

#[derive(Debug)]
pub struct Screen {
    pub layout: Layout,
    /// The open ones. The one that changed last is last.
    pub views: Vec<View>,
}

/// What the owner does to a view.
#[derive(Debug, Clone)]
pub struct Tap {
    pub view: String,
    pub gesture: Gesture,
    /// Empty for one that will not be sent again.
    pub idempotency_key: String,
}

#[derive(Debug, Clone)]
pub enum Gesture {
    /// It starts a turn.
    Answer(Choice),
    /// No model runs, and the next turn hears of it.
    Change(Change),
}

/// An answer to a question or a card, on its way to becoming a turn.
pub(super) struct Answering {
    pub view: String,
    pub choice: Choice,
    pub turn: TurnId,
    /// Of what the client sent, which is not the text that the turn gets.
    pub fingerprint: Digest,
    pub origin: Origin,
    pub label: Option<EndpointId>,
}

impl Runtime {
    pub async fn screen(&self, caller: &Caller) -> Result<Screen, Error> {
        let (screens, author) = (self.core.screens(), caller.author());
        let seen = screens.open(self.now()).filter(|view| view.author.shares_views_with(&author));
        let mut views: Vec<_> = seen.cloned().collect();
        views.sort_by_key(|view| view.seq);
        Ok(self.settled(Screen { layout: screens.layout(&author), views }).await?)
    }

    /// Gives the id of the turn that an answer starts. A change gets one too, which names no turn.
    pub async fn tap(&self, caller: &Caller, tap: Tap) -> Result<TurnId, Error> {
        let Tap { view, gesture, idempotency_key } = tap;
        let (key, keys) = (self.key_or_new(idempotency_key)?, self.core.log.sealing().0);
        let (turn, fingerprint) =
            (keys.turn_id(&caller.endpoint, &key), keys.digest(&["tap", &view, &gesture.words()]));
        match gesture {
            Gesture::Answer(choice) => {
                let answering =
                    Answering { view, choice, turn, fingerprint, origin: Origin::Touch, label: None };
                self.answer_view(caller, answering).await.map(|turn| turn.id)
            }
            Gesture::Change(change) => {
                let source = Source::Tap { by: caller.endpoint.clone(), key: turn, fingerprint };
                let command = Command::Tap { view, change, by: caller.author(), source };
                self.durably::<Views>((), command).await.map(|()| turn)
            }
        }
    }

    /// The turn is stored before the view is closed, so that no crash loses an answer. Answers go one at
    /// a time, so that the first wins, and in a task of their own, so that a client cannot leave midway.
    pub(super) async fn answer_view(&self, caller: &Caller, answering: Answering) -> Result<Turn, Error> {
        let (runtime, asker, turn) = (self.clone(), caller.clone(), answering.turn);
        let answered = tokio::spawn(async move {
            let _one_at_a_time = runtime.core.answering.lock().await;
            runtime.start_answer(&asker, answering).await
        });
        self.settled(answered.await.map_err(|_| LogError::Closed)?).await??;
        self.turn(caller, turn, false).await
    }

    async fn start_answer(&self, caller: &Caller, answering: Answering) -> Result<(), Error> {
        let Answering { view, choice, turn, fingerprint, origin, label } = answering;
        let (core, screens) = (&self.core, self.core.screens());
        let view = screens.named(&view, self.now(), &caller.author());
        match Folded::<Turn>::load(&*core.log, turn)?.state.accepted {
            Some(first) if first.fingerprint != fingerprint => return Err(Refusal::KeyReused(turn).into()),
            // A view that is newer than the turn has been gone back to since.
            Some(first) if !view.as_ref().is_ok_and(|view| view.seq < first.seq) => return Ok(()),
            Some(_) => {}
            None => {
                let view = view.clone()?;
                let text = view.body.as_ref().ok_or(Refusal::UnknownView)?.answer(&choice, view.tainted)?;
                let asking = Folded::<Turn>::load(&*core.log, view.call.turn)?.state.accepted;
                let conversation =
                    asking.and_then(|it| Some(it.request?.conversation.clone())).unwrap_or_default();
                let submit = Submit { text, conversation, origin, ..Submit::default() };
                let (_, mut submission) = self.submission(caller, submit)?;
                (submission.fingerprint, submission.label) = (fingerprint, label);
                self.start_turn(turn, submission).await?;
            }
        }
        let how = if choice == Choice::Skip { Closing::Skipped } else { Closing::Answered };
        let source = Source::Tap { by: caller.endpoint.clone(), key: turn, fingerprint };
        core.command::<Views>((), Command::Answer { view: view?.id, how, source }).await
    }
}

impl Gesture {
    /// The same for a repeat, in every version.
    fn words(&self) -> String {
        match self {
            Self::Answer(Choice::Words(words)) => format!("answer {words}"),
            Self::Answer(Choice::Skip) => "skip".into(),
            Self::Change(Change::Back) => "back".into(),
            Self::Change(Change::Tick { item, done: None }) => format!("flip {item}"),
            Self::Change(Change::Tick { item, done: Some(done) }) => format!("tick {done} {item}"),
            Self::Change(Change::Step(Step::Next)) => "step next".into(),
            Self::Change(Change::Step(Step::Back)) => "step back".into(),
            Self::Change(Change::Step(Step::To(number))) => format!("step {number}"),
        }
    }
}
