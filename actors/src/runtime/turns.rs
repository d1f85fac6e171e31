use std::{collections::HashSet, ops::ControlFlow};

use cos_engine::{
    driver::Folded,
    ids::{AttachmentId, MessageNumber, TurnId},
    intake::{self, Utterance},
    journal::Journal,
    limits,
    log::LogError,
    projection::Listing,
    record::Entity,
    refusal::{Error, Refusal},
    turn::{Command, Origin, Submission, Turn},
    view::{self, Views},
    workspace::{self, Mode},
};

use super::{Runtime, blocking};
use crate::directory::Caller;

/// The text of a request that has only attachments.
const WORDLESS: &str = "Look at what is attached, and say what matters in it.";

#[derive(Debug, Clone, Default)]
pub struct Submit {
    pub text: String,
    /// Empty for a turn that will not be sent again.
    pub idempotency_key: String,
    /// Empty for today's.
    pub conversation: String,
    pub origin: Origin,
    /// Answer when the turn has ended or waits for the owner, not as soon as it is stored.
    pub wait: bool,
    /// A tier, an alias, a provider or one of its models. Empty leaves it to the routing.
    pub model: String,
    /// Empty for an ordinary turn.
    pub workspace: String,
    pub mode: Mode,
    /// With any, the text may be empty.
    pub attachments: Vec<AttachmentId>,
}

#[derive(Debug, Clone, Default)]
pub struct TurnQuery {
    pub conversation: Option<String>,
    pub before: Option<MessageNumber>,
    pub limit: Option<usize>,
}

#[derive(Debug)]
pub struct TurnPage {
    /// Newest first.
    pub turns: Vec<Turn>,
    /// What to pass as `before` for the rest.
    pub next: Option<MessageNumber>,
}

impl Runtime {
    pub async fn submit(&self, caller: &Caller, submit: Submit) -> Result<Turn, Error> {
        let wait = submit.wait;
        let (id, submission) = self.submission(caller, submit)?;
        self.accept(caller, id, submission, wait).await
    }

    pub(super) fn submission(&self, caller: &Caller, submit: Submit) -> Result<(TurnId, Submission), Error> {
        let core = &self.core;
        let (workspace, mode) = match (submit.workspace.trim(), submit.mode) {
            ("", Mode::Edit) => return Err(Refusal::ModeWithoutWorkspace.into()),
            ("", mode) => (None, mode),
            (name, mode) => (Some(self.workspace(caller, name)?), mode),
        };
        let Submit { text, idempotency_key, conversation, origin, model, mut attachments, .. } = submit;
        let mut seen = HashSet::new();
        attachments.retain(|id| seen.insert(*id));
        let text = if text.trim().is_empty() && !attachments.is_empty() { WORDLESS.into() } else { text };
        let conversation = match workspace.filter(|_| conversation.trim().is_empty()) {
            Some(workspace) => workspace::conversation(&workspace.name),
            None => conversation,
        };
        let (endpoint, role, idempotency_key) =
            (caller.endpoint.clone(), caller.rights.role, self.key_or_new(idempotency_key)?);
        let utterance = Utterance { endpoint, role, idempotency_key, conversation, origin, text };
        let (id, submission) = core.intake().utterance(utterance, &core.local_now())?;
        let mut submission = core.intake().directed(submission, &model)?;
        if let Some(workspace) = workspace {
            submission = core.intake().visiting(submission, workspace, mode);
        }
        let attachments =
            attachments.iter().take(limits::ATTACHMENTS_PER_TURN + 1).map(|id| self.attachment(caller, *id));
        let submission = core.intake().attach(submission, attachments.collect::<Result<_, _>>()?)?;
        Ok((id, Submission { news: core.screens.lock().news(&caller.author()), ..submission }))
    }

    pub(super) fn key_or_new(&self, key: String) -> Result<String, Refusal> {
        Refusal::check_length("idempotency key", &key, limits::IDEMPOTENCY_KEY_BYTES)?;
        let new =
            || uuid::Builder::from_random_bytes(self.core.log.sealing().1.bytes()).into_uuid().to_string();
        Ok(if key.is_empty() { new() } else { key })
    }

    pub(super) async fn accept(
        &self,
        caller: &Caller,
        id: TurnId,
        submission: Submission,
        wait: bool,
    ) -> Result<Turn, Error> {
        if let Err(refusal) = self.start_turn(id, submission).await {
            return Err(self.settled(refusal).await?);
        }
        self.watch_turn(caller, id, wait).await
    }

    /// It is not durable yet. If a crash keeps the views from hearing that their news was told, it is told twice.
    pub(super) async fn start_turn(&self, id: TurnId, submission: Submission) -> Result<(), Error> {
        let (core, has_news) = (&self.core, !submission.news.is_empty());
        if !submission.attachments.is_empty() && !self.is_stored(id)? {
            core.mark_attached(submission.attachments.iter().map(|it| it.filed.id).collect(), id).await?;
        }
        core.adopt(Entity::Turn(id));
        core.command::<Turn>(id, Command::Submit(submission)).await?;
        if has_news {
            let told =
                view::Command::Told { turn: id, news: Folded::<Turn>::load(&*core.log, id)?.state.news };
            core.command::<Views>((), told).await?;
        }
        Ok(())
    }

    pub async fn turn(&self, caller: &Caller, id: TurnId, wait: bool) -> Result<Turn, Error> {
        let turn = self.visible_turn(caller, id)?;
        if wait && !turn.is_at_rest() {
            self.core.adopt(Entity::Turn(id));
            return self.watch_turn(caller, id, true).await;
        }
        self.core.log.durable(turn.seq).await?;
        Ok(turn)
    }

    /// A turn that has already ended stays as it is.
    pub async fn cancel(&self, caller: &Caller, id: TurnId) -> Result<Turn, Error> {
        let turn = self.visible_turn(caller, id)?;
        let is_own = turn.accepted.is_some_and(|accepted| accepted.endpoint == caller.endpoint);
        caller.require(is_own || caller.rights.is_the_owner(), "cancel another endpoint's turn")?;
        self.core.adopt(Entity::Turn(id));
        self.core.command::<Turn>(id, Command::Cancel { by: caller.endpoint.clone() }).await?;
        self.turn(caller, id, true).await
    }

    pub async fn turns(&self, caller: &Caller, query: TurnQuery) -> Result<TurnPage, Error> {
        let (runtime, caller) = (self.clone(), caller.clone());
        let page = blocking(move || runtime.read_turns(&caller, query)).await??;
        Ok(self.settled(page).await?)
    }

    /// What the model has written so far of the request that the turn has in flight.
    pub fn draft(&self, turn: &Turn) -> Option<String> {
        self.core.drafts.open.lock().get(&(turn.id, turn.requests)).map(|draft| draft.text.clone())
    }

    pub fn turn_numbered(&self, number: MessageNumber) -> Result<TurnId, Error> {
        Ok(self.core.listing(number)?.ok_or(Refusal::UnknownNumber(number))?.turn)
    }

    fn read_turns(&self, caller: &Caller, query: TurnQuery) -> Result<TurnPage, LogError> {
        let log = &*self.core.log;
        let conversation = query.conversation.map(|name| {
            log.sealing().0.conversation_id(&intake::conversation_name(
                &caller.endpoint,
                caller.rights.role,
                name.trim(),
            ))
        });
        let is_wanted = |listing: &Listing| {
            caller.sees(listing.endpoint.as_ref()) && conversation.is_none_or(|it| it == listing.conversation)
        };
        let limit = query.limit.unwrap_or(limits::DEFAULT_TURNS_PER_PAGE).min(limits::TURNS_PER_PAGE);
        let mut listings = Vec::new();
        log.list_turns(query.before.map_or(MessageNumber::MAX, MessageNumber::previous), |listing| {
            listings.extend(Some(listing).filter(is_wanted));
            if listings.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;

        let (mut page, mut bytes) = (TurnPage { turns: Vec::new(), next: None }, 0);
        for listing in listings {
            if page.turns.len() == limit || bytes > limits::PAGE_BYTES {
                page.next = Some(listing.number.next());
                break;
            }
            let turn = Folded::<Turn>::load(log, listing.turn)?.state;
            bytes += turn.size();
            page.turns.push(turn);
        }
        Ok(page)
    }

    /// Another program's turn is as unknown as one that does not exist.
    fn visible_turn(&self, caller: &Caller, id: TurnId) -> Result<Turn, Error> {
        let turn = Folded::<Turn>::load(&*self.core.log, id)?.state;
        let is_visible = turn.accepted.as_ref().is_some_and(|accepted| caller.sees(Some(&accepted.endpoint)));
        if is_visible { Ok(turn) } else { Err(Refusal::UnknownTurn(id).into()) }
    }

    async fn watch_turn(&self, caller: &Caller, id: TurnId, until_at_rest: bool) -> Result<Turn, Error> {
        let core = &self.core;
        let seen = core.watch::<Turn, _>(id, move |Folded { state, .. }| {
            (!until_at_rest || state.is_at_rest()).then(|| state.clone())
        });
        let turn = tokio::select! {
            biased;
            turn = seen => turn?,
            () = core.draining.cancelled(), if until_at_rest => return Err(core.why_draining().into()),
            () = caller.revoked.cancelled() => return Err(Refusal::UnknownToken.into()),
        };
        core.log.durable(turn.seq).await?;
        Ok(turn)
    }
}
