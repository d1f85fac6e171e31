//! Who holds which token: a projection of the endpoints, consulted on every request.

use std::{
    collections::{HashMap, HashSet},
    sync::atomic::{AtomicBool, Ordering},
};

use cos_engine::{
    endpoint::{Endpoint, Rights, Role, Token},
    ids::{EndpointId, Hash},
    refusal::Refusal,
    view::Author,
};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

/// An endpoint that has proved who it is.
#[derive(Debug, Clone)]
pub struct Caller {
    pub endpoint: EndpointId,
    pub rights: Rights,
    pub(crate) revoked: CancellationToken,
}

impl Caller {
    /// Whether it may see what was done on behalf of `endpoint`.
    pub fn sees(&self, endpoint: Option<&EndpointId>) -> bool {
        self.rights.sees_every_turn() || endpoint == Some(&self.endpoint)
    }

    pub(crate) fn author(&self) -> Author {
        Author { endpoint: self.endpoint.clone(), is_program: !self.rights.sees_every_turn() }
    }

    /// For a stream, which outlasts the check at its start.
    pub fn require_token(&self) -> Result<(), Refusal> {
        if self.revoked.is_cancelled() { Err(Refusal::UnknownToken) } else { Ok(()) }
    }

    /// Resolves once its token no longer works.
    pub async fn revoked(&self) {
        self.revoked.cancelled().await;
    }

    pub fn require(&self, is_allowed: bool, deed: &'static str) -> Result<(), Refusal> {
        if is_allowed { Ok(()) } else { Err(Refusal::Forbidden { role: self.rights.role, deed }) }
    }

    pub fn require_host(&self, deed: &'static str) -> Result<(), Refusal> {
        self.require(self.rights.role == Role::Host, deed)
    }
}

#[derive(Default)]
pub struct Directory {
    callers: RwLock<HashMap<Hash, Caller>>,
    /// The revoked ones too.
    programs: RwLock<HashSet<EndpointId>>,
    are_tokens_suspended: AtomicBool,
}

impl Directory {
    pub fn authenticate(&self, token: &str) -> Result<Caller, Refusal> {
        self.holder(Token::hash(token))
    }

    pub fn find_token(&self, is_wanted: impl Fn(Hash, &Caller) -> bool) -> Option<Hash> {
        self.callers.read().iter().find(|(token, holder)| is_wanted(**token, holder)).map(|(token, _)| *token)
    }

    pub fn holder(&self, token: Hash) -> Result<Caller, Refusal> {
        let caller = self.callers.read().get(&token).cloned().ok_or(Refusal::UnknownToken)?;
        // The history that was lost may have revoked it.
        if caller.rights.role != Role::Host && self.are_tokens_suspended.load(Ordering::Relaxed) {
            return Err(Refusal::UnderReview);
        }
        Ok(caller)
    }

    pub fn author(&self, endpoint: &EndpointId) -> Author {
        Author { endpoint: endpoint.clone(), is_program: self.programs.read().contains(endpoint) }
    }

    pub fn count(&self) -> usize {
        self.callers.read().len()
    }

    pub fn suspend_tokens(&self, is_suspended: bool) {
        self.are_tokens_suspended.store(is_suspended, Ordering::Relaxed);
    }

    pub fn update(&self, endpoint: &Endpoint) {
        self.programs.write().extend((endpoint.role == Some(Role::Program)).then(|| endpoint.id.clone()));
        let token = endpoint.grant.map(|grant| grant.token);
        let mut callers = self.callers.write();
        for (_, caller) in
            callers.extract_if(|held, caller| caller.endpoint == endpoint.id && Some(*held) != token)
        {
            caller.revoked.cancel();
        }
        if let Some(grant) = endpoint.grant {
            let caller = Caller {
                endpoint: endpoint.id.clone(),
                rights: grant.rights,
                revoked: CancellationToken::new(),
            };
            callers.entry(grant.token).or_insert(caller);
        }
    }
}
