use cos_engine::{
    driver::Folded,
    endpoint::{Command, Endpoint, Rights, Role, Token},
    ids::{EndpointId, Hash},
    journal::Journal,
    limits,
    refusal::{Error, Refusal},
    system::Cursor,
};

use super::Runtime;
use crate::directory::Caller;

impl Runtime {
    pub fn authenticate(&self, token: &str) -> Result<Caller, Refusal> {
        self.core.directory.authenticate(token).inspect(|caller| self.core.notice(&caller.endpoint, 0))
    }

    /// For a request without a token, once its face has shown that it comes from this user on this machine.
    pub fn local_caller(&self) -> Caller {
        self.core.notice(&EndpointId::LOCAL, 0);
        let rights = Rights { role: Role::Local, may_answer: self.core.settings.local_may_answer };
        Caller { endpoint: EndpointId::LOCAL, rights, revoked: Default::default() }
    }

    pub fn holds_token(&self, endpoint: &EndpointId) -> bool {
        self.core.directory.find_token(|_, holder| holder.endpoint == *endpoint).is_some()
    }

    /// This is the only time that the token is known. It ends any pairing code for that name.
    pub async fn add_endpoint(
        &self,
        caller: &Caller,
        id: EndpointId,
        rights: Rights,
        unless_revoked: bool,
    ) -> Result<(Endpoint, Token), Error> {
        self.check_may_add(caller, rights)?;
        let known = Folded::<Endpoint>::load(&*self.core.log, id.clone())?.state;
        if unless_revoked && let (Some(role), None) = (known.role, known.grant) {
            return Err(self.settled(Refusal::EndpointRevoked(id, role)).await?.into());
        }
        self.core.invitations.lock().withdraw(&id);
        self.grant(id, rights).await
    }

    /// The old token ends at once, and its streams with it.
    pub async fn rotate_token(&self, caller: &Caller, id: EndpointId) -> Result<(Endpoint, Token), Error> {
        caller.require_host("rotate tokens")?;
        self.issue_token(id, Command::Rotate).await
    }

    /// Its streams end at once. So does its pairing code, which may be all that it has.
    pub async fn revoke_endpoint(&self, caller: &Caller, id: EndpointId) -> Result<(), Error> {
        caller.require_host("revoke endpoints")?;
        let was_invited = self.core.invitations.lock().has_one_for(&id, self.now());
        self.core.invitations.lock().withdraw(&id);
        match self.durably::<Endpoint>(id, Command::Revoke).await {
            Err(Error::Refused(Refusal::UnknownEndpoint(_))) if was_invited => Ok(()),
            outcome => outcome,
        }
    }

    /// Those that hold a token, by name.
    pub async fn endpoints(&self, caller: &Caller) -> Result<Vec<Endpoint>, Error> {
        caller.require(caller.rights.is_the_owner(), "list endpoints")?;
        let mut endpoints = Vec::new();
        for id in self.core.log.endpoints()? {
            let endpoint = Folded::<Endpoint>::load(&*self.core.log, id)?.state;
            endpoints.extend(endpoint.grant.is_some().then_some(endpoint));
        }
        Ok(self.settled(endpoints).await?)
    }

    /// Records that the caller has everything up to `cursor`, for a client that keeps no state itself.
    pub async fn acknowledge(&self, caller: &Caller, cursor: Cursor) -> Result<(), Error> {
        let seq = self.core.epochs.resolve(cursor, self.core.log.last())?;
        self.durably::<Endpoint>(caller.endpoint.clone(), Command::Acknowledge(seq)).await
    }

    pub(super) fn check_may_add(&self, caller: &Caller, rights: Rights) -> Result<(), Refusal> {
        caller.require_host("add endpoints")?;
        caller
            .require(matches!(rights.role, Role::Device | Role::Program), "add any but devices and programs")
    }

    pub(super) async fn grant(&self, id: EndpointId, rights: Rights) -> Result<(Endpoint, Token), Error> {
        if self.core.directory.count() >= limits::ENDPOINTS {
            return Err(Refusal::TooManyEndpoints.into());
        }
        self.issue_token(id, |token| Command::Add { rights, token }).await
    }

    async fn issue_token(
        &self,
        id: EndpointId,
        command: impl FnOnce(Hash) -> Command,
    ) -> Result<(Endpoint, Token), Error> {
        let token = Token::generate(self.core.log.sealing().1);
        self.durably::<Endpoint>(id.clone(), command(Token::hash(&token.0))).await?;
        Ok((Folded::load(&*self.core.log, id)?.state, token))
    }
}
